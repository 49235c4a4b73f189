"""The question box, and a run from Enter to its answer."""

import threading

import pytest
from textual import events

from research.config import limits
from research.config.settings import Settings
from research.engine.session import Session
from tests.support.aws_team import QUESTION, AwsTeam, handing, scoring
from tests.support.bedrock import Reply
from tests.support.harness import happens
from tests.support.reference import link_index
from tests.support.screen import SMALL, USUAL, dashboard

DENIED = Reply(error=("AccessDeniedException", "No."))


def held(reply):
    reply.hold = threading.Event()
    return reply


async def test_the_first_frame_has_every_pane_and_the_graph(harness):
    async with dashboard(harness.open()) as user:
        for title in ("Agents", "Handoffs", "Inspector", "Answer", "Ask"):
            assert title in user.text()
        assert "│ · Orchestrator ├┄┄┄┄" in user.text("#graph")
        assert user.app.focused is user.dashboard.question_box
        await user.sees("Bedrock us-east-1 (us) · docs ●")


@pytest.mark.parametrize("size", [USUAL, SMALL])
async def test_a_question_is_answered_and_followed_up(harness, size):
    async with dashboard(harness.open(), size) as user:
        await user.ask(QUESTION)
        await user.ends("completed")
        await user.sees("FIFO queue takes 300 requests", "#results")
        await user.panes()
        assert "Review ⇒ Orchestrator" in user.text("#log")
        assert "✓ Review 90" in user.text("#graph")
        assert user.app.focused is user.dashboard.question_box

        await user.ask("And with batching?")
        await user.ends("completed")
        assert QUESTION in harness.last_request().text
        await user.press("f6")
        await user.sees(f"❯ {QUESTION}", "#results")
        assert "run 1 of 2" in user.text("#results")

        await user.press("ctrl+n")
        await user.sees("Ask a question below")
        await user.ask("Something else")
        await user.ends("completed")
        assert QUESTION not in harness.last_request().text


async def test_with_no_account_an_example_brings_search_results(home, tmp_path_factory):
    link_index(home, tmp_path_factory)
    session = Session(Settings(offline=True))
    try:
        async with dashboard(session) as user:
            await user.sees("you get search results")
            await user.click("How big can /tmp be")
            await user.ends("completed")
            await user.sees("10,240 MB", "#answer")
            await user.press("tab")
            await user.sees("▌", "#cited")
    finally:
        session.close()


async def test_a_knowledge_server_that_is_down_is_said_on_screen(harness, home, tmp_path_factory):
    link_index(home, tmp_path_factory)
    harness.knowledge.stop()
    async with dashboard(harness.open()) as user:
        await user.sees("docs ✗●")
        assert "built-in" in user.dashboard.results.answer.plain


async def test_keys_typed_in_a_burst_arrive_in_order(harness):
    async with dashboard(harness.open(AwsTeam(PlanAgent=held(Reply())))) as user:
        await user.press("ctrl+l")
        for key in ("q", "1", "enter", "q", "2"):
            user.app.post_message(events.Key(key, "\r" if key == "enter" else key))
        await user.until(lambda: user.dashboard.question_box.text == "q2")
        assert user.playback.question == "q1"


async def test_a_pasted_question_arrives_whole_in_any_script(harness):
    async with dashboard(harness.open()) as user:
        await user.ask("SQS の上限は？\r\n二行目\rthird line")
        await user.ends("completed")
        assert "SQS の上限は？\n二行目\nthird line" in harness.bedrock.requests[0].text


async def test_a_paste_past_the_limit_is_refused(harness):
    async with dashboard(harness.open()) as user:
        await user.paste("x" * (limits.QUESTION_CHARACTERS + 1))
        await user.sees("100,000")
        assert user.dashboard.question_box.text == ""


async def test_earlier_questions_are_recalled_from_earlier_launches_too(harness):
    await harness.run(question="From last week")
    async with dashboard(harness.open()) as user:
        await user.ask("From today")
        await user.ends("completed")
        await user.press(*"draft", "up")
        assert user.dashboard.question_box.text == "From today"
        await user.press("up", "up")
        assert user.dashboard.question_box.text == "From last week"
        await user.press("down", "down")
        assert user.dashboard.question_box.text == "draft"


