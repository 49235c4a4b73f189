"""Cuts the passages in an input that is too long for its model, and calls that model again."""

from collections.abc import Callable, Iterator
from typing import Any

from strands import Agent
from strands.hooks import AfterModelCallEvent
from strands.middleware import InvokeModelContext, InvokeModelStage
from strands.types.content import Messages
from strands.types.exceptions import ContextWindowOverflowException

from research.models.failures import brief, next_step
from research.probe.exceptions import describe_error
from research.probe.models import describe_model
from research.run.events import Notice, Retrying
from research.run.journal import Journal
from research.run.records import Source
from research.sources import prompt_blocks
from research.sources.numbering import within_budget

_KEPT_SHARE = 0.6
_LEAST_CHARACTERS = 850
"""Room for one piece of a passage. If that is too long, something else is."""


class Fitting:
    """Servers count tokens in their own ways, so the room is found by trying, and kept for the run."""

    def __init__(self, journal: Journal, topic: Callable[[], str]) -> None:
        self._journal = journal
        self._topic = topic
        self._room: dict[str, int] = {}

    def join(self, agent: Agent) -> None:
        agent.add_middleware(InvokeModelStage.Input, self._cut)
        agent.add_hook(self._make_room, AfterModelCallEvent)

    def _make_room(self, event: AfterModelCallEvent) -> None:
        if not isinstance(event.exception, ContextWindowOverflowException):
            return
        model, whole = describe_model(event.agent.model), _passages(event.agent.messages)
        sent = sum(len(each.text) for each in self._fitting(whole, model["id"]))
        if sent > _LEAST_CHARACTERS:
            if model["id"] not in self._room:
                why = next_step(describe_error(event.exception), model)
                text = f"The least relevant passages are cut to fit {model['id']}: {why}"
                self._journal.emit(Notice(text, warning=True))
            self._room[model["id"]] = max(int(sent * _KEPT_SHARE), _LEAST_CHARACTERS)
            self._journal.emit(Retrying(event.agent.name, brief(event.exception)))
            event.retry = True

    def _cut(self, context: InvokeModelContext) -> InvokeModelContext:
        if self._room:
            whole = _passages(context.messages)
            kept = {each.id: each.text for each in self._fitting(whole, describe_model(context.model)["id"])}
            texts = (kept.get(each.id) for each in whole)
            for block in _text_blocks(context.messages):
                block["text"] = prompt_blocks.rewritten("source", block["text"], texts)
        return context

    def _fitting(self, passages: list[Source], model: str) -> list[Source]:
        return (
            within_budget(passages, self._topic(), self._room[model])[0] if model in self._room else passages
        )


def _passages(messages: Messages) -> list[Source]:
    """Numbered by their place, since one source may be in several results."""
    found = (each for block in _text_blocks(messages) for each in prompt_blocks.read("source", block["text"]))
    return [
        Source(n, each.attributes.get("title", ""), None, None, [each.text]) for n, each in enumerate(found)
    ]


def _text_blocks(messages: Messages) -> Iterator[Any]:
    for block in (block for message in messages if message["role"] == "user" for block in message["content"]):
        inside: list[Any] = block["toolResult"]["content"] if "toolResult" in block else [block]
        yield from (each for each in inside if "text" in each)
