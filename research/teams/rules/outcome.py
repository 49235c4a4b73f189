"""Decides the status of a team file's run, and labels its answer with what fell short."""

from dataclasses import dataclass

from research.answers import layout
from research.models.catalog import provider_info
from research.observe.outcome import Outcome, finish
from research.run import events as ev
from research.run.headline import compose, headline, voice_of
from research.run.journal import Journal
from research.run.state import RunState
from research.text import labels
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
        shortfalls = list(dict.fromkeys(self.shortfalls))
        if not (written or self.refused) and (self.broken or not state.found_sources):
            self.fail(journal)
            return

        for finding in self.findings:
            journal.emit(finding)
        if self.checked and self.researched and not self.cited:
            if not any(
                call.succeeded for call in state.tool_calls if call.started.tool not in ev.NOT_SEARCHES
            ):
                shortfalls.insert(0, labels.UNSEARCHED)
                if _quotes_only(state):  # The rules would say that the documentation has nothing on it.
                    is_down = any(finding.kind == "source_unavailable" for finding in state.findings)
                    written = voice_of(state, written)(labels.ASK_AGAIN if is_down else labels.NEEDS_MODEL)
            elif not state.found_sources:
                shortfalls.insert(0, labels.NO_SOURCE)
            elif written and not shortfalls:
                shortfalls.append(labels.UNCITED)
        if not (written or self.refused):
            shortfalls.append("No answer was written.")
        reason = " ".join(shortfalls)
        answer = self._labelled(state, written, reason)
        finish(journal, "partial" if shortfalls else "completed", reason or self.ended, answer, written)

    def _labelled(self, state: RunState, written: str, shortfall: str) -> str:
        """Only what must be known before reading it stands above the answer."""
        say = voice_of(state, written)
        above = [headline("partial", shortfall, say)] if shortfall else []
        notes = [labels.SCOPE] if self.cited or self.findings else []
        if state.shape.is_quick:
            above.append(say(labels.NOT_REVIEWED))
        if self.checked and not self.researched:
            above.append(say(labels.NO_RESEARCH))
        elif _quotes_only(state):
            notes = [labels.QUOTATIONS, labels.FOR_MORE] if shortfall else [labels.QUOTATIONS]
        ending = layout.ending(state, self.cited, notes, say) if self.checked else ""
        body = written or layout.digest(state, say)
        return compose(above, body, layout.listed_gaps(state, written, say), ending)


def _quotes_only(state: RunState) -> bool:
    return bool(state.started and provider_info(state.started.provider).quotes_only)
