"""Models served by Ollama. Needs the ollama extra.

Ollama has no `tool_choice`. To force a tool call, we hold its reply to a JSON schema and read that as a call.
"""

import copy
import json
import re
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from typing import Any

import httpx
from ollama import AsyncClient, ResponseError
from strands.models import Model
from strands.models.ollama import OllamaModel
from strands.types.content import Messages
from strands.types.exceptions import ContextWindowOverflowException
from strands.types.streaming import StreamEvent
from strands.types.tools import ToolSpec

from research.config.addresses import proxy_for
from research.config.errors import UsageError
from research.config.settings import Settings
from research.models.catalog import ProviderInfo
from research.models.failures import StreamCutError
from research.models.providers.base import ModelProvider, ModelSpec
from research.run.events import CHECK_TOOL, REVIEW_TOOL


def _schema_for(tools: list[ToolSpec]) -> dict[str, Any]:
    """The arguments of a lone tool, or else a tool's name and its arguments."""
    if len(tools) == 1:
        return _arguments(tools[0])
    calls = ({"name": {"const": tool["name"]}, "arguments": _arguments(tool)} for tool in tools)
    return {"anyOf": [{"type": "object", "properties": call, "required": list(call)} for call in calls]}


def _arguments(tool: ToolSpec) -> dict[str, Any]:
    """Without optional objects of any shape, such as a handoff's context, which a small model never ends."""
    schema = tool["inputSchema"]["json"]
    fields = {
        name: field
        for name, field in schema.get("properties", {}).items()
        if name in schema.get("required", ()) or '"object"' not in json.dumps(field) or "properties" in field
    }
    return {**schema, "properties": fields}


async def _as_tool_call(
    events: AsyncGenerator[StreamEvent, None], tools: list[ToolSpec]
) -> AsyncGenerator[StreamEvent, None]:
    """Holds the text back until it is whole. Some models' templates have Ollama read the call itself."""
    text = ""
    async with aclosing(events):
        async for event in events:
            if "contentBlockDelta" in event and "text" in (delta := event["contentBlockDelta"]["delta"]):
                text += delta["text"]
            elif "messageStop" in event:
                for each in _ending(text, tools, event):
                    yield each
            else:
                yield event


def _ending(text: str, tools: list[ToolSpec], stop: StreamEvent) -> Iterator[StreamEvent]:
    call = _call_in(text, tools) if stop["messageStop"]["stopReason"] == "end_turn" else None
    if call:
        use_id = f"tooluse_{uuid.uuid4().hex[:24]}"
        yield {"contentBlockStart": {"start": {"toolUse": {"name": call[0], "toolUseId": use_id}}}}
        yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(call[1])}}}}
    elif text:
        yield {"contentBlockDelta": {"delta": {"text": text}}}
    yield {"contentBlockStop": {}}
    yield {"messageStop": {"stopReason": "tool_use"}} if call else stop


def _call_in(text: str, tools: list[ToolSpec]) -> tuple[str, Any] | None:
    try:
        said = json.loads(text)
    except (ValueError, RecursionError):
        return None
    match said:
        case {"name": str(name), "arguments": dict(arguments)}:
            return name, arguments
        case dict() if len(tools) == 1:
            return tools[0]["name"], said
    return None


_USUAL_CONTEXT = 16_384
"""Ollama's own default can be 4,096, and a model's largest may not fit in memory."""
_BYTES_A_TOKEN = 3


