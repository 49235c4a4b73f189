import re
import subprocess
import sys
from pkgutil import resolve_name

import boto3
import pytest
from strands.models.ollama import OllamaModel
from strands.models.openai import OpenAIModel

from research.config.settings import PROVIDERS
from research.models.catalog import endpoint_of, provider_info, provider_of
from research.models.failures import remedies
from research.probe.models import describe_model

CHOICES = [name for name in PROVIDERS if name != "auto"]


def test_the_catalog_loads_no_client():
    code = "import sys, research.models.catalog; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"strands", "botocore", "anthropic", "openai", "ollama"}.isdisjoint(loaded.split())


@pytest.mark.parametrize("name", CHOICES)
def test_a_provider_names_classes_that_exist(name):
    info = provider_info(name)
    assert resolve_name(info.factory)
    for path in info.classes:
        # botocore makes a client's class only when the client is made.
        is_made = path.startswith("botocore.")
        kind = type(boto3.client("bedrock-runtime", "us-east-1")) if is_made else resolve_name(path)
        assert f"{kind.__module__}.{kind.__name__}" == path


def test_a_remedy_names_providers_that_exist_and_our_options_only_for_our_models():
    labels = {provider_info(name).label for name in CHOICES}
    for remedy in remedies():
        assert remedy.providers.keys() <= labels
        for steps in (remedy, *remedy.providers.values()):
            assert not re.search(r"--(model|provider|offline)|under \[|research-tui", steps.step)


def test_only_the_extractive_provider_cannot_write():
    assert [name for name in (*CHOICES, "own", "") if provider_info(name).quotes_only] == ["extractive"]


def test_a_subclass_has_the_provider_of_its_base_and_a_namesake_has_none():
    mine = type("Mine", (OpenAIModel,), {})(model_id="m")
    assert provider_of(describe_model(mine)).label == "OpenAI"
    assert provider_of(describe_model(type("OpenAIModel", (), {})())).label == ""


def test_an_address_comes_from_the_environment_that_the_model_was_described_in(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "http://me:hunter2@127.0.0.1:9/?key=1")
    described = describe_model(OllamaModel(None, model_id="m"))
    monkeypatch.delenv("OLLAMA_HOST")
    assert "hunter2" not in str(described)
    assert endpoint_of(described) == "http://127.0.0.1:9"
    assert endpoint_of(describe_model(OllamaModel(None, model_id="m"))) == "127.0.0.1:11434"
