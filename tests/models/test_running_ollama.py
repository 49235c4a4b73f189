"""The look for an Ollama that a user with no language model could switch to."""

import json

import pytest
from ollama import Client

from research.config.settings import ModelSettings, Settings
from research.models import running_ollama as module
from research.models.running_ollama import RunningOllama, address_to_ask, running_ollama
from tests.support.ollama_list import OllamaList

TOOLS = ["completion", "tools"]


async def found(monkeypatch, server, **settings):
    with server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        return await running_ollama(Settings(**settings))


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(module, "PATIENCE_SECONDS", 60)


@pytest.mark.parametrize("says", ["in its list", "when asked"])
async def test_the_first_model_that_calls_tools_is_named(monkeypatch, says):
    models = {
        "bge-m3:latest": ["embedding"],
        "gemma3:1b": ["completion"],
        "qwen3:8b": TOOLS,
        "llama3.2": TOOLS,
    }
    assert await found(monkeypatch, OllamaList(models, says)) == RunningOllama("qwen3:8b")


async def test_of_an_ollama_that_does_not_say_what_its_models_can_do_no_embedder_is_named(monkeypatch):
    server = OllamaList({"nomic-embed-text": [], "llama3.1": []}, says="never")
    assert await found(monkeypatch, server) == RunningOllama("llama3.1")


@pytest.mark.parametrize("models", [{}, {"bge-m3": ["embedding"]}, {"a; echo b": TOOLS, "--help": TOOLS}])
async def test_an_ollama_with_no_model_to_suggest_is_still_found(monkeypatch, models):
    assert await found(monkeypatch, OllamaList(models)) == RunningOllama(None)


@pytest.mark.parametrize(("offline", "model"), [(False, "big:cloud"), (True, "small")])
async def test_a_model_in_ollamas_cloud_is_not_suggested_offline(monkeypatch, offline, model):
    server = OllamaList({"big:cloud": TOOLS, "small": TOOLS})
    assert await found(monkeypatch, server, offline=offline) == RunningOllama(model)


@pytest.mark.parametrize(
    "body", [b"<html>", b"\xff", b"{}", json.dumps({"models": [7]}), '{"a":' + "[" * 100_000], ids=range(5)
)
async def test_another_program_on_that_port_is_not_taken_for_ollama(monkeypatch, body):
    server = OllamaList({})
    server.respond = lambda request: request.reply(200, body)
    assert await found(monkeypatch, server) is None


async def test_an_ollama_that_hangs_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(module, "PATIENCE_SECONDS", 0.05)
    server = OllamaList({})
    server.respond = lambda request: server.hang()
    assert await found(monkeypatch, server) is None


async def test_nothing_is_found_where_nothing_listens_or_the_address_makes_no_sense(monkeypatch):
    assert await running_ollama(Settings()) is None
    monkeypatch.setenv("OLLAMA_HOST", "localhost:port")
    assert await running_ollama(Settings()) is None


@pytest.mark.parametrize(
    "host",
    ["", ":7", "gpu.example", "gpu.example:7/v", "http://gpu.example", "https://me:pw@gpu.example", "[::1]"],
)
def test_the_address_is_the_one_that_ollamas_client_would_call(monkeypatch, host):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert address_to_ask(Settings()) == str(Client()._client.base_url).rstrip("/")


@pytest.mark.parametrize(
    ("host", "address"),
    [("gpu.example", None), ("localhost:7", "http://localhost:7"), ("0.0.0.0", "http://127.0.0.1:11434")],
)
def test_offline_only_this_machine_is_asked(monkeypatch, host, address):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert address_to_ask(Settings(offline=True)) == address


def test_an_address_in_the_config_file_comes_first_as_it_does_for_the_provider():
    assert (
        address_to_ask(Settings(models=ModelSettings(base_url="http://localhost:7"))) == "http://localhost:7"
    )
