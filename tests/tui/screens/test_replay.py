"""The stored runs: listing, opening, playing and continuing them."""

from research.config import paths
from research.store.files import read_run
from tests.support.aws_team import ORCHESTRATOR, QUESTION, AwsTeam
from tests.support.screen import WIDE, dashboard


async def test_a_replay_draws_what_the_live_run_drew_and_uses_no_network(harness):
    panes = ("#route-bar", "#body")
    async with dashboard(harness.open(AwsTeam(news=True)), WIDE) as user:
        await user.ask(QUESTION)
        await user.ends("completed")
        live = [user.text(pane) for pane in panes]
    used = len(harness.bedrock.requests), len(harness.knowledge.requests)
    run = read_run(next(paths.runs_folder().iterdir()))
    # One row more, for the replay bar.
    async with dashboard(harness.open(), (160, 49), run) as user:
        await user.until(lambda: [user.text(pane) for pane in panes] == live)
    assert used == (len(harness.bedrock.requests), len(harness.knowledge.requests))


async def test_stepping_and_playing(harness):
    async with dashboard(harness.open(), run=(await harness.run()).stored()) as user:
        await user.sees("300 requests", "#answer")
        assert "━━━" in user.text("#replay-bar")
        await user.press("[", "[")
        await user.sees("Handoffs (3)")
        assert "━►┃" in user.text("#graph")
        assert "Handoff 3" in user.text("#inspector")
        assert "FIFO queue takes" not in user.text("#answer")
        await user.press("[", "[", "[", "]")
        await user.sees("Handoffs (1)")
        await user.press("+")
        await user.sees("2×", "#replay-bar")
        await user.press("space")
        await user.sees("completed", "#results")
        assert not user.dashboard.reading
        await user.click("Back", "#replay-bar")
        await user.sees("Handoff 4", "#inspector")
        assert not user.playback.over


async def test_a_stored_conversation_is_found_continued_and_deleted(harness):
    first = await harness.run(question="First about queues")
    await harness.ask("Second about limits", first.state)
    await harness.ask("Unrelated")
    async with dashboard(harness.open()) as user:
        await user.press("ctrl+r")
        await user.sees("3 runs")
        assert all(part in user.text("#run-list") for part in ("✓ completed", "aws", "90", "$0."))
        await user.sees("Open", "Footer")
        await user.press(*"LIMITS")
        await user.sees("1 of 3 runs")
        await user.press("enter")
        await user.sees("run 2 of 2", "#results")
        await user.ask("Third")
        await user.ends("completed")
        assert "First about queues" in harness.last_request().text

        await user.press("ctrl+r")
        await user.sees("4 runs")
        await user.press("down", "ctrl+d")
        await user.sees("Delete this run for good?")
        await user.press("y")
        await user.sees("3 runs")
        assert len(list(paths.runs_folder().iterdir())) == 3


async def test_an_interrupted_run_opens_and_a_stray_file_is_explained(harness):
    run = await harness.run()
    path, cut = run.stored().path, run.state.latest[ORCHESTRATOR].last_call.finished.seq - 1
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:cut]) + lines[cut][:9])
    (path.parent / "zz-notes.jsonl").write_text("shopping list\n")
    async with dashboard(harness.open()) as user:
        await user.press("ctrl+r")
        await user.sees("↯ interrupted")
        await user.press("enter")
        await user.until(lambda: "not a run file" in " ".join(n.message for n in user.app._notifications))
        await user.press("down", "enter")
        await user.sees("The program ended before this run did", "#results")
        # It stands beside the writer, or beside the checker if that had begun.
        assert any(f"{name} ■" in user.text("#route-bar") for name in ("Orchestrator", "Check"))
