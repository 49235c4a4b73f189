"""Describes a Strands model of any class: which one it calls, where, and with what settings."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from . import facts
from .plain import NESTING, plain_data

# Strands has no common name for the address, and no public one for a client that it was handed.
_ENDPOINTS = (
    "client.meta.endpoint_url",
    "client.base_url",
    "_custom_client.base_url",
    "client_args.base_url",
    "host",
)
# Clients that are built for each call read these, and only the model's own process can see them.
_ADDRESS_VARIABLES = ("OPENAI_BASE_URL", "OLLAMA_HOST")
_DIGEST_CHARACTERS = 32
_MOST_INNER_MODELS = 32
_OBJECT_DEPTH = 8
"""Objects can refer to each other, so deeper ones count by their text."""
_SETTING = re.compile(
    r"(?:^|_)(?:config|client_args|ur[il]|endpoint|host|hostname|address|port|server|region|location|project"
    r"|deployment|api_base|api_version|headers)(?:_name|_id)?$"
)
"""The names of a model's attributes that count, whatever its class."""
_PROPERTIES = ("base_url", "url", "endpoint", "host", "region")
_CLIENT_SETTINGS = (
    *("base_url", "organization", "project", "_custom_headers", "_custom_query"),  # OpenAI's, and its like
    *("region", "project_id", "aws_region"),  # Anthropic's for Vertex and Bedrock
    *("_api_client.project", "_api_client.location", "_api_client._http_options.base_url"),  # Google's
    *("_api_client._http_options.api_version", "sdk_configuration.server_url", "_client.base_url"),
)
_OPENAI = r"OPENAI_(BASE_URL|ORG_ID|PROJECT_ID|CUSTOM_HEADERS)"
_GOOGLE = r"GOOGLE_(\w+_BASE_URL|GENAI_USE_\w+|CLOUD_PROJECT|CLOUD_LOCATION)"
_VARIABLES_BY_CLASS = {
    "OpenAIModel": _OPENAI,
    "OpenAIResponsesModel": _OPENAI,
    "GeminiModel": _GOOGLE,
    "OllamaModel": "OLLAMA_HOST",
    "WriterModel": "WRITER_BASE_URL",
    # An endpoint's name means another model in each account.
    "SageMakerAIModel": "AWS_PROFILE",
    # These hold a client that has read its variables already.
    **dict.fromkeys(("AnthropicModel", "BedrockModel", "LlamaAPIModel", "LlamaCppModel", "MistralModel"), ""),
    # This is for LiteLLM, and for a class that we do not know. Either may call any provider.
    **dict.fromkeys(
        ("LiteLLMModel", "object"),
        rf"{_OPENAI}|{_GOOGLE}|OLLAMA_HOST|AWS_(DEFAULT_)?REGION(_NAME)?|AWS_ENDPOINT_URL\w*|VERTEX\w*_(PROJECT|LOCATION)"
        r"|OPENAI_ORGANIZATION|(?!OTEL_)\w+_(API_BASE|BASE_URL|API_URL|API_VERSION|ENDPOINT)",
    ),
}
_LEFT_OUT = re.compile(
    r"(?:api|access|subscription).?key|secret|passw|authorization|cookie|credential"
    r"|(?:^|(?:access|auth|session|bearer|security|api|_ad|hf).?)token$|^(?:user.agent|timeout|max_retries)$",
    re.IGNORECASE,
)
"""Credentials, which a stored digest must not give away, and settings that only decide if a call succeeds."""
_LEFT_OUT_OF_URL = re.compile(r"(?<=://)[^/?#\s]*@|(?<=[?&])(?:key|api.?key|sig|code|\w*token)=[^&\s]*", re.I)
_SERVER_STATE = {"conversation", "conversation_id", "thread_id", "container", "mcp_servers"}
_SERVER_STATE |= {"vector_store_ids", "file_search_store_names"}
"""Settings that name something on the server which can change under that name."""
_OWN_STATE = {"conversation_id", "thread_id", "session_id", "response_id", "previous_response_id"}
"""The attributes in which a model class that predates `stateful` keeps its place in a conversation."""


