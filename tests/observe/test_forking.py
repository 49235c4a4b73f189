"""Running again from a handoff, and retrying a run that failed."""

import re

import pytest

from research.config.errors import UsageError
from research.observe.forking import Fork
from research.run import events as ev
from research.run.controls import Edit, can_resume, retry_point
from research.store.files import read_run
from tests.support.aws_team import (
    AGENTS,
    ANSWER,
    NEWS,
    ORCHESTRATOR,
    PLAN,
    QUESTION,
    RETRIEVAL,
    REVIEW,
    VAGUE,
    AwsTeam,
)
from tests.support.bedrock import Reply
from tests.support.knowledge import PAGES
from tests.support.scripted import ROOT

EXPIRED = Reply(error=("ExpiredTokenException", "The token is expired"))


def bodies(run, after=0):
    """What the models were given after that handoff, but for the ids that the server gives to tool uses."""
    seq = run.handoffs[after - 1].seq if after else run.state.started.parent.inherited
    calls = (call for visit in run.state.visits for call in visit.calls if call.started.seq > seq)
    return [re.sub(r"tooluse_\d+", "", repr(run.state.request(call))) for call in calls]


@pytest.mark.parametrize("question", [QUESTION, VAGUE])
async def test_an_unedited_fork_at_any_handoff_makes_just_the_calls_that_came_after_it(harness, question):
    parent = await harness.run(AwsTeam(scores=(40, 90), news=True), question)
    stored = parent.stored()
    recorded = stored.path.read_bytes()
    assert len(parent.handoffs) == 11

    for number in range(1, 11) if question == QUESTION else (1, 6, 10):
        fork = await harness.fork(Fork.of(stored, number)).finish()

        assert bodies(fork) == bodies(parent, number), number
        assert (fork.route, fork.end.answer, fork.findings) == (parent.route, parent.end.answer, [])
        own = [each for each in fork.of(ev.ModelFinished) if not fork.state.is_inherited(each.seq)]
        assert fork.end.usage.output_tokens == sum(each.usage.output_tokens for each in own)
        link = fork.state.started.parent
        assert (link.run_id, link.handoff) == (parent.state.started.run_id, number)
    assert stored.path.read_bytes() == recorded


@pytest.mark.parametrize("question", [QUESTION, VAGUE])
async def test_a_fork_at_the_return_writes_again_and_this_time_knows_the_score(harness, question):
    parent = await harness.run(question=question)
    fork = await harness.fork(Fork.of(parent.stored(), 4)).finish()

    request, _ = fork.requests()
    assert ("Scored 90" in request.text, "Scored 90" in parent.requests(ORCHESTRATOR)[-1].text) == (
        True,
        False,
    )
    assert (fork.end.answer, fork.findings) == (parent.end.answer, [])
    assert fork.state.handoffs[-1].receiver is fork.state.latest[ORCHESTRATOR]


async def test_a_run_that_the_first_release_stored_can_be_forked_at_any_handoff(harness):
    stored = read_run(ROOT / "tests" / "fixtures" / "run-format-1.jsonl")
    state = stored.state()
    harness.open(AwsTeam(scores=(40, 90)))

    for handoff in state.handoffs:
        fork = await harness.fork(Fork.of(stored, handoff.number)).finish()

        assert [each.target for each in fork.handoffs] == [each.event.target for each in state.handoffs]
        assert handoff.event.message in fork.requests(handoff.event.target)[0].text
        assert (fork.end.status, fork.findings) == ("completed", [])


async def test_a_fork_of_a_fork_keeps_the_first_edit_and_repeats_nothing(harness):
    parent = await harness.run(AwsTeam(scores=(40, 90), news=True))
    edit = Edit(RETRIEVAL, "Look at the quotas.", {"地域": "東京"})
    child = await harness.fork(Fork.of(parent.as_run(), 2, edit)).finish()
    assert "Handoff Message: Look at the quotas." in child.requests()[0].text
    assert child.route == parent.route, "The handoff that was waiting still runs"

    for number in (2, 5, 10):
        grandchild = await harness.fork(Fork.of(child.stored(), number)).finish()

        assert bodies(grandchild) == bodies(child, number)
        assert grandchild.state.started.parent.run_id == child.state.started.run_id
        assert grandchild.handoffs[1].made_by == "user"


async def test_a_fork_to_another_agent_has_only_the_sources_found_up_to_then(harness):
    parent = await harness.run(AwsTeam(scores=(40, 90)))
    harness.bedrock.script = AwsTeam()
    fork = await harness.fork(Fork.of(parent.as_run(), 5, Edit(REVIEW, "Judge it as it is.", {}))).finish()

    assert [len(run.end.sources) for run in (parent, fork)] == [2, 1]
    assert PAGES[0]["context"] in fork.requests(REVIEW)[0].text
    assert len(fork.requests()) == 3


async def test_a_fork_of_a_follow_up_keeps_its_conversation_and_its_date(harness):
    first = await harness.run()
    parent = await harness.ask("And with batching?", first.state)
    path = parent.stored().path
    path.write_text(path.read_text().replace(parent.state.started.today, "2020-02-02"))
    fork = await harness.fork(Fork.of(parent.stored(), 2)).finish()

    today = parent.state.started.today
    assert bodies(fork) == [body.replace(today, "2020-02-02") for body in bodies(parent, 2)]


async def test_research_that_the_rule_began_can_be_forked(harness):
    parent = await harness.run(AwsTeam(OrchestratorAgent=["It takes 500 a second."]), VAGUE)

    for number in (1, 3):
        fork = await harness.fork(Fork.of(parent.stored(), number)).finish()
        assert bodies(fork) == bodies(parent, number)


