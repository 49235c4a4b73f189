"""Calls a model again when that may help: after a passing failure, with another model, or with less input."""

from collections.abc import AsyncGenerator, Callable, Iterator
from functools import partial
from typing import Any

from strands import Agent
from strands.hooks import AfterModelCallEvent, AfterToolsEvent, BeforeModelCallEvent
from strands.middleware import InvokeModelContext, InvokeModelStage, ModelStopReason, TypedEvent
from strands.models import Model
from strands.retry import ExponentialBackoff, ModelRetryStrategy, RetryDecision
from strands.types.content import Messages
from strands.types.exceptions import ContextWindowOverflowException

from research.config.settings import ModelSettings, Tier
from research.models.failures import StreamCutError, brief, is_transient, next_step, refuses_model
from research.models.providers import Models
from research.observe.observation import Observation
from research.probe.exceptions import describe_error
from research.probe.models import describe_model
from research.run.events import Notice, Retrying
from research.run.records import Source
from research.sources import prompt_blocks
from research.sources.numbering import within_budget
from research.text.display import as_json

_BE_BRIEF = (
    "Your last reply was cut off at the output limit and was discarded. Reply again in half the length."
)

_KEPT_SHARE = 0.6
_LEAST_CHARACTERS = 850
"""Room for one piece of a passage. If even that is refused, the passages are not what is too long."""


class VisibleRetries(ModelRetryStrategy):
    """Retries passing failures, and once a reply that was cut off, with an event before each wait.

    Strands itself retries only throttling, and says so only after the wait.
    """

    def __init__(self, name: str, settings: ModelSettings, observation: Observation) -> None:
        backoff = ExponentialBackoff(base_delay=settings.retry_seconds, max_delay=60, jitter="none")
        super().__init__(max_attempts=settings.attempts, backoff=backoff)
        self._name = name
        self._observation = observation
        self._too_long = False

    def attach(self, agent: Agent) -> None:
        agent.add_middleware(InvokeModelStage.Input, self._ask_for_less)
        agent.add_hook(self._retry_cut_reply, AfterModelCallEvent)

    def is_retryable(self, exception: Exception) -> bool:
        return is_transient(exception)

    async def compute_retry_decision(self, event: AfterModelCallEvent) -> RetryDecision:
        decision = await super().compute_retry_decision(event)
        if decision.retry and event.exception:
            self._observation.emit_in_own_visit(
                Retrying(self._name, brief(event.exception), decision.wait or 0)
            )
        return decision

    def _retry_cut_reply(self, event: AfterModelCallEvent) -> None:
        if event.stop_response is None:
            return
        # A reply that is cut off a second time is kept as it is.
        self._too_long = event.stop_response.stop_reason == "max_tokens" and not self._too_long
        if self._too_long:
            self._observation.emit_in_own_visit(Retrying(self._name, "cut off at max_tokens"))
            event.retry = True

    def _ask_for_less(self, context: InvokeModelContext) -> InvokeModelContext:
        if self._too_long:
            context.messages[-1]["content"].append({"text": _BE_BRIEF})
        return context


def end_when_stuck(agent: Agent, most: int) -> None:
    """Ends a visit after so many replies in a row whose tool calls all failed or were repeats."""

    def end_if_stuck(event: AfterToolsEvent) -> None:
        blocks = [block for message in (*agent.messages, event.message) for block in message["content"]]
        results = (block["toolResult"] for block in blocks if "toolResult" in block)
        worked = {result["toolUseId"] for result in results if result["status"] == "success"}
        made: set[str] = set()
        fruitless = 0
        for message in agent.messages:
            if uses := [block["toolUse"] for block in message["content"] if "toolUse" in block]:
                calls = {as_json([use["name"], use["input"]]) for use in uses if use["toolUseId"] in worked}
                fruitless = 0 if calls - made else fruitless + 1
                made |= calls
        event.end_turn = event.end_turn or fruitless >= most

    agent.add_hook(end_if_stuck, AfterToolsEvent)


async def require_message_stop(context: InvokeModelContext, proceed: Any) -> AsyncGenerator[TypedEvent, None]:
    """Strands takes a stream that ends with no messageStop for a finished reply."""
    stopped = False
    async for event in proceed(context):
        stopped = stopped or "messageStop" in event.get("event", ())
        if isinstance(event, ModelStopReason) and not stopped:
            raise StreamCutError("The reply ended before it was complete.")
        yield event


