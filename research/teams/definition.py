"""What a team file says, and what follows from it."""

from itertools import chain, count
from typing import Any, Literal

from msgspec import Struct, structs

from research.config.settings import Score, Tier
from research.run.events import (
    CHECK_TOOL,
    FEED_TOOL,
    RESEARCH_TOOL,
    REVIEW_TOOL,
    SEARCH_FIRST,
    Member,
    TeamShape,
)
from research.sources.passages import RSS_TOOL

FORMAT = 1

MCP_TOOLS = "mcp"
OWN_TOOLS = (MCP_TOOLS, FEED_TOOL, REVIEW_TOOL, RESEARCH_TOOL, SEARCH_FIRST, RSS_TOOL)
FEED_TOOLS = (FEED_TOOL, RSS_TOOL)
_CHECKER = "CheckAgent"


class AgentDefinition(Struct, frozen=True):
    prompt: str
    description: str = ""
    tier: Tier = "balanced"
    tools: tuple[str, ...] = ()
    sources: Literal["full", "titles"] | None = None

    @property
    def searches(self) -> bool:
        return any(tool not in (REVIEW_TOOL, RESEARCH_TOOL) for tool in self.tools)

    @property
    def uses_servers(self) -> bool:
        return MCP_TOOLS in self.tools or SEARCH_FIRST in self.tools

    @property
    def reads_sources(self) -> bool:
        return self.sources == "full" if self.sources else REVIEW_TOOL in self.tools


class TeamDefinition(Struct, frozen=True):
    kind: Literal["swarm", "graph", "agent"]
    agents: dict[str, AgentDefinition]
    format: int = FORMAT
    description: str = ""
    entry: str | None = None
    exit: str | None = None
    draft: str | None = None
    edges: tuple[tuple[str, str], ...] | None = None
    review_threshold: Score = 70
    needs_model: bool = True
    examples: tuple[str, ...] = ()
    feeds: tuple[str, ...] | None = None
    mcp_servers: dict[str, Any] | None = None
    work_ahead: bool = True
    full_team: str = "aws"
    checker_tier: Tier = "fast"

    @property
    def orchestrator(self) -> str | None:
        return next(iter(self.holders(RESEARCH_TOOL)), None)

    @property
    def reviewer(self) -> str | None:
        return next(iter(self.holders(REVIEW_TOOL)), None)

    @property
    def members(self) -> list[str]:
        """The agents of the swarm or graph itself."""
        return [name for name in self.agents if name != self.orchestrator]

    @property
    def first(self) -> str:
        return self.entry or self.members[0]

    @property
    def last(self) -> str:
        """The agent that may end a swarm."""
        return self.reviewer or self.exit or self.members[-1]

    @property
    def searches(self) -> bool:
        return any(agent.searches for agent in self.agents.values())

    @property
    def ends_with_review(self) -> bool:
        """Whether nothing that bears on the answer can be found or said once the reviewer has begun."""
        if not self.reviewer or self.agents[self.reviewer].searches:
            return False
        before = [name for name in self.members if name != self.reviewer]
        return self.kind == "swarm" or all(self._leads_to_review(name) for name in before)

    def _leads_to_review(self, name: str) -> bool:
        fed = [each for each, feeding in self.feeding.items() if name in feeding]
        return self.reviewer in fed or any(map(self._leads_to_review, fed))

    def early_searcher(self, entry: str) -> str | None:
        """The agent for which a rule searches while the entry thinks. None if the entry searches itself."""
        searchers = [] if self.agents[entry].searches else self.holders(MCP_TOOLS)
        return next(iter(searchers), None)

    def holders(self, tool: str) -> list[str]:
        return [name for name, agent in self.agents.items() if tool in agent.tools]

    def targets(self, name: str) -> list[str]:
        """The agents that this one may hand off to. A rule chooses the first if it chooses none."""
        if self.edges is not None:
            return [receiver for sender, receiver in self.edges if sender == name]
        if name == self.reviewer:
            return [self.first]
        after = self.members.index(name) + 1
        return self.members[after:] + self.members[: after - 1]

    @property
    def feeding(self) -> dict[str, list[str]]:
        """For each agent, those with an edge to it. The reviewer's edges back are left out."""
        upstream = [self.reviewer]
        for name in upstream:
            upstream += [a for a, b in self.edges or () if b == name and a not in upstream]
        forward = [(a, b) for a, b in self.edges or () if not (a == self.reviewer and b in upstream)]
        return {name: [a for a, b in forward if b == name] for name in self.members}

    @property
    def shape(self) -> TeamShape:
        agents = tuple(Member(name, a.tier, a.tools, a.description) for name, a in self.agents.items())
        edges = () if self.kind == "agent" else self.edges
        if edges is not None and self.orchestrator:
            edges = ((self.orchestrator, self.first), *edges)
        return TeamShape(self.kind, agents, edges, self.orchestrator, from_team_file=True)

    @property
    def shape_with_checker(self) -> TeamShape:
        """With a language model, a team that has sources gets a checker, which its file does not name."""
        shape = self.shape
        if not self.searches:
            return shape
        names = chain([_CHECKER], (f"{_CHECKER} ({number})" for number in count(2)))
        name = next(each for each in names if each not in self.agents)
        checker = Member(name, self.checker_tier, (CHECK_TOOL,), "Judges each claim against its sources.")
        writer = self.orchestrator or self.draft or self.exit
        writer = writer or [each for each in self.members if each != self.reviewer][-1]
        edges = None if shape.edges is None else (*shape.edges, (writer, name))
        return structs.replace(shape, agents=(*shape.agents, checker), edges=edges)
