import json
import os
import sys

import pytest
from strands import Agent, tool

from research.config.errors import UsageError
from research.config.settings import BedrockSettings, ModelSettings, Settings
from research.models.providers import Models
from research.models.providers.base import TIERS
from research.run import secrets
from tests.support.bedrock import Reply
from tests.support.providers import KEY, SERVERS

HAIKU = "anthropic.claude-haiku-4-5-20251001-v1:0"
SONNET = "anthropic.claude-sonnet-4-6"
OPUS = "anthropic.claude-opus-4-6-v1"


@tool
def look_up(topic: str) -> str:
    """Looks a topic up."""
    return f"All about {topic}"


def greet(request):
    return Reply("Hello")


async def call(model, *tools):
    agent = Agent(
        model, tools=list(tools), system_prompt="Be brief.", callback_handler=None, retry_strategy=None
    )
    return str(await agent.invoke_async("Hi")).strip()


@pytest.fixture
def config(tmp_path):
    return tmp_path / "aws-config"


@pytest.fixture
def keyless(serve, monkeypatch):
    server = serve("bedrock", greet)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    return server


def keys(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = secret-of-{name}\n"


@pytest.mark.parametrize(
    "variable",
    [
        "AWS_ACCESS_KEY_ID",
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    ],
)
def test_auto_takes_bedrock_when_the_environment_shows_credentials(monkeypatch, variable):
    monkeypatch.setenv(variable, "")
    assert Models(Settings()).provider == "extractive"
    monkeypatch.setenv(variable, "/something")
    assert Models(Settings()).label == "Bedrock us-east-1"
    assert Models(Settings(offline=True)).label == "extractive"


@pytest.mark.parametrize(
    ("text", "provider"),
    [
        ("[default]\nregion = eu-west-1", "extractive"),
        (f"[profile other]\n{keys('OTHER')}", "extractive"),
        (f"[default]\n{keys('MINE')}", "bedrock"),
        (f"[default]\n{keys('MINE')}".replace("\n", "\r\n\r\n"), "bedrock"),
        ("[default]\nsso_region = us-east-1\nsso_account_id = 111122223333\nsso_role_name = R", "bedrock"),
        ("[default]\nlogin_session = arn:aws:iam::111122223333:user/me", "bedrock"),
    ],
)
def test_auto_reads_the_chosen_profile(config, text, provider):
    config.write_bytes(text.encode())
    assert Models(Settings()).provider == provider


@pytest.mark.parametrize("provider", ["auto", "bedrock"])
def test_choosing_a_provider_never_asks_instance_metadata(serve, config, monkeypatch, provider):
    metadata = serve("ollama", greet)
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.url)
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    config.write_text("[default]\ndefaults_mode = auto\n")
    Models(Settings(provider=provider))
    assert metadata.connections == 0


async def test_a_credential_process_runs_at_the_first_call_and_its_keys_are_redacted(
    keyless, config, tmp_path
):
    issued = {
        "Version": 1,
        "AccessKeyId": "ASIAPROCESS",
        "SecretAccessKey": "from-a-process",
        "SessionToken": "a-session-token",
    }
    script, ran = tmp_path / "issue.py", tmp_path / "ran"
    script.write_text(f"open({str(ran)!r}, 'a').write('x'); print({json.dumps(issued)!r})")
    config.write_text(f"[default]\ncredential_process = {sys.executable} {script}\n")
    models = Models(Settings())
    assert not ran.exists()
    await call(models.model("fast"))
    await call(models.model("deep"))
    assert ran.read_text() == "x"
    assert "ASIAPROCESS" in keyless.requests[0].headers["authorization"]
    assert secrets.redact("from-a-process a-session-token") == "[redacted] [redacted]"


async def test_keys_written_or_renewed_while_the_app_runs_are_used(keyless, tmp_path):
    model = Models(Settings(provider="bedrock")).model("fast")
    with pytest.raises(Exception, match="Unable to locate credentials"):
        await call(model)
    file = tmp_path / "aws-credentials"
    for second, name in enumerate(["AKIAFIRST", "AKIASECOND"]):
        file.write_text(f"[default]\n{keys(name)}")
        os.utime(file, (second, second))
        await call(model)
        assert name in keyless.requests[-1].headers["authorization"]


async def test_a_profile_in_the_settings_wins_over_keys_in_the_environment(serve, config):
    server = serve("bedrock", greet)
    config.write_text(f"[profile work]\n{keys('AKIAWORK')}")
    await call(Models(Settings(bedrock=BedrockSettings(profile="work"))).model("fast"))
    assert "AKIAWORK" in server.requests[0].headers["authorization"]


