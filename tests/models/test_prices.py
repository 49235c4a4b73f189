import pytest
from strands.models import BedrockModel, Model
from strands.models.openai import OpenAIModel

from research.config.settings import BedrockSettings, Settings
from research.models import prices
from research.models.providers import Models
from research.probe.models import describe_model
from research.run.events import Usage


def cost(model, given, written, *cached):
    return prices.cost(describe_model(model), Usage(given, written, None, *cached))


class Homemade(Model):
    def __init__(self, config):
        self.config = config

    def get_config(self):
        if self.config is None:
            raise NotImplementedError
        return self.config

    update_config = stream = structured_output = None


@pytest.mark.parametrize(
    ("tier", "rate_in", "rate_out"), [("fast", 1, 5), ("balanced", 3, 15), ("deep", 5, 25)]
)
@pytest.mark.parametrize(
    ("provider", "prefix", "premium"),
    [
        ("anthropic", "global", 1),
        ("bedrock", "global", 1),
        *(("bedrock", p, 1.1) for p in ("us", "eu", "au")),
    ],
)
def test_a_call_costs_its_list_price(monkeypatch, tier, rate_in, rate_out, provider, prefix, premium):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key-that-is-never-sent")
    model = Models(Settings(provider=provider, bedrock=BedrockSettings(inference_profile=prefix))).model(tier)
    fresh, read, written, output = 1000, 6000, 3000, 500
    dollars = ((fresh + 0.1 * read + 1.25 * written) * rate_in + output * rate_out) * premium / 1e6
    assert cost(model, fresh + read + written, output, read, written) == pytest.approx(dollars)


@pytest.mark.parametrize("provider", ["extractive", "ollama"])
def test_local_models_are_free(provider):
    assert cost(Models(Settings(provider=provider, model="gpt-5")).model("fast"), 1000, 1000, 0, 0) == 0.0


def test_an_openai_price_holds_only_at_openai():
    assert cost(OpenAIModel(model_id="gpt-5-mini"), 100_000, 10_000, 0, 0) == pytest.approx(0.045)
    elsewhere = OpenAIModel(client_args={"base_url": "http://127.0.0.1:8000/v1"}, model_id="gpt-5-mini")
    assert cost(elsewhere, 100_000, 10_000, 0, 0) is None


def test_an_unknown_price_is_none_and_never_zero():
    assert cost(BedrockModel(model_id="acme.unheard-of-v1"), 10, 10, 0, 0) is None
    assert cost(Homemade({"model_id": "gpt-5"}), 10, 10, 0, 0) is None


def test_counts_that_do_not_add_up_have_no_price():
    assert cost(BedrockModel(model_id="global.anthropic.claude-sonnet-4-6"), 10, 10, 500, 0) is None


@pytest.mark.parametrize(
    ("config", "name"),
    [({"model_id": "mine"}, "mine"), ({}, "Homemade"), ({"model_id": 7}, "Homemade"), (None, "Homemade")],
)
def test_any_model_has_a_name(config, name):
    assert describe_model(Homemade(config))["id"] == name


@pytest.mark.parametrize(
    ("model_id", "dollars"),
    [
        ("anthropic/claude-sonnet-4-6", 0.3),
        ("bedrock/us.anthropic.claude-sonnet-4-6", 0.33),
        ("us.anthropic.claude-sonnet-4-6", 0.33),
        ("gpt-4o", 0.25),
        ("ollama_chat/gpt-oss:20b", 0.0),
        ("litellm_proxy/our-alias", None),
    ],
)
def test_a_litellm_model_is_priced_by_the_provider_that_its_id_names(model_id, dollars):
    model = describe_model(Homemade({"model_id": model_id})) | {
        "classes": ["strands.models.litellm.LiteLLMModel"]
    }
    assert prices.cost(model, Usage(100_000)) == (dollars and pytest.approx(dollars))


@pytest.mark.parametrize("name", ["claude-sonnet-4-20250514-v1:0", "claude-sonnet-4-6"])
def test_a_cache_write_for_an_hour_costs_twice_the_input_whether_or_not_the_list_says_so(name):
    model = BedrockModel(model_id=f"global.anthropic.{name}", region_name="us-east-1")

    assert cost(model, 100_000, 0, 0, 100_000, 100_000) == pytest.approx(0.60)
