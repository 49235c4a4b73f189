"""What a small local model needs: its tool calls are forced, and it judges only if it passes a test."""

import logging

from strands import Agent
from strands.hooks import BeforeInvocationEvent
from strands.middleware import InvokeModelContext, InvokeModelStage

from research.config.settings import Tier
from research.models.failures import brief
from research.models.providers import Models
from research.run.events import CHECK_TOOL, HANDOFF_TOOL, REVIEW_TOOL, Notice
from research.run.journal import Journal
from research.teams.definition import TeamDefinition
from research.teams.rules.trials import ANY_TOOL, Role, consequence, last_trial, run_trial
from research.text.labels import Label, label

_log = logging.getLogger(__name__)
_CALLS_TO_SEARCH = 3
_NOT_TESTED = {"reviewer": "reviewer_not_tested", "checker": "checker_not_tested"}
_FAILED = {"reviewer": "reviewer_failed_test", "checker": "checker_failed_test"}


class LocalModels:
    """The rules for a model on Ollama or a compatible server. With any other provider they do nothing."""

    def __init__(self, team: TeamDefinition, models: Models, journal: Journal) -> None:
        self._team = team
        self._models = models
        self._journal = journal
        self._faults: dict[Role, Label | None] = {}

    @property
    def reviewer_fault(self) -> Label | None:
        """Why the reviewer's model may not review in this run, once that is known."""
        return self._faults.get("reviewer")

    async def checker_fault(self, tier: Tier) -> Label | None:
        """Why this tier's model may not check claims. It is tested now, unless a result is stored."""
        return await self._fault("checker", tier) if self._models.factory.is_local else None

    def attach(self, agent: Agent) -> None:
        if not self._models.factory.is_local:
            return
        if CHECK_TOOL in agent.tool_names:
            agent.add_middleware(InvokeModelStage.Input, _force_its_tool)
            return
        team = self._team
        # Without an orchestrator, a member's prose may be the answer, so it must be free to write.
        hands_off = team.orchestrator and team.kind == "swarm" and team.targets(agent.name)
        if hands_off or agent.name == team.reviewer:
            agent.add_middleware(InvokeModelStage.Input, self._force_a_tool_call)
        if agent.name == team.reviewer and team.searches:
            agent.add_hook(self._skip_unfit_reviewer, BeforeInvocationEvent)

    def _force_a_tool_call(self, context: InvokeModelContext) -> InvokeModelContext:
        """An agent that may search gets a few model calls for that, and must then end its visit."""
        name = context.agent.name
        ending = REVIEW_TOOL if name == self._team.reviewer else HANDOFF_TOOL
        replies = sum(message["role"] == "assistant" for message in context.messages)
        may_search = self._team.agents[name].searches and replies < _CALLS_TO_SEARCH
        # Some servers refuse a choice that names a tool, and llama.cpp ignores it, so we offer only one.
        offered = [spec for spec in context.tool_specs if may_search or spec["name"] == ending]
        return context.replace(tool_specs=offered, tool_choice=ANY_TOOL)

    async def _skip_unfit_reviewer(self, event: BeforeInvocationEvent) -> None:
        """Its review would be noise, which could pass useless sources or send the team round again."""
        if fault := await self._fault("reviewer", self._team.agents[event.agent.name].tier):
            event.cancel = fault.english

    async def _fault(self, role: Role, tier: Tier) -> Label | None:
        if role not in self._faults:
            self._faults[role] = await self._find_fault(role, tier)
        return self._faults[role]

    async def _find_fault(self, role: Role, tier: Tier) -> Label | None:
        model_id = self._models.ids[tier]
        model = self._models.model(tier)
        trial = last_trial(role, model)
        if trial is None:
            self._journal.emit(Notice(f"Testing {model_id} as a {role}. This happens once."))
            try:
                trial = await run_trial(role, model)
            except Exception as error:
                _log.exception("The %s could not be tested", role)
                text = f"{model_id} could not be tested ({brief(error)}), so {consequence(role)}."
                self._journal.emit(Notice(text, warning=True))
                return label(_NOT_TESTED[role], model=model_id)
        if trial.passed:
            return None
        self._journal.emit(Notice(f"{trial} `research-tui doctor` tests it again.", warning=True))
        return label(_FAILED[role], model=model_id)


def _force_its_tool(context: InvokeModelContext) -> InvokeModelContext:
    return context.replace(tool_choice=ANY_TOOL)
