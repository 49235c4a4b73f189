"""Notices the calls that code makes to a model without Strands, through the provider's own client.

A custom node or a tool may do that. Their requests are not recorded, and a streamed reply is not read, so a
run can then only say that its total is short. The same wrappers catch what Strands' models do not pass on.
"""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from typing import Any

from . import facts
from .calls import ModelCall, going_call
from .limit import until_charged
from .models import describe_model, member_at
from .scope import Scope, current_scope, guarded
from .tokens import hour_tokens_of, usage_of_response
from .wrapping import AfterImport, wrap

_AWS_MODEL_CALLS = ("Converse", "ConverseStream", "InvokeModel", "InvokeModelWithResponseStream")
_AWS_AGENT_CALLS = ("InvokeAgent", "InvokeInlineAgent", "InvokeFlow", "InvokeAgentRuntime")
_AWS_CALLS = {*_AWS_MODEL_CALLS, *_AWS_AGENT_CALLS, "RetrieveAndGenerate", "RetrieveAndGenerateStream"}
_PATHS = ("/chat/completions", "/completions", "/responses", "/embeddings", "/v1/messages")

Target = Callable[..., str | None]
"""Reads the arguments of a client's method. It gives the model's id, or None if no model is called."""


def follow_clients(after_import: AfterImport) -> None:
    def in_sdk(module: Any) -> None:
        wrap(module.SyncAPIClient, "request", _OBSERVING_SDK)
        wrap(module.AsyncAPIClient, "request", _observing_async_sdk)

    after_import("botocore.client", lambda it: wrap(it.BaseClient, "_make_api_call", _OBSERVING_AWS))
    after_import("openai._base_client", in_sdk)
    after_import("anthropic._base_client", in_sdk)
    after_import(
        "anthropic.lib.streaming._messages",
        lambda it: wrap(it.AsyncMessageStream, "get_final_message", _noting_response),
    )
    after_import(
        "strands.models.litellm",
        lambda it: wrap(it.LiteLLMModel, "_acompletion_for_structured_output", _noting_response),
    )


class _ClientCall(ModelCall):
    def __init__(self, scope: Scope, client: Any, model_id: str) -> None:
        super().__init__(scope, client, {})
        self._model_id = model_id

    def describe(self) -> facts.Model:
        return {
            **describe_model({"client": self.model}),
            "id": self._model_id,
            "classes": _classes(self.model),
        }

    @property
    def priced_model(self) -> facts.Model | None:
        """A remote agent has no price to ask about."""
        return None if self._model_id in _AWS_CALLS else self.describe()

    @guarded
    def returned(self, response: object) -> None:
        self.stop_reason = "end_turn"
        self.usage, self.hour_tokens = usage_of_response(response), hour_tokens_of(response)
        self.settle()

    def _find_host(self) -> None:
        """Outside Strands it counts towards the limit, but belongs to no run."""
        if self.scope.invocation and not self.scope.invocation.over:
            super()._find_host()


def _classes(client: Any) -> list[str]:
    return [f"{kind.__module__}.{kind.__name__}" for kind in type(client).__mro__]


def _aws_target(operation_name: str = "", api_params: Any = None, *_: Any, **__: Any) -> str | None:
    return str(member_at(api_params, "modelId") or operation_name) if operation_name in _AWS_CALLS else None


def _sdk_target(cast_to: Any = None, options: Any = None, *_: Any, **__: Any) -> str | None:
    is_model_call = str(member_at(options, "url")).partition("?")[0] in _PATHS
    model = member_at(options, "json_data.model")
    return model if is_model_call and isinstance(model, str) else None


def _call_of(client: Any, model_id: str | None) -> _ClientCall | None:
    scope = current_scope() if model_id else None
    return _ClientCall(scope, client, model_id) if scope and model_id else None


def _observing(target: Target, original: Any) -> Any:
    def request(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (call := _call_of(self, target(*args, **kwargs))):
            return original(self, *args, **kwargs)
        if call.outer:
            return _noted(call.outer, original(self, *args, **kwargs))
        if limit := call.scope.probe.limit:
            call.refuse_for(limit.refusal_blocking(call.priced_model))
        call.returned(response := original(self, *args, **kwargs))
        wait(call.charges)
        return response

    return request


_OBSERVING_AWS = partial(_observing, _aws_target)
_OBSERVING_SDK = partial(_observing, _sdk_target)


def _observing_async_sdk(original: Any) -> Any:
    async def request(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (call := _call_of(self, _sdk_target(*args, **kwargs))):
            return await original(self, *args, **kwargs)
        if call.outer:
            return _noted(call.outer, await original(self, *args, **kwargs))
        if limit := call.scope.probe.limit:
            call.refuse_for(await limit.refusal(call.priced_model))
        call.returned(response := await original(self, *args, **kwargs))
        await until_charged(call.charges)
        return response

    return request


def _noting_response(original: Any) -> Any:
    async def respond(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        response = await original(self, *args, **kwargs)
        call = going_call(scope) if (scope := current_scope()) else None
        return _noted(call, response) if call else response

    return respond


def _noted(call: ModelCall, response: Any) -> Any:
    """Strands drops the usage of a structured output, and how long Anthropic keeps what it has cached."""
    with suppress(Exception):
        call.usage_of_client = usage_of_response(response)
        if (tokens := hour_tokens_of(response)) is not None:
            call.hour_tokens = (call.hour_tokens or 0) + tokens
    return response
