"""Describes a Strands model, of any class: which one it calls, and where."""

import os
from collections.abc import Mapping
from typing import Any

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


def describe_model(model: object) -> dict[str, Any]:
    """Never raises. The id is the class's name if the config holds none; what else is unknown is None."""
    return {
        "id": _model_id(model) or type(model).__name__,
        "classes": [f"{kind.__module__}.{kind.__name__}" for kind in type(model).__mro__],
        "endpoint": _address(next(filter(None, (_text_at(model, path) for path in _ENDPOINTS)), None)),
        "variables": {name: _address(os.environ.get(name)) for name in _ADDRESS_VARIABLES},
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


def _address(url: str | None) -> str | None:
    """Without any user name, password or query."""
    scheme, separator, rest = (url or "").partition("?")[0].rpartition("://")
    return f"{scheme}{separator}{rest.rpartition('@')[2]}".rstrip("/") or None
