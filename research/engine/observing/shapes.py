"""Reads a team's shape from live Strands objects."""

from collections.abc import Iterable
from itertools import chain, count
from typing import Any

from msgspec import structs
from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from research.probe.models import describe_model
from research.run.events import Member, TeamShape

Runnable = Agent | Swarm | Graph


def agents_in(team: Any, name: str | None = None) -> list[tuple[str, Any]]:
    """Every agent with its name, those of nested teams too. The one that starts comes first."""
    if isinstance(team, Swarm):
        found = [(key, node.executor) for key, node in team.nodes.items()]
        return sorted(found, key=lambda pair: pair[1] is not team.entry_point)
    if isinstance(team, Graph):
        nodes = sorted(team.nodes.values(), key=lambda node: node not in team.entry_points)
        return [pair for node in nodes for pair in agents_in(node.executor, node.node_id)]
    return [(name or team.name, team)]


def distinct_names(team: Runnable, taken: Iterable[str] = ()) -> dict[int, str]:
    """By each agent's id. Events know an agent by its name alone, so a second `writer` is `writer (2)`."""
    names: dict[int, str] = {}
    used = set(taken)
    for name, agent in agents_in(team):
        if id(agent) not in names:
            choices = chain([name], (f"{name} ({number})" for number in count(2)))
            names[id(agent)] = next(choice for choice in choices if choice not in used)
            used.add(names[id(agent)])
    return names


def shape_of(team: Runnable, names: dict[int, str]) -> TeamShape:
    members = tuple(dict.fromkeys(_member(names[id(agent)], agent) for _, agent in agents_in(team)))
    if isinstance(team, Swarm):
        return TeamShape("swarm", members)
    if isinstance(team, Agent):
        return TeamShape("agent", members, ())
    if any(isinstance(node.executor, Swarm | Graph) for node in team.nodes.values()):
        return TeamShape("graph", members)
    order = [names[id(node.executor)] for node in team.nodes.values()]
    edges = {(names[id(edge.from_node.executor)], names[id(edge.to_node.executor)]) for edge in team.edges}
    return TeamShape("graph", members, tuple(sorted(edges, key=lambda edge: [*map(order.index, edge)])))


def joined(outer: TeamShape, inner: TeamShape, call: tuple[str, str]) -> TeamShape:
    """The outer team once one of its agents has called the inner one."""
    agents = (*outer.agents, *(member for member in inner.agents if member.name not in outer.names))
    edges = None
    if outer.edges is not None and inner.edges is not None:
        edges = tuple(dict.fromkeys((*outer.edges, call, *inner.edges)))
    orchestrator = outer.agents[0].name if outer.kind == "agent" else None
    return structs.replace(outer, agents=agents, edges=edges, orchestrator=orchestrator)


def _member(name: str, agent: Any) -> Member:
    if not isinstance(agent, Agent):
        return Member(name, type(agent).__name__)
    return Member(name, describe_model(agent.model)["id"], tuple(agent.tool_names), agent.description or "")
