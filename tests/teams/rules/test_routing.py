"""Which handoffs stand, in which order they run, and what happens without one."""

import json

import pytest

from research.run import events as ev
from tests.support.aws_team import (
    ANSWER,
    NEWS,
    ORCHESTRATOR,
    PLAN,
    QUESTION,
    RETRIEVAL,
    REVIEW,
    SEARCH,
    AwsTeam,
    handing,
    handoff,
    scoring,
)
from tests.support.bedrock import Reply
from tests.support.knowledge import PAGES

ONE_ROUND = [ORCHESTRATOR, PLAN, RETRIEVAL, REVIEW, ORCHESTRATOR]


async def test_a_healthy_run_takes_six_calls_and_has_no_findings(harness):
    run = await harness.run()

    assert (run.end.status, run.end.reason, run.end.written) == (
        "completed",
        "1 of 1 claim checked.",
        ANSWER,
    )
    assert run.route == ONE_ROUND
    assert [(each.kind, each.made_by) for each in run.handoffs] == [
        ("call", "rule"),
        ("swarm", "model"),
        ("swarm", "model"),
        ("return", "rule"),
    ]
    assert all(each.cycle and each.tool_use_id for each in run.handoffs[1:-1])
    assert run.findings == []
    assert len(run.requests()) == 6, "No sign-off follows a handoff, and the answer is written once"
    assert [each.model.split("claude-")[1][:4] for each in run.requests()[:2]] == ["opus", "haik"]
    assert all(f"Today's date: {run.state.started.today}" in each.text for each in run.requests())


@pytest.mark.parametrize("news", [False, True])
async def test_a_healthy_run_of_two_rounds_has_no_findings(harness, news):
    run = await harness.run(AwsTeam(scores=(40, 90), news=news))

    assert (run.end.status, run.findings) == ("completed", [])
    assert len(run.of(ev.ModelStarted)) == (15 if news else 11)


async def test_a_planner_that_never_hands_off_is_routed_on_with_what_it_said(harness):
    run = await harness.run(AwsTeam(PlanAgent="Look up the partition quota."))

    assert run.route == ONE_ROUND
    assert (run.handoffs[1].target, run.handoffs[1].made_by) == (RETRIEVAL, "rule")
    assert "Look up the partition quota." in run.requests(RETRIEVAL)[0].text
    assert run.end.status == "completed"


async def test_agents_that_say_nothing_at_all_still_reach_the_reviewer_with_sources(harness):
    run = await harness.run(AwsTeam(PlanAgent=Reply(), RetrievalAgent=Reply()))

    assert run.route == ONE_ROUND
    assert harness.knowledge.calls == [(SEARCH, {"search_phrase": QUESTION, "limit": 4})]
    assert PAGES[0]["context"] in run.requests(REVIEW)[0].text


@pytest.mark.parametrize("order", [(RETRIEVAL, NEWS), (NEWS, RETRIEVAL)])
async def test_two_handoffs_in_one_turn_both_run_in_order_and_review_sees_both_once(harness, order):
    plan = Reply(tools=[handoff(name, f"For {name} alone.") for name in order])
    run = await harness.run(AwsTeam(PlanAgent=plan))

    assert run.route == [ORCHESTRATOR, PLAN, *order, REVIEW, ORCHESTRATOR]
    for name in order:
        assert f"Handoff Message: For {name} alone." in run.requests(name)[0].text
        assert f"From {name}: Looked for" in run.requests(REVIEW)[0].text
    assert (run.end.status, run.findings, len(run.end.sources)) == ("completed", [], 2)


async def test_two_handoffs_to_one_agent_are_two_visits(harness):
    plan = Reply(tools=[handoff(RETRIEVAL, "First this."), handoff(RETRIEVAL, "Then that.")])
    run = await harness.run(AwsTeam(PlanAgent=plan))

    assert run.route == [ORCHESTRATOR, PLAN, RETRIEVAL, RETRIEVAL, REVIEW, ORCHESTRATOR]
    assert "Handoff Message: Then that." in run.requests(RETRIEVAL)[2].text


async def test_an_agent_that_two_others_ask_for_is_visited_once(harness):
    run = await harness.run(AwsTeam(news=True, RetrievalAgent=[None, handing(NEWS, message="Any launch?")]))

    assert run.route == [ORCHESTRATOR, PLAN, RETRIEVAL, NEWS, REVIEW, ORCHESTRATOR]
    given = run.requests(NEWS)[0].text
    assert f"From {PLAN}: Search for" in given
    assert f"From {RETRIEVAL}: Any launch?" in given


@pytest.mark.parametrize(
    ("context", "repaired"),
    [
        (json.dumps({"topic": "上限"}), {"topic": "上限"}),
        ("just words", {"context": "just words"}),
        (["a", "b"], {"context": ["a", "b"]}),
        ({" ": 1}, {"context": 1}),
        (None, {}),
    ],
)
async def test_a_name_in_the_wrong_case_and_an_odd_context_are_repaired(harness, context, repaired):
    run = await harness.run(AwsTeam(PlanAgent=handing(" retrievalagent", context=context)))

    assert (run.handoffs[1].target, run.handoffs[1].made_by) == (RETRIEVAL, "model")
    assert run.handoffs[1].context == repaired
    assert (len(run.requests(PLAN)), run.findings) == (1, [])


@pytest.mark.parametrize(
    ("target", "reason", "findings"),
    [
        (PLAN, "you cannot hand off to yourself", []),
        (REVIEW, f"there is no edge from you to {REVIEW}", []),
        (ORCHESTRATOR, f"there is no edge from you to {ORCHESTRATOR}", []),
        ("Librarian", "there is no agent called 'Librarian'", ["unknown_target"]),
    ],
)
async def test_a_refused_handoff_gives_the_model_a_reason_to_act_on(harness, target, reason, findings):
    run = await harness.run(AwsTeam(PlanAgent=[handing(target)]))

    assert f"Refused: {reason}. Hand off to {RETRIEVAL} or {NEWS}." in run.requests(PLAN)[1].text
    assert (run.route, run.findings, run.end.status) == (ONE_ROUND, findings, "completed")


async def test_a_model_that_insists_on_a_refused_handoff_is_routed_on(harness):
    run = await harness.run(AwsTeam(PlanAgent=handing(PLAN)))

    assert (len(run.requests(PLAN)), run.handoffs[1].made_by, run.route) == (3, "rule", ONE_ROUND)


async def test_the_reviewer_routes_by_its_score_alone(harness):
    run = await harness.run(AwsTeam(ReviewAgent=[handing(PLAN), scoring(90)]))

    assert run.requests(REVIEW)[0].tools == ["submit_review"]
    assert "Call submit_review" in run.requests(REVIEW)[1].text
    assert run.route == ONE_ROUND


async def test_with_no_feeds_the_news_agent_is_neither_offered_nor_visited(harness):
    run = await harness.run(AwsTeam(news=True), feeds=[])

    spec = run.requests(PLAN)[0].body["toolConfig"]["tools"][0]["toolSpec"]
    assert spec["inputSchema"]["json"]["properties"]["agent_name"]["enum"] == [RETRIEVAL]
    assert run.route == ONE_ROUND


async def test_a_context_key_written_twice_keeps_both_values(harness):
    plans = [handing(RETRIEVAL, context={"aim": aim}) for aim in ("the first aim", "the second aim")]
    run = await harness.run(AwsTeam(scores=(40, 90), PlanAgent=plans))

    given = run.requests(REVIEW)[1].text
    assert "the first aim" in given
    assert "the second aim" in given
