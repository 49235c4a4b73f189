"""Decides the status of a team file's run, and labels its answer with what fell short."""

from dataclasses import dataclass

from research.answers import layout
from research.models.catalog import provider_info
from research.observe.outcome import Outcome, distinct, finish
from research.run import events as ev
from research.run.headline import answer_language, compose, headline
from research.run.journal import Journal
from research.run.state import RunState
from research.text.labels import Reason, label
from research.text.thinking import without_thinking


@dataclass
class ResearchOutcome(Outcome):
    checked: bool = False
    """The team has sources, so its citations can be held against them."""
    researched: bool = False
    cited: tuple[int, ...] = ()
    findings: tuple[ev.Finding, ...] = ()
    refused: bool = False
    """What was written was no answer, and a shortfall says so."""

    def conclude(self, journal: Journal) -> None:
        state = journal.state
        written = text if (text := without_thinking(self.written)).strip() else ""
        shortfalls = distinct(self.shortfalls)
        if not (written or self.refused) and (self.broken or not state.found_sources):
            self.fail(journal)
            return

        for finding in self.findings:
            journal.emit(finding)
        if self.checked and self.researched and not self.cited:
            if not any(
                call.succeeded for call in state.tool_calls if call.started.tool not in ev.NOT_SEARCHES
            ):
                shortfalls.insert(0, label("sources_not_searched"))
                if _quotes_only(state):  # The rules would say that the documentation has nothing on it.
                    is_down = any(finding.kind == "source_unavailable" for finding in state.findings)
                    advice = label("ask_again") if is_down else label("needs_model")
                    written = advice.text(answer_language(state, written))
            elif not state.found_sources:
                shortfalls.insert(0, label("no_source_found"))
            elif written and not shortfalls:
                shortfalls.append(label("nothing_cited"))
        if not (written or self.refused):
            shortfalls.append(label("no_answer_written"))
        answer = self._labelled(state, written, shortfalls)
        if shortfalls:
            finish(journal, "partial", *shortfalls, answer=answer, written=written)
        else:
            finish(journal, "completed", self.ended, answer=answer, written=written)

    def _labelled(self, state: RunState, written: str, shortfalls: list[Reason]) -> str:
        """Only what must be known before reading the answer stands above it."""
        language = answer_language(state, written)
        above = [headline("partial", shortfalls, language)] if shortfalls else []
        notes = [label("what_was_checked")] if self.cited or self.findings else []
        if state.shape.is_quick:
            above.append(label("not_reviewed").text(language))
        if self.checked and not self.researched:
            above.append(label("no_research").text(language))
        elif _quotes_only(state):
            notes = [label("only_quotations")]
            if shortfalls:
                notes.append(label("how_to_get_more"))
        ending = layout.ending(state, self.cited, notes, language) if self.checked else ""
        body = written or layout.digest(state, language)
        return compose(above, body, layout.listed_gaps(state, shortfalls, language), ending)


def _quotes_only(state: RunState) -> bool:
    return bool(state.started and provider_info(state.started.provider).quotes_only)
