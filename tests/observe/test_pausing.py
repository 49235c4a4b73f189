"""Pausing before a handoff, and editing it."""

import threading

import pytest

from research.config.errors import UsageError
from research.run import events as ev
from research.run.controls import Edit
from tests.support.aws_team import AGENTS, NEWS, ORCHESTRATOR, PLAN, RETRIEVAL, REVIEW, AwsTeam
from tests.support.bedrock import Reply


async def paused_at(harness, source, target, script=None, **settings):
    """A run that pauses at each handoff, let through up to this one. It will not pause again."""
    pauses = harness.open(script, **settings).pauses
    pauses.mode = "each"
    run = harness.start()
    while ((handoff := (await run.until(ev.Paused)).handoff).source, handoff.target) != (source, target):
        pauses.release(None)
    pauses.mode = "never"
    return run, pauses


async def test_pausing_at_each_handoff_with_no_edit_changes_nothing(harness):
    plain = await harness.run(AwsTeam(scores=(40, 90), news=True))
    harness.session.pauses.mode = "each"
    run = harness.start()
    for expected in plain.handoffs:
        shown = (await run.until(ev.Paused)).handoff
        assert (shown.source, shown.target, run.state.running) == (expected.source, expected.target, [])
        harness.session.pauses.release(Edit(shown.target, shown.message, shown.context))
    await run.finish()

    for name in AGENTS[1:]:
        assert [each.text for each in run.requests(name)] == [each.text for each in plain.requests(name)]
    assert (run.end.answer, len(run.requests(ORCHESTRATOR))) == (plain.end.answer, 1), (
        "It drafts nothing early"
    )
    assert [each.made_by for each in run.handoffs] == [each.made_by for each in plain.handoffs]


async def test_pause_next_stops_once_at_the_handoff_that_comes_next(harness):
    planning = threading.Event()
    pauses = harness.open(AwsTeam(PlanAgent=Reply("A plan.", hold=planning))).pauses
    run = harness.start()
    await run.until(ev.ModelStarted, agent=PLAN)
    pauses.mode = "next"
    planning.set()

    paused = await run.until(ev.Paused)
    assert (paused.handoff.target, paused.targets) == (RETRIEVAL, (PLAN, RETRIEVAL, NEWS, REVIEW))
    assert run.requests(RETRIEVAL) == []
    pauses.release(None)
    await run.finish()

    assert (len(run.of(ev.Paused)), run.end.status) == (1, "completed")


async def test_an_edited_message_and_context_replace_the_models_for_everyone(harness):
    run, pauses = await paused_at(harness, PLAN, RETRIEVAL)
    pauses.release(Edit(RETRIEVAL, "Look at the quotas.", {"地域": "東京"}))
    await run.finish()

    given = run.requests(RETRIEVAL)[0].text
    assert "Handoff Message: Look at the quotas." in given
    assert "{'地域': '東京'}" in given
    assert not any("Search for SQS" in each.text or "phrases" in each.text for each in run.requests()[2:])
    assert (run.handoffs[1].made_by, run.end.status) == ("user", "completed")


async def test_the_user_may_choose_a_target_that_the_model_could_not(harness):
    run, pauses = await paused_at(harness, RETRIEVAL, REVIEW)
    pauses.release(Edit(PLAN, "Think again.", {}))
    await run.finish()

    assert run.route == [ORCHESTRATOR, PLAN, RETRIEVAL, PLAN, RETRIEVAL, REVIEW, ORCHESTRATOR]


async def test_redirecting_one_of_two_handoffs_to_the_reviewer_loses_neither(harness):
    run, pauses = await paused_at(harness, NEWS, REVIEW, AwsTeam(news=True))
    pauses.release(Edit(RETRIEVAL, "Check this launch.", {}))
    await run.finish()

    assert run.route == [ORCHESTRATOR, PLAN, RETRIEVAL, NEWS, RETRIEVAL, REVIEW, ORCHESTRATOR]
    assert all(handoff.receiver for handoff in run.state.handoffs)
    assert run.requests(REVIEW)[0].text.count(f"From {RETRIEVAL}: Looked for") == 2


async def test_the_orchestrators_call_can_be_reworded_and_sent_past_the_planner(harness):
    run, pauses = await paused_at(harness, ORCHESTRATOR, PLAN)
    pauses.release(Edit(RETRIEVAL, "FIFO quotas", {"region": "Tokyo"}))
    await run.finish()

    assert run.route == [ORCHESTRATOR, RETRIEVAL, REVIEW, ORCHESTRATOR]
    assert '<query>\nFIFO quotas\nContext: {"region": "Tokyo"}' in run.requests(RETRIEVAL)[0].text


async def test_the_return_can_carry_an_instruction_to_the_writer(harness):
    run, pauses = await paused_at(harness, REVIEW, ORCHESTRATOR)
    with pytest.raises(UsageError, match=f"Choose {ORCHESTRATOR}"):
        pauses.release(Edit(PLAN, "Again.", {}))
    pauses.release(Edit(ORCHESTRATOR, "Answer in one line.", {}))
    await run.finish()

    assert "Answer in one line." in run.requests(ORCHESTRATOR)[-1].text
    assert run.end.status == "completed"


async def test_paused_time_counts_against_no_limit(harness):
    await harness.run()
    run, pauses = await paused_at(harness, RETRIEVAL, REVIEW, limits={"run_seconds": 3, "visit_seconds": 3})
    # A second run, which hangs, is the clock: once it has met the limit, the first is past it too.
    harness.bedrock.script = AwsTeam(OrchestratorAgent=[Reply(hold=threading.Event())])
    assert "3 s for a" in (await harness.ask()).end.reason
    pauses.release(None)
    await run.finish()

    assert run.end.status == "completed"


@pytest.mark.parametrize("edge", [(ORCHESTRATOR, PLAN), (RETRIEVAL, REVIEW), (REVIEW, ORCHESTRATOR)])
async def test_stopping_while_paused_ends_the_run_and_the_next_question_works(harness, edge):
    run, pauses = await paused_at(harness, *edge)
    calls = len(run.requests())
    run.cancel()
    await run.finish()
    pauses.release(None)

    assert (run.end.status, run.state.paused, len(run.requests())) == ("cancelled", None, calls)
    assert (await harness.ask()).end.status == "completed"
