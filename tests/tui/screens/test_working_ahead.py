"""What the dashboard shows of work that is done ahead, and of a quick answer."""

import threading

import pytest

from tests.support.aws_team import QUESTION, RETRIEVAL, REVIEW, AwsTeam, agent_of, handing, scoring
from tests.support.harness import PATIENCE_SECONDS, happens
from tests.support.screen import SMALL, WIDE, dashboard


def held(reply):
    reply.hold = threading.Event()
    return reply


async def test_the_connection_the_search_and_its_passages_show_while_plan_thinks(harness):
    plan, connected, found = held(handing(RETRIEVAL)), threading.Event(), threading.Event()
    harness.knowledge.delays["initialize"] = lambda *_: connected.wait(PATIENCE_SECONDS) and 0
    harness.knowledge.delays["tools/call"] = lambda *_: found.wait(PATIENCE_SECONDS) and 0
    async with dashboard(harness.open(AwsTeam(PlanAgent=plan)), WIDE) as user:
        await user.ask(QUESTION)
        await user.sees("Plan is thinking", "#results")
        await user.sees("Connecting to AWS Knowledge", "#results")
        connected.set()
        await user.sees("Searching the sources", "#results")
        found.set()
        await user.sees("1 source so far", "#results")
        await user.sees("Plan is thinking", "#results")
        plan.hold.set()
        await user.ends("completed")

        await user.press("f3")
        await user.sees("· by rule", "#results")


async def test_a_draft_is_shown_only_once_its_review_has_passed(harness):
    review, written = held(scoring(90)), threading.Event()

    def answer(_):
        written.set()

    async with dashboard(harness.open(AwsTeam(answer=answer, **{REVIEW: review})), WIDE) as user:
        await user.ask(QUESTION)
        assert await happens(written)
        await user.sees("Orchestrator is writing ahead", "#results")
        await user.press("f3")
        await user.sees("✓ RetrievalAgent", "#results")
        assert "FIFO queue takes 300" not in user.text()
        review.hold.set()
        await user.sees("FIFO queue takes 300", "#results")

        assert user.find("Scored 90")[1] < user.find("OrchestratorAgent  visit 2")[1]

        await user.press("ctrl+l", "end", "right")
        await user.sees("began to write during the review", "#inspector")


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_one_key_sends_a_quick_answers_question_to_the_full_team(harness, size):
    async with dashboard(harness.open(team="aws-quick"), size) as user:
        await user.ask(QUESTION)
        await user.ends("completed")
        await user.sees("not reviewed", "#results")
        await user.sees("^g Full team", "Footer")
        quick = user.playback.state

        await user.press("ctrl+g")
        await user.until(lambda: user.playback.state is not quick)
        await user.ends("completed")
        full = user.playback.state
        assert (full.started.team, full.started.question, full.score) == ("aws", QUESTION, 90)
        assert full.sources[1].url == quick.sources[1].url
        await user.until(lambda: "Full team" not in user.text("Footer"))
        assert "not reviewed" not in user.text("#results")

        asked = len(harness.bedrock.requests)
        await user.ask("And with batching?")
        await user.ends("completed")
        assert user.playback.state.started.team == "aws-quick"
        assert REVIEW not in map(agent_of, harness.bedrock.requests[asked:])
