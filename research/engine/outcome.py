"""Decides a run's status from what happened, and ends its event stream."""

from dataclasses import dataclass, field

from research.models.catalog import provider_info
from research.run import answers, labels
from research.run import events as ev
from research.run.journal import Journal
from research.run.state import RunState
from research.run.thinking import without_thinking


@dataclass
class Outcome:
    written: str = ""
    ended: str = ""
    """Why it ended, when nothing fell short."""
    shortfalls: list[str] = field(default_factory=list)
    broken: bool = False
    """Something failed, as opposed to running into a limit."""
    checked: bool = False
    """The team has sources, so its citations can be held against them."""
    researched: bool = False
    cited: tuple[int, ...] = ()
    findings: tuple[ev.Finding, ...] = ()
    refused: bool = False
    """What was written was no answer, and a shortfall says so."""


def conclude(journal: Journal, outcome: Outcome) -> None:
    state = journal.state
    written = text if (text := without_thinking(outcome.written)).strip() else ""
    shortfalls = list(dict.fromkeys(outcome.shortfalls))
    if not (written or outcome.refused) and (outcome.broken or not state.found_sources):
        nothing = f"{outcome.ended} It wrote no answer. Ask again.".strip()
        finish(journal, "failed", " ".join(shortfalls) or nothing)
        return

    for finding in outcome.findings:
        journal.emit(finding)
    if outcome.checked and outcome.researched and not outcome.cited:
        if not any(call.succeeded for call in state.tool_calls if call.started.tool not in ev.NOT_SEARCHES):
            shortfalls.insert(0, labels.UNSEARCHED)
            if _quotes_only(state):  # The rules would say that the documentation has nothing on it.
                is_down = any(finding.kind == "source_unavailable" for finding in state.findings)
                written = answers.voice_of(state, written)(
                    labels.ASK_AGAIN if is_down else labels.NEEDS_MODEL
                )
        elif not state.found_sources:
            shortfalls.insert(0, labels.NO_SOURCE)
        elif written and not shortfalls:
            shortfalls.append(labels.UNCITED)
    if not (written or outcome.refused):
        shortfalls.append("No answer was written.")
    reason = " ".join(shortfalls)
    answer = _labelled(state, written, reason, outcome)
    finish(journal, "partial" if shortfalls else "completed", reason or outcome.ended, answer, written)


def _quotes_only(state: RunState) -> bool:
    return bool(state.started and provider_info(state.started.provider).quotes_only)


def _labelled(state: RunState, written: str, shortfall: str, outcome: Outcome) -> str:
    """Only what must be known before reading it stands above the answer."""
    say = answers.voice_of(state, written)
    above = [answers.headline("partial", shortfall, say)] if shortfall else []
    notes = [labels.SCOPE] if outcome.cited or outcome.findings else []
    if state.shape.is_quick:
        above.append(say(labels.NOT_REVIEWED))
    if outcome.checked and not outcome.researched:
        above.append(say(labels.NO_RESEARCH))
    elif _quotes_only(state):
        notes = [labels.QUOTATIONS, labels.FOR_MORE] if shortfall else [labels.QUOTATIONS]
    ending = answers.ending(state, outcome.cited, notes, say) if outcome.checked else ""
    body = written or answers.digest(state, say)
    return answers.compose(above, body, answers.listed_gaps(state, written, say), ending)


def finish(journal: Journal, status: ev.Status, reason: str, answer: str = "", written: str = "") -> None:
    state = journal.state
    for visit in state.running:
        journal.end_visit(visit, "stopped")
    sources = tuple(ev.SourceEntry(s.id, s.title, s.url, s.published) for s in state.sources.values())
    journal.emit(ev.RunFinished(status, reason, answer, sources, state.usage, state.score, written))
