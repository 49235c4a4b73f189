"""Models on OpenAI's API, or on any server that speaks Chat Completions. Needs the openai extra."""

from collections import defaultdict
from typing import Any
from urllib.parse import urlsplit

import httpx2
from strands.models import Model

from research.config.addresses import proxy_for
from research.config.errors import UsageError
from research.config.settings import Settings
from research.models.catalog import ProviderInfo
from research.models.providers.base import ModelProvider, ModelSpec
from research.models.providers.openai_model import AdaptingModel, Learned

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
        url = url or str(info.default_address)
        self.is_local = not (urlsplit(url).hostname or "").endswith((".openai.com", ".azure.com"))
        self._client_args: dict[str, Any] = {
            "api_key": self._key or _NO_KEY,
            "base_url": url,
            "max_retries": 0,
            "timeout": self._settings.timeout_seconds,
        }
        # Each call builds its client on the event loop, so the certificates are loaded once, here.
        self._transport_args = {"proxy": proxy_for(url), "verify": httpx2.create_ssl_context()}
        self._learned: dict[str, Learned] = defaultdict(Learned)

    def build(self, spec: ModelSpec) -> Model:
        # OpenAI's reasoning models refuse the older name, and many compatible servers ignore the newer.
        params = {"max_tokens" if self.is_local else "max_completion_tokens": self._settings.max_tokens}
        return AdaptingModel(
            self._learned[spec.id],
            self._transport_args,
            client_args=self._client_args,
            model_id=spec.id,
            params=params,
        )

    def credentials(self) -> str:
        return "OPENAI_API_KEY" if self._key else "none: OPENAI_API_KEY is not set"
