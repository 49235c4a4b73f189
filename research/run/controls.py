"""The values with which a user steers a run, and where a run can be steered."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import inf
from typing import Any, Literal

from msgspec import structs

from research.config.errors import UsageError
from research.run import secrets
from research.run.early_work import is_early_draft
from research.run.events import Handoff, TeamShape
from research.run.jsonl import scrubbed
from research.run.records import Hop
from research.run.state import RunState

Control = Literal["cancel", "pause", "resume", "fork"]
PauseMode = Literal["never", "next", "each"]


@dataclass(frozen=True)
class Edit:
    target: str
    message: str
    context: dict[str, Any]

    def check_target(self, targets: Sequence[str]) -> None:
        if self.target not in targets:
            raise UsageError(f"This handoff cannot go to {self.target!r}. Choose {' or '.join(targets)}.")

    def applied_to(self, handoff: Handoff) -> Handoff:
        """The user saw the handoff with its secrets redacted, and the receiver is to get them whole."""

        def restored(edited: Any, original: Any) -> Any:
            untouched = edited == scrubbed(original, secrets.redact)
            return original if untouched else scrubbed(edited, lambda t: secrets.restore(t, original))

        originals = {secrets.redact(key): key for key in handoff.context}
        context = {originals.get(key, key): value for key, value in self.context.items()}
        message = restored(self.message, handoff.message)
        context = {key: restored(value, handoff.context.get(key)) for key, value in context.items()}
        edited = structs.replace(handoff, target=self.target, message=message, context=context)
        return handoff if edited == handoff else structs.replace(edited, made_by="user")


def can_pause(shape: TeamShape) -> bool:
    """A plain Graph has no handoff to hold. Edges are undeclared only where there is a swarm."""
    return shape.kind != "graph" or shape.edges is None or shape.orchestrator is not None


def can_resume(state: RunState, hop: Hop) -> bool:
    """Whether a fork can start at this handoff. To reach any other, it repeats the run with reuse."""
    return any(each.number == hop.number for each in _resumable(state))


def _resumable(state: RunState) -> list[Hop]:
    if not state.started or state.started.command:
        return []
    shape = state.started.shape  # That of the team which a fork builds again.
    if shape.steered:
        return [hop for hop in state.hops if hop.handoff.kind != "edge"]
    if shape.kind != "swarm":
        return []
    own = takewhile(lambda hop: hop.handoff.kind == "swarm" and hop.handoff.source in shape.names, state.hops)
    interrupted = min((call.started.seq for call in state.tool_calls if not call.finished), default=inf)
    return [hop for hop in own if hop.handoff.seq <= interrupted]


def why_no_fork(state: RunState, hop: Hop) -> str:
    """Empty if the run can be forked there."""
    handoff, after = hop.handoff, [each.handoff for each in state.hops[hop.number : hop.number + 1]]
    if can_resume(state, hop):
        return ""
    if handoff.kind == "return" and [("return", handoff.tool_use_id)] == [
        (h.kind, h.tool_use_id) for h in after
    ]:
        return f"The tool did not return what {handoff.source} said. Fork the tool's last return instead."
    if handoff.kind == "edge" and hop.first_call and not hop.first_call.started:
        return f"{handoff.target} is a custom node or a remote agent, whose input cannot be changed."
    if handoff.kind == "call" and not handoff.message:
        return f"{handoff.target} was not called with a text, so there is nothing to edit."
    return ""


def fork_targets(state: RunState, hop: Hop) -> list[str]:
    shape = state.started.shape if state.started and can_resume(state, hop) else state.shape
    return shape.targets_for(hop.handoff)


def retry_point(state: RunState) -> Hop | None:
    """The last handoff before things went wrong. None means that the question has to be asked again."""
    usable = _resumable(state)
    if not usable:
        return None
    later = (visit for visit in state.visits if visit.seq > usable[0].handoff.seq)
    visits = (visit for visit in later if not is_early_draft(state, visit))
    if broke := next((visit for visit in visits if visit.outcome != "done"), None):
        return [hop for hop in usable if hop.handoff.seq < broke.seq][-1]
    # From a return that reports a limit, only the answer would be written again.
    last = usable[-1].handoff
    stopped = last.kind == "return" and "stopped" in last.context
    return usable[-2] if stopped and len(usable) > 1 else usable[-1]
