"""The reviewer gives a score, and code decides what follows."""

import pytest

from research.run import events as ev
from tests.support.aws_team import ANSWER, GAP, PLAN, REVIEW, SEARCH, AwsTeam, calling, scoring
from tests.support.bedrock import Reply


async def test_a_low_score_sends_the_gaps_back_to_the_planner(harness):
    run = await harness.run(AwsTeam(scores=(30, 80)))

    back = next(each for each in run.handoffs if (each.source, each.target) == (REVIEW, PLAN))
    assert (back.made_by, back.context) == ("rule", {"score": 30, "gaps": [GAP]})
    assert GAP in run.requests(PLAN)[1].text
    assert (run.end.status, run.end.score) == ("completed", 80)


@pytest.mark.parametrize(
    ("score", "settings", "status"),
    [
        (70, {}, "completed"),
        (69, {}, "partial"),
        (89, {"review_threshold": 90}, "partial"),
        (0, {"review_threshold": 0}, "completed"),
    ],
)
async def test_the_threshold_is_70_unless_it_is_set(harness, score, settings, status):
    run = await harness.run(AwsTeam(scores=(score,)), limits={"rounds": 1}, **settings)

    assert run.end.status == status


async def test_after_three_rounds_the_answer_is_partial_with_the_open_gaps(harness):
    run = await harness.run(AwsTeam(scores=(30,)))

    assert (run.end.status, run.route.count(REVIEW)) == ("partial", 3)
    assert run.end.reason == "Review scored 30, under 70, after the limit of 3 rounds (limits.rounds)."
    assert run.end.answer.startswith(f"> **Partial answer.** {run.end.reason}")
    assert f"{ANSWER}\n\nOpen gaps:\n\n- {GAP}" in run.end.answer


async def test_a_round_that_finds_nothing_new_is_the_last(harness):
    same = calling(SEARCH, search_phrase="SQS FIFO throughput", limit=1)
    run = await harness.run(AwsTeam(scores=(30,), RetrievalAgent=[same, None, same, None]))

    assert (run.end.status, run.route.count(REVIEW), run.findings) == ("partial", 2, ["no_progress"])
    assert "the last round found nothing new" in run.end.reason


async def test_a_reviewer_that_forgets_its_score_is_reminded(harness):
    run = await harness.run(AwsTeam(ReviewAgent=["Looks good to me."]))

    assert "You gave no score" in run.requests(REVIEW)[1].text
    assert (run.end.status, run.route.count(REVIEW)) == ("completed", 1)


@pytest.mark.parametrize("reply", [Reply("I would give it 95."), Reply()])
async def test_a_reviewer_with_no_score_after_one_reminder_has_not_passed_it(harness, reply):
    run = await harness.run(AwsTeam(ReviewAgent=reply))

    assert (len(run.requests(REVIEW)), run.end.status, run.end.score) == (2, "partial", None)
    assert "gave no score, even after a reminder" in run.end.reason
    assert run.end.written == ANSWER


async def test_a_score_out_of_range_is_refused(harness):
    run = await harness.run(AwsTeam(ReviewAgent=[scoring(950)]))

    assert (
        "from 0 to 100"
        in run.requests(REVIEW)[1].messages[-1]["content"][0]["toolResult"]["content"][0]["text"]
    )
    assert [review.score for review in run.of(ev.Review)] == [90]


@pytest.mark.parametrize(
    ("gaps", "read"),
    [
        ('["a", "b"]', ("a", "b")),
        ("Prices", ("Prices",)),
        ("", ()),
        (None, ()),
        ([{"fact": 1}], ('{"fact": 1}',)),
    ],
)
async def test_gaps_in_another_shape_are_repaired(harness, gaps, read):
    run = await harness.run(AwsTeam(ReviewAgent=[calling("submit_review", score="85", gaps=gaps)]))

    assert [(review.score, review.gaps) for review in run.of(ev.Review)] == [(85, read)]


async def test_of_two_scores_in_one_turn_the_first_counts(harness):
    both = Reply(tools=[*scoring(30, GAP).tools, *scoring(99).tools])
    run = await harness.run(AwsTeam(ReviewAgent=[both]))

    assert [review.score for review in run.of(ev.Review)] == [30, 90]


@pytest.mark.parametrize("result", [{"content": {"result": []}}, ""])
async def test_with_no_sources_no_score_makes_the_run_completed(harness, result):
    harness.knowledge.results[SEARCH] = result
    run = await harness.run(AwsTeam(scores=(100,), answer="FIFO queues are fast."))

    assert (run.end.status, run.end.sources) == ("partial", ())
    assert run.end.answer.startswith("> **Partial answer.** Nothing relevant was found")


@pytest.mark.parametrize("provider", ["bedrock", "extractive"])
async def test_a_server_that_only_errs_is_not_said_to_have_nothing(harness, tmp_path, provider):
    harness.knowledge.results[SEARCH] = {"errorMessage": "The backend is away."}
    (servers := tmp_path / "mcp.json").write_text(f'{{"wiki": {{"url": "{harness.knowledge.url}"}}}}')
    run = await harness.run(
        AwsTeam(answer="I cannot say."), provider=provider, mcp_config=str(servers), feeds=[]
    )

    headline = "Partial answer" if provider == "bedrock" else "No search results"
    assert run.end.answer.startswith(f"> **{headline}.** The sources could not be consulted")
    assert "The backend is away" in run.end.answer and "Nothing relevant" not in run.end.answer


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("An SQS FIFO queue is fast: it takes 300 requests a second.", "completed"),
        ("Lunch is at noon.", "partial"),
    ],
)
async def test_with_no_model_a_result_that_is_no_page_is_judged_by_its_text_alone(harness, text, status):
    harness.knowledge.results[SEARCH] = text
    run = await harness.run(question="Which SQS queue takes 300 requests?", provider="extractive", feeds=[])

    assert (run.end.status, text in run.end.written) == (status, status == "completed")
