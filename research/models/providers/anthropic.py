"""Models on Anthropic's API. Needs the anthropic extra."""

import httpx2
from anthropic import AnthropicError, AsyncAnthropic
from strands.models import CacheConfig, Model
from strands.models.anthropic import AnthropicModel

from research.config.addresses import proxy_for
from research.config.errors import UsageError
from research.config.settings import Settings
from research.models.catalog import ProviderInfo
from research.models.providers.base import ModelProvider, ModelSpec, checked_key


class AnthropicProvider(ModelProvider):
    defaults = {"fast": "claude-haiku-4-5", "balanced": "claude-sonnet-4-6", "deep": "claude-opus-4-6"}

    def __init__(self, settings: Settings, info: ProviderInfo) -> None:
        super().__init__(settings, info)
        url = self._web_address()
        transport = httpx2.AsyncHTTPTransport(proxy=proxy_for(url or "https://api.anthropic.com"))
        http = httpx2.AsyncClient(transport=transport, follow_redirects=True)
        try:
            self._client = AsyncAnthropic(
                base_url=url, max_retries=0, timeout=self._settings.timeout_seconds, http_client=http
            )
        except AnthropicError as error:
            raise UsageError(
                f"Anthropic's credentials could not be read: {error} Set ANTHROPIC_API_KEY."
            ) from None
        checked_key(self._client.api_key or self._client.auth_token or "", self.credentials())

    def build(self, spec: ModelSpec) -> Model:
        one_tool = {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}
        return AnthropicModel(
            client=self._client,
            model_id=spec.id,
            max_tokens=self._max_tokens(spec),
            cache_config=CacheConfig(messages_ttl=spec.cache_conversation),
            params=one_tool if spec.one_tool_at_a_time else None,
        )

    def credentials(self) -> str:
        if self._client.api_key:
            return "ANTHROPIC_API_KEY"
        if self._client.auth_token:
            return "ANTHROPIC_AUTH_TOKEN"
        if self._client.credentials:
            return "Anthropic's own config files"
        raise UsageError("The anthropic provider needs a key. Set ANTHROPIC_API_KEY.")
