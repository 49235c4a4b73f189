"""What OpenAI-compatible servers refuse, known by their words, and what to ask for in its place."""

from collections.abc import Callable
from typing import NamedTuple

from research.models.providers.openai_chat import Json, is_reasoning
from research.text.word_lists import word_lists

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class Adaptation(NamedTuple):
    topics: tuple[str, ...]
    """Lists in openai_refusals.toml. The refusal must hold a phrase from each."""
    change: Callable[[Json], Json]
    """Returns a new request, which equals the old one if that lacks the part."""

    def answers(self, refusal: str) -> bool:
        return all(_mentions(refusal, topic) for topic in self.topics)


def is_overflow(refusal: str) -> bool:
    """Strands knows only some of these words."""
    return _mentions(refusal, "overflow")


def needs_responses(refusal: str) -> bool:
    return _mentions(refusal, "needs_responses")


def _mentions(refusal: str, topic: str) -> bool:
    said = refusal.lower()
    return any(phrase in said for phrase in word_lists(__file__)[topic])


def _without(*names: str) -> Callable[[Json], Json]:
    return lambda request: {name: value for name, value in request.items() if name not in names}


def _other_limit(request: Json) -> Json:
    other = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
    return {other.get(name, name): value for name, value in request.items()}


def _each_reply(change: Callable[[Json], Json]) -> Callable[[Json], Json]:
    def changed(request: Json) -> Json:
        if "messages" not in request:
            return request
        messages = [change(each) if each["role"] == "assistant" else each for each in request["messages"]]
        return request | {"messages": messages}

    return changed


def _with_reasoning(reply: Json) -> Json:
    return {"reasoning_content": " "} | reply


def _without_reasoning(reply: Json) -> Json:
    return {name: value for name, value in reply.items() if not is_reasoning(name)}


def _with_signature(reply: Json) -> Json:
    """Google's stand-in for the signature of a call that another model made."""
    if not (calls := reply.get("tool_calls")):
        return reply
    unsigned = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
    return reply | {"tool_calls": [unsigned | calls[0], *calls[1:]]}


NO_LIMIT = Adaptation(("overflow", "room_for_output"), _without(*_LIMITS))
"""vLLM wants room for the whole limit. Given none, it lets the reply have what the prompt leaves."""

ADAPTATIONS = (
    NO_LIMIT,
    Adaptation(("output_limit", "unknown_field"), _other_limit),
    Adaptation(("stream_options",), _without("stream_options")),
    Adaptation(("tool_choice",), _without("tool_choice")),
    # A conversation's earlier answers, and another model's replies, have no such fields to send back.
    Adaptation(("reasoning_content", "missing_field"), _each_reply(_with_reasoning)),
    Adaptation(("thought_signature", "missing_field"), _each_reply(_with_signature)),
    Adaptation(("reasoning", "unknown_field"), _each_reply(_without_reasoning)),
)
"""Of those that answer a refusal, the first that changes the request is tried."""


def adapted(request: Json, adaptations: set[Adaptation]) -> Json:
    for adaptation in filter(adaptations.__contains__, ADAPTATIONS):
        request = adaptation.change(request)
    return request
