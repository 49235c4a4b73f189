"""Where a run can be taken up again, and what the new run starts with."""

from dataclasses import dataclass

from msgspec import structs

from research import events as ev
from research.engine.pausing import Edit
from research.errors import UsageError
from research.records import Hop
from research.runs.files import Run
from research.state import RunState


@dataclass(frozen=True)
class Fork:
    parent: ev.RunStarted
    number: int
    inherited: list[ev.Event]
    handoff: ev.Handoff

    @classmethod
    def of(cls, run: Run, number: int, edit: Edit | None = None) -> "Fork":
        state = run.state()
        handoff = state.hops[number - 1].handoff
        if not can_fork(state.shape, handoff):
            raise UsageError("Only a Swarm's handoffs, and an orchestrator's call and return, can be forked.")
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
        link = ev.Parent(parent.run_id, self.number, 1 + len(self.inherited))
        started = structs.replace(
            started, today=parent.today, history=parent.history, follows=parent.follows, parent=link
        )
        return [started, *self.inherited]


def can_fork(shape: ev.Shape, handoff: ev.Handoff) -> bool:
    return handoff.kind != "edge" if shape.steered else shape.kind == "swarm" == handoff.kind


def retry_point(state: RunState) -> Hop | None:
    """The last handoff before things went wrong. None means that the question has to be asked again."""
    broke = next((visit.seq for visit in state.visits if visit.outcome != "done"), state.seq + 1)
    usable = (hop for hop in reversed(state.hops) if can_fork(state.shape, hop.handoff))
    return next((hop for hop in usable if hop.handoff.seq < broke), None)