def describe_model(model: object) -> facts.Model:
    """Never raises. The id is the class's name if the config holds none; what else is unknown is None."""
    return {
        "id": _model_id(model) or type(model).__name__,
        "classes": [f"{kind.__module__}.{kind.__name__}" for kind in type(model).__mro__],
        "endpoint": _public_address(next(filter(None, (_text_at(model, path) for path in _ENDPOINTS)), None)),
        "variables": {name: _public_address(os.environ.get(name)) for name in _ADDRESS_VARIABLES},
        "region": _text_at(model, "client.meta.region_name"),
        "profile": _text_at(model, "profile") or os.environ.get("AWS_PROFILE"),
    }


def _model_id(model: Any) -> str | None:
    try:
        found = _member(model.get_config(), "model_id")
    except Exception:
        return None
    return found if isinstance(found, str) else None


def member_at(owner: object, path: str) -> object:
    """Follows these names through attributes and keys. It gives None for whatever is missing or fails."""
    try:
        for name in path.split("."):
            if (owner := _member(owner, name)) is None:
                break
    except Exception:
        return None
    return owner


def _text_at(owner: object, path: str) -> str | None:
    try:
        return None if (found := member_at(owner, path)) is None else str(found)
    except Exception:
        return None


def _member(owner: object, name: str) -> object:
    return owner.get(name) if isinstance(owner, Mapping) else getattr(owner, name, None)


def _public_address(url: str | None) -> str | None:
    """Without any user name, password or query."""
    scheme, separator, rest = (url or "").partition("?")[0].rpartition("://")
    return f"{scheme}{separator}{rest.rpartition('@')[2]}".rstrip("/") or None


class Settings(NamedTuple):
    digest: str
    stateful: bool
    """The reply depends on state that the server holds, or changes it. So no stored reply will do."""


def settings_of(model: Any, given: Mapping[str, Any]) -> Settings:
    """Sums up what decides a model's reply apart from the request. `given` are the arguments of its `stream`.

    Strands has no common name for a server's address, and some clients are built anew for each call. So this
    reads the model's attributes, those of the clients that it holds, and the variables that they read.
    """
    models = _with_inner_models(model)
    output = given.get("structured_output_model")
    summary = [
        _comparable([[*_settings(each)] for each in models]),
        plain_data([given.get("tool_choice"), given.get("model_state") or None, output and _schema(output)]),
    ]
    digest = hashlib.sha256(json.dumps(summary, sort_keys=True).encode()).hexdigest()[:_DIGEST_CHARACTERS]
    return Settings(digest, any(map(_is_stateful, models)) or _names_server_state(summary[0]))


def passes_calls_on(model: Any) -> bool:
    """Whether it is no provider's model itself, and holds others."""
    is_provider = any(kind.__name__ in _VARIABLES_BY_CLASS for kind in type(model).__mro__[:-1])
    return not is_provider and len(_with_inner_models(model)) > 1


def _with_inner_models(model: Any) -> list[Any]:
    """A model of the program's own may pass its calls on to others that it holds."""
    base, models = sys.modules["strands.models"].Model, [model]
    for each in models:
        for value in _attributes(each).values():
            held: Iterable[Any] = [value]
            if type(value) is dict:
                held = value.values()
            elif type(value) in (list, tuple):
                held = value
            for inner in islice(held, _MOST_INNER_MODELS):
                if base in type(inner).__mro__ and not any(inner is known for known in models):
                    models.append(inner)
    return models


