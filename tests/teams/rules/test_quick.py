"""`aws-quick`: one search, one checked answer, and the way on to the full team."""

import pytest

from research.answers.reply import as_reply
from research.config.errors import UsageError
from research.observe.reuse_plan import ReusePlan
from research.run import events as ev
from research.text.labels import label
from tests.support.aws_team import (
    ANSWER,
    ORCHESTRATOR,
    PLAN,
    QUESTION,
    RETRIEVAL,
    REVIEW,
    WRONG,
    AwsTeam,
    calling,
)
from tests.support.harness import Watched
from tests.support.knowledge import PAGES
from tests.support.scripted import ROOT

QUICK = "AnswerAgent"


def searched(harness):
    return [arguments["search_phrase"] for _, arguments in harness.knowledge.calls]


async def test_it_searches_then_writes_in_one_call_and_says_that_nobody_reviewed_it(harness):
    run = await harness.run(team="aws-quick")
    request, _ = run.requests()

    assert (searched(harness), request.tools, request.text.count(PAGES[0]["context"])) == ([QUESTION], [], 1)
    assert (run.end.status, run.end.reason, run.end.score) == (
        "completed",
        "1 of 1 claim checked.",
        None,
    )
    assert run.end.answer.startswith(f"> {label('not_reviewed')}\n\n{ANSWER}\n\n## Sources")
    assert as_reply(run.state, "completed").startswith(label("not_reviewed").english)


@pytest.mark.parametrize(("second", "status"), [(ANSWER, "completed"), (WRONG, "partial")])
async def test_a_second_call_may_mend_the_answer_and_there_is_no_third(harness, second, status):
    run = await harness.run(AwsTeam(answer=[WRONG, second]), team="aws-quick")

    assert (
        len(run.requests(ORCHESTRATOR)),
        run.end.status,
        label("not_reviewed").english in run.end.answer,
    ) == (
        2,
        status,
        True,
    )


async def test_a_writer_that_calls_tools_it_was_not_offered_leaves_the_passages(harness):
    run = await harness.run(AwsTeam(answer=calling("search", query="SQS")), team="aws-quick")

    assert (len(run.requests()), run.end.status, PAGES[0]["url"] in run.end.answer) == (1, "partial", True)


async def test_a_follow_up_is_searched_for_with_its_subject_and_keeps_the_earlier_sources(harness):
    first = await harness.run(team="aws-quick")
    second = await harness.ask("And its visibility timeout?", first.state)

    assert "SQS" in searched(harness)[1]
    assert [second.requests()[0].text.count(page["context"]) for page in PAGES[:2]] == [1, 1]


async def test_each_question_of_a_mail_is_searched_for_with_nothing_private_in_it(harness):
    mail = "Hi Sam,\n\n1. How fast is SQS FIFO in account 482915037264?\n2. What is S3 Versioning?"
    await harness.run(question=mail, team="aws-quick")

    assert sorted(searched(harness)) == [
        "How fast is SQS FIFO in account?",
        "What is S3 Versioning?",
    ]


async def test_with_no_model_it_quotes(harness):
    run = await harness.run(
        question="What is the SQS visibility timeout?", team="aws-quick", provider="extractive"
    )

    assert (run.end.status, "30 seconds" in run.end.written) == ("completed", True)


@pytest.mark.parametrize("provider", ["bedrock", "extractive"])
async def test_a_writer_that_admits_to_having_no_answer_ends_partial_and_is_not_pressed_to_cite(
    harness, provider
):
    script = AwsTeam(answer=label("unanswered").english)
    run = await harness.run(
        script, "Does SQS FIFO throughput depend on encryption keys?", team="aws-quick", provider=provider
    )

    reason = label("not_settled" if provider == "bedrock" else "no_close_match").english
    assert (run.end.status, run.end.reason, run.route) == ("partial", reason, [QUICK])


async def test_a_server_with_nothing_to_search_with_is_no_silent_miss(harness):
    harness.knowledge.tools = [tool for tool in harness.knowledge.tools if "search" not in tool["name"]]
    run = await harness.run(AwsTeam(answer=label("unanswered").english), team="aws-quick")

    assert [(each.warning, "No server has a tool" in each.text) for each in run.of(ev.Notice)] == [
        (True, True)
    ]


async def test_it_repeats_with_no_server(harness):
    first = await harness.run(team="aws-quick")
    again = await harness.run(plan=ReusePlan([first.as_run()], tools=True), team="aws-quick")

    assert (again.end.answer, again.requests(), len(searched(harness))) == (first.end.answer, [], 1)


async def test_the_full_team_gets_the_question_and_the_sources_but_not_the_quick_answer(harness):
    quick = await harness.run(AwsTeam(answer=[f"Quickly: {ANSWER}"]), team="aws-quick")
    harness.knowledge.pages = PAGES[1:]
    full = await Watched(harness.session.ask_full_team(quick.stored()), harness.bedrock).finish()

    assert full.route == [ORCHESTRATOR, PLAN, RETRIEVAL, REVIEW, ORCHESTRATOR]
    assert (full.state.started.team, full.state.started.follows) == ("aws", quick.state.started.run_id)
    assert all(PAGES[0]["context"] in full.requests(name)[0].text for name in (REVIEW, ORCHESTRATOR))
    assert not any("Quickly" in request.text for request in full.requests())
    assert (full.end.status, full.end.written) == ("completed", ANSWER)
    assert set((await harness.ask()).route) == {QUICK}


async def test_a_full_team_that_does_not_exist_is_named(harness, tmp_path):
    text = (ROOT / "research" / "teams" / "aws-quick.toml").read_text()
    (team := tmp_path / "mine.toml").write_text(text.replace('"aws"', '"awz"'))
    quick = await harness.run(team=str(team))

    with pytest.raises(UsageError, match="Did you mean 'aws'"):
        harness.session.ask_full_team(quick.stored())
