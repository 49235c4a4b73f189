"""Each failure is provoked through the provider's real client, then read."""

import hashlib
import json
import socket
import threading
from pathlib import Path

import pytest
from botocore.exceptions import ClientError
from strands import Agent
from strands.models import BedrockModel
from strands.types.exceptions import EventLoopException

from research.config.settings import BedrockSettings, ModelSettings, Settings
from research.models.failures import StreamCutError, brief, explain, is_transient
from research.models.providers import Models
from research.probe.exceptions import describe_error
from research.probe.models import describe_model
from research.text import secrets
from tests.support.bedrock import Reply
from tests.support.providers import KEY, SERVERS

OPUS = "us.anthropic.claude-opus-4-6-v1"


def refused(code, message):
    return Reply(error=(code, message))


def broken(code, message):
    return Reply("Half a rep", stream_error=(code, message))


async def failure(provider, **settings):
    model_id = None if provider == "bedrock" else "some-model"
    model = Models(Settings(provider=provider, model=model_id, **settings)).model("deep")
    with pytest.raises(Exception) as raised:
        await Agent(model, callback_handler=None, retry_strategy=None).invoke_async("Hello")
    return raised.value, explain(describe_error(raised.value), "PlanAgent", describe_model(model))


BEDROCK = [
    (refused("ExpiredTokenException", "The security token is expired"), False, "Renew them"),
    (refused("UnrecognizedClientException", "The token is invalid."), False, "get-caller-identity"),
    (refused("InvalidSignatureException", "Signature expired: 2026 is now earlier"), False, "clock"),
    (
        refused("ResourceNotFoundException", "Model use case details have not been submitted"),
        False,
        "Send it",
    ),
    (refused("ResourceNotFoundException", "This model has reached the end of its life."), False, "retired"),
    (refused("AccessDeniedException", "User is not authorized"), False, "InvokeModelWithResponseStream"),
    (
        refused("AccessDeniedException", "Not authorized for AWS Marketplace actions"),
        False,
        "marketplace:Subscribe",
    ),
    (
        refused("AccessDeniedException", "INVALID_PAYMENT_INSTRUMENT. Marketplace failed"),
        False,
        "Billing console",
    ),
    (refused("AccessDeniedException", "Make sure your API Key is valid."), False, "AWS_BEARER_TOKEN_BEDROCK"),
    (
        refused("ValidationException", "Transcript with on-demand throughput isn’t supported."),
        False,
        "before the id",
    ),
    (refused("ValidationException", "The provided model identifier is invalid."), False, "inference_profile"),
    (refused("ValidationException", "Input is too long for requested model."), False, "budget_characters"),
    (
        refused("ValidationException", "The maximum tokens you requested exceeds 2048"),
        False,
        "Lower max_tokens",
    ),
    (refused("ValidationException", "This model doesn't support tool use."), False, "cannot call tools"),
    (refused("ValidationException", "The text field is blank."), False, "new conversation"),
    (refused("ThrottlingException", "Too many tokens per day, please wait."), False, "quota is spent"),
    (refused("ThrottlingException", "Too many requests"), True, "Service Quotas"),
    (refused("ServiceUnavailableException", "Try later"), True, "status page"),
    (refused("InternalServerException", "Oops"), True, "status page"),
    (refused("ModelNotReadyException", "Not ready"), True, "Wait a minute"),
    (refused("ModelTimeoutException", "Too slow"), True, "Retry"),
    (broken("throttlingException", "Too many requests"), True, "Service Quotas"),
    (broken("serviceUnavailableException", "Try later"), True, "status page"),
    (broken("modelStreamErrorException", "Oops"), True, "status page"),
    (broken("validationException", "Malformed input"), False, "new conversation"),
    (Reply("Half a rep", cut=True), True, "connection cut"),
    (Reply("Half a rep", stop_reason="max_tokens"), False, "raise max_tokens"),
]


@pytest.mark.parametrize(("reply", "transient", "step"), BEDROCK)
async def test_a_bedrock_failure_names_agent_model_region_and_step(serve, reply, transient, step):
    server = serve("bedrock", lambda request: reply)
    error, message = await failure("bedrock")
    assert message.startswith(f"PlanAgent failed on {OPUS} in us-east-1")
    assert step in message
    assert is_transient(error) is transient
    assert len(server.requests) == 1, "the client must leave retrying to the engine"
    if said := reply.error or reply.stream_error:
        assert said[1] in message


