"""Finds the earlier turns of a run's conversation.

A run that was asked in the dashboard names the one before it. A watched program's runs do not, and a server
mixes the turns of many conversations. There, the turn before is the run whose last exchange an agent has.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from research.analysis.context.account import CallContext, ContextAccount, remembered_share
from research.config import paths
from research.config.errors import UsageError
from research.run.state import RunState
from research.store import history
from research.store.files import SUFFIX, read_run
from research.store.recording_file import PREFIX

RUNS_READ = 200
"""At most this many earlier runs are looked at."""


def earlier_turns(
    state: RunState, file: Path | None = None, at_hand: Sequence[RunState] = ()
) -> list[RunState]:
    """Oldest first. They are looked for among the runs `at_hand`, and beside the run's file."""
    turns = [state]
    older = _Older(state, file.parent if file else paths.runs_folder(), at_hand)
    while (before := _turn_before(turns[-1], older)) and all(before is not turn for turn in turns):
        turns.append(before)
    return turns[:0:-1]


class _Older:
    """The runs that began before one, each read at most once and only if it is needed."""

    def __init__(self, state: RunState, folder: Path, at_hand: Sequence[RunState]) -> None:
        self._folder = folder
        self._states: dict[str, RunState | None] = {
            each.started.run_id: each for each in (*at_hand, state) if each.started
        }
        self._limit = len(self._states) + RUNS_READ
        self._ids: list[str] | None = None

    def named(self, run_id: str) -> RunState | None:
        if run_id not in self._states and run_id in self._listed() and len(self._states) < self._limit:
            self._states[run_id] = None
            with suppress(UsageError, OSError):
                self._states[run_id] = read_run(self._folder / f"{run_id}{SUFFIX}").state()
        return self._states.get(run_id)

    def before(self, run_id: str) -> Iterator[RunState]:
        """Newest first."""
        ids = islice((each for each in self._listed() if each < run_id), RUNS_READ)
        return filter(None, map(self.named, ids))

    def _listed(self) -> list[str]:
        if self._ids is None:
            ids = set(self._states)
            with suppress(UsageError, OSError):
                ids.update(name.removesuffix(SUFFIX) for name in history.run_files_in(str(self._folder)))
            self._ids = sorted(ids, reverse=True)
        return self._ids


def _turn_before(state: RunState, older: _Older) -> RunState | None:
    if not (started := state.started):
        return None
    if started.follows:
        return older.named(started.follows)
    openings = [each for each in _first_calls(state) if len(each.call.messages) > 1]
    if not openings or state.origin == "team_file":
        return None
    best, best_share = None, 0.0
    for other in older.before(started.run_id):
        assert other.started
        # Only a session carries a conversation from one start of a program to the next.
        if other.started.recording == started.recording or _sessions(other) & _sessions(state):
            share = max(_share(other, opening) for opening in openings)
            if share == 1:
                return other
            if share > best_share:
                best, best_share = other, share
        elif (
            not state.sessions
            and started.recording
            and other.started.run_id < started.recording.removeprefix(PREFIX)
        ):
            break
    return best


def _first_calls(state: RunState) -> Iterator[CallContext]:
    first_visits = {visit.agent: visit for visit in reversed(state.visits) if visit.last_call}
    for agent, visit in first_visits.items():
        yield from ContextAccount(state, agent).catch_up(visit).calls[:1]


def _share(earlier: RunState, opening: CallContext) -> float:
    agent = opening.visit.agent
    if agent not in earlier.last_call:
        return 0
    calls = ContextAccount(earlier, agent).catch_up(earlier.latest[agent]).calls
    return remembered_share(calls[-1], opening) if calls else 0


def _sessions(state: RunState) -> set[str]:
    return {use.key for use in state.sessions}
