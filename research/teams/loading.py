"""Finds the team that `--team` names, and checks team files. No team's code runs here."""

import importlib.util
import os
import pkgutil
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from research.config import limits, paths, user_files
from research.config.errors import UsageError
from research.config.settings import WHATS_NEW_FEED, Settings, check_feeds
from research.run.events import RESEARCH_TOOL, REVIEW_TOOL, SEARCH_FIRST, TeamShape
from research.teams import definition as known
from research.teams.definition import AgentDefinition, TeamDefinition

if TYPE_CHECKING:
    from research.sources.mcp.servers import Server

_BUILT_IN = Path(__file__).parent


@dataclass(frozen=True)
class Team:
    name: str
    """What `--team` takes to get this team again, from any folder."""
    definition: TeamDefinition | None
    """None for a Python team."""

    @property
    def shape(self) -> TeamShape:
        return self.definition.shape if self.definition else TeamShape()


def named_teams() -> dict[str, Path]:
    """The built-in teams, and the files in the user's teams folder."""
    built_in = _teams_in(_BUILT_IN)
    # The built-in teams come first in the list, and win if the user has a file of the same name.
    return built_in | _teams_in(paths.teams_folder()) | built_in


def _teams_in(folder: Path) -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in folder.glob("*") if path.suffix.lower() == ".toml"))


def load_team(name: str) -> Team:
    if name.lower().endswith(".toml"):
        path = Path(os.path.expanduser(name)).absolute()
        return Team(str(path), read_team(path))
    place, colon, attribute = name.rpartition(":")
    if name.endswith(".py"):
        raise UsageError(f"Name the team in that file too, as in --team {name}:swarm.")
    if colon and place.endswith(".py"):
        path = Path(os.path.expanduser(place)).absolute()
        if not os.path.isfile(path):
            raise UsageError(f"There is no file {path}. Check the path in --team.")
        return Team(f"{path}:{attribute}", None)
    if colon:
        return Team(name, None)
    teams = named_teams()
    try:
        name = user_files.choose(name, teams, "Team")
    except UsageError as error:
        others = (
            f"Or give FILE.toml, FILE.py:ATTR or MODULE:ATTR, or put a team file in {paths.teams_folder()}."
        )
        raise UsageError(f"{error} {others}") from None
    return Team(name, read_team(teams[name]))


def describe_team(name: str) -> str:
    try:
        definition = load_team(name).definition
    except UsageError as error:
        return f"Cannot be loaded: {error}"
    if definition is None:
        return "Your Python team, with its own models and tools."
    return definition.description.strip() or f"Its agents are {', '.join(definition.agents)}."


def sources_of(team: Team, settings: Settings) -> tuple[tuple["Server", ...] | None, tuple[str, ...]]:
    """The MCP servers (None for the default ones) and the feeds that the team's agents will use."""
    definition = team.definition
    servers: tuple[Server, ...] | None = None
    if settings.mcp_config:
        # This runs before the first frame, and most people have no such file, so it is imported only here.
        from research.sources.mcp.servers import read_servers

        servers = read_servers(Path(os.path.expanduser(settings.mcp_config)))
    elif definition and definition.mcp_servers is not None:
        from research.sources.mcp.servers import parse_servers

        servers = parse_servers(definition.mcp_servers, team.name)
    if not definition or not any(agent.uses_servers for agent in definition.agents.values()):
        servers = ()
    if not definition or not any(map(definition.holders, known.FEED_TOOLS)) or settings.offline:
        return servers, ()
    feeds = (settings.feeds, definition.feeds, (WHATS_NEW_FEED,))
    return servers, next(each for each in feeds if each is not None)


