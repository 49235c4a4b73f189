"""Models on OpenAI's API, or on any server that speaks Chat Completions. Needs the openai extra."""

from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import httpx2
from openai import APIError, AsyncOpenAI, DefaultAsyncHttpxClient, NotFoundError
from strands.models import Model, ModelCapabilities, ModelInfo
from strands.models.openai import OpenAIModel
from strands.types.exceptions import ContextWindowOverflowException
from strands.types.streaming import StreamEvent

from research.config.addresses import proxy_for
from research.config.errors import UsageError
from research.config.settings import Settings
from research.models.catalog import ProviderInfo
from research.models.providers import openai_refusals as refusals
from research.models.providers.base import ModelProvider, ModelSpec
from research.models.providers.openai_chat import REASONING_TAG, ChatCall, Json
from research.models.providers.openai_responses import ResponsesCall


@dataclass
class Learned:
    """What a model's server needs. Only a form that it has accepted is kept."""

    responses: bool = False
    adaptations: set[refusals.Adaptation] = field(default_factory=set)


class AdaptingModel(OpenAIModel):
    """Asks again at once, in another form, when its server refuses a part of the request."""

    def __init__(self, learned: Learned, transport_args: Json, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._learned = learned
        self._transport_args = transport_args

    @property
    def model_info(self) -> ModelInfo:
        ours = ModelInfo(capabilities=ModelCapabilities(reasoning_provider=REASONING_TAG))
        return ModelInfo.merge(super().model_info, ours)

    @asynccontextmanager
    async def _get_client(self) -> AsyncIterator[AsyncOpenAI]:
        """Strands never closes a reply that is abandoned, so on a kept client it would run on, billed."""
        http = DefaultAsyncHttpxClient(transport=httpx2.AsyncHTTPTransport(**self._transport_args))
        async with AsyncOpenAI(http_client=http, **self.client_args) as client:
            yield client

    async def stream(self, *args: Any, **kwargs: Any) -> AsyncGenerator[StreamEvent, None]:
        async with self._get_client() as client:
            attempts, accepted = _Attempts(client, self._learned), False
            while not accepted:
                try:
                    async for event in attempts.call(self.config).stream(*args, **kwargs):
                        if "messageStart" in event:  # A refusal may still come, inside the stream.
                            continue
                        if not accepted:
                            accepted = True
                            attempts.remember()
                            yield {"messageStart": {"role": "assistant"}}
                        if attempts.no_room and event == {"messageStop": {"stopReason": "max_tokens"}}:
                            raise ContextWindowOverflowException(attempts.no_room)
                        yield event
                except (APIError, ContextWindowOverflowException) as error:
                    words = _words(error)
                    if not accepted and attempts.adapt(error, words):
                        continue
                    if isinstance(error, APIError) and refusals.is_overflow(words):
                        raise ContextWindowOverflowException(words) from error
                    raise


class _Attempts:
    """The requests of one model call. Each refusal adds an adaptation, so they come to an end."""

    def __init__(self, client: AsyncOpenAI, learned: Learned) -> None:
        self._client = client
        self._learned = learned
        self._responses = learned.responses
        self._adaptations = set(learned.adaptations)
        self._sent: Json = {}
        self._referral: Exception | None = None
        self.no_room = ""
        """The server's words, if the context has no room for a reply of the full limit."""

    def call(self, config: Json) -> ChatCall | ResponsesCall:
        # Both hide the server's address from Strands. If Strands saw OpenAI's, it would avoid the refusal by
        # turning the model's reasoning off.
        kind = ResponsesCall if self._responses else ChatCall
        return kind(self._send, config["model_id"], config["params"])

    def adapt(self, error: Exception, refusal: str) -> bool:
        if self._referral and isinstance(error, NotFoundError):
            raise self._referral from None  # A gateway passed on advice that it cannot follow.
        if not self._responses and refusals.needs_responses(refusal):
            self._responses, self._referral = True, error
            return True
        for each in refusals.ADAPTATIONS:
            if (
                each not in self._adaptations
                and each.answers(refusal)
                and each.change(self._sent) != self._sent
            ):
                self._adaptations.add(each)
                self.no_room = refusal if each is refusals.NO_LIMIT else self.no_room
                return True
        return False

    def remember(self) -> None:
        """Dropping the output limit is not remembered, since a later reply could then run far past it."""
        self._learned.responses |= self._responses
        self._learned.adaptations |= self._adaptations - {refusals.NO_LIMIT}

    async def _send(self, request: Json) -> Any:
        self._sent = refusals.adapted(request, self._adaptations)
        api = self._client.responses if self._responses else self._client.chat.completions
        return await api.create(**self._sent)


def _words(error: Exception) -> str:
    """Inside a stream LM Studio's error is a bare text, which the client leaves out of its message."""
    if isinstance(error, APIError) and isinstance(error.body, str) and error.body not in str(error):
        error.args = (error.body,)
    return str(error)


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
        params = {"max_tokens" if self.is_local else "max_completion_tokens": self._max_tokens(spec)}
        return AdaptingModel(
            self._learned[spec.id],
            self._transport_args,
            client_args=self._client_args,
            model_id=spec.id,
            params=params,
        )

    def credentials(self) -> str:
        return "OPENAI_API_KEY" if self._key else "none: OPENAI_API_KEY is not set"
