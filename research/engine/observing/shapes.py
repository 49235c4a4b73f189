"""Reads a team's shape from live Strands objects."""

from typing import Any

from msgspec import structs
from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from research.events import Member, Shape
from research.models.prices import model_id


def agents_in(team: Any, name: str | None = None) -> list[tuple[str, Any]]:
    """Every agent with its name, those of nested teams too. The one that starts comes first."""
    if isinstance(team, Swarm):
        found = [(key, node.executor) for key, node in team.nodes.items()]
        return sorted(found, key=lambda pair: pair[1] is not team.entry_point)
    if isinstance(team, Graph):
        nodes = sorted(team.nodes.values(), key=lambda node: node not in team.entry_points)
        return [pair for node in nodes for pair in agents_in(node.executor, node.node_id)]
    return [(name or team.name, team)]


def member_of(name: str, agent: Any) -> Member:
    if not isinstance(agent, Agent):
        return Member(name, type(agent).__name__)
    return Member(name, model_id(agent.model), tuple(agent.tool_names), agent.description or "")


def shape_of(team: Agent | Swarm | Graph) -> Shape:
    members = tuple(member_of(name, agent) for name, agent in dict(agents_in(team)).items())
    if isinstance(team, Swarm):
        return Shape("swarm", members)
    if isinstance(team, Agent):
        return Shape("agent", members, ())
    if any(isinstance(node.executor, Swarm | Graph) for node in team.nodes.values()):
        return Shape("graph", members)
    order = list(team.nodes)
    edges = [(edge.from_node.node_id, edge.to_node.node_id) for edge in team.edges]
    return Shape("graph", members, tuple(sorted(edges, key=lambda edge: [*map(order.index, edge)])))


def joined(outer: Shape, inner: Shape, call: tuple[str, str]) -> Shape:
    agents = (*outer.agents, *(member for member in inner.agents if member.name not in outer.names))
    if outer.edges is None or inner.edges is None:
        return structs.replace(outer, agents=agents, edges=None)
    return structs.replace(
        outer, agents=agents, edges=tuple(dict.fromkeys((*outer.edges, call, *inner.edges)))
    )