EXTRAS = ("anthropic", "openai", "ollama")
OTHERS = [
    *((provider, refused(401, "No"), False, f"Set {provider.upper()}_API_KEY") for provider in EXTRAS),
    *((provider, refused(403, "No"), False, "access was denied") for provider in EXTRAS),
    *((provider, refused(429, "Slow down"), True, "throttled") for provider in EXTRAS),
    *((provider, refused(500, "Oops"), True, "service error") for provider in EXTRAS),
    *((provider, broken(500, "Oops"), True, "service error") for provider in EXTRAS),
    *((provider, Reply("Half a rep", cut=True), True, "connection cut") for provider in EXTRAS),
    *((provider, Reply("Half", stop_reason="max_tokens"), False, "raise max_tokens") for provider in EXTRAS),
    ("anthropic", refused(529, "Overloaded"), True, "throttled"),
    ("anthropic", broken(529, "Overloaded"), True, "throttled"),
    ("anthropic", refused(404, "model: some-model"), False, "Check the id"),
    ("anthropic", refused(400, "Your credit balance is too low"), False, "Add credit"),
    ("anthropic", refused(400, "prompt is too long: 300000 tokens"), False, "budget_characters"),
    ("openai", refused(429, "You exceeded your current quota: insufficient_quota"), False, "Add credit"),
    (
        "openai",
        refused(429, "Rate limit reached. Add a payment method at /account/billing"),
        True,
        "throttled",
    ),
    ("openai", refused(404, "No such model"), False, "/v1"),
    ("openai", refused(400, "This model's maximum context length is 8192"), False, "budget_characters"),
    ("openai", Reply("Half a rep", no_stop=True), True, "connection cut"),
    ("ollama", Reply("Half a rep", no_stop=True), True, "connection cut"),
    ("ollama", refused(404, "model 'some-model' not found"), False, "ollama pull some-model"),
    ("ollama", refused(400, "some-model does not support tools"), False, "cannot call tools"),
    ("ollama", refused(500, "model requires more system memory"), False, "smaller model"),
]


@pytest.mark.parametrize(("provider", "reply", "transient", "step"), OTHERS)
async def test_another_providers_failure_names_the_endpoint_and_step(serve, provider, reply, transient, step):
    server = serve(provider, lambda request: reply)
    error, message = await failure(provider)
    assert message.startswith("PlanAgent failed on some-model at ")
    assert server.url.removeprefix("http://") in message
    assert step in message
    assert is_transient(error) is transient
    assert len(server.requests) == 1


@pytest.mark.parametrize("provider", SERVERS)
@pytest.mark.parametrize("stall", [Reply(hold=threading.Event()), Reply("Half a rep", pause=60)])
async def test_a_stalled_reply_times_out_and_may_be_retried(serve, provider, stall):
    serve(provider, lambda request: stall)
    error, message = await failure(provider, models=ModelSettings(timeout_seconds=0.2))
    assert is_transient(error)
    assert "timeout_seconds" in message


