"""What the rules do ahead of its turn: the start, the first search and the answer."""

import asyncio
import threading
from dataclasses import replace

import pytest
from strands.middleware import InvokeModelStage

from research.analysis.findings.checks import AllChecks
from research.observe.observation import Observation
from research.observe.pausing import PauseControl
from research.observe.reuse_plan import ReusePlan
from research.probe.patches import install
from research.run import events as ev
from research.run.journal import Journal
from research.teams.rules.orchestrator import EarlyDraft, plainly_needs_research
from tests.support.aws_team import (
    ANSWER,
    ORCHESTRATOR,
    PLAN,
    QUERY,
    QUESTION,
    RETRIEVAL,
    REVIEW,
    SEARCH,
    VAGUE,
    AwsTeam,
    handing,
    scoring,
)
from tests.support.bedrock import Reply
from tests.support.harness import PATIENCE_SECONDS, happens
from tests.support.knowledge import PAGES
from tests.support.scripted import ROOT, agent, command

TEAMS = ["aws", "aws-parallel"]
UNREVIEWED = "Words that no reviewer has passed. "


def held(reply):
    return replace(reply, hold=threading.Event())


def once_drafting(reply, draft):
    """The script for a reviewer who gives this reply once the writer has been asked, and for that writer."""
    asked = threading.Event()

    def review(_):
        assert asked.wait(PATIENCE_SECONDS)
        return reply

    return {REVIEW: [review], "answer": [lambda _: asked.set() or draft]}


@pytest.mark.parametrize(
    "question",
    [
        "How big can /tmp be in Lambda?",
        "is lambda regional",
        "Compare SQS and SNS",
        "Can you tell me how long SQS keeps a message?",
        "Lambdaの/tmpの上限を教えてください",
        "How do I rotate a certificate in Kubernetes?",
        "Hi Sam,\n\n1. How big may it be?\n2. Can it be renamed?\n\nThanks,\nDana",
    ],
)
def test_these_plainly_need_research(question):
    assert plainly_needs_research(question)


@pytest.mark.parametrize(
    "question", ["hi", "Are you OK?", "Are you Claude?", "what can I ask?", "こんにちは", VAGUE]
)
def test_these_are_left_to_the_orchestrator(question):
    assert not plainly_needs_research(question)


async def test_a_first_question_starts_by_rule_and_a_follow_up_does_not(harness):
    first = await harness.run()
    second = await harness.ask("And in SQS standard queues?", first.state)

    assert first.route == second.route == [ORCHESTRATOR, PLAN, RETRIEVAL, REVIEW, ORCHESTRATOR]
    assert [(run.handoffs[0].made_by, run.handoffs[0].message) for run in (first, second)] == [
        ("rule", QUESTION),
        ("model", QUERY),
    ]
    assert [len(run.state.visits[0].calls) for run in (first, second)] == [0, 1]


@pytest.mark.parametrize("team", TEAMS)
async def test_plan_does_not_wait_for_a_server_to_connect(harness, team):
    planned = threading.Event()
    harness.knowledge.delays["initialize"] = lambda _: planned.wait(PATIENCE_SECONDS) and None
    harness.open(team=team, sources={"connect_seconds": 600})
    run = harness.start()
    await run.until(ev.AgentFinished, agent=PLAN)
    assert not harness.knowledge.sent("tools/list")
    planned.set()
    await run.finish()

    assert (run.end.status, SEARCH in run.requests(RETRIEVAL)[0].tools) == ("completed", True)


@pytest.mark.parametrize("team", TEAMS)
async def test_passages_come_while_plan_thinks_and_the_searcher_is_handed_them(harness, team):
    plan = held(Reply("Look it up."))
    harness.open(AwsTeam(PlanAgent=plan, RetrievalAgent="That is enough."), team=team)
    run = harness.start()
    found = await run.until(ev.Evidence)
    assert ([visit.agent for visit in run.state.running], found.agent) == ([PLAN], RETRIEVAL)
    plan.hold.set()
    await run.finish()

    assert (run.end.status, run.findings, len(harness.knowledge.calls)) == ("completed", [], 1)
    assert PAGES[0]["title"] not in run.requests(PLAN)[0].text
    for name in (RETRIEVAL, REVIEW, ORCHESTRATOR):
        assert run.requests(name)[0].text.count(PAGES[0]["context"]) == 1


