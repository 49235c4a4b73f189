"""What each provider gives to `Models`, and the checks of settings that several share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import get_args
from urllib.parse import urlsplit

from strands.models import Model

from research.config.errors import UsageError
from research.config.settings import Settings, Tier, is_web_url

TIERS: tuple[Tier, ...] = get_args(Tier)


class ModelProvider(ABC):
    defaults: Mapping[Tier, str] = {}
    """The model of each tier that the settings leave open."""
    region = ""
    region_origin = ""

    def __init__(self, settings: Settings) -> None:
        """Raises UsageError for settings that cannot work."""
        self._settings = settings.models

    @abstractmethod
    def build(self, model_id: str, one_tool_at_a_time: bool) -> Model: ...

    def credentials(self) -> str:
        """Where the credentials come from. May block while it resolves them, and raises if they are bad."""
        return "none needed"


def checked_endpoint(url: str | None, variable: str) -> str | None:
    if url and not (is_web_url(url) and _has_readable_port(url)):
        raise UsageError(
            f"The model's endpoint is not a web address. Give {variable}, or base_url under [models], "
            "one that starts with https:// or http://."
        )
    return url or None


def _has_readable_port(url: str) -> bool:
    try:
        return urlsplit(url).port != 0
    except ValueError:
        return False


def check_key(key: str, variable: str) -> None:
    """HTTP clients refuse such a key with an error that repeats it, escaped, which redaction misses."""
    if not (key.isascii() and key.isprintable()) or key != key.strip():
        raise UsageError(
            f"{variable} holds a line break, a space or a character that no key has. Set it again."
        )
