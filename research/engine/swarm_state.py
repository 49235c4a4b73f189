"""Routes and resumes a Swarm by writing to its state, which is not a documented control API of Strands."""

import copy
from collections.abc import Sequence
from typing import Any

from strands.multiagent import Swarm
from strands.multiagent.base import Status

from research.run import events as ev
from research.run.state import RunState


def steer(swarm: Swarm, state: RunState, handoffs: Sequence[ev.Handoff]) -> None:
    """Makes these handoffs, all to one agent, the next step. With none, the swarm ends."""
    swarm.state.handoff_node = swarm.nodes[handoffs[0].target] if handoffs else None
    swarm.state.handoff_message = _message(handoffs)
    swarm.shared_context.context = shared_context(state)


def resume(swarm: Swarm, state: RunState, handoffs: Sequence[ev.Handoff]) -> str:
    """Readies the swarm to go on from these handoffs as if it had run up to them. Returns its task."""
    assert state.swarm
    history = [
        visit.agent for visit in state.visits if visit.seq > state.swarm.seq and visit.agent in swarm.nodes
    ]
    swarm.deserialize_state(
        {
            "status": Status.EXECUTING.value,
            "node_history": history,
            "next_nodes_to_execute": [handoffs[0].target],
            "current_task": state.swarm.task,
            "context": {"shared_context": shared_context(state), "handoff_message": _message(handoffs)},
        }
    )
    # Strands measures both budgets by the length of the history.
    swarm.max_handoffs += len(history)
    swarm.max_iterations += len(history)
    return state.swarm.task


def shared_context(state: RunState) -> dict[str, dict[str, Any]]:
    """What the current swarm's shared context holds after the handoffs so far."""
    if state.swarm is None:
        return {}
    shared = copy.deepcopy(state.swarm.shared)
    for hop in state.hops:
        handoff = hop.handoff
        if (
            handoff.seq > state.swarm.seq
            and handoff.kind == "swarm"
            and (handoff.context or handoff.also_shared)
        ):
            shared.setdefault(handoff.source, {}).update(handoff.also_shared | handoff.context)
    return shared


def _message(handoffs: Sequence[ev.Handoff]) -> str | None:
    if len(handoffs) == 1:
        return handoffs[0].message
    return "\n\n".join(f"From {handoff.source}: {handoff.message}" for handoff in handoffs) or None
