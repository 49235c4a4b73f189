"""The values with which a user steers a run, and where a run can be steered."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import inf
from typing import Any, Literal

from msgspec import structs

from research.config.errors import UsageError
from research.run.events import Handoff, TeamShape
from research.run.jsonl import scrubbed
from research.run.records import HandoffRecord
from research.run.state import RunState, is_early_draft
from research.text import secrets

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
        """The user edited a redacted copy, so the secrets are put back for the receiver."""
        message = _restored(self.message, secrets.redact(handoff.message), handoff.message)
        context = _restored(self.context, secrets.redact_data(handoff.context), handoff.context)
        edited = structs.replace(handoff, target=self.target, message=message, context=context)
        return handoff if edited == handoff else structs.replace(edited, made_by="user")


def _restored(edited: Any, shown: Any, original: Any, name: str = "") -> Any:
    """Each part gets the secrets of the part that stood in its place. `name` is that of its field."""
    if edited == shown:
        return original
    if isinstance(edited, dict) and isinstance(original, dict):
        keys = {secrets.redact(key): key for key in original}
        return {
            keys.get(key, key): _restored(item, shown.get(key), original.get(keys.get(key)), key)
            for key, item in edited.items()
        }
    if isinstance(edited, list) and isinstance(original, list) and len(edited) == len(original):
        return [_restored(*parts, name) for parts in zip(edited, shown, original, strict=True)]
    return scrubbed(edited, lambda text: secrets.restore(text, original, name))


def can_pause(shape: TeamShape) -> bool:
    """A plain Graph has no handoff to hold. A Graph with undeclared edges contains a swarm, which has."""
    return shape.kind != "graph" or shape.edges is None or shape.orchestrator is not None


def can_resume(state: RunState, handoff: HandoffRecord) -> bool:
    """Whether a fork can start right at this handoff. If not, it repeats the run with reuse to get there."""
    return any(each.number == handoff.number for each in _resumable(state))


def _resumable(state: RunState) -> list[HandoffRecord]:
    if not state.started or state.origin == "watched":
        return []
    shape = state.started.shape  # A fork builds the team as it was before any `team_changed`.
    if state.origin == "team_file":
        return [handoff for handoff in state.handoffs if handoff.event.kind != "edge"]
    if shape.kind != "swarm":
        return []
    own = takewhile(
        lambda handoff: handoff.event.kind == "swarm" and handoff.event.source in shape.names, state.handoffs
    )
    interrupted = min((call.started.seq for call in state.tool_calls if not call.finished), default=inf)
    return [handoff for handoff in own if handoff.event.seq <= interrupted]


def why_no_fork(state: RunState, handoff: HandoffRecord) -> str:
    """The reason why the run cannot be forked at this handoff, or nothing if it can."""
    if can_resume(state, handoff):
        return ""
    event = handoff.event
    following = state.handoffs[handoff.number].event if handoff.number < len(state.handoffs) else None
    if following and event.kind == following.kind == "return" and event.tool_use_id == following.tool_use_id:
        return f"The tool did not return what {event.source} said. Fork the tool's last return instead."
    if event.kind == "edge" and handoff.first_call and not handoff.first_call.started:
        return f"{event.target} is a custom node or a remote agent, whose input cannot be changed."
    if event.found_in in ("system_prompt", "messages"):
        part = event.found_in.replace("_", " ")
        return f"The program put this into the {part} of {event.target}, and a fork can change only a task."
    if event.kind == "call" and not event.message:
        return f"{event.target} was not called with a text, so there is nothing to edit."
    return ""


def fork_targets(state: RunState, handoff: HandoffRecord) -> list[str]:
    shape = state.started.shape if state.started and can_resume(state, handoff) else state.shape
    return shape.targets_for(handoff.event)


def retry_point(state: RunState) -> HandoffRecord | None:
    """The last handoff before things went wrong. None means that the question has to be asked again."""
    usable = _resumable(state)
    if not usable:
        return None
    later = (visit for visit in state.visits if visit.seq > usable[0].event.seq)
    visits = (visit for visit in later if not is_early_draft(state, visit))
    if broke := next((visit for visit in visits if visit.outcome != "done"), None):
        return [handoff for handoff in usable if handoff.event.seq < broke.seq][-1]
    # A retry from a return that reports a limit would only rewrite the answer, so it goes one further back.
    return usable[-2] if usable[-1].event.stopped and len(usable) > 1 else usable[-1]
