"""Looks for an Ollama that is running, to suggest it to someone who has no language model.

It does not use Ollama's client, since that extra may not be installed yet.
"""

import asyncio
import logging
import os
from dataclasses import dataclass
from string import ascii_letters, digits
from urllib.parse import urlsplit

import httpx2
import msgspec

from research.config.addresses import is_loopback, proxy_for
from research.config.errors import UsageError
from research.config.settings import Settings
from research.models.catalog import provider_info

_log = logging.getLogger(__name__)
PATIENCE_SECONDS = 1.0
_USUAL_PORT = 11434
_NAME_CHARACTERS = frozenset(f"{ascii_letters}{digits}._-:/")


@dataclass
class RunningOllama:
    model: str | None = None
    """One that can play an agent. None if it has none, or did not say so in time."""


class _Model(msgspec.Struct):
    name: str = ""
    capabilities: list[str] | None = None
    remote_host: str = ""


class _Listing(msgspec.Struct):
    models: list[_Model] | None


async def running_ollama(settings: Settings) -> RunningOllama | None:
    """None if nothing answers as Ollama does, within a second, where `--provider ollama` would call it."""
    found = None
    try:
        if (address := address_to_ask(settings)) is None:
            return None
        # Loading certificates takes longer than the whole exchange, and plain HTTP needs none.
        transport = httpx2.AsyncHTTPTransport(proxy=proxy_for(address), verify=address.startswith("https:"))
        client = httpx2.AsyncClient(base_url=address, transport=transport, trust_env=False)
        async with client, asyncio.timeout(PATIENCE_SECONDS):
            listing = msgspec.json.decode((await client.get("api/tags")).content, type=_Listing)
            found = RunningOllama()
            for model in listing.models or ():
                # Ollama also lists the models that it passes on to its cloud.
                is_allowed = not (settings.offline and model.remote_host)
                if is_allowed and _is_safe_to_paste(model.name) and await _calls_tools(client, model):
                    return RunningOllama(model.name)
    except (
        TimeoutError,
        ValueError,
        RecursionError,
        UsageError,
        httpx2.HTTPError,
        httpx2.InvalidURL,
    ) as error:
        _log.debug("The look for Ollama ended with %s", type(error).__name__)
    return found


def address_to_ask(settings: Settings) -> str | None:
    """Reads the address as Ollama's client does. None if it is another machine's and we are offline."""
    given = (settings.models.base_url or os.environ.get(provider_info("ollama").address_variable, "")).strip()
    has_scheme = "://" in given
    parts = urlsplit(given if has_scheme else f"http://{given}")
    # The server reads the same variable, where 0.0.0.0 means every interface of this machine.
    host = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname) or str(parts.hostname)
    port = parts.port or (None if has_scheme else _USUAL_PORT)
    address = (
        f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{f':{port}' if port else ''}{parts.path}"
    )
    return address if is_loopback(address) or not settings.offline else None


def _is_safe_to_paste(name: str) -> bool:
    """The name comes from a server, and goes into a command for the user's shell."""
    return name[:1].isalnum() and _NAME_CHARACTERS.issuperset(name)


async def _calls_tools(client: httpx2.AsyncClient, model: _Model) -> bool:
    """Ollama refuses tools to a model without that capability. Only newer versions put it in their list."""
    capabilities = model.capabilities
    if capabilities is None:
        shown = await client.post("api/show", json={"model": model.name})
        capabilities = (
            msgspec.json.decode(shown.content, type=_Model).capabilities if shown.is_success else None
        )
    # The oldest versions do not say, and then only the name tells a model that makes embeddings.
    return "embed" not in model.name.lower() if capabilities is None else "tools" in capabilities