async def test_an_early_search_that_fails_leaves_the_searcher_to_search(harness, tmp_path):
    harness.knowledge.faults["tools/call"] = ["error"]
    (servers := tmp_path / "mcp.json").write_text(f'{{"wiki": {{"url": "{harness.knowledge.url}"}}}}')
    run = await harness.run(AwsTeam(RetrievalAgent="I only talk."), mcp_config=str(servers))

    assert "already searched" not in run.requests(RETRIEVAL)[0].text
    assert "a rule searched for it" in run.of(ev.Notice)[0].text
    assert (run.end.status, len(harness.knowledge.calls)) == ("completed", 2)


async def test_one_turns_searches_run_at_once_and_are_numbered_in_the_order_of_their_calls(harness):
    phrases = ["S3 Versioning", "S3 multipart upload", "SQS visibility timeout"]
    together, answered = threading.Barrier(3, timeout=PATIENCE_SECONDS), [threading.Event() for _ in phrases]

    def last_first(message):
        if (phrase := message["params"]["arguments"]["search_phrase"]) in phrases:
            together.wait()
            place = phrases.index(phrase)
            assert all(later.wait(PATIENCE_SECONDS) for later in answered[place + 1 :])
            answered[place].set()

    harness.knowledge.delays["tools/call"] = last_first
    searches = Reply(tools=[(SEARCH, {"search_phrase": phrase, "limit": 1}) for phrase in phrases])
    run = await harness.run(AwsTeam(RetrievalAgent=[searches]))

    assert [each.url for each in run.end.sources] == [PAGES[n]["url"] for n in (0, 3, 2, 1)]


async def test_a_page_that_is_read_in_the_turn_of_the_handoff_reaches_the_reviewer(harness):
    read = ("aws___read_documentation", {"requests": [{"url": PAGES[1]["url"]}]})
    run = await harness.run(AwsTeam(RetrievalAgent=Reply(tools=[*handing(REVIEW).tools, read])))

    assert (len(run.requests()), run.findings) == (5, [])
    assert all(PAGES[1]["context"] in run.requests(name)[0].text for name in (REVIEW, ORCHESTRATOR))


@pytest.mark.parametrize(
    ("team", "question"), [("aws", QUESTION), ("aws", VAGUE), ("aws-parallel", QUESTION)]
)
async def test_the_writer_starts_during_the_review_and_its_text_follows_the_score(harness, team, question):
    run = await harness.run(AwsTeam(**once_drafting(scoring(90), Reply(ANSWER))), question, team=team)
    writer, review, back = run.state.latest[ORCHESTRATOR], run.of(ev.Review)[0], run.state.handoffs[-1]

    assert writer.last_call.started.seq < review.seq < back.event.seq
    assert back.event.seq < min(each.seq for each in run.of(ev.Text) if each.agent == ORCHESTRATOR)
    assert (back.receiver, run.state.undelivered, run.route.count(ORCHESTRATOR)) == (writer, [], 2)
    assert (run.end.status, run.end.written, run.findings) == ("completed", ANSWER, [])


@pytest.mark.parametrize("team", TEAMS)
async def test_a_failing_score_hangs_up_on_the_draft_which_is_counted_and_never_stored(harness, team):
    endless = Reply(UNREVIEWED * 100_000, pause=0.002)
    run = await harness.run(AwsTeam(**once_drafting(scoring(40, "More."), endless)), team=team)
    [dropped] = [each for each in run.of(ev.ModelFinished) if each.stop_reason == "cancelled"]

    assert await happens(run.requests(ORCHESTRATOR)[0].hung_up)
    assert "no reviewer has" not in run.stored().path.read_text()
    assert dropped.usage.input_tokens > len(run.requests(ORCHESTRATOR)[0].text) / 4
    assert dropped.usage.cost_usd > 0
    assert run.end.usage.cost_usd == pytest.approx(sum(e.usage.cost_usd for e in run.of(ev.ModelFinished)))
    assert run.of(ev.Notice)[0].text.endswith("was dropped. Its tokens are an estimate.")
    assert (run.end.status, run.end.written, run.findings) == ("completed", ANSWER, [])


async def test_only_the_first_round_has_a_draft(harness):
    run = await harness.run(AwsTeam(scores=(30,)))

    assert (run.route.count(REVIEW), run.route.count(ORCHESTRATOR)) == (3, 3), "A start, a draft, the answer"


async def test_after_a_last_failing_score_the_answer_is_written_again_with_the_gaps(harness):
    script = AwsTeam(**once_drafting(scoring(40, "The price."), Reply(UNREVIEWED)))
    run = await harness.run(script, limits={"rounds": 1})

    assert ["The price." in each.text for each in run.requests(ORCHESTRATOR)] == [False, True]
    assert (run.end.status, run.end.written) == ("partial", ANSWER)


