"""Decides a run's status from what happened, and ends its event stream."""

from dataclasses import dataclass, field

from research.checks.citations import check_citations
from research.models.catalog import provider_info
from research.run import answers
from research.run import events as ev
from research.run.journal import Journal
from research.run.state import RunState
from research.run.text import counted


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


def found_sources(state: RunState) -> bool:
    """Whether this run's searches found any. Its sources include those of earlier questions too."""
    return any(call.finished and call.finished.sources for call in state.tool_calls)


def conclude(journal: Journal, outcome: Outcome) -> None:
    state = journal.state
    written = outcome.written if outcome.written.strip() else ""
    shortfalls = list(dict.fromkeys(outcome.shortfalls))
    if not written and (outcome.broken or not found_sources(state)):
        nothing = f"{outcome.ended} It wrote no answer. Ask again.".strip()
        finish(journal, "failed", " ".join(shortfalls) or nothing)
        return

    ending = ""
    if outcome.checked:
        checked = check_citations(written, state.sources)
        for finding in checked.findings:
            journal.emit(finding)
        if checked.unverified:
            citations = counted(checked.unverified, "citation")
            shortfalls.append(f"{citations} led to no retrieved source; see the ⚠ marks.")
        if outcome.researched and not found_sources(state) and not checked.cited:
            shortfalls.insert(0, "Nothing relevant was found, so this rests on no source.")
        written = checked.text
        ending = answers.ending(state, checked.cited, checked.findings, bool(written))
    if not written:
        shortfalls.append("No answer was written.")

    labels, reason = [], " ".join(shortfalls)
    if shortfalls:
        review = state.reviews[-1] if state.reviews else None
        labels.append(answers.partial_label(reason, review.gaps if review and not review.passed else ()))
    if outcome.checked and not outcome.researched:
        labels.append(answers.NO_RESEARCH)
    elif state.started and provider_info(state.started.provider).quotes_only:
        labels.append(answers.QUOTATIONS)
    answer = answers.compose(labels, written or answers.digest(state), ending)
    finish(journal, "partial" if shortfalls else "completed", reason or outcome.ended, answer, written)


def finish(journal: Journal, status: ev.Status, reason: str, answer: str = "", written: str = "") -> None:
    state = journal.state
    for visit in state.running:
        journal.end_visit(visit, "stopped")
    sources = tuple(ev.SourceEntry(s.id, s.title, s.url, s.published) for s in state.sources.values())
    journal.emit(ev.RunFinished(status, reason, answer, sources, state.usage, state.score, written))
