"""What the rules of a team file share during one run, and the agents built with those rules."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from strands import Agent, hooks
from strands.middleware import InvokeModelStage
from strands.tools.executors import ConcurrentToolExecutor, SequentialToolExecutor

from research.config.errors import UsageError
from research.config.settings import Settings
from research.models.catalog import provider_info
from research.models.providers import Models
from research.observe.observation import Observation
from research.observe.stop_reasons import failure
from research.probe.exceptions import causes, describe_error
from research.probe.models import describe_model
from research.run.events import FEED_TOOL
from research.sources.feeds.tools import rss_tool, search_tool
from research.sources.passages import SourceTool
from research.sources.pool import SourcePool
from research.teams.definition import MCP_TOOLS, OWN_TOOLS, TeamDefinition
from research.teams.rules.attachments import Attachments
from research.teams.rules.budget import Budget, LimitReached
from research.teams.rules.fallbacks import Fallbacks
from research.teams.rules.fitting import Fitting
from research.teams.rules.local_models import LocalModels
from research.teams.rules.retries import VisibleRetries, end_fruitless_turns, require_message_stop
from research.teams.rules.review import ReviewLoop
from research.teams.rules.search_tools import (
    OFFLINE_STOCK,
    SearchTools,
    notice_once,
    noting_waits,
    report,
    stock_tool,
)
from research.teams.rules.stored_sources import stored_mcp_tools
from research.text.labels import Reason

_log = logging.getLogger(__name__)
# From here Strands lists every agent, and says that stopping ends the swarm. Neither holds under our rules.
_ROSTER = "Other agents available for collaboration:"


@dataclass(frozen=True)
class TeamResources:
    """What is kept from one question to the next."""

    team: TeamDefinition
    settings: Settings
    models: Models
    pool: SourcePool


@dataclass(frozen=True)
class Stop:
    """Why work ended early."""

    reason: Reason
    broken: bool = False
    leaves_room: bool = True


class RuleContext:
    def __init__(self, resources: TeamResources, observation: Observation) -> None:
        team, settings = resources.team, resources.settings
        assert observation.journal.state.started
        self.started = observation.journal.state.started
        self.team = team
        self.observation = observation
        self.journal = observation.journal
        self.budget = Budget(settings.limits, self.journal)
        self.stops: list[Stop] = []
        self.attachments = Attachments(self.journal, settings.sources.budget_characters, team.searches)
        threshold = team.review_threshold if settings.review_threshold is None else settings.review_threshold
        most_rounds = settings.limits.rounds
        self.rounds = ReviewLoop(team, threshold, most_rounds, self.journal) if team.reviewer else None
        provider = provider_info(self.started.provider)
        self.starts_by_rule = team.work_ahead and team.searches
        self.drafts_early = team.work_ahead and team.ends_with_review and provider.takes_two_calls
        self.reviewer_hooks: dict[Any, Callable[[Any], Any]] = {}
        # With no model there is no thinking to search beside.
        self._searches_early = team.work_ahead and not provider.quotes_only
        self.local = LocalModels(team, resources.models, self.journal, self.attachments)
        self._fallbacks = Fallbacks(resources.models, self.journal)
        self._fitting = Fitting(self.journal, self.attachments.topic)
        self._resources = resources
        self._is_connected = False
        self._awaiting_servers: list[Callable[[], None]] = []
        self._ahead: asyncio.Task[None] | None = None
        plan = observation.reuse.plan if observation.reuse else None
        self._stored_tools = stored_mcp_tools(plan.states, resources.pool) if plan and plan.tools else []

    async def connect(self) -> None:
        """Gives the agents that have been built the tools that the servers name."""
        if not self._stored_tools:
            with noting_waits(self.journal):
                await self._resources.pool.connect()
            report(self._resources.pool.outages(), self.journal)
        self._is_connected = True
        while self._awaiting_servers:
            self._awaiting_servers.pop()()

    async def search_early(self, searcher: str) -> None:
        searches = SearchTools(searcher, self.observation, self.attachments)
        await searches.search_early(self._server_tools())

    async def catch_up(self) -> None:
        """Waits for what was begun beside the first agent, so that no later input depends on a race."""
        if self._ahead:
            await asyncio.shield(self._ahead)

    async def stop_working_ahead(self) -> None:
        if self._ahead:
            self._ahead.cancel()
            await asyncio.gather(self._ahead, return_exceptions=True)

    def stop_for(self, error: BaseException, agent: str | None = None) -> None:
        error = causes(error)[0]
        if isinstance(error, LimitReached):
            self.stops.append(Stop(error.reason, leaves_room=error.leaves_room))
            return
        _log.error("The team stopped", exc_info=error)
        records = reversed(list(self.observation.translator.invocations.values()))
        failed = (each for each in records if not each.is_team and each.outcome == "failed")
        record = next((each for each in failed if agent in (None, each.last_name)), None)
        reason = (
            str(error) if isinstance(error, UsageError) else failure(describe_error(error), record, ours=True)
        )
        self.stops.append(Stop(reason + self._fallbacks.besides(reason), broken=True))

    def agent(self, name: str) -> Agent:
        definition = self.team.agents[name]
        stock = self._stock_tools(name)
        searches = SearchTools(name, self.observation, self.attachments)
        agent = self.bare_agent(name, [], at_once=definition.searches and not stock)

        def equip() -> None:
            tools = [*searches.offer(self._source_tools(name)), *map(stock_tool, stock)]
            agent.tool_registry.process_tools(tools)

        if MCP_TOOLS in definition.tools and not self._is_connected:
            self._awaiting_servers.append(equip)
        else:
            equip()
        on = agent.hooks.add_callback
        on(hooks.BeforeToolCallEvent, searches.mask)
        if self._resources.models.info.quotes_only:
            on(hooks.BeforeToolCallEvent, searches.keep_known_words)
        on(hooks.AfterToolCallEvent, partial(searches.number_result, stock))
        self.local.join(agent)
        end_fruitless_turns(agent, most=2 if name == self.team.reviewer else 3)
        if self.rounds and name == self.team.reviewer:
            self.rounds.join(agent)
            for kind, hook in self.reviewer_hooks.items():
                on(kind, hook)
        if self.team.kind != "agent":
            on(hooks.BeforeInvocationEvent, partial(self._brief, name))
            if self.team.reviewer:
                on(hooks.AfterInvocationEvent, partial(self._ensure_search, searches))
        return agent

    def bare_agent(self, name: str, tools: list[Any] | None = None, at_once: bool = False) -> Agent:
        """With its prompt, its model and the run's limits, but no part in the team.

        Only searches may run `at_once`: a stock tool may depend on what the one before it did.
        """
        definition, models = self.team.agents[name], self._resources.models
        # Bedrock refuses a choice of tools on a call that has none.
        orchestrates = name == self.team.orchestrator and tools is not None
        retries = VisibleRetries(name, self._resources.settings.models, self.journal)
        resends = definition.searches or self.team.kind == "agent"
        model_of = partial(models.model, one_tool_at_a_time=orchestrates, cache_conversation=resends)
        agent = Agent(
            name=name,
            description=definition.description,
            model=model_of(definition.tier),
            system_prompt=definition.prompt.strip() or None,
            tools=tools,
            tool_executor=ConcurrentToolExecutor() if at_once else SequentialToolExecutor(),
            retry_strategy=retries,
            # The default would drop the start of a long visit in silence, and the sources with it.
            context_manager=False,
            callback_handler=None,
        )
        retries.join(agent)
        self._fallbacks.join(agent, definition.tier, model_of)
        self._fitting.join(agent)
        agent.add_middleware(InvokeModelStage, require_message_stop)
        agent.add_middleware(InvokeModelStage, self.budget.heed_stops)
        agent.hooks.add_callback(hooks.BeforeModelCallEvent, partial(self._spend_call, name))
        return agent

    def is_idle(self, name: str) -> bool:
        """True for an agent whose only job is to search feeds, when there are none."""
        return self.team.agents[name].tools == (FEED_TOOL,) and not self._resources.pool.feeds

    def _stock_tools(self, name: str) -> list[str]:
        wanted = [tool for tool in self.team.agents[name].tools if tool not in OWN_TOOLS]
        withheld = [tool for tool in wanted if self._resources.settings.offline and tool not in OFFLINE_STOCK]
        if withheld:
            text = f"{name} is not given {', '.join(withheld)}, because of --offline."
            notice_once(self.journal, text, warning=True)
        return [tool for tool in wanted if tool not in withheld]

    def _source_tools(self, name: str) -> list[SourceTool]:
        wanted, pool = self.team.agents[name].tools, self._resources.pool
        feeds = [tool for tool in (search_tool(pool.feeds), rss_tool(pool.feeds)) if tool.name in wanted]
        return (self._server_tools() if MCP_TOOLS in wanted else []) + feeds

    def _server_tools(self) -> list[SourceTool]:
        return self._stored_tools or self._resources.pool.mcp_tools()

    async def _work_ahead(self, entry: str) -> None:
        await self.connect()
        if self._searches_early and (searcher := self.team.early_searcher(entry)):
            await self.search_early(searcher)

    def _spend_call(self, name: str, event: hooks.BeforeModelCallEvent) -> None:
        visit = self.journal.state.latest[name]
        if visit.retry:
            return
        try:
            self.budget.spend_call(name, describe_model(event.agent.model))
        except (LimitReached, UsageError):
            self.journal.end_visit(visit, "stopped")
            raise

    def _brief(self, name: str, event: hooks.BeforeInvocationEvent) -> None:
        if event.messages and not event.agent.messages:
            attached = self.attachments.for_member(name, self.team.agents[name])
            given = event.messages[0]["content"]
            if self.team.kind == "swarm":
                given = [{"text": given[0]["text"].rsplit(_ROSTER, 1)[0].rstrip()}]
            event.messages = [{"role": "user", "content": [{"text": attached}, *given]}]
            if not (self._is_connected or self._ahead):
                self._ahead = asyncio.create_task(self._work_ahead(name))

    async def _ensure_search(self, searches: SearchTools, event: hooks.AfterInvocationEvent) -> None:
        name = searches.agent
        calls = [
            *self.journal.state.latest[name].tools,
            *self.attachments.handed(name, self.team.agents[name]),
        ]
        if event.result and not any(call.succeeded for call in calls):
            await searches.search_by_rule()
