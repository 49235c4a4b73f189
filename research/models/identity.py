"""Says which model a Strands `Model` calls, and where. Works on a user's own class, and never raises."""

import os
from collections.abc import Mapping
from typing import Any

from strands.models import Model

OPENAI_URL = "https://api.openai.com/v1"
# By name, so that no extra is imported to ask.
_PROVIDERS = {
    "AnthropicModel": "anthropic",
    "BedrockModel": "bedrock",
    "ExtractiveModel": "extractive",
    "GeminiModel": "google",
    "LiteLLMModel": "litellm",
    "MistralModel": "mistral",
    "OllamaModel": "ollama",
    "OpenAIModel": "openai",
    "OpenAIResponsesModel": "openai",
}


def provider_of(model: Model) -> str | None:
    ours = (kind for kind in type(model).__mro__ if kind.__module__.startswith(("strands.", "research.")))
    return next((_PROVIDERS[kind.__name__] for kind in ours if kind.__name__ in _PROVIDERS), None)


def model_id(model: Model) -> str:
    """The class's name when the model's config holds no id."""
    try:
        config = model.get_config()
    except Exception:
        config = None
    found = config.get("model_id") if isinstance(config, Mapping) else getattr(config, "model_id", None)
    return found if isinstance(found, str) and found else type(model).__name__


def region(model: Model) -> str | None:
    return _attribute(model, "client.meta.region_name")


def endpoint(model: Model) -> str | None:
    """The address that the model calls, without any user name, password or query."""
    match provider_of(model):
        case "bedrock":
            url = _attribute(model, "client.meta.endpoint_url")
        case "anthropic":
            url = _attribute(model, "client.base_url")
        case "ollama":
            url = _attribute(model, "host") or os.environ.get("OLLAMA_HOST") or "127.0.0.1:11434"
        case "openai":
            # Strands has no public name for a client that a user's team handed it.
            url = _attribute(model, "_custom_client.base_url") or _attribute(model, "client_args.base_url")
            url = url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
        case _:
            url = None
    if not url:
        return None
    scheme, separator, rest = url.partition("?")[0].rpartition("://")
    return f"{scheme}{separator}{rest.rpartition('@')[2]}".rstrip("/")


def _attribute(owner: Any, path: str) -> str | None:
    for name in path.split("."):
        owner = owner.get(name) if isinstance(owner, Mapping) else getattr(owner, name, None)
    return None if owner is None else str(owner)
