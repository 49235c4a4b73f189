"""The graph and the sequence on the screen: what a click or a key opens, and what stays in view."""

from contextlib import asynccontextmanager

from tests.support.routes import Story, long_story, team
from tests.support.screen import SMALL, WIDE, dashboard
from tui.rendering.graph_sequence import Sequence


def newsroom():
    """The writer hands to the editor three times, and the second of those loses something."""
    story = Story(team(["researcher", "writer", "editor", "legal"]))
    story.go("researcher", "writer", "editor", "writer", "editor").find()
    return story.go("editor", "writer", "editor")


@asynccontextmanager
async def showing(harness, story, size):
    async with dashboard(harness.open(), size) as user:
        user.dashboard.player.add(story)
        user.dashboard.draw()
        await user.drawn()
        yield user


async def goes_on(user):
    user.playback.seek_end()
    user.dashboard.draw()
    await user.drawn()


async def test_each_click_on_an_edge_opens_another_of_its_handoffs_and_the_fault_comes_first(harness):
    async with showing(harness, newsroom(), WIDE) as user:
        x, y = user.find("✓ writer", "#graph")
        head = user.lines()[y].index("►", x), y
        for number in (4, 6, 2):
            user.clicks(*head)
            await user.sees(f"Handoff {number}", "#inspector")

        await user.click("5 ─", "#graph")
        await user.sees("Handoff 5", "#inspector")


async def test_the_keyboard_steps_along_the_edges_and_opens_one(harness):
    async with showing(harness, newsroom(), SMALL) as user:
        await user.click("researcher", "#graph")
        await user.press("down", "down", "down", "up")
        assert "Handoff 2" in user.text("#inspector")
        await user.press("enter")
        assert user.dashboard.handoffs.inspector.has_focus_within


async def test_a_click_in_the_zoomed_graph_brings_the_inspector_back(harness):
    names = [f"agent{letter}" for letter in "abcdefghijklmno"]
    async with showing(harness, Story(team(names)).go(*names), SMALL) as user:
        small = user.lines("#graph")[1:-1]
        await user.press("f11", "f11", "ctrl+o")
        await user.sees("│ ✓ agenta", "#graph")
        await user.click("7", "#graph")
        await user.sees("Handoff 7", "#inspector")
        await user.until(lambda: len(user.lines("#graph")[1:-1]) == len(small))

        await user.press("ctrl+l")
        assert user.dashboard.handoffs.rows.has_focus and "7 agentg → agenth" in user.text("#log")


async def test_a_replay_takes_the_edges_back_and_leaves_the_boxes(harness):
    story = newsroom().end()
    async with showing(harness, story, WIDE) as user:
        await user.sees("never ran", "#graph")
        places = [user.find(name, "#graph") for name in story.state.shape.names]
        await user.command("Replay this run")
        await user.press("space")
        user.playback.seek(1)
        await user.press("]", "]")
        graph = user.text("#graph")
        assert "━►" in graph and "⚠" not in graph and "never ran" not in graph
        assert [user.find(name, "#graph") for name in story.state.shape.names] == places


async def test_the_sequence_shows_findings_and_opens_a_handoff(harness):
    story = newsroom().find("hint", agent="editor")
    async with showing(harness, story, WIDE) as user:
        await user.command("Sequence")
        await user.sees("hint: tool_failed in editor", "#graph")
        await user.click("not_forwarded", "#graph")
        assert "Handoff 4" in user.text("#inspector")
        await user.press("up", "enter")
        assert "Handoff 3" in user.text("#inspector") and user.dashboard.handoffs.inspector.has_focus_within

        await user.click("Agents", "#graph")
        assert "│ ✓ researcher" in user.text("#graph")


async def test_the_sequence_of_a_long_run_follows_it_and_draws_only_what_is_in_view(harness, monkeypatch):
    rows, draw = set(), Sequence.draw
    monkeypatch.setattr(Sequence, "draw", lambda self, row: rows.add(row) or draw(self, row))
    story = long_story()
    async with showing(harness, story, SMALL) as user:
        await user.press("f11")
        await user.sees("1000 ", "#graph")
        story.go("agent1", "agent2")
        await goes_on(user)
        await user.sees("agent1 → agent2", "#graph")
        assert len(rows) < 30

        await user.press("home")
        await user.sees("agent0 starts", "#graph")
        story.go("agent2", "agent3")
        await goes_on(user)
        assert "agent0 starts" in user.text("#graph")
        await user.press("up")
        await user.sees("1002 ", "#graph")


async def test_a_terminal_too_low_for_the_graph_gives_the_sequence_the_whole_screen(harness):
    async with showing(harness, newsroom(), (80, 14)) as user:
        await user.press("f11")
        await user.sees("not_forwarded", "#graph")
        await user.press("escape")
        await user.sees("Ask")
