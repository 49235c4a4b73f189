"""Whichever limit stops a run is named, and what was found is still shown."""

import asyncio
import threading
from contextlib import suppress

import pytest

from research.analysis.findings.checks import AllChecks
from research.config.settings import Limits
from research.run import events as ev
from research.run.journal import Journal
from research.teams.rules.budget import Budget
from tests.support.aws_team import (
    ANSWER,
    NEWS,
    ORCHESTRATOR,
    RETRIEVAL,
    REVIEW,
    SEARCH,
    AwsTeam,
    calling,
    handing,
)
from tests.support.bedrock import Reply
from tests.support.harness import happens
from tests.support.knowledge import PAGES

FOREVER = Reply(hold=threading.Event())


def assert_stopped_by(run, limit):
    assert run.end.status == "partial"
    assert f"Stopped at the limit of {limit}." in run.end.reason
    assert limit in run.end.answer.partition("\n")[0]
    assert PAGES[0]["url"] in run.end.answer


async def warmed(harness, script, **limits):
    """Connecting and a first question's imports would count against a limit of seconds."""
    await harness.run()
    return await harness.run(script, limits=limits)


async def test_agents_that_pass_the_work_back_and_forth_stop_at_20_handoffs(harness):
    script = AwsTeam(WhatsNewSearchAgent=handing(RETRIEVAL), RetrievalAgent=[None, *[handing(NEWS)] * 20])
    run = await harness.run(script)

    assert_stopped_by(run, "20 handoffs (limits.handoffs)")
    assert sum(each.kind == "swarm" for each in run.handoffs) == 20
    assert run.end.written == ANSWER


async def test_an_agent_that_searches_for_ever_stops_at_40_calls_with_one_kept_for_the_answer(harness):
    searches = [calling(SEARCH, search_phrase=f"SQS FIFO throughput {number}") for number in range(40)]
    run = await harness.run(AwsTeam(RetrievalAgent=searches))

    assert_stopped_by(run, "40 model calls (limits.model_calls)")
    assert (len(run.requests()), run.end.written) == (40, ANSWER)
    assert run.state.latest[RETRIEVAL].outcome == "stopped"
    assert "<question>" in run.requests(RETRIEVAL)[-1].text, "A long visit keeps its start"


async def test_limits_that_a_healthy_run_just_meets_do_not_stop_it(harness):
    run = await harness.run(limits={"model_calls": 6, "handoffs": 2, "rounds": 1})

    assert run.end.status == "completed"


@pytest.mark.parametrize(
    ("limits", "named"),
    [({"tokens": 50_000}, "50,000 tokens (limits.tokens)"), ({"dollars": 0.05}, "$0.05 (limits.dollars)")],
)
async def test_past_a_spending_cap_no_model_is_called_and_the_passages_are_shown(harness, limits, named):
    dear = calling(SEARCH, search_phrase="SQS FIFO throughput", limit=1)
    dear.usage = {"inputTokens": 60_000}
    run = await harness.run(AwsTeam(RetrievalAgent=[dear]), limits=limits)

    assert_stopped_by(run, named)
    assert len(run.requests()) == 2
    assert PAGES[0]["context"] in run.end.answer


@pytest.mark.parametrize("team", ["aws", "aws-parallel", "aws-quick", "chat"])
async def test_under_a_dollar_cap_alone_a_model_with_no_price_is_never_called(harness, team):
    run = await harness.run(team=team, model="acme.unpriced-v1", limits={"dollars": 0.01})

    assert (run.end.status, run.requests()) == ("failed", [])
    assert "acme.unpriced-v1 is unknown" in run.end.reason and "Set limits.tokens" in run.end.reason


async def test_with_a_cap_on_tokens_too_it_runs_after_one_warning(harness):
    run = await harness.run(model="acme.unpriced-v1", limits={"dollars": 0.01, "tokens": 500_000})

    assert [(each.warning, "limits.dollars" in each.text) for each in run.of(ev.Notice)] == [(True, True)]
    assert (run.end.status, run.end.usage.cost_usd) == ("completed", None)


async def test_a_visit_that_hangs_is_ended_and_the_answer_is_still_written(harness):
    run = await warmed(harness, AwsTeam(ReviewAgent=FOREVER), visit_seconds=1.5)

    assert_stopped_by(run, f"1.5 s for a visit to {REVIEW} (limits.visit_seconds)")
    assert (run.state.latest[REVIEW].outcome, run.end.written) == ("stopped", ANSWER)


async def test_a_writer_that_never_ends_is_cut_off(harness):
    endless = Reply("word " * 100_000, pause=0.01)
    run = await warmed(harness, AwsTeam(answer=endless), visit_seconds=1.5)

    assert_stopped_by(run, f"1.5 s for a visit to {ORCHESTRATOR} (limits.visit_seconds)")
    assert await happens(run.requests(ORCHESTRATOR)[-1].hung_up)


async def test_a_run_that_takes_too_long_shows_its_passages(harness):
    run = await warmed(harness, AwsTeam(ReviewAgent=FOREVER), run_seconds=2.5)

    assert_stopped_by(run, "2.5 s for a run (limits.run_seconds)")
    assert PAGES[0]["context"] in run.end.answer


async def test_a_limit_met_before_anything_was_found_is_a_failure_that_names_it(harness):
    run = await harness.run(limits={"model_calls": 1})

    assert (run.end.status, run.end.answer) == ("failed", "")
    assert (
        run.end.reason
        == "Stopped at the limit of 1 model call (limits.model_calls). Raise it in the config file."
    )


@pytest.mark.parametrize("most", [2, 3, 4])
async def test_a_graph_never_takes_more_edges_than_the_limit(harness, most):
    run = await harness.run(AwsTeam(scores=(30,)), team="aws-parallel", limits={"handoffs": most})

    assert_stopped_by(run, f"{most} handoffs (limits.handoffs)")
    assert sum(each.kind == "edge" for each in run.handoffs) == {2: 2, 3: 2, 4: 4}[most]


async def test_work_that_swallows_a_cancel_is_cancelled_again():
    began = asyncio.Event()

    async def stubborn():
        began.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        await asyncio.Future()

    budget = Budget(Limits(), Journal(lambda _: None, None, AllChecks))
    task = asyncio.create_task(budget.within_run_time(stubborn()))
    await began.wait()
    task.cancel()
    await asyncio.wait([task], timeout=30)

    assert task.cancelled()
