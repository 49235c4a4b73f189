"""A `--team` file that asks its user something."""

import getpass
import sys

import pytest
from strands import tool
from strands.hooks import BeforeModelCallEvent
from strands.multiagent import GraphBuilder, Swarm
from strands_tools.utils.user_input import get_user_input

from tests.support.screen import dashboard
from tests.support.scripted import agent, calls, lead, opened


def repeating(work):
    return lead(work, calls("work"), lambda request: f"Got {request.text.splitlines()[-1]}")


async def test_input_is_answered_in_the_box_while_the_team_loads_and_in_a_tool():
    def build():
        name = input("Who are you? ")
        return repeating(lambda: repr([name, input("Delete [all]?\n"), sys.stdin.readline()]))

    with opened(build) as session:
        async with dashboard(session) as user:
            await user.answer("Who are you?", "花子")
            await user.sees("lead", "#graph")
            await user.ask("Go.")
            await user.answer("Delete [all]?", " no ")
            await user.answer("waiting for input", "")
            await user.ends("completed")

            assert user.playback.state.finished.written == r"Got ['花子', ' no ', '\n']"
            await user.sees("Ask a follow-up", "#ask")


async def test_a_password_is_neither_shown_nor_stored():
    with opened(repeating(lambda: getpass.getpass("Token: "))) as session:
        async with dashboard(session) as user:
            await user.ask("Go.")
            await user.sees("Token:", "#ask")
            await user.paste("open-sesame")
            await user.sees("•" * 11, "#ask")
            await user.press("enter")
            await user.ends("completed")

            assert user.playback.state.finished.written == "Got [redacted]"


async def test_the_consent_prompt_of_strands_tools_is_answered_too():
    @tool
    def risky() -> str:
        """Ask first."""
        return get_user_input("<yellow>Proceed with the command?</yellow> [y/*]")

    team = agent("solo", calls("risky"), lambda request: f"Got {request.text[-3:]}", tools=[risky])
    with opened(team) as session:
        async with dashboard(session) as user:
            await user.ask("Go.")
            await user.answer("Proceed with the command? [y/*]", "yes")
            await user.ends("completed")

            assert user.playback.state.finished.written == "Got yes"
            await user.sees("Ask a follow-up", "#ask")


async def test_a_run_that_waits_for_input_in_a_hook_can_be_stopped():
    team = agent("solo", "Never said.")
    team.hooks.add_callback(BeforeModelCallEvent, lambda event: input("Go on? ") and None)
    with opened(team) as session:
        async with dashboard(session) as user:
            await user.ask("Go.")
            await user.sees("Go on?", "#ask")
            await user.press("escape")
            await user.ends("cancelled")

            assert "Go on?" not in user.text("#ask")


@tool(context=True)
def refund(tool_context) -> str:
    """Refunds."""
    return tool_context.interrupt("approval", reason={"amount": 64.9})


def in_a_graph(node):
    builder = GraphBuilder()
    builder.add_node(node, "clerk")
    return builder.set_max_node_executions(9).build()


@pytest.mark.parametrize(
    "team", [lambda it: it, lambda it: Swarm([it]), in_a_graph], ids=["agent", "swarm", "graph"]
)
async def test_an_interrupt_is_answered_in_the_box(team):
    clerk = agent("clerk", calls("refund"), lambda request: f"Got {request.text.split()[-1]}", tools=[refund])
    with opened(team(clerk)) as session:
        async with dashboard(session) as user:
            await user.ask("Go.")
            await user.answer('approval: {"amount": 64.9}', "はい")
            await user.ends("completed")
            assert user.playback.state.finished.written == "Got はい"
