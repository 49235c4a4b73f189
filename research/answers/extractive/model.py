"""Streams the rules' replies as a model provider would."""

import asyncio
import json
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from typing import Any, NoReturn, get_args

from strands.models.model import Model
from strands.types.content import Messages
from strands.types.streaming import StreamEvent
from strands.types.tools import ToolSpec

from research.answers.extractive.roles import Reply, reply_to
from research.config.settings import Tier
from research.models.providers.base import ModelProvider, ModelSpec

_CHUNK_CHARACTERS = 80


class ExtractiveProvider(ModelProvider):
    defaults = dict.fromkeys(get_args(Tier), "extractive")

    def build(self, spec: ModelSpec) -> Model:
        return ExtractiveModel()


class ExtractiveModel(Model):
    def __init__(self) -> None:
        self._config: dict[str, Any] = {"model_id": "extractive"}

    def get_config(self) -> dict[str, Any]:
        return self._config

    def update_config(self, **model_config: Any) -> None:
        self._config.update(model_config)

    def structured_output(self, *_: Any, **__: Any) -> AsyncGenerator[NoReturn, None]:
        raise NotImplementedError("Structured output needs a language model. Choose one with --provider.")

    async def stream(
        self, messages: Messages, tool_specs: list[ToolSpec] | None = None, *_: Any, **__: Any
    ) -> AsyncIterator[StreamEvent]:
        # Judging long pages takes long enough to be felt in a dashboard that shares this loop.
        reply = await asyncio.to_thread(reply_to, messages, tool_specs or [])
        for event in _events(reply):
            yield event
            await asyncio.sleep(0)


def _events(reply: Reply) -> Iterator[StreamEvent]:
    yield {"messageStart": {"role": "assistant"}}
    if reply.text:
        yield {"contentBlockStart": {"start": {}}}
        for start in range(0, len(reply.text), _CHUNK_CHARACTERS):
            chunk = reply.text[start : start + _CHUNK_CHARACTERS]
            yield {"contentBlockDelta": {"delta": {"text": chunk}}}
        yield {"contentBlockStop": {}}
    for name, arguments in reply.calls:
        use_id = f"tooluse_{uuid.uuid4().hex[:22]}"
        yield {"contentBlockStart": {"start": {"toolUse": {"name": name, "toolUseId": use_id}}}}
        yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(arguments)}}}}
        yield {"contentBlockStop": {}}
    yield {"messageStop": {"stopReason": "tool_use" if reply.calls else "end_turn"}}
