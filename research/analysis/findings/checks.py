"""The list of checks. The same ones run over a live run and over a stored one."""

from research.analysis.findings.base import Check
from research.analysis.findings.no_progress import NoProgress
from research.analysis.findings.not_forwarded import NotForwarded
from research.analysis.findings.swarm_mistakes import OverwrittenKey, SupersededHandoff, UnknownTarget
from research.run import events as ev
from research.run.state import Run, RunState

CHECKS: tuple[type[Check], ...] = (SupersededHandoff, OverwrittenKey, NoProgress, UnknownTarget, NotForwarded)


class AllChecks:
    """Call it with each event of a run, after the state has taken that event in."""

    def __init__(self, state: RunState) -> None:
        self._checks = [check(state) for check in CHECKS]

    def __call__(self, event: ev.Event) -> list[ev.Finding]:
        return [finding for check in self._checks for finding in check.after(event)]


def checked(run: Run) -> tuple[RunState, list[ev.Finding]]:
    """The run's state, and its findings: the stored ones, and then those that only this version finds."""
    state = RunState()
    checks = AllChecks(state)
    found: list[ev.Finding] = []
    for event in run.events:
        state.apply(event)
        found += checks(event)
    state.close_visits()
    stored = set(map(_subject, state.findings))
    return state, [*state.findings, *(finding for finding in found if _subject(finding) not in stored)]


def _subject(finding: ev.Finding) -> tuple[str, str | None, int | None]:
    """The wording is left out, since it changes between versions."""
    return finding.kind, finding.agent, finding.handoff
