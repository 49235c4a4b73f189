"""Settings: flags win over the environment, which wins over the config file, then the defaults."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field, structs

from research.config import paths, user_files
from research.config.errors import UsageError

KNOWLEDGE_SERVER = "https://knowledge-mcp.global.api.aws"
WHATS_NEW_FEED = "https://aws.amazon.com/about-aws/whats-new/recent/feed/"

Provider = Literal["auto", "bedrock", "anthropic", "openai", "ollama", "extractive"]
PROVIDERS: tuple[str, ...] = get_args(Provider)
Tier = Literal["fast", "balanced", "deep"]
Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]
Score = Annotated[int, Meta(ge=0, le=100)]


class ModelSettings(Struct, frozen=True):
    fast: str | None = None
    balanced: str | None = None
    deep: str | None = None
    max_tokens: Annotated[int, Meta(ge=1)] = 8192
    context_tokens: Annotated[int, Meta(ge=1024)] | None = None
    """For Ollama."""
    base_url: str | None = None
    """For the anthropic, openai and ollama providers, in place of their usual variables."""
    attempts: Count = 5
    retry_seconds: Positive = 2.0
    """The wait before the second attempt. It doubles each time."""
    timeout_seconds: Positive = 120.0


class BedrockSettings(Struct, frozen=True):
    region: str | None = None
    profile: str | None = None
    inference_profile: Literal["auto", "global", "us", "us-gov", "eu", "jp", "au"] = "auto"
    """Where the default models may be served. `auto` is the region's own geography."""


class SourceSettings(Struct, frozen=True):
    knowledge_url: str = KNOWLEDGE_SERVER
    allow_tools: tuple[str, ...] = ()
    """MCP tools that agents may call although they are not read-only."""
    connect_seconds: Positive = 15.0
    call_seconds: Positive = 30.0
    feed_seconds: Positive = 10.0
    budget_characters: Annotated[int, Meta(ge=1000)] = 60_000
    """How much passage text one agent's input may hold."""


class Limits(Struct, frozen=True):
    rounds: Count = 3
    handoffs: Count = 20
    model_calls: Count = 40
    run_seconds: Positive = 900.0
    visit_seconds: Positive = 300.0
    tokens: Count | None = None
    dollars: Positive | None = None


class LimitsWithMaxCost(Limits, frozen=True):
    """Its `dollars` came from --max-cost, and so hold a Python team too."""


class Settings(Struct, frozen=True):
    provider: Provider = "auto"
    model: str | None = None
    team: str = "aws"
    mcp_config: str | None = None
    feeds: tuple[str, ...] | None = None
    """None leaves the choice to the team file, then to What's New."""
    offline: bool = False
    record: bool = True
    review_threshold: Score | None = None
    """None leaves the choice to the team file."""
    models: ModelSettings = field(default_factory=ModelSettings)
    bedrock: BedrockSettings = field(default_factory=BedrockSettings)
    sources: SourceSettings = field(default_factory=SourceSettings)
    limits: Limits = field(default_factory=Limits)

    @property
    def max_cost(self) -> float | None:
        return self.limits.dollars if isinstance(self.limits, LimitsWithMaxCost) else None


_VARIABLES = ("provider", "model", "team", "mcp_config", "offline", "record")


def load_settings(config: Path | None = None, max_cost: float | None = None, **flags: Any) -> Settings:
    """Flags that were not given are passed as None."""
    settings = _from_file(config or paths.config_file(), required=config is not None)
    for key in _VARIABLES:
        variable = f"RESEARCH_TUI_{key.upper()}"
        if value := os.environ.get(variable):
            settings = _overlaid(settings, {key: value}, variable)
    settings = _overlaid(settings, {k: v for k, v in flags.items() if v is not None}, "The command line")
    check_feeds(settings.feeds or (), "Feed")
    if max_cost:
        limits = structs.replace(LimitsWithMaxCost(**structs.asdict(settings.limits)), dollars=max_cost)
        settings = structs.replace(settings, limits=limits)
    return settings


def check_feeds(urls: tuple[str, ...], where: str) -> None:
    for url in urls:
        if not is_web_url(url):
            raise UsageError(f"{where} {url!r} is not a web address. Give one that starts with https://.")


def is_web_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.netloc) and url.isprintable()


def _from_file(path: Path, required: bool) -> Settings:
    if not required and not os.path.exists(path):
        return Settings()
    settings = user_files.convert(user_files.read(path), Settings, str(path))
    check_feeds(settings.feeds or (), f"{path}, key feeds:")
    # A path in the file means the same from whichever folder the command runs.
    if settings.mcp_config:
        settings = structs.replace(settings, mcp_config=_beside(path, settings.mcp_config))
    if settings.team.lower().endswith(".toml") or ".py:" in settings.team:
        settings = structs.replace(settings, team=_beside(path, settings.team))
    return settings


def _beside(config: Path, name: str) -> str:
    return str(config.parent / os.path.expanduser(name))


def _overlaid(settings: Settings, values: dict[str, Any], origin: str) -> Settings:
    checked = user_files.convert(values, Settings, origin)
    return structs.replace(settings, **{key: getattr(checked, key) for key in values})


class ProviderSettings:
    """The model ids and the address that were configured are those of the provider configured with them."""

    def __init__(self, configured: Settings) -> None:
        models = structs.replace(configured.models, fast=None, balanced=None, deep=None, base_url=None)
        self._bare = structs.replace(configured, model=None, models=models)
        self._known: dict[str, Settings] = {}
        self.remember(configured)

    def remember(self, settings: Settings) -> None:
        # Bedrock is the only provider with models that `auto` can mean.
        self._known["bedrock" if settings.provider == "auto" else settings.provider] = settings

    def of(self, provider: str, model: str | None = None) -> Settings:
        """With no `model`, it has the one that it last had. An empty one gives each tier its own."""
        settings = structs.replace(self._known.get(provider, self._bare), provider=provider)
        return settings if model is None else structs.replace(settings, model=model or None)
