"""Models on OpenAI's API, or on any server that speaks Chat Completions. Needs the openai extra."""

from typing import Any
from urllib.parse import urlsplit

from strands.models import Model
from strands.models.openai import OpenAIModel
from strands.types.streaming import StreamEvent

from research.config.errors import UsageError
from research.config.settings import Settings
from research.models.catalog import ProviderInfo
from research.models.failures import StreamCutError
from research.models.providers.base import ModelProvider, ModelSpec

# The client insists on a key, which local servers ignore.
_NO_KEY = "none"


class OpenAIProvider(ModelProvider):
    def __init__(self, settings: Settings, info: ProviderInfo) -> None:
        super().__init__(settings, info)
        url = self._web_address()
        if not (self._key or url):
            raise UsageError(
                "The openai provider needs a key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server "
                "that takes none."
            )
        # Strands never closes a reply that is abandoned, so on a kept client it would run on, billed.
        # Given these arguments, it builds a client for each call and closes that.
        self._client_args: dict[str, Any] = {
            "api_key": self._key or _NO_KEY,
            "base_url": url or info.default_address,
            "max_retries": 0,
            "timeout": self._settings.timeout_seconds,
        }
        host = urlsplit(self._client_args["base_url"]).hostname or ""
        self.is_local: bool = not host.endswith((".openai.com", ".azure.com"))

    def build(self, spec: ModelSpec) -> Model:
        # OpenAI's reasoning models refuse the older name, and many compatible servers ignore the newer.
        limit = "max_tokens" if self.is_local else "max_completion_tokens"
        params = {limit: self._settings.max_tokens}
        return _StrictOpenAIModel(client_args=self._client_args, model_id=spec.id, params=params)

    def credentials(self) -> str:
        return "OPENAI_API_KEY" if self._key else "none: OPENAI_API_KEY is not set"


class _StrictOpenAIModel(OpenAIModel):
    def format_chunk(self, event: dict[str, Any], **kwargs: Any) -> StreamEvent:
        # Strands puts "end_turn" for a finish_reason that never came, so half a reply would pass for whole.
        if event == {"chunk_type": "message_stop", "data": "end_turn"}:
            raise StreamCutError
        return super().format_chunk(event, **kwargs)
