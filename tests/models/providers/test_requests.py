"""What each provider sends, through its real client."""

import json

import pytest

from research.config.settings import ModelSettings, Settings
from research.models.providers import Models
from tests.support.bedrock import Reply
from tests.support.model_calls import call, greet, look_up
from tests.support.providers import KEY, SERVERS


async def test_a_bedrock_request_is_cached_bounded_and_has_no_sampling_parameters(serve):
    server = serve("bedrock", greet)
    await call(Models(Settings()).model("deep"), look_up)
    body = server.requests[0].body
    assert body["inferenceConfig"] == {"maxTokens": 8192}
    assert body["toolConfig"]["toolChoice"] == {"auto": {}}
    for section in (body["toolConfig"]["tools"], body["system"]):
        assert "cachePoint" in section[-1]


@pytest.mark.parametrize(("provider", "mark"), [("bedrock", "cachePoint"), ("anthropic", "cache_control")])
@pytest.mark.parametrize("asked", [False, True])
async def test_a_conversation_is_cached_only_when_asked_for(serve, provider, mark, asked):
    looking = Reply(tools=[("look_up", {"topic": "SQS"})])
    server = serve(provider, lambda request: looking if len(request.messages) < 5 else greet(request))
    await call(Models(Settings(provider=provider)).model("fast", cache_conversation=asked), look_up)
    assert [mark in json.dumps(request.body["messages"]) for request in server.requests] == [asked] * 3
    assert all(mark in json.dumps(request.body["system"]) for request in server.requests)


@pytest.mark.parametrize("provider", ["bedrock", "anthropic"])
@pytest.mark.parametrize(
    ("model_id", "asked", "sent"),
    [
        (None, True, True),
        (None, False, False),
        ("us.amazon.nova-pro-v1:0", True, False),
    ],
)
async def test_parallel_tool_use_is_turned_off_only_for_claude(serve, provider, model_id, asked, sent):
    server = serve(provider, greet)
    await call(
        Models(Settings(provider=provider, model=model_id)).model("fast", one_tool_at_a_time=asked), look_up
    )
    assert ('"disable_parallel_tool_use": true' in json.dumps(server.requests[0].body)) is sent


@pytest.mark.parametrize("provider", SERVERS)
async def test_each_provider_streams_calls_a_tool_and_limits_its_output(serve, provider):
    def script(request):
        if "All about" in request.text:
            return Reply(f"キュー: {request.text.splitlines()[-1]}", chunk=3)
        return Reply("Looking.", [("look_up", {"topic": "SQS"})])

    server = serve(provider, script)
    models = Models(Settings(provider=provider, model="m", models=ModelSettings(max_tokens=777)))
    assert await call(models.model("fast"), look_up) == "キュー: All about SQS"
    assert (server.requests[0].system, server.requests[0].tools) == ("Be brief.", ["look_up"])
    assert ": 777" in json.dumps(server.requests[0].body)


def test_openai_itself_gets_the_newer_name_for_the_output_limit(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model = Models(Settings(provider="openai", model="gpt-5")).model("fast")
    assert model.get_config()["params"] == {"max_completion_tokens": 8192}


@pytest.mark.parametrize("provider", ["bedrock", "anthropic"])
async def test_max_tokens_may_be_as_high_as_each_models_own_limit(serve, provider):
    server = serve(provider, greet)
    models = Models(Settings(provider=provider, models=ModelSettings(max_tokens=100_000)))
    for tier in ("fast", "deep"):
        await call(models.model(tier))
    bodies = [request.body for request in server.requests]
    assert [body.get("max_tokens") or body["inferenceConfig"]["maxTokens"] for body in bodies] == [
        64_000,
        100_000,
    ]


@pytest.mark.parametrize(
    ("kind", "behind", "caution"),
    [
        ("application-inference-profile", "anthropic.claude-sonnet-4-6", None),
        ("application-inference-profile", "meta.llama3-70b-instruct-v1:0", "its model is meta.llama3"),
        ("application-inference-profile", None, "(AccessDeniedException). To cache them, allow bedrock:Get"),
        ("provisioned-model", None, "its ARN does not name its model"),
    ],
)
async def test_prompts_to_an_arn_are_cached_or_you_are_told_why_not(serve, kind, behind, caution):
    arn = f"arn:aws:bedrock:us-east-1:123456789012:{kind}/a1b2c3"
    server = serve("bedrock", greet)
    server.profiles = {arn: behind}
    models = Models(Settings(model=arn))
    cautions = await models.look_up_aliases()
    await call(models.model("fast", one_tool_at_a_time=True), look_up)

    [request] = server.requests
    assert request.model == arn
    assert [caution in each for each in cautions] == ([True] if caution else [])
    for field in ("cachePoint", "disable_parallel_tool_use"):
        assert (field in json.dumps(request.body)) is (caution is None)
