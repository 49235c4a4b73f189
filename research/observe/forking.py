"""What a fork inherits from its parent run."""

from dataclasses import dataclass

from msgspec import structs

from research.config.errors import UsageError
from research.run import events as ev
from research.run.controls import Edit, can_resume, fork_targets, why_no_fork
from research.run.records import HandoffRecord
from research.run.state import Run, RunState
from research.text.display import counted


@dataclass(frozen=True)
class Fork:
    parent: ev.RunStarted
    number: int
    inherited: list[ev.Event]
    handoff: ev.Handoff

    @classmethod
    def of(cls, run: Run, number: int, edit: Edit | None = None) -> "Fork | None":
        """None if the handoff cannot be resumed, so that the run has to be repeated up to it."""
        handoff = forked_handoff(state := run.state(), number, edit)
        if not can_resume(state, handoff):
            return None
        handoff_event = handoff.event
        before = run.events[1 : next(i for i, event in enumerate(run.events) if event is handoff_event)]
        inherited = [event for event in before if not isinstance(event, ev.Paused | ev.Resumed | ev.Notice)]
        return cls(run.started, number, inherited, edit.applied_to(handoff_event) if edit else handoff_event)

    def opening(self, started: ev.RunStarted) -> list[ev.Event]:
        """The parent's date and conversation are kept, so that the receiver's input is the same."""
        parent = self.parent
        names = {end for each in (self.handoff, *self.handoff.waiting) for end in (each.source, each.target)}
        if missing := ", ".join(sorted(names - set(started.shape.names))):
            raise UsageError(f"The team no longer has {missing}. Ask the question again instead.")
        if len({(each.shape.kind, each.shape.orchestrator, each.origin) for each in (parent, started)}) > 1:
            raise UsageError("The team is not of the kind that it was. Ask the question again instead.")
        link = ev.Parent(parent.run_id, self.number, 1 + len(self.inherited))
        kept = {"today": parent.today, "history": parent.history, "follows": parent.follows}
        return [structs.replace(started, **kept, parent=link), *self.inherited]


def forked_handoff(state: RunState, number: int, edit: Edit | None) -> HandoffRecord:
    """Raises UsageError if the run cannot be forked there, or not with this edit."""
    if not 1 <= number <= len(state.handoffs):
        raise UsageError(
            f"There is no handoff {number}. This run has {counted(len(state.handoffs), 'handoff')}."
        )
    handoff = state.handoffs[number - 1]
    if reason := why_no_fork(state, handoff):
        raise UsageError(reason)
    if edit:
        edit.check_target(fork_targets(state, handoff))
    return handoff
