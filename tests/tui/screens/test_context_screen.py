"""An agent's context, call by call, on the screen."""

import pytest
from strands.agent.conversation_manager import SlidingWindowConversationManager as Window
from strands.multiagent import Swarm

from tests.support.crowded import IGNORE_WARNINGS, OVERFLOW, TASK, long_run, waiter
from tests.support.screen import SMALL, WIDE, dashboard
from tests.support.scripted import agent, ask, calls, hands, opened, waiting_for
from tui.screens.context import CallList

pytestmark = pytest.mark.filterwarnings(*IGNORE_WARNINGS)


def restaurant():
    cut = waiter(calls("fetch", lines=40), OVERFLOW, "No refund.")
    return Swarm([agent("host", hands("waiter", "See to this [/bold] guest."), "Sent."), cut])


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_a_finding_leads_to_the_call_and_to_the_text_that_was_cut(size):
    with opened(restaurant) as session:
        async with dashboard(session, size, await ask(restaurant, TASK)) as user:
            await user.press("f3", "end")
            await user.click("Show the context of call 3")
            await user.sees("Context of waiter · 3 calls")
            await user.sees("Result of fetch", "#call-text")
            assert all(text in user.text("#calls") for text in ("refused", "result of fetch cut unread"))
            assert all(text in user.text("#call-text") for text in ("characters", "counted", "never read"))

            await user.press("ctrl+f", *"9000 euros")
            await user.sees("The refund is 9000 euros.", "#call-text")
            await user.press("escape", "shift+tab", "up")
            await user.sees("gave the model nothing", "#call-text")
            assert "estimated" in user.text("#call-text")

            await user.press("up", "right")
            await user.sees("See to this [/bold] guest.", "#call-text")
            await user.press("a")
            await user.sees("Context of host · 2 calls")
            await user.press("escape")
            await user.until(lambda: not user.app.in_dialog)


async def test_an_agents_box_and_a_trail_lead_there_too():
    with opened(restaurant) as session:
        async with dashboard(session, WIDE, await ask(restaurant, TASK)) as user:
            await user.press("ctrl+l")
            await user.click("host", "#graph")
            await user.click("Show the context of its 2 calls", "#inspector")
            await user.sees("Context of host")
            await user.press("escape", "f10", *"9000 euros", "enter")
            await user.click("Cut before call 3 of waiter", "#inspector")
            await user.sees("Call 3", "#call-detail")


async def test_it_keeps_up_with_a_live_run(folder):
    with opened(waiting_for(folder / "go", "The code is 7731.")) as session:
        async with dashboard(session, SMALL) as user:
            await user.ask("Go")
            await user.until(lambda: user.playback.state.tool_calls)
            await user.press("ctrl+e")
            await user.sees("Context of a · 1 call")
            (folder / "go").touch()
            await user.sees("The code is 7731.", "#call-text")


async def test_what_left_between_two_turns_is_shown_and_followed_though_no_run_is_stored():
    chat = waiter("Noted.", "Soup.", "Satay.", conversation_manager=Window(2))
    with opened(chat, record=False) as session:
        async with dashboard(session, WIDE) as user:
            for question in (TASK, "A soup.", "What else?"):
                await user.ask(question)
                await user.ends("completed")
            await user.press("ctrl+e")
            await user.sees("Went  since the turn before", "#call-text")
            assert TASK in user.text("#call-text") and "▼" not in user.text("#call-text")
            await user.press("escape", "f10", *"peanuts", "enter")
            await user.sees("dropped before call 1 of waiter", "#inspector")


async def test_of_many_calls_only_those_in_view_are_drawn(monkeypatch):
    drawn, row = set(), CallList.row
    monkeypatch.setattr(CallList, "row", lambda self, item, width: drawn.add(item) or row(self, item, width))
    with opened(restaurant) as session:
        async with dashboard(session, WIDE, long_run(300, window=10)) as user:
            await user.press("ctrl+e")
            await user.sees("Call 6 ", "#call-detail")
            await user.press("end")
            await user.sees("Call 300 ", "#call-detail")
            x, y = user.find("▲", "#call-chart")
            user.clicks(x // 2, y)
            await user.until(lambda: "Call 1" in user.text("#call-detail"))
            await user.press("n")
            await user.sees("Call 6 ", "#call-detail")
    assert len(drawn) < 150
