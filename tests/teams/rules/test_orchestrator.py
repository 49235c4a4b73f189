"""The orchestrator researches once, and only small talk gets by with no research."""

import pytest

from research.run import events as ev
from research.text.labels import label
from tests.support.aws_team import ANSWER, ORCHESTRATOR, PLAN, QUERY, QUESTION, VAGUE, AwsTeam, calling
from tests.support.bedrock import Reply
from tests.support.knowledge import PAGES

RESEARCH = calling("execute_swarm_search", query=QUERY)


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("Hi, how are you today?", "Fine. Ask me about AWS, such as S3 or EC2."),
        ("OK, thanks for the help", "You are welcome."),
        ("ありがとう", "どういたしまして。"),
        ("What can you do?", "I can:\n1. search\n2. cite"),
    ],
)
async def test_small_talk_is_answered_at_once_and_labelled(harness, question, reply):
    run = await harness.run(AwsTeam(OrchestratorAgent=reply), question)

    assert (run.end.status, run.end.reason, len(run.requests())) == (
        "completed",
        "No research was needed.",
        1,
    )
    assert run.end.answer.startswith(
        f"> {label('no_research').text('en' if reply.isascii() else 'ja')}\n\n{reply}"
    )


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        (VAGUE, Reply("It takes 500 a second.")),
        (VAGUE, Reply("It is rather fast, as queues go. " * 20)),
        (VAGUE, Reply("It is fast [1].")),
        (VAGUE, Reply()),
        ("does a fifo queue go fast", Reply("Yes, it does.")),
        ("Would you call a FIFO queue fast?", Reply("Very fast.")),
    ],
)
async def test_a_reply_from_memory_is_void_and_a_rule_has_the_question_researched(harness, question, reply):
    harness.open(AwsTeam(OrchestratorAgent=[reply]))
    run = harness.start(question)
    call = await run.until(ev.Handoff)
    assert (call.target, call.message, call.made_by, run.state.draft) == (PLAN, question, "rule", "")
    await run.finish()

    assert (run.end.status, run.end.written, run.findings) == ("completed", ANSWER, [])
    [given] = run.requests(ORCHESTRATOR)[-1].messages
    assert PAGES[0]["context"] in str(given)
    assert label("no_research").english not in run.end.answer


async def test_a_reply_from_memory_that_overruns_max_tokens_is_researched_too(harness):
    rambling = Reply("Queues, queues. " * 50, stop_reason="max_tokens")
    run = await harness.run(AwsTeam(OrchestratorAgent=[rambling, rambling]), VAGUE)

    assert (run.end.status, run.end.written) == ("completed", ANSWER)


async def test_a_follow_up_that_the_rule_researches_names_the_question_before_it(harness):
    first = await harness.run(AwsTeam(OrchestratorAgent=[None, "About 5,000."]))
    second = await harness.ask("And with batching?", first.state)

    assert second.handoffs[0].message == f"And with batching?\n\nThis follows up on: {QUESTION}"


async def test_a_blank_query_is_the_question(harness):
    run = await harness.run(AwsTeam(OrchestratorAgent=[calling("execute_swarm_search", query=" ")]), VAGUE)

    assert run.handoffs[0].message == VAGUE


@pytest.mark.parametrize("replies", [[RESEARCH, RESEARCH], [Reply(tools=RESEARCH.tools * 4)]])
async def test_asking_for_research_again_is_answered_with_an_order_to_write(harness, replies):
    run = await harness.run(AwsTeam(OrchestratorAgent=list(replies)), VAGUE)

    assert "Research was already done" in run.requests(ORCHESTRATOR)[-1].text
    assert (run.route.count(PLAN), run.end.status, run.end.written) == (1, "completed", ANSWER)


@pytest.mark.parametrize(("question", "calls"), [(QUESTION, 2), (VAGUE, 3)])
async def test_an_orchestrator_that_never_writes_leaves_the_passages(harness, question, calls):
    run = await harness.run(AwsTeam(OrchestratorAgent=Reply("Searching.", RESEARCH.tools)), question)

    assert (len(run.requests(ORCHESTRATOR)), run.end.status, run.end.written) == (calls, "partial", "")
    assert PAGES[0]["context"] in run.end.answer
