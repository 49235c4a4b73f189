"""Makes a model call again, in plain sight, when that may help."""

from collections.abc import AsyncGenerator
from typing import Any

from strands import Agent
from strands.hooks import AfterModelCallEvent, AfterToolsEvent
from strands.middleware import InvokeModelContext, InvokeModelStage, ModelStopReason, TypedEvent
from strands.retry import ExponentialBackoff, ModelRetryStrategy, RetryDecision

from research.config.settings import ModelSettings
from research.models.failures import StreamCutError, brief, is_transient
from research.run.events import Retrying
from research.run.journal import Journal
from research.text.display import as_json

_BE_BRIEF = (
    "Your last reply was cut off at the output limit and was discarded. Reply again in half the length."
)


class VisibleRetries(ModelRetryStrategy):
    """Strands retries only throttling, and says so only after the wait."""

    def __init__(self, name: str, settings: ModelSettings, journal: Journal) -> None:
        backoff = ExponentialBackoff(base_delay=settings.retry_seconds, max_delay=60, jitter="none")
        super().__init__(max_attempts=settings.attempts, backoff=backoff)
        self._name = name
        self._journal = journal
        self._too_long = False

    def join(self, agent: Agent) -> None:
        agent.add_middleware(InvokeModelStage.Input, self._ask_for_less)
        agent.add_hook(self._retry_cut_reply, AfterModelCallEvent)

    def is_retryable(self, exception: Exception) -> bool:
        return is_transient(exception)

    async def compute_retry_decision(self, event: AfterModelCallEvent) -> RetryDecision:
        decision = await super().compute_retry_decision(event)
        if decision.retry and event.exception:
            self._journal.emit(Retrying(self._name, brief(event.exception), decision.wait or 0))
        return decision

    def _retry_cut_reply(self, event: AfterModelCallEvent) -> None:
        if event.stop_response is None:
            return
        self._too_long = event.stop_response.stop_reason == "max_tokens" and not self._too_long
        if self._too_long:
            self._journal.emit(Retrying(self._name, "cut off at max_tokens"))
            event.retry = True

    def _ask_for_less(self, context: InvokeModelContext) -> InvokeModelContext:
        if self._too_long:
            context.messages[-1]["content"].append({"text": _BE_BRIEF})
        return context


def end_fruitless_turns(agent: Agent, most: int) -> None:
    """Ends a visit after so many turns in a row whose tool calls all failed, or had all been made before."""

    def end_if_stuck(event: AfterToolsEvent) -> None:
        blocks = [block for message in (*agent.messages, event.message) for block in message["content"]]
        results = (block["toolResult"] for block in blocks if "toolResult" in block)
        worked = {result["toolUseId"] for result in results if result["status"] == "success"}
        made, fruitless = set[str](), 0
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
