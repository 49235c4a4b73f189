"""Which model and address the settings lead to, and which settings are refused."""

import sys

import pytest

from research.config.errors import UsageError
from research.config.settings import BedrockSettings, ModelSettings, Settings
from research.models.providers import TIERS, Models
from tests.support.model_calls import call, greet
from tests.support.providers import KEY

HAIKU = "anthropic.claude-haiku-4-5-20251001-v1:0"
SONNET = "anthropic.claude-sonnet-4-6"
OPUS = "anthropic.claude-opus-4-6-v1"


@pytest.mark.parametrize(
    ("prefix", "deep"), [("global", OPUS), ("us", OPUS), ("eu", OPUS), ("au", OPUS), ("jp", SONNET)]
)
def test_each_tier_stays_within_the_chosen_geography(prefix, deep):
    models = Models(Settings(provider="bedrock", bedrock=BedrockSettings(inference_profile=prefix)))
    ids = [models.model(tier).get_config()["model_id"] for tier in TIERS]
    assert ids == [f"{prefix}.{name}" for name in (HAIKU, SONNET, deep)]


def test_one_model_wins_over_the_tiers_which_win_over_the_defaults():
    tiers = ModelSettings(deep="mine")
    assert list(Models(Settings(provider="bedrock", models=tiers)).ids.values())[1:] == [
        f"us.{SONNET}",
        "mine",
    ]
    models = Models(Settings(provider="bedrock", model="one", models=tiers))
    assert models.model("fast") is models.model("deep")


@pytest.mark.parametrize("provider", ["anthropic", "openai", "ollama"])
async def test_base_url_in_the_settings_wins_over_the_variable(serve, provider):
    chosen, other = serve(provider, greet), serve(provider, greet)
    url = chosen.url + ("/v1" if provider == "openai" else "")
    await call(
        Models(Settings(provider=provider, model="m", models=ModelSettings(base_url=url))).model("fast")
    )
    assert (len(chosen.requests), other.requests) == (1, [])


async def test_a_compatible_server_needs_no_key(serve, monkeypatch):
    serve("openai", greet)
    monkeypatch.delenv("OPENAI_API_KEY")
    assert await call(Models(Settings(provider="openai", model="m")).model("fast")) == "Hello"


def test_the_label_names_the_model_when_there_is_only_one(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    assert Models(Settings(provider="ollama", model="smol")).label == "Ollama smol"
    assert Models(Settings(provider="anthropic")).label == "Anthropic"


@pytest.mark.parametrize(
    ("provider", "variables", "message"),
    [
        ("auto", {"AWS_PROFILE": "gone"}, "'gone' does not exist .* AWS_PROFILE"),
        ("bedrock", {"AWS_REGION": "US East"}, "from AWS_REGION, is not an AWS region"),
        ("bedrock", {"AWS_ENDPOINT_URL": "nowhere"}, "Check AWS_ENDPOINT_URL"),
        ("bedrock", {"AWS_BEARER_TOKEN_BEDROCK": "pasted-key\n"}, "holds a line break"),
        ("anthropic", {}, "Set ANTHROPIC_API_KEY"),
        ("anthropic", {"ANTHROPIC_API_KEY": "pasted\u200bkey"}, "ANTHROPIC_API_KEY holds"),
        ("anthropic", {"ANTHROPIC_BASE_URL": "localhost:1"}, "not a web address"),
        ("openai", {}, "Set OPENAI_API_KEY"),
        ("openai", {"OPENAI_BASE_URL": "http://localhost:port/v1"}, "not a web address"),
        ("openai", {"OPENAI_API_KEY": KEY}, "Give --model ID"),
        ("ollama", {}, "Give --model ID"),
        ("ollama", {"OLLAMA_HOST": "localhost:port"}, "Give OLLAMA_HOST"),
    ],
)
def test_a_bad_setup_is_refused_with_the_next_step(monkeypatch, tmp_path, provider, variables, message):
    for name, value in {"HOME": str(tmp_path), **variables}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=message):
        Models(Settings(provider=provider))


@pytest.mark.parametrize("extra", ["anthropic", "openai", "ollama"])
def test_a_missing_extra_says_what_to_install(monkeypatch, extra):
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(UsageError, match=rf"pip install 'strands-agents\[{extra}\]'"):
        Models(Settings(provider=extra, model="m"))
