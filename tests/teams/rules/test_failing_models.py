"""A model call that fails is made again in plain sight, or ends the run with its cause."""

import pytest

from research.run import events as ev
from tests.support.aws_team import AGENTS, ANSWER, ORCHESTRATOR, PLAN, REVIEW, VAGUE, AwsTeam
from tests.support.bedrock import Reply
from tests.support.knowledge import PAGES

DENIED = Reply(error=("AccessDeniedException", "Not authorized"))
THROTTLED = Reply(error=("ThrottlingException", "Slow down"))
HALF = ANSWER[:30]


@pytest.mark.parametrize("team", ["aws", "aws-parallel"])
async def test_a_denied_planner_fails_the_run_and_nothing_is_written_from_memory(harness, team):
    run = await harness.run(AwsTeam(PlanAgent=DENIED), team=team, models={"deep": "planner"})

    assert (run.end.status, run.end.answer, len(run.requests(ORCHESTRATOR))) == ("failed", "", 0)
    assert run.end.reason.startswith(f"{PLAN} failed on planner in us-east-1")


@pytest.mark.parametrize("team", ["aws", "aws-parallel"])
async def test_a_denied_reviewer_leaves_a_partial_answer_from_the_sources(harness, team):
    run = await harness.run(AwsTeam(ReviewAgent=DENIED), team=team)

    assert (run.end.status, run.findings) == ("partial", [])
    assert run.end.answer.startswith(f"> **Partial answer.** {REVIEW} failed on")
    assert PAGES[0]["url"] in run.end.answer


async def test_a_denied_writer_keeps_the_sources(harness):
    run = await harness.run(AwsTeam(answer=DENIED))

    assert (run.end.status, [each.url for each in run.end.sources]) == ("failed", [PAGES[0]["url"]])
    assert run.end.reason.startswith(f"{ORCHESTRATOR} failed on")


@pytest.mark.parametrize(
    "fault",
    [
        Reply(HALF, stream_error=("throttlingException", "Slow down")),
        Reply(HALF, cut=True),
        Reply(HALF, no_stop=True),
        Reply(HALF, stop_reason="max_tokens"),
    ],
)
async def test_a_broken_reply_is_made_again_with_no_doubled_text(harness, fault):
    script = AwsTeam(news=True, answer=[fault], **{name: [fault] for name in AGENTS})
    run = await harness.run(script, VAGUE, limits={"model_calls": 10})

    assert [each.agent for each in run.of(ev.Retrying)] == [*AGENTS, ORCHESTRATOR]
    assert (run.end.status, run.end.written, run.state.draft) == ("completed", ANSWER, ANSWER)
    assert not any(HALF in request.text.replace(ANSWER, "") for request in run.requests())
    assert run.route == [*AGENTS, ORCHESTRATOR]


async def test_the_wait_doubles_and_is_announced_before_it_begins(harness):
    run = await harness.run(AwsTeam(PlanAgent=[THROTTLED] * 3))

    assert [(each.cause, each.seconds) for each in run.of(ev.Retrying)] == [
        ("throttled", pytest.approx(seconds)) for seconds in (0.01, 0.02, 0.04)
    ]


@pytest.mark.parametrize("team", ["aws", "aws-parallel"])
async def test_stopping_ends_a_countdown(harness, team):
    harness.open(AwsTeam(ReviewAgent=THROTTLED), team=team, models={"retry_seconds": 600})
    run = harness.start()
    await run.until(ev.Retrying)
    run.cancel()
    await run.finish()

    assert (run.end.status, len(run.requests(REVIEW)), run.state.retries) == ("cancelled", 1, {})
    assert PAGES[0]["url"] in [each.url for each in run.end.sources]


async def test_a_reply_cut_at_max_tokens_is_asked_for_again_at_half_the_length(harness):
    run = await harness.run(AwsTeam(RetrievalAgent=[Reply(HALF, stop_reason="max_tokens")]))

    asked = ["half the length" in request.text for request in run.requests()]
    assert asked == [False, False, True, False, False, False, False]


async def test_an_answer_cut_twice_is_shown_as_partial_with_its_code_block_closed(harness):
    cut = f"{ANSWER}\n\n```bash\naws sqs create-queue --queue"
    run = await harness.run(AwsTeam(answer=Reply(cut, stop_reason="max_tokens")))

    assert run.end.status == "partial"
    assert "max_tokens" in run.end.reason
    assert f"{cut}\n```\n\n## Sources" in run.end.answer


async def test_an_answer_that_the_provider_blocks_is_not_shown(harness):
    run = await harness.run(AwsTeam(answer=Reply("Blocked.", stop_reason="guardrail_intervened")))

    assert (run.end.status, run.end.answer) == ("failed", "")
    assert "guardrail_intervened" in run.end.reason


async def test_an_empty_answer_gives_way_to_the_passages(harness):
    run = await harness.run(AwsTeam(answer=Reply()))

    assert (run.end.status, run.end.reason) == ("partial", "No answer was written.")
    assert PAGES[0]["context"] in run.end.answer
