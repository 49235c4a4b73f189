"""Models served by Ollama. Needs the ollama extra."""

from typing import Any

import httpx
from ollama import AsyncClient
from strands.models import Model
from strands.models.ollama import OllamaModel
from strands.types.streaming import StreamEvent

from research.config.errors import UsageError
from research.config.settings import Settings
from research.models.catalog import ProviderInfo
from research.models.failures import StreamCutError
from research.models.providers.base import ModelProvider, ModelSpec


class OllamaProvider(ModelProvider):
    def __init__(self, settings: Settings, info: ProviderInfo) -> None:
        super().__init__(settings, info)
        # Strands builds a client for each call, on the event loop, and never closes it. So the
        # certificates are loaded once, here, and no connection is left in its pool.
        self._client_args: dict[str, Any] = {
            "timeout": self._settings.timeout_seconds,
            "verify": httpx.create_ssl_context(),
            "limits": httpx.Limits(max_keepalive_connections=0),
        }
        try:
            AsyncClient(self._address, **self._client_args)
        except (ValueError, httpx.InvalidURL):
            raise UsageError(
                "Ollama's address cannot be read. Give OLLAMA_HOST, or base_url under [models], "
                "one such as 127.0.0.1:11434."
            ) from None

    def build(self, spec: ModelSpec) -> Model:
        config: Any = {"model_id": spec.id, "max_tokens": self._settings.max_tokens}
        return _StrictOllamaModel(self._address, ollama_client_args=self._client_args, **config)


class _StrictOllamaModel(OllamaModel):
    def format_chunk(self, event: dict[str, Any]) -> StreamEvent:
        # Strands reads a done_reason that never came as the end of the turn.
        if event == {"chunk_type": "message_stop", "data": None}:
            raise StreamCutError
        return super().format_chunk(event)
