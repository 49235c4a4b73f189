"""A model that asks again at once, in another form, when its server refuses a part of the request."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx2
from openai import APIError, AsyncOpenAI, DefaultAsyncHttpxClient, NotFoundError
from strands.models import ModelCapabilities, ModelInfo
from strands.models.openai import OpenAIModel
from strands.types.exceptions import ContextWindowOverflowException
from strands.types.streaming import StreamEvent

from research.models.providers import openai_refusals as refusals
from research.models.providers.openai_chat import REASONING_TAG, ChatCall, Json
from research.models.providers.openai_responses import ResponsesCall


@dataclass
class Learned:
    """What a model's server needs. Only a form that it has accepted is kept."""

    responses: bool = False
    adaptations: set[refusals.Adaptation] = field(default_factory=set)


class AdaptingModel(OpenAIModel):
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
        # Neither shows Strands the address, or it would turn a model's reasoning off to avoid the refusal.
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
        """Not the lack of a limit: after a shorter prompt, a reply could run far past it."""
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
