"""A `--team` file that asks its user something."""

import os
import termios

import pytest

from tests.support.screen import dashboard
from tests.support.scripted import opened, team_file
from tests.support.terminal import in_terminal

HELPERS = """
import getpass
from strands.hooks import BeforeModelCallEvent
from strands.multiagent import GraphBuilder
from strands_tools.utils.user_input import get_user_input

def repeating(work):
    return lead(work, calls("work"), lambda request: f"Got {request.text.splitlines()[-1]}")

@tool(context=True)
def refund(tool_context) -> str:
    '''Refunds.'''
    return tool_context.interrupt("approval", reason={"amount": 64.9})

clerk = agent("clerk", calls("refund"), lambda request: f"Got {request.text.split()[-1]}", tools=[refund])

def in_a_graph(node):
    builder = GraphBuilder()
    builder.add_node(node, "clerk")
    return builder.set_max_node_executions(9).build()

"""


@pytest.fixture
def team(tmp_path):
    return lambda source: team_file(tmp_path, HELPERS + source)


async def test_input_is_answered_in_the_box_while_the_team_loads_and_in_a_tool(team):
    source = """
def team():
    name = input("Who are you? ")
    return repeating(lambda: repr([name, input("Delete [all]?\\n"), sys.stdin.readline()]))
"""
    with opened(team(source)) as session:
        async with dashboard(session) as user:
            await user.answer("Who are you?", "花子")
            await user.sees("lead", "#graph")
            await user.ask("Go.")
            await user.answer("Delete [all]?", " no ")
            await user.answer("waiting for input", "")
            await user.ends("completed")

            assert user.playback.state.finished.written == r"Got ['花子', ' no ', '\n']"
            await user.sees("Ask a follow-up", "#ask")


async def test_a_password_is_neither_shown_nor_stored(team):
    with opened(team('team = repeating(lambda: getpass.getpass("Token: "))')) as session:
        async with dashboard(session) as user:
            await user.ask("Go.")
            await user.sees("Token:", "#ask")
            await user.paste("half")
            await user.press("escape")
            await user.ends("cancelled")
            assert "half" not in user.text()

            await user.press("ctrl+n")
            await user.ask("Go.")
            await user.sees("Token:", "#ask")
            await user.paste("482913")
            await user.sees("•" * 6, "#ask")
            await user.press("enter")
            await user.ends("completed")

            assert user.playback.state.finished.written == "Got [redacted]"


async def test_the_consent_prompt_of_strands_tools_is_answered_too(team):
    source = 'team = repeating(lambda: get_user_input("<yellow>Proceed with the command?</yellow> [y/*]"))'
    with opened(team(source)) as session:
        async with dashboard(session) as user:
            await user.ask("Go.")
            await user.answer("Proceed with the command? [y/*]", "yes")
            await user.ends("completed")

            assert user.playback.state.finished.written == "Got yes"
            await user.sees("Ask a follow-up", "#ask")


async def test_a_run_that_waits_for_input_in_a_hook_can_be_stopped(team):
    source = """
team = agent("solo", "Never said.")
team.hooks.add_callback(BeforeModelCallEvent, lambda event: input("Go on? ") and None)
"""
    with opened(team(source)) as session:
        async with dashboard(session) as user:
            await user.ask("Go.")
            await user.sees("Go on?", "#ask")
            await user.press("escape")
            await user.ends("cancelled")

            await user.until(lambda: "Go on?" not in user.text("#ask"))


@pytest.mark.parametrize("made", ["clerk", "Swarm([clerk])", "in_a_graph(clerk)"])
async def test_an_interrupt_is_answered_in_the_box(team, made):
    with opened(team(f"team = {made}")) as session:
        async with dashboard(session) as user:
            await user.ask("Go.")
            await user.answer('approval: {"amount": 64.9}', "はい")
            await user.ends("completed")
            assert user.playback.state.finished.written == "Got はい"


def test_under_ask_prompts_are_answered_in_the_terminal(team):
    source = """
clerk.hooks.add_callback(BeforeModelCallEvent, lambda event: print(getpass.getpass("Token: ").upper()[:4]))
team = clerk
"""
    with in_terminal("ask", "Go.", "--team", team(source)) as (terminal, process):

        def asks_for_a_password(count):
            return terminal.shown.count(b"Token:") == count and not echoes()

        def echoes():
            return termios.tcgetattr(terminal.theirs)[3] & termios.ECHO

        terminal.until(lambda: asks_for_a_password(1))
        os.write(terminal.ours, b"open-sesame\n")
        terminal.until(lambda: b"approval" in terminal.shown and b"OPEN" in terminal.shown and echoes())
        os.write(terminal.ours, b"yes\n")
        terminal.until(lambda: asks_for_a_password(2))
        process.terminate()
        terminal.until(lambda: process.poll() is not None)

        assert (process.returncode, b"sesame" in terminal.shown, bool(echoes())) == (130, False, True)
