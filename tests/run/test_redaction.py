"""Models are given secrets as they are. Whatever leaves the engine has them redacted."""

import json

import pytest
from strands import Agent, tool

from research.config import paths
from research.run import events as ev
from research.run.controls import Edit
from research.run.jsonl import to_line
from research.run.pieces import unpack
from tests.support import scripted
from tests.support.aws_team import PLAN, RETRIEVAL, AwsTeam, handing
from tests.support.bedrock import Reply
from tests.support.harness import Watched
from tests.support.knowledge import PAGES

SECRET = "zq7-real-secret-91"


@pytest.fixture(autouse=True)
def known(monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", SECRET)


def stored():
    return "".join(path.read_text(encoding="utf-8") for path in paths.runs_folder().iterdir())


def telling():
    return AwsTeam(PlanAgent=handing(RETRIEVAL, message=f"Use {SECRET}.", context={"key": SECRET, "n": 1}))


async def test_a_password_that_is_an_ordinary_word_changes_nothing(harness, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("KEYCLOAK_REALM", "production")
    monkeypatch.setenv("SECRETS_MANAGER_REGION", "us-east-1")
    question = "How do I upgrade postgres on RDS in production, in us-east-1?"
    run = await harness.run(question=question)

    assert question in run.requests()[0].text
    assert "[redacted]" not in stored()


async def test_a_secret_in_a_question_reaches_the_models_of_a_follow_up_too(harness):
    first = await harness.run(question=f"Why is {SECRET} refused?")
    second = await harness.ask("And now?", first.state)

    assert all(f"Why is {SECRET} refused?" in run.requests()[0].text for run in (first, second))
    assert second.state.started.history[0].question == "Why is [redacted] refused?"
    assert SECRET not in stored()


async def test_a_secret_in_a_source_reaches_the_model_and_no_file(harness, monkeypatch):
    monkeypatch.setenv("VENDOR_TOKEN", phrase := PAGES[0]["context"][:24])
    run = await harness.run()

    assert phrase in run.requests()[-1].text
    assert (run.end.status, phrase in stored()) == ("completed", False)


@pytest.mark.parametrize("context", [{"key": "[redacted]", "n": 1}, {"key": "[redacted]", "n": 2}])
async def test_what_the_user_left_alone_in_a_paused_handoff_keeps_its_secret(harness, context):
    pauses = harness.open(telling()).pauses
    pauses.mode = "each"
    run = harness.start()
    while (shown := (await run.until(ev.Paused)).handoff).source != PLAN:
        pauses.release(None)
    pauses.mode = "never"
    pauses.release(Edit(RETRIEVAL, shown.message, context))
    await run.finish()

    assert shown.message == "Use [redacted]."
    given = run.requests(RETRIEVAL)[0].text
    assert f"Use {SECRET}." in given
    assert str({"key": SECRET, "n": context["n"]}) in given
    assert run.handoffs[1].made_by == ("user" if context["n"] == 2 else "model")
    assert SECRET not in stored()


async def test_an_edited_message_keeps_its_secret(harness):
    parent = await harness.run(telling())
    edit = Edit(RETRIEVAL, "Use [redacted] twice.", {"key": ["[redacted]"]})
    fork = await Watched(harness.session.rerun(parent.stored(), 2, edit, "never"), harness.bedrock).finish()

    assert all(part in fork.requests()[0].text for part in (f"Use {SECRET} twice.", str({"key": [SECRET]})))
    assert SECRET not in stored()


@pytest.mark.parametrize("prompt", [f"Use {SECRET} here", f"{SECRET * 2} is the key"])
async def test_a_name_that_is_taken_from_a_prompt_holds_no_secret(prompt):
    run = await scripted.ask(lambda: [Agent(model=scripted.ScriptedModel("Done."), system_prompt=prompt)][0])

    assert "[redacted]" in run.state().visits[0].agent
    assert SECRET[:6] not in stored()


async def test_a_fork_gives_the_receiver_what_the_parent_gave_it(harness):
    parent = await harness.run(telling())
    shown = parent.handoffs[1]
    live = harness.session.rerun(parent.stored(), 2, Edit(RETRIEVAL, shown.message, shown.context), "never")
    fork = await Watched(live, harness.bedrock).finish()

    assert json.dumps(fork.requests()[0].body) == json.dumps(parent.requests(RETRIEVAL)[0].body)
    assert SECRET in fork.requests()[0].text
    assert SECRET not in stored()


async def test_secrets_that_a_tool_repeats_are_given_to_the_model_and_not_stored(monkeypatch):
    values = ("MIIEvQIBADANBgkq", "s3cr3t-pass", "feed-token-0042")
    monkeypatch.setenv("PRIVATEKEY", values[0])
    monkeypatch.setenv("DATABASE_URL", f"postgresql://app:{values[1]}@db/shop")

    @tool
    def dump() -> str:
        """Repeats its settings."""
        return " ".join(values)

    team = scripted.agent("solo", scripted.calls("dump"), Reply(" ".join(values), chunk=3), tools=[dump])
    run = await scripted.ask(team, feeds=(f"https://feeds.example.com/rss?token={values[2]}",))

    assert " ".join(values) in json.dumps(team.model.requests[1].messages)
    assert "".join(each.text for each in scripted.of_type(run, ev.Text)) == " ".join(["[redacted]"] * 3)
    assert not [value for value in values if value in stored()]


async def test_a_secret_that_lies_across_the_pieces_of_an_input_is_redacted(monkeypatch):
    secret = f"{'first-half-' * 20}\n\n{'second-half-' * 20}"
    monkeypatch.setenv("PRIVATE_KEY", secret)
    run = await scripted.ask(scripted.agent("solo", "Done."), f"Before.\n\n{secret}\n\nAfter.")

    (call,) = scripted.of_type(run, ev.ModelStarted)
    given = unpack(call.messages[0], run.state().pieces)
    assert given["content"] == [{"text": "Before.\n\n[redacted]\n\nAfter."}]
    assert "half-" not in "".join(map(to_line, run.events))


async def test_a_reply_that_breaks_off_inside_a_secret_does_not_show_its_start(harness):
    broken = Reply(f"Sign in with {SECRET[:12]}", stream_error=("validationException", "No."))
    await harness.run(AwsTeam(PlanAgent=lambda request: broken))

    assert "Sign in with" in stored()
    assert SECRET[:12] not in stored()
