"""The provider and the model change between the questions of a session."""

import pytest

from research.config.errors import NoModelError, UsageError
from tests.support import providers
from tests.support.aws_team import AwsTeam
from tests.support.bedrock import Reply

serve = providers.serve


async def test_a_model_and_an_address_stay_with_their_provider(harness, serve):
    anthropic, ollama = (serve(name, lambda request: Reply("Hi.")) for name in ("anthropic", "ollama"))
    models = {"deep": "big", "base_url": ollama.url}
    session = harness.open(
        lambda request: Reply("Hi."), team="chat", provider="ollama", model="smol", models=models
    )

    for provider, model in (("anthropic", None), ("anthropic", "mine"), ("bedrock", None), ("ollama", None)):
        await session.switch_models(provider, model)
        assert (await harness.ask()).state.started.provider == provider
    await session.switch_models("anthropic")
    assert session.status.models == "Anthropic mine"
    await session.switch_models("anthropic", "")

    assert session.status.models == "Anthropic"
    assert [request.model[:6] for request in anthropic.requests] == ["claude", "mine"]
    assert [request.model for request in ollama.requests] == ["smol"]
    assert harness.bedrock.requests[0].model.startswith("us.anthropic.")


async def test_a_provider_that_cannot_be_used_leaves_the_old_one(harness, serve, monkeypatch):
    serve("ollama", AwsTeam()), serve("openai", AwsTeam())
    session = harness.open(lambda request: Reply("Hi."), team="chat", model="of-bedrock")

    with pytest.raises(NoModelError):
        await session.switch_models("ollama")
    with pytest.raises(UsageError, match="The team chat needs a language model"):
        await session.switch_models("extractive")
    with (
        monkeypatch.context() as patch,
        pytest.raises(UsageError, match="Run `aws login`"),
    ):
        patch.delenv("AWS_ACCESS_KEY_ID"), patch.delenv("AWS_SECRET_ACCESS_KEY")
        await session.switch_models("bedrock", "other")
    monkeypatch.setattr("research.models.providers.find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"pip install 'strands-agents\[openai\]'"):
        await session.switch_models("openai", "gpt")

    assert [request.model for request in (await harness.ask()).requests()] == ["of-bedrock"]


async def test_a_switch_mends_a_team_that_was_not_ready_and_doctor_follows_it(harness):
    session = harness.open(lambda request: Reply("OK"), provider="extractive", offline=True, team="chat")
    with pytest.raises(UsageError, match="needs a language model"):
        await harness.ask()

    await session.switch_models("bedrock", "us.amazon.nova-pro-v1:0")

    assert (session.status.problem, session.status.models) == ("", "Bedrock us-east-1 (us) nova-pro")
    assert all([check.ok async for check in session.diagnose()])
    assert [request.model for request in harness.bedrock.requests] == ["us.amazon.nova-pro-v1:0"]
