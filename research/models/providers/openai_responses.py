"""One call to the Responses API. Strands stores nothing there, and sends the reasoning items back."""

import copy
from collections.abc import AsyncGenerator, AsyncIterator
from types import SimpleNamespace
from typing import Any

from openai import APIError
from strands.models.openai_responses import OpenAIResponsesModel
from strands.types.content import Messages
from strands.types.streaming import StreamEvent

from research.models.failures import StreamCutError
from research.models.providers.openai_chat import REASONING_TAG, Json, Send

_STRANDS_TAG = "openai_responses"


class ResponsesCall(OpenAIResponsesModel):
    def __init__(self, send: Send, model_id: str, params: Json) -> None:
        client = SimpleNamespace(responses=SimpleNamespace(create=self._create))
        (limit,) = params.values()
        super().__init__(client=client, model_id=model_id, params={"max_output_tokens": limit})
        self._send = send

    async def stream(
        self, messages: Messages, *args: Any, **kwargs: Any
    ) -> AsyncGenerator[StreamEvent, None]:
        """A model names one tag, before it knows which API it needs. So both APIs' blocks have ours."""
        messages = copy.deepcopy(messages)
        for block in (block for message in messages for block in message["content"]):
            _retag(block, _STRANDS_TAG)
        async for event in super().stream(messages, *args, **kwargs):
            _retag(event.get("contentBlockDelta", {}).get("delta", {}), REASONING_TAG)
            yield event

    async def _create(self, **request: Any) -> AsyncIterator[Any]:
        for tool in request.get("tools", ()):
            tool["strict"] = False  # Left open, it makes every optional argument required.
        return _checked(await self._send(request))


def _retag(block: Any, tag: str) -> None:
    held = block.get("reasoningContent", {}).get("providerData")
    if held and "chat" not in held["data"]:
        held["provider"] = tag


async def _checked(events: Any) -> AsyncIterator[Any]:
    """Strands takes half a reply for a whole one, and gives a failed one an error of a private class."""
    async with events:
        async for event in events:
            if event.type in ("error", "response.failed"):
                error = event if event.type == "error" else event.response.error
                body = error.to_dict() if error else {}
                raise APIError(
                    body.get("message") or "The response failed", events.response.request, body=body
                )
            yield event
    raise StreamCutError  # Strands stops reading at the event that ends a reply.
