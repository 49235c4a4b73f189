"""Runs a user's own Swarm, Graph or Agent, as it is."""

import asyncio
import copy
import inspect
from typing import Any

from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from research.config import limits
from research.config.errors import UsageError
from research.engine.observing.observer import Observer, completed, node_failure
from research.engine.observing.shapes import Runnable, distinct_names, shape_of
from research.engine.outcome import Outcome
from research.engine.prints import catching_prints
from research.run import events as ev
from research.run import secrets
from research.run.records import Visit
from research.teams.importing import describe, import_team

_REUSED = (
    "This {kind} object is reused, so it carries {what} from one question to the next. "
    "For a fresh one each time, point --team at a function that builds it."
)
_ORDINARY_ENDS = ("end_turn", "stop_sequence", "tool_use")


class PythonTeam:
    def __init__(self, name: str) -> None:
        self.shape = ev.TeamShape()
        self._name = name
        self._source: Any = None
        self._ready: Runnable | None = None
        self._last: Runnable | None = None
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
        secrets.remember_environment()  # The team may have loaded a .env file.
        self.shape = shape_of(team, distinct_names(team))
        if len(self.shape.agents) > limits.TEAM_AGENTS:
            raise UsageError(f"{self._name} has more than {limits.TEAM_AGENTS} agents, which is the limit.")
        self._ready = team

    async def run(self, observer: Observer, fork: ev.Handoff | None) -> Outcome:
        team, self._ready = self._ready, None
        journal, started = observer.journal, observer.journal.state.started
        assert team is not None and started
        while self._printed:
            journal.emit(ev.Printed(self._printed.pop(0)))
        if (team is self._source or team is self._last) and not isinstance(team, Agent):
            kind, what = (
                ("Swarm", "its shared context") if isinstance(team, Swarm) else ("Graph", "its messages")
            )
            journal.emit(ev.Notice(_REUSED.format(kind=kind, what=what), warning=team is self._last))
        if isinstance(team, Agent) and team is self._source and started.follows != self._last_run:
            team.messages = copy.deepcopy(self._first_messages) + messages_of(started.history)
        self._last, self._last_run = team, started.run_id
        observer.watch(team)
        before = [(seat, list(seat.agent.messages)) for seat in observer.seats.values()]
        try:
            with catching_prints(lambda text: journal.emit(ev.Printed(text))):
                if isinstance(team, Agent):
                    return await _run_agent(team, observer, started.question)
                if fork and isinstance(team, Swarm):
                    return await _fork_swarm(team, observer, fork)
                return await _run_team(team, observer, started.question)
        finally:
            for seat, messages in before:
                if seat.said is None:
                    # An unanswered question would leave two user turns in a row, which models refuse.
                    seat.agent.messages = messages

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


def messages_of(history: tuple[ev.Turn, ...]) -> list[Any]:
    return [
        {"role": role, "content": [{"text": text}]}
        for turn in history
        for role, text in (("user", turn.question), ("assistant", turn.answer))
    ]


async def _run_agent(agent: Agent, observer: Observer, question: str) -> Outcome:
    try:
        result = await agent.invoke_async(question)
    except Exception as error:
        return Outcome(shortfalls=[observer.explain(error)], broken=True)
    if result.stop_reason == "interrupt":
        reason = f"{agent.name} raised an interrupt, which research-tui cannot answer."
        return Outcome(shortfalls=[reason], broken=True)
    shortfalls = [*observer.inner_stops, *_stopped_early(agent.name, result.stop_reason)]
    return Outcome(str(result), f"{agent.name} ended its turn.", shortfalls)


async def _fork_swarm(swarm: Swarm, observer: Observer, handoff: ev.Handoff) -> Outcome:
    if handoff.kind != "swarm" or any(hop.handoff.kind != "swarm" for hop in observer.journal.state.hops):
        raise UsageError(
            "A swarm cannot be forked after it ran a team inside a tool. Fork an earlier handoff."
        )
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
        # A Graph raises its node's error. Any other comes from a hook or an edge's condition.
        reason = observer.stop_reason(team) if node_failure(team) else describe(error)
        return Outcome(shortfalls=[reason], broken=True)
    reason = observer.stop_reason(team)
    if not completed(team):
        said = next((visit.prose for visit in reversed(state.visits) if visit.prose), "")
        return Outcome("" if node_failure(team) else said, shortfalls=[reason], broken=True)
    ends = state.visits[-1:]
    if isinstance(team, Graph):
        # A graph's answer is that of every node that nothing followed.
        senders = {hop.sender.seq for hop in state.hops if hop.sender}
        ends = [visit for visit in state.latest.values() if visit.seq not in senders] or ends
    results = {seat.name: seat.said for seat in observer.seats.values()}
    written = "\n\n".join(results.get(visit.agent) or visit.prose for visit in ends)
    early = [reason for visit in ends for reason in _stopped_early(visit.agent, _stop_reason(visit))]
    return Outcome(written, reason, [*observer.inner_stops, *early])


def _stop_reason(visit: Visit) -> str:
    return next((call.finished.stop_reason for call in reversed(visit.calls) if call.finished), "end_turn")


def _stopped_early(name: str, stop_reason: str) -> list[str]:
    return [] if stop_reason in _ORDINARY_ENDS else [f"{name} stopped early: {stop_reason}."]
