"""The checker's verdicts on the screen: in the status, beside each claim, and over each passage."""

import threading
from dataclasses import replace

import pytest

from tests.support.aws_team import CHECK, QUESTION, SEARCH, AwsTeam, judging
from tests.support.providers import serve  # noqa: F401
from tests.support.screen import SMALL, WIDE, dashboard

PAGES = [
    {
        "title": "Hiding",
        "url": "https://docs.aws.amazon.com/hide",
        "context": "A message is hidden for 30 seconds.",
    },
    {
        "title": "Retention",
        "url": "https://docs.aws.amazon.com/keep",
        "context": "Queues hold messages. The default is **4 days**. The maximum is 14 days. That is all.",
    },
]
ANSWER = """SQS keeps a message for 14 days by default [2]. The limit is 14 days [2].

| Setting | Value |
|-|-|
| Hidden for | 30 seconds [1] |

Your weekend fits into that [2][1]. It is free."""
VERDICTS = {
    "by default": {"verdict": "contradicted", "quote": "default is 4 days", "reason": "[b]14 is the maximum"},
    "The limit": {"verdict": "supported", "quote": "maximum is 14"},
    "weekend": {"verdict": "inferred", "reason": "2 days is under 4"},
    "free": "not_stated",
}


@pytest.mark.parametrize("size", [SMALL, WIDE])
async def test_each_citation_opens_its_own_verdict_and_the_sentence_that_it_rests_on(harness, size):
    harness.knowledge.results[SEARCH] = {"content": {"result": PAGES}}
    async with dashboard(harness.open(AwsTeam(answer=ANSWER, **{CHECK: judging(VERDICTS)})), size) as user:
        await user.ask(QUESTION)
        await user.ends("partial")
        if not user.dashboard.reading:
            await user.press("f2")
        await user.sees("5 of 5 claims checked, 2 marked", "#header")
        assert "Check ⚠" in user.text("#route-bar")
        assert "(inferred: 2 days is under 4)" in user.dashboard.results.answer.plain

        for verdict, sentence in [
            ("✗ Contradicted. [b]14 is the maximum", "▌ The default is 4 days."),
            ("✓ Supported. Judged by a model.", "▌ The maximum is 14 days."),
            ("It quoted nothing here", "▌ A message is hidden for 30 seconds."),
            ("∴ Inferred. 2 days is under 4", "Queues hold"),
            ("∴ Inferred. 2 days is under 4", "A message is hidden"),
        ]:
            await user.press("tab")
            await user.sees(verdict, "#verdict")
            await user.sees(sentence, "#cited")
        await user.press("tab")
        assert not user.dashboard.passage.verdict.display, "An entry in the list of sources is no claim"

        await user.press("escape")
        await user.click("Activity", "#results")
        await user.until(lambda: "⚠ Not in the sources. It is free." in user.dashboard.results.activity.plain)


async def test_an_answer_says_that_it_is_being_checked_until_it_has_been(harness):
    hold = threading.Event()
    script = AwsTeam(**{CHECK: lambda request: replace(judging()(request), hold=hold)})
    async with dashboard(harness.open(script)) as user:
        await user.ask(QUESTION)
        await user.sees("Check is checking each claim", "#answer")
        assert "300 requests" in user.text("#answer") and "checked" not in user.text("#header")
        hold.set()
        await user.sees("✓ completed · 1 of 1 claim checked", "#header")


async def test_a_local_reviewer_is_shown_with_its_word_and_never_with_a_score(harness, serve):  # noqa: F811
    script = AwsTeam(scores=(40,))
    serve("ollama", script)
    session = harness.open(script, provider="ollama", model="small", limits={"rounds": 1})
    async with dashboard(session, WIDE) as user:
        await user.ask(QUESTION)
        await user.ends("partial")
        await user.sees("Review did not find the question fully answered")
        if user.dashboard.reading:
            await user.press("f2")
        await user.sees("✗ partly answered", "#log")
        await user.click("Activity", "#results")
        activity = user.dashboard.results.activity
        await user.until(lambda: "Found the question partly answered, 1 gap" in activity.plain)

        assert "Scored" not in activity.plain and "Review 50" not in user.text()


async def test_the_marked_sentence_stays_in_view_when_the_terminal_is_resized(harness):
    filler = "\n\n".join(f"Queues hold messages of kind {number}. " * 6 for number in range(12))
    page = {**PAGES[1], "context": f"{filler}\n\nThe maximum is 14 days.\n\n{filler}"}
    harness.knowledge.results[SEARCH] = {"content": {"result": [page]}}
    script = AwsTeam(answer="The limit is 14 days [1].", **{CHECK: judging(VERDICTS)})
    async with dashboard(harness.open(script), WIDE) as user:
        await user.ask(QUESTION)
        await user.ends("completed")
        if not user.dashboard.reading:
            await user.press("f2")
        await user.press("tab")
        for size in (WIDE, SMALL, WIDE):
            await user.pilot.resize_terminal(*size)
            await user.until(lambda size=size: (user.dashboard.passage.region.x == 0) == (size == SMALL))
            await user.pilot.pause()
            await user.sees("▌ The maximum is 14 days.", "#cited")
