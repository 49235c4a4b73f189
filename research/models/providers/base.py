"""What each provider gives to `Models`, and the reading of its key and address."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from strands.models import Model
from strands.models._model_info import lookup_model_info

from research.config.addresses import is_well_formed
from research.config.errors import UsageError
from research.config.settings import Settings, Tier
from research.models.catalog import ProviderInfo


class ModelSpec(NamedTuple):
    id: str
    one_tool_at_a_time: bool
    cache_conversation: bool
    model: str
    """The model's own id. It differs from `id` where that is an alias, such as an inference profile's ARN."""


class ModelProvider(ABC):
    defaults: Mapping[Tier, str] = {}
    """The model of each tier that the settings leave open."""
    is_local = False
    """Its models may be small ones, which follow prompts badly, and it can force them to call a tool."""
    region = ""
    region_origin = ""

    def __init__(self, settings: Settings, info: ProviderInfo) -> None:
        self._settings = settings.models
        self._name = settings.provider
        self._info = info
        self._address = settings.models.base_url or os.environ.get(info.address_variable) or None
        self._key = checked_key(os.environ.get(info.key_variable, ""), info.key_variable)

    @abstractmethod
    def build(self, spec: ModelSpec) -> Model: ...

    def credentials(self) -> str:
        """Where the credentials come from. May block while it resolves them, and raises if they are bad."""
        return self._info.key_variable if self._key else "none needed"

    def is_alias(self, model_id: str) -> bool:
        """Whether the id does not say which model it stands for."""
        return False

    def model_behind(self, alias: str) -> str:
        """Asks the provider, so it blocks. Raises UsageError with the reason and the next step."""
        return alias

    def short_name(self, model_id: str) -> str:
        """What tells the model from the provider's others, where there is little room."""
        return model_id

    def geography(self, model_id: str) -> str | None:
        """The part of the world that the model's calls may be routed to, if its id says."""
        return None

    def why_no_default(self, tier: Tier) -> str:
        """The cause and the next step, for a tier that has no model."""
        return (
            f"The {self._name} provider has no default model for the {tier} tier. Give --model ID, or set "
            "fast, balanced and deep under [models] in the config file."
        )

    def _max_tokens(self, spec: ModelSpec) -> int:
        """One setting serves every tier, so a model that allows less gets its own limit."""
        wanted = self._settings.max_tokens
        known = lookup_model_info(spec.model)
        return min(wanted, (known and known.limits.max_output_tokens) or wanted)

    def _web_address(self) -> str | None:
        if not self._address or is_well_formed(self._address):
            return self._address
        raise UsageError(
            f"The model's endpoint is not a web address. Give {self._info.address_variable}, or base_url "
            "under [models], one that starts with https:// or http://."
        )


def checked_key(key: str, variable: str) -> str:
    """HTTP clients refuse such a key with an error that repeats it, escaped, which redaction misses."""
    if not (key.isascii() and key.isprintable()) or key != key.strip():
        raise UsageError(
            f"{variable} holds a line break, a space or a character that no key has. Set it again."
        )
    return key