class OllamaProvider(ModelProvider):
    is_local = True

    def __init__(self, settings: Settings, info: ProviderInfo) -> None:
        super().__init__(settings, info)
        # Strands builds a client for each call, on the event loop, and never closes it. So the
        # certificates are loaded once, here, and no connection is left in its pool.
        self._client_args: dict[str, Any] = {
            "timeout": self._settings.timeout_seconds,
            "verify": httpx.create_ssl_context(),
            "limits": httpx.Limits(max_keepalive_connections=0),
            "trust_env": False,
        }
        try:
            url = AsyncClient(self._address, **self._client_args)._client.base_url
        except (ValueError, httpx.InvalidURL):
            raise UsageError(
                "Ollama's address cannot be read. Give OLLAMA_HOST, or base_url under [models], "
                "one such as 127.0.0.1:11434."
            ) from None
        self._client_args["proxy"] = proxy_for(str(url))
        self._contexts: dict[str, int] = {}

    def build(self, spec: ModelSpec) -> Model:
        config: Any = {"model_id": spec.id, "max_tokens": self._settings.max_tokens}
        model = _OllamaModel(self._address, ollama_client_args=self._client_args, **config)
        model.context_of = self._context_of
        return model

    async def _context_of(self, model_id: str) -> int:
        """In tokens. Ollama silently lowers it to what the model was trained for."""
        if model_id not in self._contexts:
            wanted, most = self._settings.context_tokens or _USUAL_CONTEXT, []
            # If the model is missing, the call itself says so. A gateway may serve nothing but calls.
            with suppress(ResponseError, ValueError):
                shown = await AsyncClient(self._address, **self._client_args).show(model_id)
                most = [n for key, n in (shown.modelinfo or {}).items() if key.endswith(".context_length")]
                if own := re.search(r"^num_ctx\s+(\d+)", shown.parameters or "", re.M):
                    wanted = self._settings.context_tokens or max(wanted, int(own[1]))
            self._contexts[model_id] = min([wanted, *most])
        return self._contexts[model_id]


class _OllamaModel(OllamaModel):
    context_of: Callable[[str], Awaitable[int]]

    async def stream(
        self,
        messages: Messages,
        tool_specs: list[ToolSpec] | None = None,
        system_prompt: str | None = None,
        *,
        tool_choice: Any = None,
        **kwargs: Any,
    ) -> AsyncGenerator[StreamEvent, None]:
        context = await self.context_of(self.config["model_id"])
        self._refuse_overflow([messages, tool_specs, system_prompt], context)
        options = {"num_ctx": context}
        # A verdict should be the model's likeliest, and not a draw. The usual penalty on repeating itself
        # would keep it from quoting the words and figures that it has just read.
        if [tool["name"] for tool in tool_specs or ()] in ([REVIEW_TOOL], [CHECK_TOOL]):
            options |= {"temperature": 0, "repeat_penalty": 1}

        def asking(**more: Any) -> AsyncGenerator[StreamEvent, None]:
            model = copy.copy(self)
            model.config = {**self.config, "options": options, "additional_args": more}
            return OllamaModel.stream(model, messages, tool_specs, system_prompt, **kwargs)

        if tool_specs and tool_choice == {"any": {}}:
            try:
                async for event in _as_tool_call(asking(format=_schema_for(tool_specs)), tool_specs):
                    yield event
                return
            except ResponseError as error:
                is_about_format = any(word in error.error.lower() for word in ("format", "grammar", "schema"))
                if error.status_code < 0 or not is_about_format:
                    raise
        async with aclosing(asking()) as events:
            async for event in events:
                yield event

    def format_chunk(self, event: dict[str, Any]) -> StreamEvent:
        # Strands reads a done_reason that never came as the end of the reply.
        if event == {"chunk_type": "message_stop", "data": None}:
            raise StreamCutError
        return super().format_chunk(event)

    def _refuse_overflow(self, request: object, context: int) -> None:
        """Ollama would drop the start of the prompt, where the question is, and say nothing."""
        tokens = (
            len(json.dumps(request, ensure_ascii=False, default=str).encode(errors="replace"))
            // _BYTES_A_TOKEN
        )
        reply = min(self.config.get("max_tokens") or context, context // 8)
        if tokens + reply > context:
            raise ContextWindowOverflowException(
                f"About {tokens:,} tokens and a reply do not fit in a context of {context:,}."
            )