class ModelFallbacks:
    """When the account may not use a default model, the nearest tier's stands in for the rest of the run.

    Each run tries the defaults again, so that a mended account needs no restart.
    """

    def __init__(self, models: Models, observation: Observation) -> None:
        self._models = models
        self._observation = observation
        self._refused: dict[str, str] = {}
        """For each model that was refused, the cause and what to do about it."""

    def attach(self, agent: Agent, tier: Tier, model_of: Callable[[Tier], Model]) -> None:
        def avoid_refused(event: BeforeModelCallEvent) -> None:
            if describe_model(agent.model)["id"] in self._refused:
                agent.model = model_of(self._models.nearest(tier, self._refused) or tier)

        agent.add_hook(avoid_refused, BeforeModelCallEvent)
        agent.add_hook(partial(self._swap_if_refused, tier), AfterModelCallEvent)

    def other_refusals(self, failed_model: str | None) -> str:
        """Sentences to follow the reason for a failure, on the models that were refused before that one."""
        explained = {self._refused.get(failed_model or "")}
        sentences = ""
        for model, why in self._refused.items():
            if model != failed_model:
                sentences += f" {model} was refused too{'.' if why in explained else f': {why}'}"
                explained.add(why)
        return sentences

    def _swap_if_refused(self, tier: Tier, event: AfterModelCallEvent) -> None:
        if not (event.exception and refuses_model(event.exception)):
            return
        model = describe_model(event.agent.model)
        why = self._refused[model["id"]] = next_step(describe_error(event.exception), model)
        if other := self._models.nearest(tier, self._refused):
            text = f"{self._models.ids[other]} stands in for {model['id']}: {why}"
            self._observation.journal.emit(Notice(text, warning=True))
            self._observation.emit_in_own_visit(Retrying(event.agent.name, brief(event.exception)))
            event.retry = True


class PassageTrimmer:
    """Cuts the least relevant passages from an input that is too long for its model, and calls it again.

    Servers count tokens in their own ways, so the room is found by trying, and is kept for the run.
    """

    def __init__(self, observation: Observation, topic: Callable[[], str]) -> None:
        self._observation = observation
        self._topic = topic
        self._room: dict[str, int] = {}
        """The characters of passages that each model takes, for the models that have refused more."""

    def attach(self, agent: Agent) -> None:
        agent.add_middleware(InvokeModelStage.Input, self._cut)
        agent.add_hook(self._make_room, AfterModelCallEvent)

    def _make_room(self, event: AfterModelCallEvent) -> None:
        if not isinstance(event.exception, ContextWindowOverflowException):
            return
        model = describe_model(event.agent.model)
        whole = _passages(event.agent.messages)
        sent = sum(len(each.text) for each in self._within_room(whole, model["id"]))
        if sent > _LEAST_CHARACTERS:
            if model["id"] not in self._room:
                why = next_step(describe_error(event.exception), model)
                text = f"The least relevant passages are cut to fit {model['id']}: {why}"
                self._observation.journal.emit(Notice(text, warning=True))
            self._room[model["id"]] = max(int(sent * _KEPT_SHARE), _LEAST_CHARACTERS)
            self._observation.emit_in_own_visit(Retrying(event.agent.name, brief(event.exception)))
            event.retry = True

    def _cut(self, context: InvokeModelContext) -> InvokeModelContext:
        if self._room:
            whole = _passages(context.messages)
            kept = {
                each.id: each.text for each in self._within_room(whole, describe_model(context.model)["id"])
            }
            texts = (kept.get(each.id) for each in whole)
            for block in text_blocks(context.messages):
                block["text"] = prompt_blocks.rewritten("source", block["text"], texts)
        return context

    def _within_room(self, passages: list[Source], model: str) -> list[Source]:
        if model not in self._room:
            return passages
        kept, _ = within_budget(passages, self._topic(), self._room[model])
        return kept


def _passages(messages: Messages) -> list[Source]:
    """Numbered by their place, since one source may be in several results."""
    found = (each for block in text_blocks(messages) for each in prompt_blocks.read("source", block["text"]))
    return [
        Source(n, each.attributes.get("title", ""), None, None, [each.text]) for n, each in enumerate(found)
    ]


def text_blocks(messages: Messages) -> Iterator[Any]:
    for block in (block for message in messages if message["role"] == "user" for block in message["content"]):
        inside: list[Any] = block["toolResult"]["content"] if "toolResult" in block else [block]
        yield from (each for each in inside if "text" in each)
