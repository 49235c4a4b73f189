"""Chooses the provider, and keeps its models for the life of the app.

No provider sets sampling parameters, and only a local one is forced to call a tool, since newer models refuse
both. Their clients do not retry, because the engine does so where the user can see it.
"""

import asyncio
from collections.abc import Container
from importlib.util import find_spec
from itertools import product
from pkgutil import resolve_name
from typing import get_args

from strands.models import Model

from research.config.errors import NoModelError, UsageError
from research.config.settings import Settings, Tier
from research.models.catalog import provider_info
from research.models.geographies import place_of
from research.models.providers.aws_account import AwsAccount
from research.models.providers.base import ModelProvider, ModelSpec
from research.text import secrets

TIERS: tuple[Tier, ...] = get_args(Tier)


class Models:
    """Building this blocks, so do it in a worker thread. It reaches no network and runs no program."""

    def __init__(self, settings: Settings) -> None:
        secrets.remember_environment()
        self.provider = settings.provider
        if self.provider == "auto":
            signed_in = not settings.offline and AwsAccount(settings.bedrock).shows_credentials()
            self.provider = "bedrock" if signed_in else "extractive"
        self.info = provider_info(self.provider)
        if self.info.extra and find_spec(self.info.extra) is None:
            raise UsageError(
                f"The {self.provider} provider is not installed. Add it to the environment that runs "
                f"research-tui: pip install 'strands-agents[{self.info.extra}]'"
            )
        # Imported on demand: an extra takes up to a second to load.
        self.factory: ModelProvider = resolve_name(self.info.factory)(settings, self.info)
        own = {tier: (getattr(settings.models, tier) or "").strip() for tier in TIERS}
        self.tier_ids = {tier: own[tier] or self.factory.defaults.get(tier, "") for tier in TIERS}
        """What each tier has unless one model is chosen for all. Empty where there is none."""
        self.ids = {tier: self._model_id(tier, settings) for tier in TIERS}
        self._chosen = {tier for tier in TIERS if own[tier] or (settings.model or "").strip()}
        self._behind: dict[str, str] = {}
        self._models = self._built(self._behind)
        self._uncached: list[str] | None = None if any(map(self.factory.is_alias, self.ids.values())) else []

    async def look_up_aliases(self) -> list[str]:
        """Finds the model behind each id that does not name one, so that its prompts can be cached.

        It asks the provider once, and returns a sentence on each id whose prompts are not cached.
        """
        if self._uncached is None:
            self._behind, self._models, self._uncached = await asyncio.to_thread(self._looked_up)
        return self._uncached

    def _looked_up(self) -> tuple[dict[str, str], dict[ModelSpec, Model], list[str]]:
        behind, uncached = {}, []
        for alias in filter(self.factory.is_alias, dict.fromkeys(self.ids.values())):
            try:
                behind[alias] = self.factory.model_behind(alias)
            except UsageError as error:
                uncached.append(f"Prompts to {self.factory.short_name(alias)} are not cached, since {error}")
        return behind, self._built(behind) if behind else self._models, uncached

    def _built(self, behind: dict[str, str]) -> dict[ModelSpec, Model]:
        specs = {self._spec(behind, *choice) for choice in product(TIERS, (False, True), (False, True))}
        return {spec: self.factory.build(spec) for spec in specs}

    @property
    def label(self) -> str:
        one_model = len(set(self.ids.values())) == 1 and not self.info.quotes_only
        model = self.factory.short_name(self.ids["fast"]) if one_model else ""
        routed = f"({', '.join(self._geographies)})" if self._geographies else ""
        return " ".join(filter(None, (self.info.label, self.factory.region, routed, model)))

    @property
    def routing(self) -> str:
        """A sentence on where else than in the region a call may be served. Empty if no model's id says."""
        places = " or ".join(map(place_of, self._geographies))
        return f"Calls may be served there or in {places}." if places else ""

    @property
    def _geographies(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.factory.geography, self.ids.values()))))

    def model(
        self, tier: Tier, *, one_tool_at_a_time: bool = False, cache_conversation: bool = False
    ) -> Model:
        """Ask for one tool at a time only for an agent that has tools, or the request is refused.

        Tools and system prompts are always cached. A conversation is worth it only for an agent that goes
        on to send it again, since a write to the cache costs a quarter more than plain input.
        """
        return self._models[self._spec(self._behind, tier, one_tool_at_a_time, cache_conversation)]

    def nearest(self, tier: Tier, refused: Container[str]) -> Tier | None:
        """Whose model can stand in for a default one: of two that are as near, the cheaper.

        A model that was chosen for one tier does not take another tier's calls out of their geography.
        """
        if tier in self._chosen:
            return None
        within = (None, self.factory.geography(self.ids[tier]))
        usable = (each for each in TIERS if self.ids[each] not in refused)
        others = [each for each in usable if self.factory.geography(self.ids[each]) in within]
        return min(others, key=lambda each: abs(TIERS.index(each) - TIERS.index(tier)), default=None)

    def _spec(
        self, behind: dict[str, str], tier: Tier, one_tool_at_a_time: bool, cache_conversation: bool
    ) -> ModelSpec:
        model = behind.get(self.ids[tier], self.ids[tier])
        is_claude = "claude" in model.lower()  # Other models refuse the field.
        return ModelSpec(self.ids[tier], one_tool_at_a_time and is_claude, cache_conversation, model)

    def _model_id(self, tier: Tier, settings: Settings) -> str:
        if self.info.quotes_only:
            return self.factory.defaults[tier]
        if model_id := (settings.model or "").strip() or self.tier_ids[tier]:
            return model_id
        raise NoModelError(self.factory.why_no_default(tier))