@pytest.mark.parametrize("provider", SERVERS)
async def test_a_server_that_is_not_running_is_reported_at_once(serve, monkeypatch, provider):
    server = serve(provider, lambda request: Reply("Unused"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value.replace(server.url.removeprefix("http://"), address))
        error, message = await failure(provider)
    assert not is_transient(error)
    assert f"{address}" in message
    assert "nothing is listening" in message


@pytest.fixture
def profile(serve, monkeypatch, tmp_path):
    """Writes the AWS config file, for a user who has no keys in the environment."""
    serve("bedrock", lambda request: Reply("Unused"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    return lambda text: (tmp_path / "aws-config").write_text(f"[profile work]\n{text}\n")


SSO_ROLE = "sso_account_id = 111122223333\nsso_role_name = Reader\n"
SSO_PORTAL = "sso_start_url = https://example.awsapps.com/start\nsso_region = us-east-1\n"
SSO_SESSION = f"{SSO_ROLE}sso_session = corp\n[sso-session corp]\n{SSO_PORTAL}"


@pytest.mark.parametrize(
    ("config", "step"),
    [
        ("region = us-east-1", "no AWS credentials. Run `aws login --profile work`"),
        (SSO_ROLE + SSO_PORTAL, "Run `aws sso login --profile work`"),
        (SSO_SESSION, "Run `aws sso login --profile work`"),
        ("login_session = arn:aws:iam::111122223333:user/me", "Run `aws login --profile work`"),
        ("credential_process = false", "get-caller-identity --profile work"),
        ("credential_process = no-such-program", "get-caller-identity --profile work"),
        ("credential_process = echo not json", "get-caller-identity --profile work"),
        ("role_arn = arn:aws:iam::111122223333:role/r\nsource_profile = gone", "get-caller-identity"),
    ],
)
async def test_a_profile_with_no_live_credentials_says_how_to_get_them(profile, config, step):
    profile(config)
    error, message = await failure("bedrock", bedrock=BedrockSettings(profile="work"))
    assert step in message
    assert not is_transient(error)


async def test_an_expired_sso_token_asks_for_a_login(profile, monkeypatch):
    profile(SSO_SESSION)
    monkeypatch.setenv("AWS_PROFILE", "work")
    cache = Path.home() / ".aws/sso/cache"
    cache.mkdir(parents=True)
    monkeypatch.setattr("botocore.tokens.SSOTokenProvider._SSO_TOKEN_CACHE_DIR", str(cache))
    token = {"accessToken": "stale", "expiresAt": "2020-01-01T00:00:00Z"}
    (cache / f"{hashlib.sha1(b'corp').hexdigest()}.json").write_text(json.dumps(token))
    _, message = await failure("bedrock")
    assert "Run `aws sso login --profile work`" in message
    assert "TokenRetrievalError" in message


async def test_an_api_key_is_not_sent_in_the_clear(serve, monkeypatch):
    server = serve("bedrock", lambda request: Reply("Unused"))
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "a-bedrock-api-key")
    _, message = await failure("bedrock")
    assert "https://" in message
    assert server.requests == []


async def test_a_failure_after_a_tool_call_is_read_through_its_wrapper(serve):
    replies = iter([Reply(tools=[("absent", {})]), refused("AccessDeniedException", "No")])
    serve("bedrock", lambda request: next(replies))
    error, message = await failure("bedrock")
    assert isinstance(error, EventLoopException)
    assert brief(error) == "access was denied"
    assert "(AccessDeniedException: No)" in message


async def test_a_secret_that_the_server_repeats_is_redacted_even_where_the_quote_is_cut(serve):
    serve("openai", lambda request: refused(401, f"{KEY} " * 100))
    _, message = await failure("openai")
    assert secrets.REDACTED in message
    assert KEY[:8] not in message


async def test_a_password_in_the_endpoint_is_left_out(serve, monkeypatch):
    server = serve("openai", lambda request: refused(500, "Oops"))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//me:hunter2@") + "/v1")
    _, message = await failure("openai")
    assert f"at {server.url}/v1:" in message


def test_any_other_exception_is_quoted_as_text_with_a_next_step():
    model = BedrockModel(model_id=OPUS, region_name="eu-west-1")
    error = ExceptionGroup("tasks", [ValueError("bad \x1b[2J {model}")])
    assert explain(describe_error(error), "editor", describe_model(model)).startswith(
        f"editor failed on {OPUS} in eu-west-1: ValueError: bad ␛[2J {{model}}. Retry; if"
    )
    assert (is_transient(error), brief(error)) == (False, "ValueError")


@pytest.mark.parametrize(
    "code", ["AccessDeniedException", "ThrottlingException", "ResourceNotFoundException"]
)
def test_a_model_of_the_users_own_making_gets_no_advice_about_our_settings(code):
    model = describe_model(BedrockModel(model_id=OPUS, region_name="eu-west-1"))
    error = describe_error(ClientError({"Error": {"Code": code, "Message": "No."}}, "ConverseStream"))

    ours, theirs = (explain(error, "editor", model, ours) for ours in (True, False))

    assert ["--model" in text or "[models]" in text for text in (ours, theirs)] == [True, False]
    assert theirs.endswith(f". ({code}: No.)")


def test_a_stream_with_no_end_may_be_retried():
    error = EventLoopException(StreamCutError())
    assert (is_transient(error), brief(error)) == (True, "connection cut")
