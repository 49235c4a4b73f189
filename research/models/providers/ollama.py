"""Models served by Ollama. Needs the ollama extra."""

import copy
import json
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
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
from research.models.providers.ollama_format import as_tool_call, schema_for

_USUAL_CONTEXT = 16_384
"""Ollama's own default can be 4,096, and a model's largest may not fit in memory."""
_BYTES_A_TOKEN = 3
_FORMAT_REFUSED = re.compile("format|grammar|schema", re.I)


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

        def asking(**more: Any) -> AsyncGenerator[StreamEvent, None]:
            model = copy.copy(self)
            model.config = {**self.config, "options": {"num_ctx": context}, "additional_args": more}
            return OllamaModel.stream(model, messages, tool_specs, system_prompt, **kwargs)

        if tool_specs and tool_choice == {"any": {}}:
            try:
                async for event in as_tool_call(asking(format=schema_for(tool_specs)), tool_specs):
                    yield event
                return
            except ResponseError as error:
                if error.status_code < 0 or not _FORMAT_REFUSED.search(error.error):
                    raise
        async with aclosing(asking()) as events:
            async for event in events:
                yield event

    def format_chunk(self, event: dict[str, Any]) -> StreamEvent:
        # Strands reads a done_reason that never came as the end of the turn.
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
