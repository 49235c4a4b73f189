"""`aws-parallel`, and graphs in team files."""

import threading

from research.run import events as ev
from tests.support.aws_team import GAP, NEWS, ORCHESTRATOR, PLAN, RETRIEVAL, REVIEW, AwsTeam, scoring
from tests.support.bedrock import Reply
from tests.support.harness import happens

ENDLESS = Reply("word " * 100_000, chunk=5, pause=0.002)


def edges(run):
    return [(each.source, each.target) for each in run.handoffs if each.kind == "edge"]


async def test_both_searchers_stream_at_once_and_stopping_ends_both_streams(harness):
    harness.open(AwsTeam(RetrievalAgent=[ENDLESS], WhatsNewSearchAgent=[ENDLESS]), team="aws-parallel")
    run = harness.start()
    for name in (RETRIEVAL, NEWS) * 2:
        await run.until(ev.Text, agent=name)
    assert {visit.agent for visit in run.state.running} == {RETRIEVAL, NEWS}

    run.cancel()
    await run.finish()

    assert run.end.status == "cancelled"
    for name in (RETRIEVAL, NEWS):
        assert await happens(run.requests(name)[0].hung_up)
    assert (await harness.ask()).end.status == "completed"


async def test_stopping_gets_through_a_flood_of_chunks(harness):
    flood = Reply("word " * 100_000, chunk=5)
    harness.open(AwsTeam(RetrievalAgent=flood, WhatsNewSearchAgent=flood), team="aws-parallel")
    run = harness.start()
    await run.until(ev.Text, agent=RETRIEVAL)
    await run.until(ev.Text, agent=NEWS)
    run.cancel()
    await run.finish()

    assert run.end.status == "cancelled"
    for name in (RETRIEVAL, NEWS):
        assert await happens(run.requests(name)[0].hung_up)


async def test_review_waits_for_the_slower_branch_and_joins_once(harness):
    slow = threading.Event()
    harness.open(AwsTeam(RetrievalAgent=[None, Reply("Found the quota.", hold=slow)]), team="aws-parallel")
    run = harness.start()
    await run.until(ev.AgentFinished, agent=NEWS)
    slow.set()
    await run.finish()

    assert sorted(edges(run)) == [(PLAN, RETRIEVAL), (PLAN, NEWS), (RETRIEVAL, REVIEW), (NEWS, REVIEW)]
    crossed = {each.source: each.message for each in run.handoffs if each.target == REVIEW}
    assert crossed[RETRIEVAL] == "Found the quota."
    assert (run.route.count(REVIEW), run.end.status, run.findings) == (1, "completed", [])
    assert all(source.text in run.requests(REVIEW)[0].text for source in run.state.sources.values())


async def test_a_low_score_sends_the_work_back_through_both_branches(harness):
    run = await harness.run(AwsTeam(scores=(40, 90)), team="aws-parallel")

    assert [run.route.count(name) for name in (ORCHESTRATOR, PLAN, RETRIEVAL, NEWS, REVIEW)] == [
        3,
        2,
        2,
        2,
        2,
    ]
    assert (len(edges(run)), edges(run)[4]) == (9, (REVIEW, PLAN))
    assert GAP in run.requests(PLAN)[1].text
    assert (run.end.status, run.findings) == ("completed", [])


async def test_a_graph_that_never_passes_stops_after_three_rounds(harness):
    run = await harness.run(AwsTeam(scores=(40,)), team="aws-parallel")

    assert (run.route.count(REVIEW), run.end.status) == (3, "partial")
    assert "limits.rounds" in run.end.reason


async def test_a_branch_that_fails_is_named_and_ends_the_others_stream(harness):
    streaming = threading.Event()
    denied = Reply(error=("AccessDeniedException", "Not authorized"), hold=streaming)
    harness.open(AwsTeam(RetrievalAgent=[None, ENDLESS], WhatsNewSearchAgent=denied), team="aws-parallel")
    run = harness.start()
    await run.until(ev.Text, agent=RETRIEVAL)
    streaming.set()
    await run.finish()

    assert run.end.status == "partial"
    assert run.end.reason.startswith(f"{NEWS} failed on")
    assert await happens(run.requests(RETRIEVAL)[-1].hung_up)


async def test_uneven_branches_join_once_a_round_and_work_after_the_review_waits_for_a_pass(
    harness, tmp_path
):
    names = ["start", "short", "long", "longer", "join", "publish"]
    team = tmp_path / "uneven.toml"
    team.write_text(
        'kind = "graph"\n'
        'edges = [["start", "short"], ["start", "long"], ["long", "longer"], ["short", "join"],\n'
        '  ["longer", "join"], ["join", "judge"], ["judge", "start"], ["judge", "publish"]]\n'
        + "".join(f'[agents.{name}]\nprompt = "{name}"\n' for name in names)
        + '[agents.judge]\nprompt = "judge"\ntools = ["submit_review"]\n'
    )
    script = AwsTeam(judge=[scoring(10, GAP), scoring(90)], **{name: f"Text of {name}." for name in names})
    run = await harness.run(script, team=str(team))

    assert [run.route.count(name) for name in names] == [2, 2, 2, 2, 2, 1]
    for request in run.requests("join"):
        assert "From short:" in request.text
        assert "From longer:" in request.text
    assert (run.end.status, run.end.answer) == ("completed", "Text of publish.")


async def test_the_graph_runs_with_no_language_model(harness):
    run = await harness.run(
        question="What is the SQS visibility timeout?", team="aws-parallel", provider="extractive"
    )

    assert (run.end.status, run.requests()) == ("completed", [])
    assert "Search results, not an answer" in run.end.answer
    assert "30 seconds" in run.end.answer


async def test_nineteen_branches_all_run_at_once(harness, tmp_path):
    names = [f"n{number}" for number in range(19)]
    team = tmp_path / "wide.toml"
    team.write_text(
        f'kind = "graph"\nedges = {[["start", name] for name in names]}\n'
        + "".join(f'[agents.{name}]\nprompt = "Work."\n' for name in ["start", *names])
    )
    all_asked = threading.Event()

    def script(_):
        if len(harness.bedrock.requests) == 20:
            all_asked.set()
        return Reply("Done.", hold=all_asked if len(harness.bedrock.requests) > 1 else None)

    assert (await harness.run(script, team=str(team))).end.status == "completed"
