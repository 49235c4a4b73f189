"""Where a run can be taken up again, and what the new run starts with."""

from dataclasses import dataclass

from msgspec import structs

from research.config.errors import UsageError
from research.engine.pausing import Edit
from research.run import events as ev
from research.run.files import Run
from research.run.records import Hop
from research.run.state import RunState
from research.run.text import counted


@dataclass(frozen=True)
class Fork:
    parent: ev.RunStarted
    number: int
    inherited: list[ev.Event]
    handoff: ev.Handoff

    @classmethod
    def of(cls, run: Run, number: int, edit: Edit | None = None) -> "Fork":
        state = run.state()
        if not 1 <= number <= len(state.hops):
            raise UsageError(
                f"There is no handoff {number}. This run has {counted(len(state.hops), 'handoff')}."
            )
        handoff = state.hops[number - 1].handoff
        if not can_fork(state.shape, handoff):
            raise UsageError("Only a Swarm's handoffs, and an orchestrator's call and return, can be forked.")
        if edit:
            edit.check_target(state.shape.targets_for(handoff))
        before = run.events[1 : next(i for i, event in enumerate(run.events) if event is handoff)]
        inherited = [event for event in before if not isinstance(event, ev.Paused | ev.Resumed | ev.Notice)]
        return cls(run.started, number, inherited, edit.applied_to(handoff) if edit else handoff)

    def opening(self, started: ev.RunStarted) -> list[ev.Event]:
        """The parent's date and conversation are kept, so that the receiver's input is the same."""
        parent = self.parent
        names = {
            name for event in (self.handoff, *self.handoff.waiting) for name in (event.source, event.target)
        }
        if missing := names - set(started.shape.names):
            raise UsageError(
                f"The team no longer has {', '.join(sorted(missing))}. Ask the question again instead."
            )
        if _build(parent.shape) != _build(started.shape):
            raise UsageError("The team is not of the kind that it was. Ask the question again instead.")
        link = ev.Parent(parent.run_id, self.number, 1 + len(self.inherited))
        started = structs.replace(
            started, today=parent.today, history=parent.history, follows=parent.follows, parent=link
        )
        return [started, *self.inherited]


def _build(shape: ev.TeamShape) -> tuple[object, ...]:
    return shape.kind, shape.orchestrator, shape.steered


def can_fork(shape: ev.TeamShape, handoff: ev.Handoff) -> bool:
    return handoff.kind != "edge" if shape.steered else shape.kind == "swarm" == handoff.kind


def retry_point(state: RunState) -> Hop | None:
    """The last handoff before things went wrong. None means that the question has to be asked again."""
    usable = [hop for hop in state.hops if can_fork(state.shape, hop.handoff)]
    if not usable:
        return None
    visits = (visit for visit in state.visits if visit.seq > usable[0].handoff.seq)
    if broke := next((visit for visit in visits if visit.outcome != "done"), None):
        return [hop for hop in usable if hop.handoff.seq < broke.seq][-1]
    # From a return that reports a limit, only the answer would be written again.
    last = usable[-1].handoff
    stopped = last.kind == "return" and "stopped" in last.context
    return usable[-2] if stopped and len(usable) > 1 else usable[-1]
