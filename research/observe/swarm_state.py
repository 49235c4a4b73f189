"""Routes and resumes a Swarm by writing to its state, which is not a documented control API of Strands."""

import copy
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Any

from research.probe import facts
from research.probe.teams import resume_swarm
from research.run import events as ev
from research.run.state import RunState

if TYPE_CHECKING:  # A Python team is forked without importing Strands here.
    from strands.multiagent import Swarm


def set_next_step(swarm: "Swarm", state: RunState, handoffs: Sequence[ev.Handoff]) -> None:
    """Makes these handoffs, all to one agent, the next step. With none, the swarm ends."""
    swarm.state.handoff_node = swarm.nodes[handoffs[0].target] if handoffs else None
    swarm.state.handoff_message = _message(handoffs)
    swarm.shared_context.context = shared_context(state)


def resume(swarm: "Swarm", state: RunState, handoffs: Sequence[ev.Handoff]) -> str:
    """Readies the swarm to go on from these handoffs as if it had run up to them. Returns its task."""
    resume_swarm(swarm, saved := saved_at(state, swarm.nodes, handoffs))
    return saved["current_task"]


def saved_at(state: RunState, nodes: Container[str], handoffs: Sequence[ev.Handoff]) -> facts.SavedSwarm:
    """What a swarm of these nodes would have saved, had it stopped at these handoffs."""
    assert state.swarm
    visits = (visit for visit in state.visits if visit.seq > state.swarm.seq)
    return {
        "status": "executing",
        "node_history": [visit.agent for visit in visits if visit.agent in nodes],
        "next_nodes_to_execute": [handoffs[0].target],
        "current_task": state.swarm.task,
        "context": {"shared_context": shared_context(state), "handoff_message": _message(handoffs)},
    }


def shared_context(state: RunState) -> dict[str, dict[str, Any]]:
    """What the current swarm's shared context holds after the handoffs so far."""
    if state.swarm is None:
        return {}
    shared = copy.deepcopy(state.swarm.shared)
    for event in (handoff.event for handoff in state.handoffs if handoff.event.seq > state.swarm.seq):
        if event.kind == "swarm" and (written := event.also_shared | event.context):
            shared.setdefault(event.source, {}).update(written)
    return shared


def _message(handoffs: Sequence[ev.Handoff]) -> str | None:
    if len(handoffs) == 1:
        return handoffs[0].message
    return "\n\n".join(f"From {handoff.source}: {handoff.message}" for handoff in handoffs) or None