def _settings(model: Any) -> Iterator[object]:
    classes = [kind.__name__ for kind in type(model).__mro__]
    kind, attributes = next(name for name in classes if name in _VARIABLES_BY_CLASS), _attributes(model)
    yield kind
    with suppress(Exception):
        yield model.get_config()
    yield {name: value for name, value in attributes.items() if _SETTING.search(name) and name != "config"}
    yield [_address_of(value) for name, value in attributes.items() if name.endswith("client")]
    yield {name: member_at(model, name) for name in _PROPERTIES if hasattr(type(model), name)}
    if _VARIABLES_BY_CLASS[kind]:
        names = _variables_read_by(kind, tuple(getattr(os.environ, "_data", os.environ)))
        yield {name: os.environ.get(name) for name in names}
    if kind == "LiteLLMModel":
        yield [member_at(sys.modules.get("litellm"), name) for name in ("api_base", "api_version")]
    if (mantle := attributes.get("_bedrock_mantle_config")) is not None and not mantle.get("region"):
        # This reads the variables and the config file as Strands will, and looks up no credentials.
        with suppress(Exception):
            yield sys.modules["boto3"].Session().region_name


@lru_cache(maxsize=16)
def _variables_read_by(kind: str, variables: tuple[str | bytes, ...]) -> list[str]:
    """The names come undecoded, since decoding all of them for each request would be slow."""
    return [name for name in map(os.fsdecode, variables) if re.fullmatch(_VARIABLES_BY_CLASS[kind], name)]


def _attributes(model: object) -> dict[str, Any]:
    return dict(getattr(model, "__dict__", {}))


def _address_of(client: object) -> dict[str, object]:
    if isinstance(url := member_at(client, "meta.endpoint_url"), str):
        # It is botocore's, which fires an event for each attribute that it lacks.
        return {"url": url, "region": member_at(client, "meta.region_name")}
    found = {path: member_at(client, path) for path in _CLIENT_SETTINGS}
    return {
        path: it for path, it in found.items() if isinstance(it, str | dict) or "URL" in type(it).__name__
    }


def _comparable(value: Any, depth: int = 0) -> Any:
    """Plain data with no credential, and with nothing that differs between two runs of one program."""
    if depth >= NESTING or value is None or isinstance(value, int | float | bytes):
        return plain_data(value, depth=depth)
    if isinstance(value, str):
        return _LEFT_OUT_OF_URL.sub("", value) if "://" in value else value
    if isinstance(value, list | tuple):
        return [_comparable(each, depth + 1) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if isinstance(value, Mapping):
        # A schema may have a property called `password`, which is no credential.
        kept = (it for it in value.items() if isinstance(it[1], dict) or not _LEFT_OUT.search(str(it[0])))
        return {str(name): _comparable(each, depth + 1) for name, each in kept}
    if isinstance(value, type):
        return _schema(value)
    has_fields = hasattr(type(value), "model_fields") or hasattr(type(value), "__dataclass_fields__")
    if has_fields and depth < _OBJECT_DEPTH:
        return _comparable([type(value).__name__, _attributes(value) or str(value)], depth + 1)
    return _comparable([re.sub(r" at 0x\w+", "", str(value)), _address_of(value)], depth + 1)


@lru_cache(maxsize=64)
def _schema(kind: Any) -> object:
    """Some models are given the class of a typed reply, and no tool that describes it."""
    with suppress(Exception):
        return plain_data(kind.model_json_schema())
    return str(kind)


def _is_stateful(model: object) -> bool:
    has_place = any(name.lstrip("_") in _OWN_STATE for name in _attributes(model))
    return has_place or member_at(model, "stateful") is True


def _names_server_state(settings: Any) -> bool:
    if isinstance(settings, list):
        return any(map(_names_server_state, settings))
    if not isinstance(settings, dict) or "properties" in settings:  # The latter is a schema.
        return False
    return settings.get("guardrail_version") == "DRAFT" or any(
        (name in _SERVER_STATE and bool(value)) or _names_server_state(value)
        for name, value in settings.items()
    )