@pytest.mark.parametrize("ending", ["stop", "pause"])
async def test_stopping_or_pausing_during_the_review_drops_the_draft(harness, ending):
    review, endless = held(scoring(90)), Reply(UNREVIEWED * 100_000, pause=0.002)
    asked = threading.Event()
    pauses = harness.open(AwsTeam(ReviewAgent=review, answer=[lambda _: asked.set() or endless])).pauses
    run = harness.start()
    assert await happens(asked)
    if ending == "stop":
        run.cancel()
    else:
        pauses.mode = "next"
        review.hold.set()
        await run.until(ev.Paused)
        assert run.state.running == []
        pauses.release(None)
    await run.finish()

    assert await happens(run.requests(ORCHESTRATOR)[0].hung_up)
    assert "no reviewer has" not in run.stored().path.read_text()
    assert run.end.status == {"stop": "cancelled", "pause": "completed"}[ending]


async def test_no_draft_takes_the_call_that_is_kept_for_the_answer(harness):
    run = await harness.run(AwsTeam(scores=(40,)), limits={"model_calls": 5})

    assert (len(run.requests()), len(run.requests(ORCHESTRATOR)), run.end.written) == (5, 1, ANSWER)


async def test_a_run_that_reuses_pays_for_no_draft_that_it_drops(harness):
    first = await harness.run(AwsTeam(scores=(40, 90)))
    again = await harness.run(AwsTeam(scores=(40, 90)), plan=ReusePlan([first.as_run()]))

    assert (again.requests(), again.end.usage, again.end.answer) == ([], ev.Usage(), first.end.answer)


async def test_a_team_file_can_turn_it_all_off(harness, tmp_path):
    text = (ROOT / "research" / "teams" / "aws.toml").read_text()
    (team := tmp_path / "mine.toml").write_text(f"work_ahead = false\n{text}")
    run = await harness.run(team=str(team))

    assert (run.handoffs[0].made_by, len(harness.knowledge.calls)) == ("model", 1)
    assert run.state.visits[-1].seq > run.handoffs[-1].seq


async def test_a_team_with_no_orchestrator_gains_the_early_search(harness, tmp_path):
    (team := tmp_path / "mine.toml").write_text(
        'kind = "swarm"\n[agents.planner]\nprompt = "Plan."\n'
        '[agents.scout]\ntools = ["mcp"]\nprompt = "Find."\n'
    )
    plan = held(Reply("First the quota, then the rest.", chunk=5))
    harness.open(AwsTeam(**{"Plan.": plan, "Find.": ANSWER}), team=str(team))
    run = harness.start()
    await run.until(ev.Evidence)
    plan.hold.set()
    await run.finish()

    assert [call.text for call in run.state.visits[0].calls] == [plan.text]
    assert (run.end.status, run.end.written, run.findings) == ("completed", ANSWER, [])


@pytest.mark.parametrize(("reply", "tokens"), [(UNREVIEWED, (100, 10)), (OSError("Refused."), (0, 0))])
async def test_a_draft_that_had_ended_when_it_was_dropped_is_counted_exactly(reply, tokens):
    journal, ended = Journal(lambda _: None, None, AllChecks), asyncio.Event()

    async def notice_the_end(context, proceed):
        try:
            async for event in proceed(context):
                if "metadata" in event.get("event", ()):
                    ended.set()
                yield event
        finally:
            ended.set()

    install()
    writer = agent("writer", reply, callback_handler=None)
    draft = EarlyDraft(
        Observation(journal, PauseControl()), writer, [{"role": "user", "content": [{"text": "Go"}]}]
    )
    writer.add_middleware(InvokeModelStage, notice_the_end)
    await ended.wait()
    await draft.drop()

    assert (journal.state.usage.input_tokens, journal.state.usage.output_tokens) == tokens
    assert (journal.state.visits[0].prose, journal.state.activity[-1].text.endswith("dropped.")) == ("", True)


async def test_check_and_diff_pass_over_a_dropped_draft(harness):
    failed = await harness.run(AwsTeam(ReviewAgent=Reply(error=("ValidationException", "No."))))
    healthy = await harness.run()
    paths = [str(each.stored().path) for each in (failed, healthy)]

    assert "ReviewAgent failed, after" in command("check", paths[0]).stdout
    assert "(from ReviewAgent)" not in command("diff", *paths).stdout
