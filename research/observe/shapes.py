"""Gives each agent that the probe describes a name of its own, and draws a team's shape from them."""

from collections.abc import Iterable, Iterator
from itertools import chain, count

from msgspec import structs

from research.probe.scope import Fact
from research.run.events import Member, TeamShape
from research.text import secrets


class AgentNames:
    """The graph has a node for each name, so a second agent called `writer` becomes `writer (2)`."""

    def __init__(self) -> None:
        self._keys: dict[str, str] = {}

    def assign(self, subject: Fact, busy: Iterable[str] = ()) -> Fact:
        """Settles the names in this description. Those in `busy` belong to a team that is still running."""
        taken = set(busy)
        for agent in agents_in(subject):
            # Already here, so that a target which the user picks on the screen has the name that we know.
            wanted = secrets.redact(agent["name"])
            key = agent["key"]
            names = chain([wanted], (f"{wanted} ({number})" for number in count(2)))
            agent["name"] = next(n for n in names if n not in taken and self._keys.setdefault(n, key) == key)
            taken.add(agent["name"])
        return subject

    def release(self, name: str) -> None:
        """The next agent of this name stands for the same member."""
        self._keys.pop(name, None)


def agents_in(subject: Fact) -> Iterator[Fact]:
    """Those of nested teams too. The one that starts comes first."""
    if "nodes" not in subject:
        yield subject
    for node in subject.get("nodes", {}).values():
        yield from agents_in(node)


def first_name(subject: Fact) -> str:
    return str(next(agents_in(subject))["name"])


def shape_of(subject: Fact) -> TeamShape:
    members = tuple(
        Member(each["name"], each["model"], tuple(each.get("tools", ())), each.get("description", ""))
        for each in agents_in(subject)
    )
    nodes, edges = subject.get("nodes", {}), subject.get("edges", ())
    if edges is None or any("nodes" in node for node in nodes.values()):
        return TeamShape(subject["kind"], members)
    return TeamShape(subject["kind"], members, tuple((nodes[a]["name"], nodes[b]["name"]) for a, b in edges))


def joined(outer: TeamShape, inner: TeamShape, caller: str | None) -> TeamShape:
    """The outer team once the inner one has run, called by one of its agents' tools or in some other way."""
    agents = (*outer.agents, *(member for member in inner.agents if member.name not in outer.names))
    edges = None
    if outer.edges is not None and not (caller and inner.edges is None):
        call = [(caller, inner.names[0])] if caller else []
        edges = tuple(dict.fromkeys((*outer.edges, *call, *(inner.edges or ()))))
    orchestrator = outer.names[0] if caller and outer.kind == "agent" else outer.orchestrator
    return structs.replace(outer, agents=agents, edges=edges, orchestrator=orchestrator)


def in_sequence(shape: TeamShape, sources: list[str], target: str) -> TeamShape:
    """The team once the target has been called after these. No orchestrator has the last word any more."""
    if not sources:
        return shape
    added = ((source, target) for source in sources)
    edges = None if shape.edges is None else tuple(dict.fromkeys((*shape.edges, *added)))
    return structs.replace(shape, kind="graph", edges=edges, orchestrator=None)
