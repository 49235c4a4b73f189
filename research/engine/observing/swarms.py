"""Reports a Swarm's handoffs and why it stopped. Every write to a Swarm's state is in this file."""

import asyncio
import copy
import math
import time
from collections.abc import Sequence
from typing import Any

from msgspec import structs
from strands.multiagent import Swarm
from strands.multiagent.base import Status

from research import events as ev
from research.engine.journal import Journal
from research.engine.observing.agents import Seat
from research.engine.pausing import Gate
from research.state import RunState


class Relay:
    """One Swarm's place in one run. A handoff is real once the sender's visit has ended well."""

    def __init__(self, swarm: Swarm, seats: dict[str, Seat], journal: Journal, gate: Gate) -> None:
        self.swarm = swarm
        self.seats = seats
        self.steered = False
        """The team's rules choose the handoffs, not the last call of the turn."""
        self._journal = journal
        self._gate = gate
        self._shared_before: dict[str, Any] = {}
        self._resuming = False

    def begin(self, task: Any) -> None:
        if not self._resuming:
            text = task if isinstance(task, str) else "\n".join(block.get("text", "") for block in task)
            self._journal.emit(ev.SwarmStarted(text, self.swarm.shared_context.context))

    def before_node(self, name: str) -> None:
        self._shared_before = dict(self.swarm.shared_context.context.get(name, {}))

    @property
    def going(self) -> bool:
        """Strands calls the hook after a node when it failed or was cancelled, too."""
        task = asyncio.current_task()
        return self.swarm.state.completion_status == Status.EXECUTING and not (task and task.cancelling())

    async def after_node(self, name: str) -> None:
        state = self.swarm.state
        if self.steered or not self.going or state.handoff_node is None:
            return
        seat, chosen = self.seats[name], (state.handoff_node.node_id, state.handoff_message or "")
        made = (request for request in reversed(seat.requests) if (request.target, request.message) == chosen)
        asked = next(made, ev.Handoff(name, *chosen, made_by="rule", cycle=seat.cycle))
        also = {
            key: value
            for key, value in self.swarm.shared_context.context.get(name, {}).items()
            if key not in asked.context and (key, value) not in self._shared_before.items()
        }
        handoff = await self.hand_over(structs.replace(asked, also_shared=also), list(self.seats))
        if handoff.made_by == "user":
            self.steer([handoff])

    async def hand_over(self, handoff: ev.Handoff, targets: Sequence[str]) -> ev.Handoff:
        reached = time.time()
        handoff = await self._gate.let_through(handoff, targets, self._journal)
        # Strands would count the pause against execution_timeout.
        self.swarm.state.start_time += time.time() - reached
        self._journal.emit(handoff)
        return handoff

    def steer(self, handoffs: Sequence[ev.Handoff]) -> None:
        """Makes these handoffs, all to one agent, the next step. With none, the swarm ends."""
        state = self.swarm.state
        state.handoff_node = self.swarm.nodes[handoffs[0].target] if handoffs else None
        state.handoff_message = _message(handoffs)
        self.swarm.shared_context.context = shared_context(self._journal.state)

    def resume(self, handoffs: Sequence[ev.Handoff]) -> str:
        """Readies the swarm to go on from these handoffs as if it had run up to them. Returns its task."""
        state = self._journal.state
        assert state.swarm
        history = [visit.agent for visit in state.visits if visit.seq > state.swarm.seq]
        self.swarm.deserialize_state(
            {
                "status": Status.EXECUTING.value,
                "node_history": history,
                "next_nodes_to_execute": [handoffs[0].target],
                "current_task": state.swarm.task,
                "context": {"shared_context": shared_context(state), "handoff_message": _message(handoffs)},
            }
        )
        # Strands measures both budgets by the length of the history.
        self.swarm.max_handoffs += len(history)
        self.swarm.max_iterations += len(history)
        self._resuming = True
        return state.swarm.task

    def stop_reason(self) -> str:
        """Why a swarm with no failed node ended. Strands reports only COMPLETED or FAILED."""
        swarm, state = self.swarm, self.swarm.state
        name = state.current_node.node_id if state.current_node else "The agent"
        if state.completion_status == Status.COMPLETED:
            visit = self._journal.state.latest.get(name)
            tried = visit and any(call.is_handoff for call in visit.tools)
            how = "after its handoff was refused" if tried else "without handing off"
            return f"{name} ended its turn {how}."
        if state.completion_status == Status.INTERRUPTED:
            return f"{name} raised an interrupt, which research-tui cannot answer."
        visit = self._journal.state.latest.get(name)
        if visit and visit.outcome != "done":
            return f"{name} ran past the swarm's node_timeout of {swarm.node_timeout:g} s."
        # After the run Strands counts the elapsed time twice, so time is asked about separately.
        fine, reason = state.should_continue(
            max_handoffs=swarm.max_handoffs,
            max_iterations=swarm.max_iterations,
            execution_timeout=math.inf,
            repetitive_handoff_detection_window=swarm.repetitive_handoff_detection_window,
            repetitive_handoff_min_unique_agents=swarm.repetitive_handoff_min_unique_agents,
        )
        if not fine:
            settings = {"Max h": "max_handoffs", "Max i": "max_iterations"}
            setting = settings.get(reason[:5], "repetitive_handoff_detection_window")
            return f"The swarm's {setting} stopped it before {name} ran ({reason})."
        if state.execution_time + 1 >= swarm.execution_timeout * 1000:
            return f"The swarm ran past its execution_timeout of {swarm.execution_timeout:g} s."
        return f"One of the swarm's hooks stopped it at {name}."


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
