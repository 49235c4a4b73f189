"""Chooses the provider, and keeps its models for the life of the app."""

from importlib.util import find_spec
from pkgutil import resolve_name

from strands.models import Model

from research.config.errors import UsageError
from research.config.settings import Provider, Settings, Tier
from research.models.catalog import provider_info
from research.models.providers.aws_account import AwsAccount
from research.models.providers.base import TIERS, ModelProvider
from research.run import secrets


class Models:
    """Building this blocks, so do it in a worker thread. It reaches no network and runs no program."""

    def __init__(self, settings: Settings) -> None:
        secrets.remember_environment()
        self.provider = _automatic(settings) if settings.provider == "auto" else settings.provider
        self.info = provider_info(self.provider)
        if self.info.extra and find_spec(self.info.extra) is None:
            raise UsageError(
                f"The {self.provider} provider is not installed. Add it to the environment that runs "
                f"research-tui: pip install 'strands-agents[{self.info.extra}]'"
            )
        # Imported on demand: an extra takes up to a second to load.
        self.factory: ModelProvider = resolve_name(self.info.factory)(settings)
        self.ids = {tier: self._model_id(tier, settings) for tier in TIERS}
        self._models: dict[tuple[str, bool], Model] = {
            (model_id, one_tool): self.factory.build(model_id, one_tool)
            for model_id in set(self.ids.values())
            for one_tool in (False, True)
        }

    @property
    def label(self) -> str:
        if self.factory.region:
            return f"{self.info.label} {self.factory.region}"
        one_model = len(set(self.ids.values())) == 1 and not self.info.quotes_only
        return f"{self.info.label} {self.ids['fast']}" if one_model else self.info.label

    def model(self, tier: Tier, *, one_tool_at_a_time: bool = False) -> Model:
        """The flag marks the orchestrator's model. Only Claude heeds it."""
        return self._models[self.ids[tier], one_tool_at_a_time]

    def _model_id(self, tier: Tier, settings: Settings) -> str:
        chosen = "" if self.info.quotes_only else settings.model or getattr(settings.models, tier) or ""
        if model_id := chosen.strip() or self.factory.defaults.get(tier):
            return model_id
        raise UsageError(
            f"The {self.provider} provider has no default model for the {tier} tier. Give --model ID, or set "
            "fast, balanced and deep under [models] in the config file."
        )


def _automatic(settings: Settings) -> Provider:
    signed_in = not settings.offline and AwsAccount(settings.bedrock).shows_credentials()
    return "bedrock" if signed_in else "extractive"