@pytest.mark.parametrize("limits", [{"handoffs": 3}, {"model_calls": 7}])
async def test_a_run_that_met_a_limit_is_retried_with_a_fresh_budget(harness, limits):
    parent = await harness.run(AwsTeam(scores=(40, 90)), limits=limits)
    retry = await harness.fork(Fork.of(parent.stored(), retry_point(parent.state).number)).finish()

    assert (parent.end.status, retry.end.status, retry.findings) == ("partial", "completed", [])


async def test_a_fork_has_its_own_rounds(harness):
    parent = await harness.run(AwsTeam(scores=(40, 40, 90)), limits={"rounds": 2})
    fork = await harness.fork(Fork.of(parent.stored(), 5)).finish()

    assert (parent.end.status, fork.end.status, len(fork.of(ev.Review))) == ("partial", "completed", 3)


async def test_a_fork_at_the_return_does_not_hide_why_the_research_stopped(harness):
    parent = await harness.run(AwsTeam(scores=(40, 90)), limits={"handoffs": 3})
    fork = await harness.fork(Fork.of(parent.stored(), len(parent.handoffs))).finish()

    assert (fork.end.status, fork.end.reason) == ("partial", parent.end.reason)


@pytest.mark.parametrize(
    ("agent", "good_calls", "calls_left"),
    [(PLAN, 0, 7), (RETRIEVAL, 0, 6), (RETRIEVAL, 1, 6), (NEWS, 1, 4), (REVIEW, 0, 2), (ORCHESTRATOR, 0, 1)],
)
async def test_a_login_that_expires_costs_only_the_visit_that_it_broke(
    harness, agent, good_calls, calls_left
):
    team = AwsTeam(news=True, **{agent: [*[None] * good_calls, EXPIRED]})
    failed = await harness.run(team)
    assert (failed.end.status != "completed", f"{agent} failed on" in failed.end.reason) == (True, True)

    handoff = retry_point(failed.stored().state())
    retry = await harness.fork(Fork.of(failed.stored(), handoff.number)).finish()

    assert (handoff.event.target, len(retry.requests())) == (agent, calls_left + 1), "And the check"
    assert (retry.end.status, retry.end.written, retry.findings) == ("completed", ANSWER, [])
    assert retry.route[:6] == [*AGENTS, ORCHESTRATOR]


async def test_a_draft_that_was_dropped_is_not_where_a_run_went_wrong(harness):
    failed = await harness.run(AwsTeam(scores=(40, 90), ReviewAgent=[None, EXPIRED]))

    assert retry_point(failed.state).number == 6


async def test_a_run_that_failed_before_any_handoff_has_to_be_asked_again(harness):
    assert retry_point((await harness.run(lambda _: EXPIRED, VAGUE)).state) is None


async def test_a_run_whose_process_died_is_retried_from_its_last_handoff(harness):
    parent = await harness.run()
    path = parent.stored().path
    cut = parent.state.latest[REVIEW].seq + 1
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:cut]))
    stored = parent.stored()
    retry = await harness.fork(Fork.of(stored, retry_point(stored.state()).number)).finish()

    assert (stored.status, retry.end.status, len(retry.requests())) == ("interrupted", "completed", 3)


async def test_a_graph_is_resumed_at_its_call_and_return(harness):
    parent = await harness.run(team="aws-parallel")
    assert [can_resume(parent.state, handoff) for handoff in parent.state.handoffs] == [
        True,
        *[False] * 4,
        True,
    ]

    for number, calls in ((1, 8), (6, 2)):
        fork = await harness.fork(Fork.of(parent.stored(), number)).finish()
        assert (fork.end.status, len(fork.requests())) == ("completed", calls)


async def test_a_swarm_with_no_orchestrator_forks_too(harness):
    draft = "A partition takes 300 requests per second, and it keeps them in order."

    def script(request):
        return Reply(draft if request.system.startswith("You write") else "Fine.")

    parent = await harness.run(script, team="editorial")
    fork = await harness.fork(Fork.of(parent.stored(), 2)).finish()

    assert (bodies(fork), fork.end.written) == (bodies(parent, 2), draft)


async def test_a_fork_that_cannot_be_made_is_refused_with_the_reason(harness):
    stored = (await harness.run()).stored()
    with pytest.raises(UsageError, match="There is no handoff 0"):
        Fork.of(stored, 0)
    with pytest.raises(UsageError, match=f"Choose {PLAN} or {RETRIEVAL} or {NEWS} or {REVIEW}"):
        Fork.of(stored, 2, Edit(ORCHESTRATOR, "", {}))

    for team, reason in (("chat", f"no longer has {PLAN}"), ("aws-parallel", "not of the kind")):
        harness.session.switch_team(team)
        with pytest.raises(UsageError, match=reason):
            await harness.fork(Fork.of(stored, 2)).finish()


async def test_a_fork_that_cannot_put_a_secret_back_says_so(harness):
    stored = (await harness.run()).stored()
    target = stored.state().handoffs[1].event.target
    lacking, whole = [
        await harness.fork(Fork.of(stored, 2, Edit(target, message, {}))).finish()
        for message in ("Search with the key [redacted].", "Search again.")
    ]

    [notice] = [each.text for each in lacking.of(ev.Notice) if each.warning]
    assert notice.startswith(f"{target} is given “[redacted]” in the place of a secret")
    assert not [each for each in whole.of(ev.Notice) if each.warning]
