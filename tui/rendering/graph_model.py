"""What the graph shows of a run, apart from where: the agents in layers, and the links between them."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from research.run import events as ev
from research.run.records import HandoffRecord, has_fault
from research.run.state import RunState

Edge = tuple[str, str]
_DECLARED_EDGES_AN_AGENT = 2
"""A team that declares more says little by them, and they would leave no room for those that are taken."""


@dataclass(frozen=True)
class Group:
    """The whole team, or one inside it. Work flows from each layer to the next."""

    title: str
    layers: tuple[tuple["str | Group", ...], ...]
    ends_in_checker: bool = False
    """The last layer is the checker, whose link needs room for a word."""
    forks: bool = False
    """Its edges fork, or may come to as more agents are called, and a number after a fork needs room."""
    is_growing: bool = False
    """A script adds agents to the end of it, so its columns must not spread into the room that is left."""


@dataclass
class Link:
    """One line of the graph. It stands for every handoff along an edge, and for the returns of its calls."""

    edge: Edge
    handoffs: list[HandoffRecord] = field(default_factory=list)
    checks: bool = False
    """It joins the writer to the checker, and carries no handoff."""

    @property
    def has_fault(self) -> bool:
        return any(has_fault(handoff.findings) for handoff in self.handoffs)

    @property
    def has_returns(self) -> bool:
        return any(handoff.event.source != self.edge[0] for handoff in self.handoffs)


@dataclass(frozen=True)
class _Stage:
    """The team at a moment when agents had just joined it."""

    names: list[str]
    edges: list[Edge]


def findings_inside(state: RunState) -> dict[str, list[ev.Finding]]:
    """The findings that point at an agent and at no handoff, by agent."""
    inside = defaultdict(list)
    for finding in state.findings:
        if finding.agent and not state.handoff_of(finding):
            inside[finding.agent].append(finding)
    return inside


def agent_names(state: RunState) -> list[str]:
    """The members, and then any agent that the events name although the shape does not."""
    ends = (name for handoff in state.handoffs for name in (handoff.event.source, handoff.event.target))
    return list(dict.fromkeys([*state.shape.names, *state.latest, *ends]))


def links_of(state: RunState) -> list[Link]:
    """The declared edges and then the others as they were first taken, so a run only adds to this list."""
    names = set(state.shape.names)
    shapes = (shape for _, shape in state.first_visits if len(shape.agents) == len(state.shape.agents))
    declared = [edge for edge in next(shapes, state.shape).edges or () if names.issuperset(edge)]
    if len(declared) > _DECLARED_EDGES_AN_AGENT * len(names):
        declared = []
    links = {edge: Link(edge) for edge in declared}
    if checking := _checking(state.shape):
        links[checking] = Link(checking, checks=True)
    calls: set[Edge] = set()
    for handoff in state.handoffs:
        edge = handoff.event.source, handoff.event.target
        if handoff.event.kind == "call":
            calls.add(edge)
        elif handoff.event.kind == "return" and edge[::-1] in calls:
            edge = edge[1], edge[0]
        if edge not in links:
            links[edge] = Link(edge)
        links[edge].handoffs.append(handoff)
    return list(links.values())


def team_of(state: RunState) -> Group:
    """An agent's layer rests only on what was known when it joined, so no later edge can move it."""
    names, checking = agent_names(state), _checking(state.shape)
    members = [name for name in names if not checking or name != checking[1]]
    stages, calls = _stages(state, names), state.shape.orchestrator is not None
    team = _group("", members, list(state.shape.teams or ()), stages)
    has_grown = len(stages[0].names) < len(state.shape.agents)
    forks = (has_grown and calls) or any(len(layer) > 1 for layer in team.layers)
    team = replace(team, forks=forks, is_growing=has_grown and not forks)
    if not checking:
        return team
    # The checker goes after a writer that is last, and otherwise under it, where it adds no width.
    writer, checker = checking
    layers = [(*layer, checker) if writer in layer else layer for layer in team.layers[:-1]]
    if any(checker in layer for layer in layers):
        return replace(team, layers=(*layers, team.layers[-1]))
    return replace(team, layers=(*team.layers, (checker,)), ends_in_checker=True)


def _checking(shape: ev.TeamShape) -> Edge | None:
    """The writer and its checker."""
    checker = shape.checker
    others = [each.name for each in shape.agents if each.name != checker and ev.REVIEW_TOOL not in each.tools]
    if checker is None or not others:
        return None
    declared = (sender for sender, receiver in shape.edges or () if receiver == checker)
    writer = next(declared, shape.orchestrator)
    return writer if writer in others else others[-1], checker


def _stages(state: RunState, names: list[str]) -> list[_Stage]:
    stages: list[_Stage] = []
    for visit, shape in [*state.first_visits, (None, state.shape)]:
        if not stages or len(shape.agents) > len(stages[-1].names):
            edges = [*(shape.edges or ()), *(shape.node_edges or ())]
            if visit and stages:
                edges += [(handoff.event.source, visit.agent) for handoff in visit.arrivals]
            stages.append(_Stage(shape.names, edges))
    return [*stages, _Stage(names, [])]


def _group(title: str, names: list[str], teams: list[ev.InnerTeam], stages: list[_Stage]) -> Group:
    """An inner team has layers of its own, and takes one place in ours under its first agent's name."""
    items: dict[str, str | Group] = {name: name for name in names}
    head = {name: name for name in names}
    for at, team in enumerate(teams):
        inside = [name for name in dict.fromkeys(team.agents) if items.get(name) == name]
        if inside:
            nested = [each for each in teams[at + 1 :] if set(each.agents) <= set(inside)]
            items = {name: item for name, item in items.items() if name not in inside[1:]}
            items[inside[0]] = _group(
                " · ".join(filter(None, (team.name, team.kind))), inside, nested, stages
            )
            head |= dict.fromkeys(inside, inside[0])
    depths: dict[str, int] = {}
    for stage in stages:
        if joined := [name for name in dict.fromkeys(stage.names) if name in items and name not in depths]:
            edges = [(head[a], head[b]) for a, b in stage.edges if a in head and b in head]
            _add_depths(depths, joined, edges)
    layers = defaultdict(list)
    for name, item in items.items():
        layers[depths[name]].append(item)
    return Group(title, tuple(tuple(layers[depth]) for depth in sorted(layers)))


def _add_depths(depths: dict[str, int], joined: list[str], edges: list[Edge]) -> None:
    """An agent goes one layer after the last of its senders. One with no edges gets a layer of its own."""
    given = defaultdict(set)
    for sender, receiver in edges:
        if sender != receiver:
            given[receiver].add(sender)
    # Two agents that hand to each other, and both get work from a third, are peers.
    senders = {
        name: {other for other in given[name] if not (name in given[other] and given[name] & given[other])}
        for name in joined
    }
    connected = {end for name in joined for sender in senders[name] for end in (name, sender)}
    pending = [name for name in joined if name in connected]
    while pending:
        ready = (name for name in pending if senders[name] <= depths.keys())
        # In a cycle nobody is ready, so it is entered where the work first reaches it.
        reached = (name for name in pending if senders[name] & depths.keys())
        name = next(ready, None) or next(reached, pending[0])
        depths[name] = 1 + max((depths[sender] for sender in senders[name] & depths.keys()), default=-1)
        pending.remove(name)
    for name in joined:
        depths.setdefault(name, 1 + max(depths.values(), default=-1))