def read_team(path: Path) -> TeamDefinition:
    data = user_files.read(path)
    # A newer format may have keys that this version would refuse, so its number is read first and alone.
    version = next((str(value).strip() for key, value in data.items() if key.casefold() == "format"), "")
    if version.isdecimal() and float(version) > known.FORMAT:
        raise UsageError(f"{path} has format {version}, newer than this version. Upgrade research-tui.")
    team = user_files.convert(data, TeamDefinition, str(path))
    check_feeds(team.feeds or (), f"{path}, key feeds:")
    where = f"{path}, key agents"
    agents = {name: _with_known_tools(agent, f"{where}.{name}.tools") for name, agent in team.agents.items()}
    team = structs.replace(team, agents=agents)
    _check_agents(team, where)

    def member(name: str, key: str) -> str:
        return user_files.choose(name, team.members, f"{path}, key {key}")

    edges = dict.fromkeys((member(a, "edges"), member(b, "edges")) for a, b in team.edges or ())
    named = {key: member(name, key) for key in ("entry", "exit", "draft") if (name := getattr(team, key))}
    team = structs.replace(team, **named, edges=team.edges and tuple(edges))
    if team.first == team.reviewer:
        raise UsageError(
            f"{path}, key entry: the reviewer cannot go first. Name the agent that starts the work."
        )
    _check_edges(team, f"{path}, key edges")
    return team


def _with_known_tools(agent: AgentDefinition, where: str) -> AgentDefinition:
    choices = list(known.OWN_TOOLS)
    if not set(agent.tools) <= set(choices):
        package = importlib.util.find_spec("strands_tools")
        folders = package.submodule_search_locations if package else None
        choices += [module.name for module in pkgutil.iter_modules(folders or []) if not module.ispkg]
    tools = tuple(dict.fromkeys(user_files.choose(tool, choices, where) for tool in agent.tools))
    return structs.replace(agent, tools=tools)


def _check_agents(team: TeamDefinition, where: str) -> None:
    if len(team.agents) > (most := limits.TEAM_AGENTS):
        raise UsageError(f"{where}: it has {len(team.agents)} agents, and the limit is {most}. Remove some.")
    if not team.members:
        has = "only an orchestrator" if team.agents else "no agent"
        raise UsageError(f"{where}: it has {has}. Add an agent under [agents].")
    if len({name.strip().casefold() for name in team.agents} - {""}) < len(team.agents):
        raise UsageError(f"{where}: names must not be blank, and must differ by more than letter case.")
    for tool in (REVIEW_TOOL, RESEARCH_TOOL):
        if len(team.holders(tool)) > 1:
            raise UsageError(f"{where}: only one agent may have {tool}, not {', '.join(team.holders(tool))}.")
    if team.orchestrator and team.agents[team.orchestrator].tools != (RESEARCH_TOOL,):
        raise UsageError(f"{where}.{team.orchestrator}.tools: {RESEARCH_TOOL} must be its only tool.")
    if team.kind == "agent" and (len(team.agents) > 1 or team.reviewer):
        raise UsageError(f"{where}: kind 'agent' has one agent and no reviewer. Use 'swarm' or 'graph'.")
    if team.kind != "agent" and team.holders(SEARCH_FIRST):
        raise UsageError(
            f"{where}: {SEARCH_FIRST} is for kind 'agent'. Give a swarm's or a graph's searcher mcp."
        )


def _check_edges(team: TeamDefinition, where: str) -> None:
    if team.edges is None:
        if team.kind == "graph":
            raise UsageError(f'{where}: a graph needs edges, as in edges = [["first", "second"]].')
        return
    for sender, receiver in team.edges:
        if sender == receiver:
            raise UsageError(f"{where}: {sender} cannot hand off to itself. Remove that edge.")
    routes = [(team.first, name) for name in team.members]
    if team.reviewer and team.kind == "swarm":
        # Without these routes, a swarm could end with nothing reviewed.
        routes += [(name, team.reviewer) for name in team.members]
    for start, end in routes:
        if end not in _reachable(team, start):
            raise UsageError(f"{where}: no route leads from {start} to {end}. Add an edge.")
    if team.kind == "graph":
        try:
            TopologicalSorter(team.feeding).prepare()
        except CycleError as error:
            cycle = " → ".join(error.args[1])
            raise UsageError(
                f"{where}: {cycle} never ends. In a graph only a reviewer may lead back."
            ) from None


def _reachable(team: TeamDefinition, start: str) -> list[str]:
    reached = [start]
    for name in reached:
        reached += [target for target in team.targets(name) if target not in reached]
    return reached
