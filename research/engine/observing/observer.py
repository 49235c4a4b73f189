"""Finds a team's agents, and gives each of them, and each swarm or graph, its place in the run."""

from functools import partial
from typing import Any

from msgspec import structs
from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.base import Status
from strands.multiagent.graph import Graph

from research import events as ev
from research.engine.journal import Journal
from research.engine.observing import wiring
from research.engine.observing.agents import Seat, result_text
from research.engine.observing.graphs import Crossings
from research.engine.observing.shapes import agents_in, joined, shape_of
from research.engine.observing.swarms import Relay
from research.engine.pausing import Gate
from research.models.failures import explain


class Observer:
    def __init__(self, journal: Journal, gate: Gate) -> None:
        self.journal = journal
        self.gate = gate
        # By id, since the objects need not be hashable. Each value keeps its object alive.
        self.seats: dict[int, Seat] = {}
        self.teams: dict[int, Relay | Crossings] = {}
        self.inner_stops: list[str] = []
        """Why each team that ran inside a tool fell short, if it did."""
        self._arrivals: dict[int, Any] = {}
        self._called: dict[str, Swarm | Graph] = {}

    def watch_agent(self, agent: Agent, name: str | None = None) -> Seat:
        if id(agent) not in self.seats:
            self.seats[id(agent)] = Seat(name or agent.name, agent, self.journal)
            wiring.wire_agent(agent)
        return self.seats[id(agent)]

    def watch_swarm(self, swarm: Swarm) -> Relay:
        seats = {name: self.watch_agent(node.executor, name) for name, node in swarm.nodes.items()}
        relay = self.teams[id(swarm)] = Relay(swarm, seats, self.journal, self.gate)
        wiring.wire_team(swarm)
        return relay

    def watch_graph(self, graph: Graph) -> None:
        def names_in(node: str) -> list[str]:
            return [name for name, _ in agents_in(graph.nodes[node].executor, node)]

        crossings = self.teams[id(graph)] = Crossings(graph, self.journal, names_in)
        wiring.wire_team(graph)
        for name, node in graph.nodes.items():
            if isinstance(node.executor, Agent):
                self.watch_agent(node.executor, name).on_arrival = partial(crossings.arrive, name)
            elif isinstance(node.executor, Swarm | Graph):
                self.watch(node.executor)
                self._arrivals[id(node.executor)] = partial(crossings.arrive, name)

    def watch(self, team: Agent | Swarm | Graph) -> None:
        if isinstance(team, Swarm):
            self.watch_swarm(team)
        elif isinstance(team, Graph):
            self.watch_graph(team)
        else:
            self.watch_agent(team)

    def team_begins(self, team: Swarm | Graph, task: Any, caller: tuple[Seat, str] | None) -> None:
        """`caller` is the agent, and its tool use, inside which the team runs."""
        if arrive := self._arrivals.get(id(team)):
            arrive(task)
        elif caller and not self.journal.state.shape.steered:
            self._delegate(team, task, *caller)
        if isinstance(relay := self.teams.get(id(team)), Relay):
            relay.begin(task)

    def tool_ends(self, seat: Seat, tool_use_id: str, result: Any) -> None:
        if team := self._called.pop(tool_use_id, None):
            inside = {name for name, _ in agents_in(team)}
            visits = [visit for name, visit in self.journal.state.latest.items() if name in inside]
            last = max(visits, key=lambda visit: visit.seq).agent if visits else agents_in(team)[0][0]
            if not completed(team):
                self.inner_stops.append(self.stop_reason(team))
            self.journal.emit(
                ev.Handoff(
                    last, seat.name, result_text(result), {}, "rule", seat.cycle, tool_use_id, "return"
                )
            )

    def stop_reason(self, team: Swarm | Graph) -> str:
        if failure := node_failure(team):
            return self.explain(failure[1], failure[0])
        return self.teams[id(team)].stop_reason()

    def explain(self, error: BaseException, name: str | None = None) -> str:
        """Without a name, the error is put down to the agent that failed last."""
        failed = (visit.agent for visit in reversed(self.journal.state.visits) if visit.outcome == "failed")
        name = name or next(failed, None)
        seat = next((seat for seat in reversed(self.seats.values()) if seat.name == name), None)
        return explain(error, seat.name, seat.agent.model) if seat else f"{type(error).__name__}: {error}"

    def end_streams(self) -> None:
        """A cancelled BedrockModel reads its reply to the end, billed, unless its signal is set.

        Strands clears the signal as the agent unwinds, so this must come after.
        """
        for seat in self.seats.values():
            if seat.cut_off:
                seat.agent.cancel_signal.set()

    def _delegate(self, team: Swarm | Graph, task: Any, seat: Seat, tool_use_id: str) -> None:
        self.watch(team)
        self._called[tool_use_id] = team
        entry = agents_in(team)[0][0]
        shape = joined(self.journal.state.shape, shape_of(team), (seat.name, entry))
        if shape.kind == "agent":
            shape = structs.replace(shape, orchestrator=shape.orchestrator or seat.name)
        if shape != self.journal.state.shape:
            self.journal.emit(ev.TeamChanged(shape))
        seat.leave("done")
        self.journal.emit(
            ev.Handoff(seat.name, entry, str(task), {}, "model", seat.cycle, tool_use_id, "call")
        )


def completed(team: Swarm | Graph) -> bool:
    return (
        team.state.completion_status if isinstance(team, Swarm) else team.state.status
    ) == Status.COMPLETED


def node_failure(team: Swarm | Graph) -> tuple[str, Exception] | None:
    for name, outcome in team.state.results.items():
        if isinstance(outcome.result, Exception):
            return name, outcome.result
    return None
