"""Findings inside an agent, and hints, on the screen."""

import pytest
from strands import tool
from strands.multiagent import Swarm

from tests.support.screen import SMALL, WIDE, dashboard
from tests.support.scripted import agent, calls, opened


@tool
def balance(account: str) -> str:
    """Looks up a balance."""
    raise ConnectionError("[/bold] the bank is down")


@pytest.mark.parametrize("size", [SMALL, WIDE])
async def test_a_fault_inside_a_lone_agent_is_in_view_and_opens_at_its_call(size):
    def teller():
        return agent("teller", calls("balance", account="A-7"), "You have 120 euros.", tools=[balance])

    with opened(teller) as session:
        async with dashboard(session, size) as user:
            await user.ask("How much have I got?")
            await user.ends("completed")
            await user.sees("⚠ 1 fault", "#log")
            await user.click("⚠ tool_failed in teller, call 1", "#log")
            await user.sees("Advice: Mend", "#inspector")
            await user.press("ctrl+y")
            for part in ("Advice:", "Call 1 of teller", '"A-7"', 'raise ConnectionError("[/bold] the bank'):
                assert part in user.app.clipboard


async def test_a_hint_is_worded_as_one_and_leaves_the_answer_in_view():
    with opened(lambda: Swarm([agent("triage", "It is Monday."), agent("legal")])) as session:
        async with dashboard(session, WIDE) as user:
            await user.ask("Which day is it?")
            await user.ends("completed")
            await user.until(lambda: user.dashboard.reading)
            await user.press("ctrl+l")
            await user.sees("never_ran in triage", "#inspector")

            assert "1 hint" in user.text("#log") and "⚠" not in user.text("#log")