async def test_an_api_key_is_sent_as_a_bearer_token_with_no_other_credentials(keyless, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "a-bedrock-api-key")
    monkeypatch.setenv("AWS_ENDPOINT_URL", keyless.url.replace("http:", "https:"))
    model = Models(Settings()).model("fast")

    def drop_tls(request, **_):
        request.url = request.url.replace("https:", "http:")

    model.client.meta.events.register("before-send", drop_tls)
    assert await call(model) == "Hello"
    assert keyless.requests[0].headers["authorization"] == "Bearer a-bedrock-api-key"


async def test_an_empty_api_key_leaves_the_access_keys_in_charge(serve, monkeypatch):
    serve("bedrock", greet)
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "")
    assert await call(Models(Settings()).model("fast")) == "Hello"


def test_regions_rank_as_they_do_in_the_aws_cli(config, monkeypatch):
    def region(**bedrock):
        models = Models(Settings(provider="bedrock", bedrock=BedrockSettings(**bedrock)))
        return models.model("fast").client.meta.region_name

    assert region() == "us-east-1"
    config.write_text("[default]\nregion = eu-west-1\n")
    assert region() == "eu-west-1"
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-2")
    assert region() == "eu-west-2"
    monkeypatch.setenv("AWS_REGION", "eu-west-3")
    assert region() == "eu-west-3"
    assert region(region="AP-Northeast-1") == "ap-northeast-1"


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
        f"global.{SONNET}",
        "mine",
    ]
    models = Models(Settings(provider="bedrock", model="one", models=tiers))
    assert models.model("fast") is models.model("deep")


async def test_a_bedrock_request_is_cached_bounded_and_has_no_sampling_parameters(serve):
    server = serve("bedrock", greet)
    await call(Models(Settings()).model("deep"), look_up)
    body = server.requests[0].body
    assert body["inferenceConfig"] == {"maxTokens": 8192}
    assert body["toolConfig"]["toolChoice"] == {"auto": {}}
    for section in (body["toolConfig"]["tools"], body["system"]):
        assert "cachePoint" in section[-1]


@pytest.mark.parametrize(("provider", "mark"), [("bedrock", "cachePoint"), ("anthropic", "cache_control")])
@pytest.mark.parametrize(("leads", "marked"), [(False, [False, True, True]), (True, [False, False, False])])
async def test_a_conversation_is_cached_only_once_its_agent_loops(serve, provider, mark, leads, marked):
    looking = Reply(tools=[("look_up", {"topic": "SQS"})])
    server = serve(provider, lambda request: looking if len(request.messages) < 5 else greet(request))
    await call(Models(Settings(provider=provider)).model("fast", one_tool_at_a_time=leads), look_up)
    assert [mark in json.dumps(request.body["messages"]) for request in server.requests] == marked


@pytest.mark.parametrize("provider", ["bedrock", "anthropic"])
@pytest.mark.parametrize(
    ("model_id", "asked", "tools", "sent"),
    [
        (None, True, [look_up], True),
        (None, False, [look_up], False),
        (None, True, [], False),
        ("us.amazon.nova-pro-v1:0", True, [look_up], False),
    ],
)
async def test_parallel_tool_use_is_turned_off_only_for_claude_with_tools(
    serve, provider, model_id, asked, tools, sent
):
    server = serve(provider, greet)
    await call(
        Models(Settings(provider=provider, model=model_id)).model("fast", one_tool_at_a_time=asked), *tools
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


def test_openai_itself_gets_the_newer_name_for_the_output_limit(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model = Models(Settings(provider="openai", model="gpt-5")).model("fast")
    assert model.get_config()["params"] == {"max_completion_tokens": 8192}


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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_aws_file_that_botocore_cannot_read_is_named(config, encoding):
    config.write_text(f"[default]\n{keys('MINE')}", encoding=encoding)
    with pytest.raises(UsageError, match=f"{config.name}.*byte-order mark"):
        Models(Settings())


def test_a_profile_that_would_prompt_for_an_mfa_code_is_refused(config):
    role = "role_arn = arn:aws:iam::111122223333:role/r\n"
    config.write_text(
        f"[default]\n{role}source_profile = hop\n"
        f"[profile hop]\n{role}source_profile = me\nmfa_serial = 1\n[profile me]\n{keys('MINE')}"
    )
    with pytest.raises(UsageError, match="aws configure export-credentials"):
        Models(Settings())


@pytest.mark.parametrize("extra", ["anthropic", "openai", "ollama"])
def test_a_missing_extra_says_what_to_install(monkeypatch, extra):
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(UsageError, match=rf"pip install 'strands-agents\[{extra}\]'"):
        Models(Settings(provider=extra, model="m"))
