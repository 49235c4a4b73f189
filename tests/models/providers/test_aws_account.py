"""Where the AWS profile, region and credentials come from."""

import json
import os
import sys

import pytest

from research.config.errors import UsageError
from research.config.settings import BedrockSettings, Settings
from research.models.providers import Models
from research.text import secrets
from tests.support.model_calls import call, greet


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
    assert Models(Settings()).label == "Bedrock us-east-1 (us)"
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
