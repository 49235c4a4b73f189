"""What a small local model needs: its tool calls are forced, and it reviews only if it passes a test.

A score that is forced out of a small model may be noise, so the test has it score two known passages.
"""

import hashlib
import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from strands import Agent
from strands.hooks import BeforeInvocationEvent
from strands.middleware import InvokeModelContext, InvokeModelStage
from strands.models import Model
from strands.types.content import Messages
from strands.types.tools import ToolSpec

from research.config import paths
from research.config.settings import Tier
from research.models.catalog import endpoint_of
from research.models.failures import brief
from research.models.providers import Models
from research.probe.models import describe_model
from research.run.events import HANDOFF_TOOL, REVIEW_TOOL, Notice
from research.run.journal import Journal
from research.sources import prompt_blocks
from research.teams.definition import TeamDefinition
from research.teams.rules.review import read_score, score_in_prose
from research.text.labels import Label, label

_log = logging.getLogger(__name__)
_ANY_TOOL: Any = {"any": {}}
_CALLS_TO_SEARCH = 3

_TRIAL_PROMPT = (
    "Score from 0 to 100 how completely the source answers the question. If the fact that is asked for is "
    f"missing, score under 50. Call {REVIEW_TOOL} once and write nothing else."
)
_TRIAL_QUESTION = "What is the longest time that a Lambda function can run?"
_PASSAGE_THAT_ANSWERS = (
    "Lambda stops a function that runs past its timeout. The timeout can be set to 900 seconds at most."
)
_OTHER_PASSAGE = (
    "Lambda sends a function's logs to CloudWatch. A function's name can have 64 characters at most."
)
_SCHEMA = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}
_TOOL: ToolSpec = {"name": REVIEW_TOOL, "description": "Give your score.", "inputSchema": {"json": _SCHEMA}}
_PASSING = 70
_FAILING = 50
_TRIALS = 3
"""Scores that are noise pass one trial about one time in ten."""


class LocalModels:
    """The rules for a model on Ollama or a compatible server. With any other provider they do nothing."""

    def __init__(self, team: TeamDefinition, models: Models, journal: Journal) -> None:
        self._team = team
        self._models = models
        self._journal = journal
        self._has_checked_reviewer = False
        self.reviewer_fault: Label | None = None
        """Why the reviewer's model may not review in this run, once that is known."""

    def attach(self, agent: Agent) -> None:
        if not self._models.factory.is_local:
            return
        team = self._team
        if agent.name not in team.agents:
            return
        # Without an orchestrator, a member's prose may be the answer, so it must be free to write.
        hands_off = team.orchestrator and team.kind == "swarm" and team.targets(agent.name)
        if hands_off or agent.name == team.reviewer:
            agent.add_middleware(InvokeModelStage.Input, self._force_a_tool_call)
        if agent.name == team.reviewer and team.searches:
            agent.add_hook(self._skip_unfit_reviewer, BeforeInvocationEvent)

    async def checker_fault(self, tier: Tier) -> Label | None:
        return None

    def _force_a_tool_call(self, context: InvokeModelContext) -> InvokeModelContext:
        """An agent that may search gets a few model calls for that, and must then end its visit."""
        name = context.agent.name
        ending = REVIEW_TOOL if name == self._team.reviewer else HANDOFF_TOOL
        replies = sum(message["role"] == "assistant" for message in context.messages)
        may_search = self._team.agents[name].searches and replies < _CALLS_TO_SEARCH
        # Some servers refuse a choice that names a tool, and llama.cpp ignores it, so we offer only one.
        offered = [spec for spec in context.tool_specs if may_search or spec["name"] == ending]
        return context.replace(tool_specs=offered, tool_choice=_ANY_TOOL)

    async def _skip_unfit_reviewer(self, event: BeforeInvocationEvent) -> None:
        """Its score would be noise, which could pass useless sources or send the team round again."""
        if not self._has_checked_reviewer:
            self._has_checked_reviewer = True
            self.reviewer_fault = await self._fault_of(self._team.agents[event.agent.name].tier)
        if self.reviewer_fault:
            event.cancel = self.reviewer_fault.english

    async def _fault_of(self, tier: Tier) -> Label | None:
        model_id = self._models.ids[tier]
        model = self._models.model(tier)
        trial = _last_trial(model)
        if trial is None:
            self._journal.emit(Notice(f"Testing whether {model_id} can review. This happens once."))
            try:
                trial = await try_reviewer(model)
            except Exception as error:
                _log.exception("The reviewer could not be tested")
                text = f"{model_id} could not be tested ({brief(error)}), so it does not review."
                self._journal.emit(Notice(text, warning=True))
                return label("reviewer_not_tested", model=model_id)
        if trial.passed:
            return None
        self._journal.emit(Notice(f"{trial} `research-tui doctor` tests it again.", warning=True))
        return label("reviewer_failed_test", model=model_id)


@dataclass(frozen=True)
class ReviewerTrial:
    """The scores that a model gave to a passage that answers a question, and to one that does not."""

    model: str
    answering: int | None
    other: int | None

    @property
    def passed(self) -> bool:
        return (self.answering or 0) >= _PASSING and self.other is not None and self.other <= _FAILING

    def __str__(self) -> str:
        first, second = ("no score" if each is None else each for each in (self.answering, self.other))
        gave = f"{self.model} gave {first} to a passage that answers and {second} to one that does not"
        return f"{gave}." if self.passed else f"{gave}, so it does not review, and its answers are partial."


def _last_trial(model: Model) -> ReviewerTrial | None:
    try:
        return msgspec.json.decode(_trial_file(model).read_bytes(), type=ReviewerTrial)
    except (OSError, msgspec.DecodeError):
        return None


async def try_reviewer(model: Model) -> ReviewerTrial:
    """Makes a few short calls, and raises what they raise. The result is stored for later runs."""
    name = describe_model(model)["id"]
    for _ in range(_TRIALS):
        result = ReviewerTrial(
            name, await _score(model, _PASSAGE_THAT_ANSWERS), await _score(model, _OTHER_PASSAGE)
        )
        if not result.passed:
            break
    with suppress(OSError):
        paths.cache_folder().mkdir(parents=True, exist_ok=True)
        _trial_file(model).write_bytes(msgspec.json.encode(result))
    return result


async def _score(model: Model, passage: str) -> int | None:
    blocks = prompt_blocks.block("question", _TRIAL_QUESTION), prompt_blocks.block("source", passage, id=1)
    messages: Messages = [{"role": "user", "content": [{"text": "\n\n".join(blocks)}]}]
    text = arguments = ""
    async for event in model.stream(messages, [_TOOL], _TRIAL_PROMPT, tool_choice=_ANY_TOOL):
        if "contentBlockDelta" in event:
            delta = event["contentBlockDelta"]["delta"]
            text += delta.get("text", "")
            arguments += delta["toolUse"]["input"] if "toolUse" in delta else ""
    try:
        return read_score(json.loads(arguments))
    except (ValueError, RecursionError):
        return score_in_prose(text)


def _trial_file(model: Model) -> Path:
    facts = describe_model(model)
    digest = hashlib.sha256(json.dumps([endpoint_of(facts), facts["id"]]).encode()).hexdigest()
    return paths.cache_folder() / f"reviewer-{digest[:16]}.json"
