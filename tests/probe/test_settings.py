"""A request's digest tells one server from another, and knows when the server holds state."""

import httpx
import openai
import pytest
from pydantic import create_model
from strands.models import BedrockModel
from strands.models.anthropic import AnthropicModel
from strands.models.llamacpp import LlamaCppModel
from strands.models.ollama import OllamaModel
from strands.models.openai import OpenAIModel
from strands.models.openai_responses import OpenAIResponsesModel

from research.probe.models import settings_of
from tests.support.scripted import ScriptedModel

ONE, OTHER = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"


def holding(**attributes):
    vars(model := ScriptedModel()).update(attributes)
    return model


def chat(**client_args):
    return OpenAIModel(client_args=client_args, model_id="m")


def claude(**client_args):
    return AnthropicModel(client_args={"api_key": "k"} | client_args, model_id="m", max_tokens=9)


def digest(model, **given):
    return settings_of(model, given).digest


AT_AN_ADDRESS = {
    "Bedrock": lambda url: BedrockModel(model_id="m", endpoint_url=url),
    "Bedrock's region": lambda url: BedrockModel(model_id="m", region_name=f"us-east-{url[-4]}"),
    "Anthropic": lambda url: claude(base_url=url),
    "OpenAI": lambda url: chat(base_url=url),
    "a query": lambda url: chat(base_url=f"{ONE}?api-version={url[-4]}"),
    "a gateway's header": lambda url: chat(default_headers={"Target-Url": url}),
    "an HTTP client": lambda url: chat(http_client=httpx.AsyncClient(base_url=url, verify=False)),
    "a client": lambda url: OpenAIModel(openai.AsyncOpenAI(base_url=url, api_key="k"), model_id="m"),
    "Mantle": lambda url: OpenAIModel(bedrock_mantle_config={"region": f"us-east-{url[-4]}"}, model_id="m"),
    "Responses": lambda url: OpenAIResponsesModel({"base_url": url}, model_id="m"),
    "Ollama": lambda url: OllamaModel(url, model_id="m"),
    "llama.cpp": LlamaCppModel,
    "a class of one's own": lambda url: holding(_server_url=url),
    "a property": lambda url: type("Own", (ScriptedModel,), {"base_url": property(lambda _: url)})(),
    "a model inside another": lambda url: holding(fallbacks=[chat(base_url=url)]),
}


@pytest.mark.parametrize("make", AT_AN_ADDRESS.values(), ids=AT_AN_ADDRESS)
def test_it_changes_with_the_address_and_only_then(make):
    assert digest(make(ONE)) == digest(make(ONE)) != digest(make(OTHER))


@pytest.mark.parametrize(
    ("variable", "make"),
    [
        ("OPENAI_BASE_URL", chat),
        ("OPENAI_PROJECT_ID", lambda: OpenAIResponsesModel(model_id="m")),
        ("ANTHROPIC_BASE_URL", claude),
        ("OLLAMA_HOST", lambda: OllamaModel(None, model_id="m")),
        ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", lambda: BedrockModel(model_id="m")),
        ("AWS_DEFAULT_REGION", lambda: OpenAIModel(bedrock_mantle_config={}, model_id="m")),
        ("ACME_API_BASE", ScriptedModel),
    ],
)
def test_it_changes_with_the_variables_that_the_client_reads(variable, make, monkeypatch):
    digests = []
    for name, value in ((variable, ONE), ("OTEL_EXPORTER_OTLP_ENDPOINT", OTHER), (variable, OTHER)):
        monkeypatch.setenv(name, value)
        digests.append(digest(make()))

    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    "make",
    [
        lambda key: chat(api_key=key, timeout=len(key)),
        lambda key: chat(base_url=f"http://me:{key}@127.0.0.1:1/v1?key={key}"),
        lambda key: claude(api_key=key, default_headers={"Authorization": key, "X-Auth-Token": key}),
        lambda key: OpenAIModel(model_id="m", params={"aws_secret_access_key": key}),
    ],
)
def test_no_key_goes_into_it(make):
    assert digest(make("first")) == digest(make("the-second"))


@pytest.mark.parametrize("name", ["max_tokens", "stop_token", "key"])
def test_a_setting_that_only_sounds_like_a_key_counts(name):
    assert len({digest(OpenAIModel(model_id="m", params={name: value})) for value in "12"}) == 2


def test_it_changes_with_the_class_of_a_typed_reply():
    classes = [create_model("Order", total=kind) for kind in (int, int, str)]

    first, same, other = (digest(chat(), structured_output_model=each) for each in classes)

    assert first == same != other


def responses(**config):
    return OpenAIResponsesModel(model_id="m", **config)


@pytest.mark.parametrize(
    ("make", "stateful"),
    [
        (responses, False),
        (lambda: responses(stateful=True), True),
        (lambda: holding(inner=responses(stateful=True)), True),
        (lambda: responses(params={"conversation": "conv_1"}), True),
        (lambda: responses(params={"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]}), True),
        (lambda: responses(params={"text": {"schema": {"properties": {"container": {"type": "x"}}}}}), False),
        (lambda: BedrockModel(model_id="m", guardrail_id="g", guardrail_version="DRAFT"), True),
        (lambda: BedrockModel(model_id="m", guardrail_id="g", guardrail_version="3"), False),
        (lambda: holding(_thread_id=None), True),
    ],
)
def test_state_on_the_server_is_recognised(make, stateful):
    assert settings_of(make(), {}).stateful is stateful
