"""The stored runs: listing, opening, playing and continuing them."""

import copy

from hypothesis import given
from hypothesis import strategies as st

from research import paths
from research.runs.files import read_run
from tests.support.aws_team import QUESTION, AwsTeam
from tests.support.screen import WIDE, dashboard
from tui.tape import Tape


async def test_live_and_replay_reach_the_same_state_by_any_route(desk):
    watched = await desk.run(AwsTeam(scores=(50, 90), news=True))
    live, states = Tape(watched.state.shape, QUESTION), []
    for event in watched.events:
        live.append(event)
        states.append(copy.deepcopy(live.state))
    moves = st.integers(-5, len(states) + 5) | st.booleans() | st.floats(0, 0.1)

    @given(st.lists(moves, max_size=12))
    def reaches_them(route):
        tape = Tape.of(watched.stored())
        for move in route:
            {int: tape.seek, bool: tape.step, float: tape.play}[type(move)](move)
            assert tape.state == states[tape.position - 1]

    reaches_them()


async def test_a_replay_draws_what_the_live_run_drew_and_uses_no_network(desk):
    panes = ("#graph", "#body")
    async with dashboard(desk.open(AwsTeam(news=True)), WIDE) as user:
        await user.ask(QUESTION)
        await user.ends("completed")
        live = [user.text(pane) for pane in panes]
    used = len(desk.bedrock.requests), len(desk.knowledge.requests)
    run = read_run(next(paths.runs_folder().iterdir()))
    # One row more, for the replay bar.
    async with dashboard(desk.open(), (160, 49), run) as user:
        await user.until(lambda: [user.text(pane) for pane in panes] == live)
    assert used == (len(desk.bedrock.requests), len(desk.knowledge.requests))


async def test_stepping_and_playing(desk):
    async with dashboard(desk.open(), run=(await desk.run()).stored()) as user:
        await user.sees("300 requests", "#answer")
        await user.press("[", "[")
        await user.sees("Handoffs (3)")
        assert "┗━►┃" in user.text("#graph")
        assert "Handoff 3" in user.text("#inspector")
        assert "FIFO queue takes" not in user.text("#answer")
        await user.press("[", "[", "[", "]")
        await user.sees("Handoffs (1)")
        await user.press("+")
        await user.sees("2×", "#transport")
        await user.press("space")
        await user.sees("completed", "#reader")
        await user.click("Back", "#transport")
        await user.sees("Handoff 4", "#inspector")
        assert not user.tape.over


async def test_a_stored_conversation_is_found_continued_and_deleted(desk):
    first = await desk.run(question="First about queues")
    await desk.ask("Second about limits", first.state)
    await desk.ask("Unrelated")
    async with dashboard(desk.open()) as user:
        await user.press("ctrl+r")
        await user.sees("3 runs")
        assert all(part in user.text("#run-list") for part in ("✓ completed", "aws", "90", "$0."))
        await user.press(*"LIMITS")
        await user.sees("1 of 3 runs")
        await user.press("enter")
        await user.sees("run 2 of 2", "#reader")
        await user.ask("Third")
        await user.ends("completed")
        assert "First about queues" in desk.bedrock.requests[-1].text

        await user.press("ctrl+r")
        await user.sees("4 runs")
        await user.press("down", "ctrl+d")
        await user.sees("Delete this run for good?")
        await user.press("y")
        await user.sees("3 runs")
        assert len(list(paths.runs_folder().iterdir())) == 3


async def test_an_interrupted_run_opens_and_a_stray_file_is_explained(desk):
    path = (await desk.run()).stored().path
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:-3]) + lines[-3][:9])
    (path.parent / "zz-notes.jsonl").write_text("shopping list\n")
    async with dashboard(desk.open()) as user:
        await user.press("ctrl+r")
        await user.sees("↯ interrupted")
        await user.press("enter")
        await user.until(lambda: "not a run file" in " ".join(n.message for n in user.app._notifications))
        await user.press("down", "enter")
        await user.sees("The program ended before this run did", "#reader")
        assert "■ Orchestrator" in user.text("#graph")
