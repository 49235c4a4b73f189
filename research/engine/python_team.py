"""Runs a user's own Swarm, Graph or Agent, as it is."""

import asyncio
import copy
import inspect
from typing import Any

from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from research import events as ev
from research import limits
from research.engine.observing.observer import Observer, completed, node_failure
from research.engine.observing.prints import catching_prints
from research.engine.observing.shapes import shape_of
from research.engine.outcome import Outcome
from research.errors import UsageError
from research.teams.importing import describe, import_team

Runnable = Agent | Swarm | Graph

_REUSED = (
    "This Swarm object is reused, so it carries its shared context from one question to the next. "
    "For a fresh swarm each time, point --team at a function that builds it."
)


class PythonTeam:
    def __init__(self, name: str) -> None:
        self.shape = ev.Shape()
        self._name = name
        self._source: Any = None
        self._ready: Runnable | None = None
        self._printed: list[str] = []
        self._first_messages: list[Any] = []
        self._last_run: str | None = None

    async def prepare(self) -> None:
        """Imports the team and builds it for the next question. Raises UsageError."""
        if self._ready is not None:
            return
        with catching_prints(self._printed.append):
            if self._source is None:
                self._source = await asyncio.to_thread(import_team, self._name)
                self._first_messages = copy.deepcopy(getattr(self._source, "messages", []))
            team = self._source if isinstance(self._source, Runnable) else await self._build()
        self.shape = shape_of(team)
        if len(self.shape.agents) > limits.TEAM_AGENTS:
            raise UsageError(f"{self._name} has more than {limits.TEAM_AGENTS} agents, which is the limit.")
        self._ready = team

    async def run(self, observer: Observer, fork: ev.Handoff | None) -> Outcome:
        team, self._ready = self._ready, None
        journal, started = observer.journal, observer.journal.state.started
        assert team is not None and started
        while self._printed:
            journal.emit(ev.Printed(self._printed.pop(0)))
        if team is self._source and isinstance(team, Swarm):
            journal.emit(ev.Notice(_REUSED, warning=bool(team.shared_context.context)))
        with catching_prints(lambda text: journal.emit(ev.Printed(text))):
            if isinstance(team, Agent):
                return await self._run_agent(team, observer, started)
            if fork and isinstance(team, Swarm):
                return await _fork_swarm(team, observer, fork)
            observer.watch(team)
            return await _run_team(team, observer, started.question)

    async def _build(self) -> Runnable:
        team = self._source
        try:
            if callable(team):
                team = await asyncio.to_thread(team)
            if inspect.isawaitable(team):
                team = await team
        except (Exception, SystemExit) as error:
            raise UsageError(f"{self._name} failed to build its team. {describe(error)}") from error
        if not isinstance(team, Runnable):
            raise UsageError(
                f"{self._name} gives a {type(team).__name__}. "
                "Name a Swarm, a Graph, an Agent, or a function that returns one."
            )
        return team

    async def _run_agent(self, agent: Agent, observer: Observer, started: ev.RunStarted) -> Outcome:
        if agent is self._source and started.follows != self._last_run:
            agent.messages = copy.deepcopy(self._first_messages) + messages_of(started.history)
        self._last_run = started.run_id
        observer.watch(agent)
        before, result = list(agent.messages), None
        try:
            async for event in agent.stream_async(started.question):
                result = event.get("result", result)
        except Exception as error:
            return Outcome(shortfalls=[observer.explain(error)], broken=True)
        finally:
            if result is None:
                # An unanswered question would leave two user turns in a row, which models refuse.
                agent.messages = before
        outcome = Outcome(str(result), f"{agent.name} ended its turn.", observer.inner_stops)
        if result and result.stop_reason not in ("end_turn", "stop_sequence"):
            outcome.shortfalls.append(f"{agent.name} stopped early: {result.stop_reason}.")
        return outcome


def messages_of(history: tuple[ev.Turn, ...]) -> list[Any]:
    return [
        {"role": role, "content": [{"text": text}]}
        for turn in history
        for role, text in (("user", turn.question), ("assistant", turn.answer))
    ]


async def _fork_swarm(swarm: Swarm, observer: Observer, handoff: ev.Handoff) -> Outcome:
    budgets = swarm.max_handoffs, swarm.max_iterations
    observer.journal.emit(handoff)
    try:
        return await _run_team(swarm, observer, observer.watch_swarm(swarm).resume([handoff]))
    finally:
        swarm.max_handoffs, swarm.max_iterations = budgets


async def _run_team(team: Swarm | Graph, observer: Observer, task: str) -> Outcome:
    state = observer.journal.state
    try:
        async for _ in team.stream_async(task):
            pass
    except Exception as error:
        return Outcome(shortfalls=[observer.explain(error)], broken=True)
    reason = observer.stop_reason(team)
    if not completed(team):
        said = next((visit.prose for visit in reversed(state.visits) if visit.prose), "")
        return Outcome("" if node_failure(team) else said, shortfalls=[reason], broken=True)
    # A graph's answer is that of every node that nothing followed.
    senders = {hop.sender.seq for hop in state.hops if hop.sender}
    ends = [visit for visit in state.latest.values() if visit.seq not in senders] or state.visits[-1:]
    if isinstance(team, Swarm):
        ends = state.visits[-1:]
    written = "\n\n".join(visit.calls[-1].text.strip() or visit.prose for visit in ends if visit.calls)
    return Outcome(written, reason, observer.inner_stops)
