"""What each provider is and can do. The screen reads this before its first frame, so it imports no client."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from research.probe import facts


@dataclass(frozen=True)
class ProviderInfo:
    label: str
    classes: tuple[str, ...] = ()
    """The classes of models and of clients that are this provider's, whoever builds them."""
    factory: str = ""
    """Its `ModelProvider`, as module:class. Empty for one that only other people's agents use."""
    extra: str | None = None
    """The extra of strands-agents that it needs, and the module that this installs."""
    quotes_only: bool = False
    """It has no language model: it can quote sources, but cannot write."""
    free: bool = False
    takes_two_calls: bool = True
    """A second call at the same time does not hold up the first."""
    seller: str | None = None
    """Its id in genai-prices. Without one, the address that a model calls decides the price."""
    key_variable: str = ""
    address_variable: str = ""
    default_address: str | None = None
    address_hint: str = ""
    """What to check when the address seems wrong, if there is more to it than that variable."""
    description: str = ""


_PROVIDERS = {
    "bedrock": ProviderInfo(
        "Bedrock",
        ("strands.models.bedrock.BedrockModel", "botocore.client.BedrockRuntime"),
        "research.models.providers.bedrock:BedrockProvider",
        description="Claude on Amazon Bedrock, with your AWS credentials.",
        seller="aws",
        address_hint="the region or AWS_ENDPOINT_URL",
    ),
    "anthropic": ProviderInfo(
        "Anthropic",
        ("strands.models.anthropic.AnthropicModel", "anthropic.Anthropic", "anthropic.AsyncAnthropic"),
        "research.models.providers.anthropic:AnthropicProvider",
        description="Claude on Anthropic's API, with ANTHROPIC_API_KEY.",
        extra="anthropic",
        seller="anthropic",
        key_variable="ANTHROPIC_API_KEY",
        address_variable="ANTHROPIC_BASE_URL",
    ),
    "openai": ProviderInfo(
        "OpenAI",
        ("strands.models.openai.OpenAIModel", "strands.models.openai_responses.OpenAIResponsesModel"),
        "research.models.providers.openai:OpenAIProvider",
        description="OpenAI, with OPENAI_API_KEY, or the server in OPENAI_BASE_URL.",
        extra="openai",
        key_variable="OPENAI_API_KEY",
        address_variable="OPENAI_BASE_URL",
        default_address="https://api.openai.com/v1",
        address_hint="OPENAI_BASE_URL (most servers want /v1 at its end)",
    ),
    "ollama": ProviderInfo(
        "Ollama",
        ("strands.models.ollama.OllamaModel",),
        "research.models.providers.ollama:OllamaProvider",
        description="A model on your own machine, or at OLLAMA_HOST.",
        extra="ollama",
        free=True,
        takes_two_calls=False,
        key_variable="OLLAMA_API_KEY",
        address_variable="OLLAMA_HOST",
        default_address="127.0.0.1:11434",
    ),
    "extractive": ProviderInfo(
        "extractive",
        ("research.answers.extractive.model.ExtractiveModel",),
        "research.answers.extractive.model:ExtractiveProvider",
        description="No model and no account: you get search results.",
        quotes_only=True,
        free=True,
        takes_two_calls=False,
    ),
    "google": ProviderInfo("Google", ("strands.models.gemini.GeminiModel",), seller="google"),
    "mistral": ProviderInfo("Mistral", ("strands.models.mistral.MistralModel",), seller="mistral"),
    # Its class extends OpenAI's, whose address and prices it does not share.
    "litellm": ProviderInfo("LiteLLM", ("strands.models.litellm.LiteLLMModel",), seller="litellm"),
}
_BY_CLASS = {name: info for info in _PROVIDERS.values() for name in info.classes}


def provider_info(name: str) -> ProviderInfo:
    """Any name will do: a stored run may hold "own", or a provider of another version."""
    return _PROVIDERS.get(name) or ProviderInfo(name)


def provider_of(model: "facts.Model") -> ProviderInfo:
    """The provider of a model that the probe described."""
    return next((_BY_CLASS[name] for name in model["classes"] if name in _BY_CLASS), provider_info(""))


def endpoint_of(model: "facts.Model") -> str | None:
    info = provider_of(model)
    return model["endpoint"] or model["variables"].get(info.address_variable) or info.default_address
