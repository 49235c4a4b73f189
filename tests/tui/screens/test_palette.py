"""Switching provider, model and team from the palette, and `doctor` in its dialog."""

import threading

from textual import events

from research.config import paths
from tests.support import providers
from tests.support.aws_team import QUESTION, AwsTeam
from tests.support.bedrock import Reply
from tests.support.screen import WIDE, dashboard

serve = providers.serve


async def told(user, text):
    await user.until(lambda: any(text in each.message for each in user.app._notifications))


async def test_the_provider_and_the_model_change_and_the_conversation_goes_on(harness, serve, monkeypatch):
    ollama, _ = serve("ollama", AwsTeam()), serve("anthropic", AwsTeam())
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    paths.teams_folder().mkdir()
    (paths.teams_folder() / "[red]broken.toml").write_text("kind = [")
    (paths.teams_folder() / "mine.toml").write_text(
        'kind="agent"\ndescription="[/b] Mine"\nagents.a.prompt="x"'
    )
    async with dashboard(harness.open(), WIDE) as user:
        await user.ask(QUESTION)
        await user.until(lambda: user.playback.status)

        await user.command("Switch model")
        await user.choose("us.anthropic.claude-sonnet-4-6")
        await user.sees("Bedrock us-east-1 (us) claude-sonnet-4-6", "#header")

        await user.command("Switch provider")
        await user.sees("In use. Claude on Amazon Bedrock")
        await user.choose("anthropic")
        await told(user, "Not switched. The anthropic provider needs a key. Set ANTHROPIC_API_KEY.")
        assert "Bedrock" in user.text("#header")

        await user.command("Switch provider")
        await user.choose("ollama")
        await user.sees("Ollama has no default model")
        for key in (*"[b]qwen3", "enter"):  # At once, so that Enter comes before the list has caught up.
            user.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await user.sees("Ollama [b]qwen3", "#header")
        await user.ask("And for FIFO?")
        await user.until(lambda: user.playback.status)
        assert {request.model for request in ollama.requests} == {"[b]qwen3"}
        assert QUESTION in ollama.requests[0].text

        await user.command("Switch team")
        for line in ("In use. Researches AWS documentation", "[red]broken", "Cannot be loaded", "[/b] Mine"):
            await user.sees(line)


async def test_doctor_shows_checks_as_they_come_and_closing_it_drops_the_rest(harness):
    slow, secret = threading.Event(), harness.bedrock.environment()["AWS_SECRET_ACCESS_KEY"]
    denied = Reply(error=("AccessDeniedException", f"[/b] {secret}"))
    session = harness.open(lambda request: denied if "haiku" in request.model else Reply("OK", hold=slow))
    async with dashboard(session, WIDE) as user:
        await user.command("Doctor")
        await user.sees("✗ model (fast)")
        assert all(each in user.text("#doctor") for each in ("✓ credentials", "[redacted]", "Checking…"))
        assert secret not in user.text()
        await user.until(lambda: len(harness.bedrock.requests) == 2)
        await user.press("escape")
        await user.until(lambda: not user.app.in_dialog)
        slow.set()

        await user.command("Doctor")
        await user.sees("1 check failed.")
        assert "✓ AWS Knowledge" in user.text("#doctor")
        assert len(harness.bedrock.requests) == 2 + 3
