"""Models on Anthropic's API. Needs the anthropic extra."""

import os
from collections.abc import AsyncGenerator
from typing import Any

from anthropic import AnthropicError, AsyncAnthropic
from strands.models import CacheConfig, Model
from strands.models.anthropic import AnthropicModel
from strands.types.content import Messages
from strands.types.streaming import StreamEvent

from research.config.errors import UsageError
from research.config.settings import Settings
from research.models.providers.base import ModelProvider, check_key, checked_endpoint
from research.models.providers.caching import sparing_cache


class AnthropicProvider(ModelProvider):
    defaults = {
        "fast": "claude-haiku-4-5",
        "balanced": "claude-sonnet-4-6",
        "deep": "claude-opus-4-6",
    }

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        url = checked_endpoint(
            self._settings.base_url or os.environ.get("ANTHROPIC_BASE_URL"), "ANTHROPIC_BASE_URL"
        )
        try:
            self._client = AsyncAnthropic(base_url=url, max_retries=0, timeout=self._settings.timeout_seconds)
        except AnthropicError as error:
            raise UsageError(
                f"Anthropic's credentials could not be read: {error} Set ANTHROPIC_API_KEY."
            ) from None
        check_key(self._client.api_key or self._client.auth_token or "", self.credentials())

    def build(self, model_id: str, one_tool_at_a_time: bool) -> Model:
        model = _AnthropicModel(
            client=self._client,
            model_id=model_id,
            max_tokens=self._settings.max_tokens,
            cache_config=CacheConfig(strategy="auto"),
        )
        model.one_tool_at_a_time = one_tool_at_a_time and "claude" in model_id.lower()
        return model

    def credentials(self) -> str:
        if self._client.api_key:
            return "ANTHROPIC_API_KEY"
        if self._client.auth_token:
            return "ANTHROPIC_AUTH_TOKEN"
        if self._client.credentials:
            return "Anthropic's own config files"
        raise UsageError("The anthropic provider needs a key. Set ANTHROPIC_API_KEY.")


class _AnthropicModel(AnthropicModel):
    one_tool_at_a_time = False

    def stream(self, messages: Messages, *args: Any, **kwargs: Any) -> AsyncGenerator[StreamEvent, None]:
        return super().stream(messages, *args, **sparing_cache(messages, self.one_tool_at_a_time, kwargs))

    def format_request(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        request = super().format_request(*args, **kwargs)
        if self.one_tool_at_a_time and request["tools"]:
            request.setdefault("tool_choice", {"type": "auto"})["disable_parallel_tool_use"] = True
        return request
