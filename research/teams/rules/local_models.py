"""What a small local model needs: its tool calls forced, and a rule to judge for it if it cannot."""

import logging
from dataclasses import replace
from datetime import date
from typing import Any

from strands import Agent
from strands.hooks import BeforeInvocationEvent
from strands.middleware import InvokeModelContext, InvokeModelStage
from strands.models import Model
from strands.types.content import Messages

from research.answers.extractive import messages
from research.answers.extractive.model import ExtractiveModel
from research.answers.extractive.questions import Question
from research.answers.extractive.relevance import Assessment, assess
from research.answers.extractive.roles import review_of
from research.models.failures import brief
from research.models.providers import Models
from research.run.events import HANDOFF_TOOL, REVIEW_TOOL, Notice
from research.run.journal import Journal
from research.run.records import Source, ToolCall
from research.sources.numbering import within_budget
from research.sources.phrase_search import as_phrase
from research.sources.prompt_blocks import PromptBlock, inert
from research.teams.definition import TeamDefinition
from research.teams.rules.attachments import Attachments
from research.teams.rules.reviewer_trial import calibrate, last_calibration

_log = logging.getLogger(__name__)
_ANY_TOOL: Any = {"any": {}}
_TURNS_TO_SEARCH = 3
_QUOTES_A_QUESTION = 2
_FEW_CHARACTERS = 2000
_PLAIN_PROMPT = "You answer questions from the documentation that you are given, and add nothing."
_PLAIN_REQUEST = (
    "Documentation:\n{}\n\nQuestion: {}\nAnswer in one sentence, using the documentation's own words."
)


class LocalModels:
    """With any other provider, it does nothing."""

    def __init__(self, team: TeamDefinition, models: Models, journal: Journal, attached: Attachments) -> None:
        assert journal.state.started
        self._started = journal.state.started
        self._team, self._models = team, models
        self._journal, self._state = journal, journal.state
        self._attachments = attached
        self._is_local = models.factory.is_local
        self._trusted: dict[str, bool] = {}

    def join(self, agent: Agent) -> None:
        if not self._is_local:
            return
        team = self._team
        # Without an orchestrator, a member's prose may be the answer.
        hands_off = team.orchestrator and team.kind == "swarm" and team.targets(agent.name)
        if hands_off or agent.name == team.reviewer:
            agent.add_middleware(InvokeModelStage.Input, self._force_a_call)
        if agent.name == team.reviewer and team.searches:
            agent.add_hook(self._choose_reviewer, BeforeInvocationEvent)

    def distrusts(self, agent: str) -> bool:
        """Whether its model has failed the test, in this run or an earlier one."""
        if not (self._is_local and self._team.searches and agent in self._team.agents):
            return False
        tier = self._team.agents[agent].tier
        if self._models.ids[tier] in self._trusted:
            return not self._trusted[self._models.ids[tier]]
        known = last_calibration(self._models.model(tier))
        return known is not None and not known.passed

    def best_passages(self) -> dict[int, Source]:
        """Those that the rule would quote, or else the most relevant few."""
        every, best = self._state.sources, dict[int, Source]()
        for quote in (quote for _, each in self._assessed() for quote in each.quotes[:_QUOTES_A_QUESTION]):
            number = int(quote.source.attributes["id"])
            best.setdefault(number, replace(every[number], passages=[])).passages.append(quote.text)
        few, _ = within_budget(list(every.values()), self._attachments.topic(), _FEW_CHARACTERS)
        return best or {source.id: source for source in few}

    def plain_request(self, writer: Agent) -> tuple[Agent, Messages]:
        """A model that fails the test copies out the tags and rules of a longer prompt as its answer."""
        writer.system_prompt = _PLAIN_PROMPT
        first = self._attachments.questions[0]
        asked = self._attachments.question(self._started.question) if first.asked else first.text
        passages = "\n\n".join(source.text for source in self.best_passages().values())
        text = _PLAIN_REQUEST.format(inert(passages), asked)
        return writer, [{"role": "user", "content": [{"text": text}]}]

    def _force_a_call(self, context: InvokeModelContext) -> InvokeModelContext:
        """An agent that may search has a few turns for that, and must then end its visit."""
        name = context.agent.name
        ending = REVIEW_TOOL if name == self._team.reviewer else HANDOFF_TOOL
        agent, turns = self._team.agents[name], sum(each["role"] == "assistant" for each in context.messages)
        # A model that cannot judge results has no use for a second look at them.
        most = int(not self._attachments.handed(name, agent)) if self.distrusts(name) else _TURNS_TO_SEARCH
        may_search = agent.searches and turns < most
        # Some servers refuse a choice that names a tool, and llama.cpp ignores it.
        offered = [spec for spec in context.tool_specs if may_search or spec["name"] == ending]
        return context.replace(tool_specs=offered, tool_choice=_ANY_TOOL)

    async def _choose_reviewer(self, event: BeforeInvocationEvent) -> None:
        tier = self._team.agents[event.agent.name].tier
        model_id = self._models.ids[tier]
        if model_id not in self._trusted:
            self._trusted[model_id] = await self._passes(model_id, self._models.model(tier))
        if not self._trusted[model_id]:
            event.agent.model = ExtractiveModel(
                lambda *_: review_of(self._started.question, self._assessed())
            )

    async def _passes(self, model_id: str, model: Model) -> bool:
        if not (result := last_calibration(model)):
            self._journal.emit(Notice(f"Testing whether {model_id} can review. This happens once."))
            try:
                result = await calibrate(model)
            except Exception as error:
                _log.exception("The reviewer could not be tested")
                said = f"{model_id} could not be tested ({brief(error)}), so a rule scores in its place."
                self._journal.emit(Notice(said, warning=True))
                return False
        if not result.passed:
            self._journal.emit(Notice(f"{result} `research-tui doctor` tests it again.", warning=True))
        return result.passed

    def _assessed(self) -> list[tuple[Question, Assessment]]:
        """As with no account. Of a mail's searches, only a question's own say how sure they are of it."""
        state, questions, assessed = self._state, self._attachments.questions, []
        sources = [PromptBlock(_attributes(source), source.text) for source in state.sources.values()]
        for question in questions:
            calls = state.tool_calls if len(questions) == 1 else self._searches_for(question)
            said = [messages.report(call.finished.result, 1, False) for call in calls if call.finished]
            today = date.fromisoformat(self._started.today)
            assessed.append(
                (question, assess(question.text, sources, messages.reports_in(said).get(1, ()), today))
            )
        return assessed

    def _searches_for(self, question: Question) -> list[ToolCall]:
        """The built-in reference was given the whole phrase, and a server only its known words."""
        phrase = as_phrase(question.text)
        sent = (phrase, self._attachments.search_words.kept(phrase))
        return [
            call for call in self._state.tool_calls if any(each in sent for each in call.arguments.values())
        ]


def _attributes(source: Source) -> dict[str, str]:
    known = {"id": str(source.id), "title": source.title, "url": source.url, "published": source.published}
    return {name: value for name, value in known.items() if value}
