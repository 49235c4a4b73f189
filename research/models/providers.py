"""Chooses the provider, and keeps its models for the life of the app."""

from importlib.util import find_spec
from typing import get_args

from strands.models import Model

from research.config.errors import UsageError
from research.config.settings import Provider, Settings, Tier
from research.models.aws import Account
from research.models.bedrock import Bedrock
from research.models.service import Service
from research.run import secrets

TIERS: tuple[Tier, ...] = get_args(Tier)
_NAMES = {"anthropic": "Anthropic", "openai": "OpenAI", "ollama": "Ollama"}


class Models:
    """Building this blocks, so do it in a worker thread. It reaches no network and runs no program."""

    def __init__(self, settings: Settings) -> None:
        secrets.remember_environment()
        self.provider: Provider = settings.provider
        self.account: Account | None = None
        if self.provider == "bedrock" or (self.provider == "auto" and not settings.offline):
            account = Account(settings.bedrock)
            if self.provider == "bedrock" or account.shows_credentials():
                self.provider, self.account = "bedrock", account
        if self.provider == "auto":
            self.provider = "extractive"
        self.service = Bedrock(settings, self.account) if self.account else _service(self.provider, settings)
        self.ids = {tier: self._model_id(tier, settings) for tier in TIERS}
        self._models = {
            (model_id, one_tool): self.service.build(model_id, one_tool)
            for model_id in set(self.ids.values())
            for one_tool in (False, True)
        }

    @property
    def label(self) -> str:
        if self.account:
            return f"Bedrock {self.account.region}"
        name = _NAMES.get(self.provider)
        if name is None:
            return self.provider
        return f"{name} {self.ids['fast']}" if len(set(self.ids.values())) == 1 else name

    def model(self, tier: Tier, *, one_tool_at_a_time: bool = False) -> Model:
        """The flag marks the orchestrator's model. Only Claude heeds it."""
        return self._models[self.ids[tier], one_tool_at_a_time]

    def _model_id(self, tier: Tier, settings: Settings) -> str:
        chosen: str = settings.model or getattr(settings.models, tier) or ""
        if self.provider == "extractive":
            chosen = ""
        if model_id := chosen.strip() or self.service.defaults.get(tier):
            return model_id
        raise UsageError(
            f"The {self.provider} provider has no default model for the {tier} tier. Give --model ID, or set "
            "fast, balanced and deep under [models] in the config file."
        )


class _Extractive:
    defaults = dict.fromkeys(TIERS, "extractive")

    def build(self, model_id: str, one_tool_at_a_time: bool) -> Model:
        from research.models.extractive import ExtractiveModel

        return ExtractiveModel()

    def credentials(self) -> str:
        return "none needed"


def _service(provider: Provider, settings: Settings) -> Service:
    """Each is imported on demand: the extras may be missing, and take up to a second to load."""
    if provider == "extractive":
        return _Extractive()
    if find_spec(provider) is None:
        raise UsageError(
            f"The {provider} provider is not installed. Add it to the environment that runs research-tui: "
            f"pip install 'strands-agents[{provider}]'"
        )
    if provider == "anthropic":
        from research.models.anthropic import Anthropic

        return Anthropic(settings.models)
    if provider == "openai":
        from research.models.openai import OpenAI

        return OpenAI(settings.models)
    from research.models.ollama import Ollama

    return Ollama(settings.models)
