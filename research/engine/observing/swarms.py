"""Reports a Swarm's handoffs and why it stopped. Every write to a Swarm's state is in this file."""

import asyncio
import copy
import time
from collections.abc import Sequence
from typing import Any

from msgspec import structs
from strands.multiagent import Swarm
from strands.multiagent.base import Status

from research.config import paths
from research.engine.observing.agents import Seat, refusal_by_hook, task_text
from research.engine.pausing import PauseControl
from research.run import events as ev
from research.run.journal import Journal
from research.run.state import RunState


class Relay:
    """One Swarm's place in one run. A handoff is real once the sender's visit has ended well."""

    def __init__(self, swarm: Swarm, seats: dict[str, Seat], journal: Journal, pauses: PauseControl) -> None:
        self.swarm = swarm
        self.seats = seats
        self.steered = False
        """The team's rules choose the handoffs, not the last call of the turn."""
        self.refusal = ""
        self._journal = journal
        self._pauses = pauses
        self._shared_before: dict[str, Any] = {}
        self._inherited = 0
        """How many visits a fork took over from its parent."""
        self._resuming = False

    def begin(self, task: Any) -> None:
        if not self._resuming:
            self._journal.emit(ev.SwarmStarted(task_text(task), self.swarm.shared_context.context))

    def before_node(self, name: str, cancel: bool | str) -> None:
        if cancel:
            self.refusal = refusal_by_hook(name, cancel)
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
        asked = next(made, ev.Handoff(seat.name, *chosen, made_by="rule", cycle=seat.cycle))
        shared = self.swarm.shared_context.context
        also = {
            key: value
            for key, value in shared.get(name, {}).items()
            if key not in asked.context and (key, value) not in self._shared_before.items()
        }
        nodes = {each.name: self.swarm.nodes[key] for key, each in self.seats.items()}
        asked = structs.replace(asked, target=self.seats[asked.target].name, also_shared=also)
        handoff = await self.hand_over(asked, list(nodes))
        if handoff.made_by == "user":
            state.handoff_node, state.handoff_message = nodes[handoff.target], handoff.message
            shared[name] = self._shared_before | also | handoff.context
            if not shared[name]:
                del shared[name]  # Strands would put an empty heading into the receiver's input.

    async def hand_over(self, handoff: ev.Handoff, targets: Sequence[str]) -> ev.Handoff:
        reached = time.time()
        handoff = await self._pauses.pause_if_asked(handoff, targets, self._journal)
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
        self._inherited, self._resuming = len(history), True
        return state.swarm.task

    def stop_reason(self) -> str:
        """Why a swarm with no failed node ended."""
        swarm, state = self.swarm, self.swarm.state
        name = self.seats[state.current_node.node_id].name if state.current_node else "The agent"
        visit = self._journal.state.latest.get(name)
        if state.completion_status == Status.COMPLETED:
            tried = visit and any(call.is_handoff for call in visit.tools)
            how = "after its handoff was refused" if tried else "without handing off"
            return f"{name} ended its turn {how}."
        if state.completion_status == Status.INTERRUPTED:
            return f"{name} raised an interrupt, which research-tui cannot answer."
        if visit and visit.outcome != "done":
            return f"{name} ran past the swarm's node_timeout of {swarm.node_timeout:g} s."
        # Not `should_continue`: after the run it counts the elapsed time twice.
        history, window = state.node_history, swarm.repetitive_handoff_detection_window
        for setting, value, reached in (
            ("max_handoffs", swarm.max_handoffs - self._inherited, len(history) >= swarm.max_handoffs),
            ("max_iterations", swarm.max_iterations - self._inherited, len(history) >= swarm.max_iterations),
            (
                "execution_timeout",
                f"{swarm.execution_timeout:g} s",
                time.time() - state.start_time > swarm.execution_timeout,
            ),
            (
                "repetitive_handoff_detection_window",
                window,
                0 < window <= len(history)
                and len(set(history[-window:])) < swarm.repetitive_handoff_min_unique_agents,
            ),
        ):
            if reached:
                return f"The swarm's {setting} of {value} stopped it before {name} ran."
        return f"One of the swarm's hooks failed at {name}. The error is in {paths.log_file()}."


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
