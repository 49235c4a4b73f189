"""Finds a team's agents, and gives each of them, and each swarm or graph, its place in the run."""

from functools import partial
from typing import Any

from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.base import Status
from strands.multiagent.graph import Graph

from research.engine.observing import wiring
from research.engine.observing.agents import Seat, result_text, task_text
from research.engine.observing.graphs import Crossings
from research.engine.observing.shapes import Runnable, agents_in, distinct_names, joined, shape_of
from research.engine.observing.swarms import Relay
from research.engine.pausing import PauseControl
from research.models.failures import explain
from research.probe.errors import describe_error
from research.probe.models import describe_model
from research.run import events as ev
from research.run.journal import Journal
from research.run.text import one_line


class Observer:
    def __init__(self, journal: Journal, pauses: PauseControl) -> None:
        self.journal = journal
        self.pauses = pauses
        # By id, since the objects need not be hashable. Each value keeps its object alive.
        self.seats: dict[int, Seat] = {}
        self.teams: dict[int, Relay | Crossings] = {}
        self.inner_stops: list[str] = []
        """Why each team that ran inside a tool fell short, if it did."""
        self._names: dict[int, str] = {}
        self._arrivals: dict[int, Any] = {}
        self._working: list[Runnable] = []
        """The user's team, and those that its tools are running now."""
        self._called: dict[tuple[str, str], Runnable] = {}

    def watch(self, team: Runnable) -> None:
        """For a user's team, or one that it runs inside a tool."""
        busy = {self._names[id(agent)] for other in self._working for _, agent in agents_in(other)}
        self._names = distinct_names(team, busy) | self._names
        self._working.append(team)
        self._watch(team)

    def watch_agent(self, agent: Agent, name: str | None = None) -> Seat:
        if id(agent) not in self.seats:
            self.seats[id(agent)] = Seat(self._names.get(id(agent), name or agent.name), agent, self.journal)
            wiring.wire_agent(agent)
        return self.seats[id(agent)]

    def watch_swarm(self, swarm: Swarm) -> Relay:
        seats = {name: self.watch_agent(node.executor, name) for name, node in swarm.nodes.items()}
        relay = self.teams[id(swarm)] = Relay(swarm, seats, self.journal, self.pauses)
        wiring.wire_team(swarm)
        return relay

    def watch_graph(self, graph: Graph) -> None:
        names = {key: self._names_in(node.executor, key) for key, node in graph.nodes.items()}
        crossings = self.teams[id(graph)] = Crossings(graph, self.journal, names)
        wiring.wire_team(graph)
        for key, node in graph.nodes.items():
            if isinstance(node.executor, Agent):
                self.watch_agent(node.executor, key).on_arrival = partial(crossings.arrive, key)
            elif isinstance(node.executor, Swarm | Graph):
                self._watch(node.executor)
                self._arrivals[id(node.executor)] = partial(crossings.arrive, key)

    def begins(self, team: Runnable, task: Any, caller: tuple[Seat, str] | None) -> None:
        """`caller` is the agent, and its tool use, inside which the team runs."""
        if arrive := self._arrivals.get(id(team)):
            arrive(task)
        elif caller and not self.journal.state.shape.steered and not self._is_member(team):
            self._delegate(team, task, *caller)
        if isinstance(relay := self.teams.get(id(team)), Relay):
            relay.begin(task)

    def ends(self, team: Runnable) -> None:
        with self.journal.lock:
            self._working[1:] = [other for other in self._working[1:] if other is not team]
        if self.journal.state.finished:
            self.end_streams()  # It ran on a thread of its own, and unwound after the run had.

    def tool_ends(self, seat: Seat, tool_use_id: str, result: Any) -> None:
        team = self._called.pop((seat.name, tool_use_id), None)
        if team is None:
            return
        names, text = self._names_in(team), result_text(result)
        last = self.journal.state.last_visit_of(names)
        if isinstance(team, Agent):
            if self.seats[id(team)].said is None:
                self.inner_stops.append(f"{names[0]} failed inside {seat.name}'s tool: {one_line(text)}")
        elif not completed(team):
            self.inner_stops.append(self.stop_reason(team))
        source = last.agent if last else names[0]
        self.journal.emit(ev.Handoff(source, seat.name, text, {}, "rule", seat.cycle, tool_use_id, "return"))

    def stop_reason(self, team: Swarm | Graph) -> str:
        """Strands reports only COMPLETED or FAILED."""
        place = self.teams[id(team)]
        if place.refusal:
            return place.refusal
        for key, outcome in team.state.results.items():
            executor = team.nodes[key].executor
            if isinstance(outcome.result, Exception):
                name = self._names.get(id(executor), key)
                if f"execution timed out after {team.node_timeout}s" in str(outcome.result):
                    return f"{name} ran past the graph's node_timeout of {team.node_timeout:g} s."
                return self.explain(outcome.result, name)
            if isinstance(executor, Swarm | Graph) and not completed(executor):
                return f"In the node {key}: {self.stop_reason(executor)}"
        return place.stop_reason()

    def explain(self, error: BaseException, name: str | None = None) -> str:
        """Without a name, the error is put down to the agent that failed last."""
        failed = (visit.agent for visit in reversed(self.journal.state.visits) if visit.outcome == "failed")
        name = name or next(failed, None)
        if seat := next((seat for seat in reversed(self.seats.values()) if seat.name == name), None):
            return explain(describe_error(error), seat.name, describe_model(seat.agent.model))
        return f"{f'{name} failed: ' if name else ''}{type(error).__name__}: {error}"

    def end_streams(self) -> None:
        """A cancelled BedrockModel reads its reply to the end, billed, unless its signal is set.

        Strands clears the signal as the agent unwinds, so this must come after.
        """
        for seat in list(self.seats.values()):
            if seat.cut_off:
                seat.agent.cancel_signal.set()

    def _watch(self, team: Runnable) -> None:
        if isinstance(team, Swarm):
            self.watch_swarm(team)
        elif isinstance(team, Graph):
            self.watch_graph(team)
        else:
            self.watch_agent(team)

    def _names_in(self, team: Any, key: str | None = None) -> list[str]:
        return [self._names.get(id(agent), name) for name, agent in agents_in(team, key)]

    def _is_member(self, team: Runnable) -> bool:
        return any(agent is team for other in self._working for _, agent in agents_in(other))

    def _delegate(self, team: Runnable, task: Any, seat: Seat, tool_use_id: str) -> None:
        with self.journal.lock:  # Tools run side by side, on threads.
            self.watch(team)
            self._called[seat.name, tool_use_id] = team
            entry, before = self._names_in(team)[0], self.journal.state.shape
            shape = joined(before, shape_of(team, self._names), (seat.name, entry))
            if shape != before:
                self.journal.emit(ev.TeamChanged(shape))
            seat.leave("done")
            call = ev.Handoff(seat.name, entry, task_text(task), {}, "model", seat.cycle, tool_use_id, "call")
            self.journal.emit(call)


def completed(team: Swarm | Graph) -> bool:
    status = team.state.completion_status if isinstance(team, Swarm) else team.state.status
    return status == Status.COMPLETED


def node_failure(team: Swarm | Graph) -> tuple[str, Exception] | None:
    for name, outcome in team.state.results.items():
        if isinstance(outcome.result, Exception):
            return name, outcome.result
    return None
