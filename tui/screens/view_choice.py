"""Decides what has the room: the answer, or the four panes."""

from research.run.events import FindingKind
from research.run.playback import Playback
from research.run.state import RunState

_LONGEST_REMARK = 200
"""Before the first handoff, text of up to so many characters is taken for a remark, and not the answer."""


class ViewChoice:
    def __init__(self) -> None:
        self.chosen: bool | None = None
        """True if the user asked for the reading view, and False for the panes."""
        self._waiting: Playback | None = None
        """The run whose answer had not come by the last frame."""
        self._writing: tuple[Playback, int] | None = None
        """The run whose answer is being written, and how many handoffs it had when that began."""

    def is_reading(self, playback: Playback, busy: bool) -> bool:
        """A user who is `busy` in the panes when the answer comes is left there."""
        due = self._is_due(playback)
        if due and busy and playback is self._waiting and self.chosen is None:
            self.chosen = False
        self._waiting = None if due else playback
        return bool(playback.question) and (due if self.chosen is None else self.chosen)

    def _is_due(self, playback: Playback) -> bool:
        state, shape = playback.state, playback.state.shape
        if state.origin in (None, "watched", "traced") or _has_fault_to_inspect(state):
            return False  # Someone is debugging, and came for the handoffs.
        if playback.over:
            return state.origin == "team_file" or playback.status in ("completed", "partial")
        # In a plain swarm nobody knows who writes the answer until the run is over.
        writes = state.origin == "team_file" and (shape.orchestrator is not None or len(shape.agents) == 1)
        # A draft that is dropped to be written again does not bring the panes back. A handoff does.
        moment = playback, len(state.handoffs)
        least = 0 if state.handoffs else _LONGEST_REMARK
        if writes and self._writing != moment and len(state.draft) > least:
            self._writing = moment
        return playback.live and self._writing == moment


def _has_fault_to_inspect(state: RunState) -> bool:
    """Between a team file's agents, no progress only means that the sources ran out, as the answer says."""
    faults = (each for each in state.findings if not each.is_hint)
    logged = (each.kind for each in faults if state.is_logged(each))
    return any(kind != FindingKind.NO_PROGRESS or state.origin != "team_file" for kind in logged)
