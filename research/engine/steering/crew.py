"""Builds a team file's agents for one run."""

from dataclasses import dataclass
from functools import partial

from strands import Agent
from strands.agent.conversation_manager import NullConversationManager
from strands.hooks import (
    AfterInvocationEvent,
    AfterToolCallEvent,
    BeforeInvocationEvent,
    BeforeModelCallEvent,
)
from strands.middleware import InvokeModelStage
from strands.tools.executors import SequentialToolExecutor

from research.engine.observing.observer import Observer
from research.engine.steering.attachments import Attachments
from research.engine.steering.budget import Budget
from research.engine.steering.retrying import VisibleRetries, require_message_stop
from research.engine.steering.reviewing import Rounds
from research.engine.steering.searching import Searches, stock_tool
from research.models.providers import Models
from research.settings import Settings
from research.sources.library import Library
from research.sources.passages import SourceTool
from research.teams.definition import FEED_TOOL, MCP_TOOLS, OWN_TOOLS, TeamDefinition


@dataclass(frozen=True)
class Equipment:
    """What is kept from one question to the next."""

    team: TeamDefinition
    settings: Settings
    models: Models
    library: Library
    has_feeds: bool


class Crew:
    def __init__(self, equipment: Equipment, observer: Observer) -> None:
        team, settings = equipment.team, equipment.settings
        self.team = team
        self.observer = observer
        self.journal = observer.journal
        self.budget = Budget(settings.limits, self.journal.state)
        self.attachments = Attachments(self.journal, settings.sources.budget_characters)
        threshold = team.review_threshold if settings.review_threshold is None else settings.review_threshold
        self.rounds: Rounds | None = None
        if team.reviewer:
            self.rounds = Rounds(
                team.reviewer, threshold, settings.limits.rounds, team.searches, self.journal
            )
        self._equipment = equipment

    def agent(self, name: str) -> Agent:
        definition, equipment = self.team.agents[name], self._equipment
        leads = name == self.team.orchestrator
        stock = [tool for tool in definition.tools if tool not in OWN_TOOLS]
        searches = Searches(self._source_tools(name), self.journal, self.attachments)
        retries = VisibleRetries(name, equipment.settings.models, self.journal)
        agent = Agent(
            name=name,
            description=definition.description,
            model=equipment.models.model(definition.tier, one_tool_at_a_time=leads),
            system_prompt=definition.prompt.strip() or None,
            tools=[*searches.strands_tools(), *map(stock_tool, stock)],
            tool_executor=SequentialToolExecutor(),
            retry_strategy=retries,
            # The default would drop the start of a long visit in silence, and the sources with it.
            conversation_manager=NullConversationManager(),
            callback_handler=None,
        )
        searches.seat = self.observer.watch_agent(agent)
        retries.join(agent)
        agent.add_middleware(InvokeModelStage, require_message_stop)
        agent.hooks.add_callback(BeforeModelCallEvent, partial(self._spend_call, name))
        agent.hooks.add_callback(
            AfterToolCallEvent, partial(searches.keep_stock_result, stock_names=set(stock))
        )
        if self.rounds and name == self.team.reviewer:
            self.rounds.join(agent)
        if not leads and self.team.kind != "agent":
            agent.hooks.add_callback(BeforeInvocationEvent, partial(self._brief, name))
            if self.team.reviewer:
                agent.hooks.add_callback(AfterInvocationEvent, partial(self._ensure_search, searches))
        return agent

    def is_idle(self, name: str) -> bool:
        """True for an agent whose only job is to search feeds, when there are none."""
        return self.team.agents[name].tools == (FEED_TOOL,) and not self._equipment.has_feeds

    def _source_tools(self, name: str) -> list[SourceTool]:
        wanted, library = self.team.agents[name].tools, self._equipment.library
        return [
            *(library.mcp_tools() if MCP_TOOLS in wanted else ()),
            *[library.feed_tool()] * (FEED_TOOL in wanted),
        ]

    def _spend_call(self, name: str, event: BeforeModelCallEvent) -> None:
        if name not in self.journal.state.retries:
            self.budget.spend_call(name)

    def _brief(self, name: str, event: BeforeInvocationEvent) -> None:
        if event.messages and not event.agent.messages:
            attached = self.attachments.for_member(name, self.team.agents[name].reads_sources)
            event.messages = [
                {"role": "user", "content": [{"text": attached}, *event.messages[0]["content"]]}
            ]

    async def _ensure_search(self, searches: Searches, event: AfterInvocationEvent) -> None:
        visit = self.journal.state.latest[searches.seat.name]
        if event.result and not any(call.succeeded for call in visit.tools):
            await searches.search_by_rule()