async def test_in_mid_run_the_active_node_is_lit_and_typing_goes_on(harness):
    review = held(scoring(90))
    async with dashboard(harness.open(AwsTeam(ReviewAgent=review))) as user:
        await user.ask(QUESTION)
        await user.sees("Retrieval → Review", "#log")
        await user.sees("━►┃", "#graph")
        first = user.text("#graph")
        await user.until(lambda: user.text("#graph") != first)
        await user.sees("esc Stop", "Footer")
        await user.press(*"next", "enter")
        await user.sees("A run is going")
        assert user.dashboard.question_box.text == "next"
        review.hold.set()
        await user.ends("completed")
        assert user.dashboard.question_box.text == "next"
        await user.until(lambda: "esc Stop" not in user.text("Footer"))


async def test_both_searchers_of_the_parallel_team_are_lit_at_once(harness):
    script = AwsTeam(RetrievalAgent=held(Reply("a")), WhatsNewSearchAgent=held(Reply("b")))
    async with dashboard(harness.open(script)) as user:
        await user.command("Switch team")
        await user.choose("aws-parallel")
        await user.sees("aws-parallel", "#header")
        await user.ask(QUESTION)
        await user.until(lambda: user.text("#graph").count("━►┃") == 2)


async def test_esc_ends_the_stream_and_the_next_question_works(harness):
    script = AwsTeam(answer=[Reply("Slowly, slowly. " * 2000, chunk=16, pause=0.02)])
    async with dashboard(harness.open(script)) as user:
        await user.ask(QUESTION)
        await user.sees("Slowly", "#results")
        await user.press("escape")
        await user.ends("cancelled")
        assert await happens(harness.last_request().hung_up)
        await user.sees("was not checked", "#results")
        await user.ask("Again")
        await user.ends("completed")


async def test_a_retry_counts_down_until_esc(harness):
    script = AwsTeam(PlanAgent=Reply(error=("ThrottlingException", "Slow down")))
    async with dashboard(harness.open(script, models={"retry_seconds": 50})) as user:
        await user.ask(QUESTION)
        await user.sees("Trying again in 4", "#results")
        assert "↻ Plan" in user.text("#graph")
        await user.press("escape")
        await user.ends("cancelled")


async def test_a_failed_question_comes_back_and_can_be_retried(harness):
    async with dashboard(harness.open(AwsTeam(answer=[DENIED] * 3))) as user:
        await user.ask(QUESTION)
        await user.ends("failed")
        assert "Orchestrator ✗" in user.text("#route-bar")
        assert user.dashboard.question_box.text == QUESTION
        assert "What was found" in user.dashboard.results.answer.plain
        calls = len(harness.bedrock.requests)
        await user.press("ctrl+t")
        await user.sees("completed", "#header")
        assert len(harness.bedrock.requests) == calls + 2
        assert user.dashboard.question_box.text == ""


async def test_a_team_that_needs_a_model_says_so_and_keeps_the_question(harness):
    async with dashboard(harness.open(team="chat", provider="extractive")) as user:
        await user.sees("needs a language model", "#results")
        await user.press(*"hi", "enter")
        await user.until(lambda: user.app.screen.query("Toast"))
        await user.until(lambda: user.dashboard.question_box.text == "hi")
        assert not user.dashboard.player.playbacks


async def test_resizing_in_mid_run_down_to_a_tiny_terminal(harness):
    plan = held(handing("RetrievalAgent"))
    async with dashboard(harness.open(AwsTeam(PlanAgent=plan))) as user:
        await user.ask(QUESTION)
        for size in (SMALL, (10, 3), (40, 12)):
            await user.pilot.resize_terminal(*size)
        await user.sees("Orchestrator ⇒ Plan", "#log")
        plan.hold.set()
        await user.ends("completed")
        await user.press("ctrl+o")
        await user.sees("300 requests")


async def test_ctrl_c_stops_then_clears_then_quits(harness):
    async with dashboard(harness.open(AwsTeam(PlanAgent=held(Reply())))) as user:
        await user.ask(QUESTION)
        await user.press("x", "ctrl+c")
        await user.ends("cancelled")
        await user.press("ctrl+c")
        assert (user.dashboard.question_box.text, user.app.return_code) == ("", None)
        await user.press("ctrl+c")
    assert user.app.return_code == 0
