import asyncio
import json

import pytest
from msgspec import structs

from research.config.settings import Settings, SourceSettings
from research.engine.doctor import diagnose
from tests.support import providers
from tests.support.bedrock import Reply
from tests.support.feeds import FeedServer
from tests.support.knowledge import KnowledgeServer

serve = providers.serve


@pytest.fixture
def feed():
    with FeedServer() as server:
        yield server


@pytest.fixture
def examine(feed):
    with KnowledgeServer() as knowledge:
        base = Settings(feeds=(feed.url,), sources=SourceSettings(knowledge_url=knowledge.url))

        async def checks(**changes):
            return {check.name: check async for check in diagnose(structs.replace(base, **changes))}

        yield checks


def failing(checks):
    return {name: check.detail for name, check in checks.items() if not check.ok}


async def test_a_healthy_setup_has_each_model_called_once_and_each_source_read(serve, examine, feed):
    server = serve("bedrock", lambda request: Reply("OK"))
    checks = await examine()
    assert list(checks) == [
        *("provider", "credentials", "region"),
        *("model (fast)", "model (balanced)", "model (deep)"),
        *("AWS Knowledge", feed.url),
    ]
    assert failing(checks) == {}
    assert checks["credentials"].detail == "keys in the environment"
    assert (
        checks["region"].detail
        == "us-east-1, from AWS_REGION. Calls may be served there or in the United States."
    )
    assert len({request.model for request in server.requests}) == len(server.requests) == 3
    assert len(feed.requests) == 1


async def test_one_denied_model_does_not_hide_the_rest(serve, examine, feed):
    denied = Reply(error=("AccessDeniedException", "Not you"))
    serve("bedrock", lambda request: denied if "opus" in request.model else Reply("OK"))
    feed.fault = "login"
    failed = failing(await examine())
    assert list(failed) == ["model (deep)", feed.url]
    assert "opus-4-6-v1 in us-east-1" in failed["model (deep)"]
    assert "bedrock:InvokeModelWithResponseStream" in failed["model (deep)"]


async def test_no_credentials_is_fine_under_auto_and_says_how_to_turn_on_a_model(examine):
    checks = await examine()
    assert failing(checks) == {}
    assert "no AWS credentials" in checks["provider"].detail
    assert "aws login" in checks["provider"].detail


async def test_no_credentials_fails_when_bedrock_was_asked_for(examine):
    checks = await examine(provider="bedrock")
    assert list(failing(checks)) == ["credentials"]
    assert "aws login" in checks["credentials"].detail


async def test_a_team_that_needs_a_model_fails_without_one(examine):
    assert "the team chat cannot run" in failing(await examine(team="chat"))["provider"]


@pytest.mark.parametrize("provider", providers.SERVERS)
async def test_a_talkative_model_is_hung_up_on(serve, examine, provider):
    server = serve(provider, lambda request: Reply("OK " * 5000, chunk=3, pause=0.01))
    checks = await examine(provider=provider, model="m", team="chat")
    assert checks["model (fast, balanced, deep)"].ok
    (request,) = server.requests
    assert await asyncio.to_thread(request.hung_up.wait, 10)


async def test_a_stream_with_nothing_in_it_fails(serve, examine):
    serve("bedrock", lambda request: Reply(no_stop=True))
    (detail,) = failing(await examine(model="m")).values()
    assert "connection cut" in detail


async def test_bad_settings_are_checks_of_their_own(examine, tmp_path):
    assert list(failing(await examine(team="nobody", provider="ollama"))) == ["team", "provider"]
    assert "absent.json" in failing(await examine(mcp_config=str(tmp_path / "absent.json")))["sources"]


async def test_a_server_that_cannot_start_is_named(examine, tmp_path):
    config = tmp_path / "mcp.json"
    config.write_text(json.dumps({"mcpServers": {"wiki": {"command": "no-such-program"}}}))
    assert "no-such-program" in failing(await examine(mcp_config=str(config)))["wiki"]


async def test_a_python_team_is_not_imported(examine, tmp_path):
    (tmp_path / "app.py").write_text("raise SystemExit")
    checks = await examine(team=f"{tmp_path / 'app.py'}:swarm")
    assert failing(checks) == {}
    assert "not checked" in checks["team"].detail
