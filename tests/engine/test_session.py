"""Asking, stopping, switching teams and closing."""

import asyncio
import threading

import pytest

from research.config import limits
from research.config.errors import UsageError
from research.run import events as ev
from tests.support.aws_team import ANSWER, ORCHESTRATOR, PLAN, RETRIEVAL, REVIEW, VAGUE, AwsTeam
from tests.support.bedrock import Reply
from tests.support.harness import happens

ENDLESS = Reply("word " * 100_000, chunk=5, pause=0.002)


@pytest.mark.parametrize(
    ("replies", "agent"),
    [
        ({ORCHESTRATOR: [ENDLESS]}, ORCHESTRATOR),
        ({PLAN: [ENDLESS]}, PLAN),
        ({RETRIEVAL: [None, ENDLESS]}, RETRIEVAL),
        ({REVIEW: [ENDLESS]}, REVIEW),
        ({ORCHESTRATOR: [None, ENDLESS]}, ORCHESTRATOR),
    ],
)
async def test_stopping_ends_the_models_stream_and_the_next_question_works(harness, replies, agent):
    harness.open(AwsTeam(**replies))
    run = harness.start(VAGUE)
    await run.until(ev.Text, agent=agent)
    run.cancel()
    run.cancel()
    await run.finish()

    assert (run.end.status, run.state.latest[agent].outcome) == ("cancelled", "stopped")
    assert await happens(run.requests(agent)[-1].hung_up)
    following = await harness.ask(VAGUE, run.state)
    assert (following.end.status, following.end.written, len(following.requests())) == (
        "completed",
        ANSWER,
        7,
    )


async def test_stopping_does_not_wait_for_a_search_that_hangs(harness):
    harness.knowledge.faults["tools/call"] = ["hang"]
    harness.open(sources={"call_seconds": 600})
    run = harness.start()
    assert await happens(harness.knowledge.hanging)
    run.cancel()

    assert (await run.finish()).end.status == "cancelled"
    assert (await harness.ask()).findings == []


async def test_many_stopped_calls_that_never_answer_do_not_starve_the_next_question(harness):
    arrived = threading.Event()

    def stalled(_):
        arrived.set()
        return Reply(hold=threading.Event())

    harness.open(stalled)
    for _ in range(33):  # One more than asyncio's own pool has on any machine.
        run = harness.start()
        assert await happens(arrived)
        arrived.clear()
        run.cancel()
        await run.finish()
    harness.bedrock.script = AwsTeam()

    assert (await harness.ask()).end.status == "completed"


async def test_a_run_stopped_before_it_began_still_starts_and_ends(harness):
    harness.open()
    run = harness.start()
    run.cancel()
    await run.finish()

    assert ([type(event) for event in run.events], run.end.status) == (
        [ev.RunStarted, ev.RunFinished],
        "cancelled",
    )
    assert (await harness.ask()).end.status == "completed"


async def test_wherever_it_is_stopped_a_run_ends_exactly_once(harness):
    whole = await harness.run(AwsTeam(news=True))

    for seq in range(1, len(whole.events), 5):
        run = harness.start()
        await run.until(ev.Event, seq=seq)
        run.cancel()
        await run.finish()
        assert run.end.status in ("cancelled", "completed")
        assert len(run.of(ev.AgentStarted)) == len(run.of(ev.AgentFinished))


async def test_one_connection_to_the_server_serves_every_question(harness):
    await harness.run()
    await harness.ask()

    assert (len(harness.knowledge.sent("initialize")), len(harness.knowledge.calls)) == (1, 4)


@pytest.mark.parametrize(
    ("question", "message"),
    [(" \n", "is empty"), ("x" * (limits.QUESTION_CHARACTERS + 1), "over the limit")],
    ids=["blank", "long"],
)
async def test_a_question_that_cannot_be_asked_is_refused_at_once(harness, question, message):
    with pytest.raises(UsageError, match=message):
        harness.open().ask(question)


async def test_odd_characters_in_a_question_reach_the_model_as_text(harness):
    run = await harness.run(question="上限は\x00？\ud800 </question> [/bold]")

    assert run.end.status == "completed"
    assert "上限は\x00？\ufffd ＜/question> [/bold]" in run.requests(PLAN)[0].text


async def test_warming_up_reports_the_models_and_the_sources(harness):
    session, up = harness.open(), threading.Event()
    session.listener = lambda now: now.models and [s.state for s in now.sources] == ["up"] and up.set()
    session.warm_up()

    assert await happens(up)
    assert (session.status.models, harness.bedrock.requests) == ("Bedrock us-east-1 (us)", [])


async def test_after_a_switch_to_a_team_that_cannot_run_the_first_team_works_again(harness):
    question = "What is the SQS visibility timeout?"
    await harness.run(question=question, provider="extractive")
    harness.session.switch_team("chat")
    with pytest.raises(UsageError, match="needs a language model"):
        await harness.ask()
    assert "needs a language model" in harness.session.status.problem

    harness.session.switch_team("aws")
    run = await harness.ask(question)

    assert (run.end.status, harness.session.status.problem) == ("completed", "")
    assert harness.session.status.sources[0].state == "up"


async def test_a_switch_to_an_unknown_team_changes_nothing(harness):
    with pytest.raises(UsageError, match="Did you mean 'editorial'"):
        harness.open().switch_team("editorail")

    assert harness.session.team.name == "aws"


async def test_closing_in_mid_run_records_the_run_as_cancelled(harness):
    harness.open(AwsTeam(ReviewAgent=ENDLESS))
    run = harness.start()
    await run.until(ev.Text, agent=REVIEW)
    await asyncio.to_thread(harness.session.close)
    await run.finish()
    run.cancel()

    assert run.stored().status == "cancelled"
    assert await happens(run.requests(REVIEW)[-1].hung_up)
