"""Finding out what a handoff lost, on a user's own team."""

from itertools import pairwise

import pytest
from rich.cells import cell_len
from strands import tool
from strands.multiagent import Swarm

from tests.support.screen import SMALL, USUAL, WIDE, dashboard
from tests.support.scripted import HANG, agent, calls, hands, opened, team_file

DRAFT = " ".join(
    f"Sentence {word} of the draft explains how queues smooth out bursts." for word in "abcdefgh"
)
CONTEXT = {"topic": "queues", "facts": {"limit": 300}, "long": "word " * 40 + "finale"}


def newsroom(ending="I was never given the article."):
    writer = agent("writer", hands("editor", "Please edit.", CONTEXT, said=DRAFT), "Sent.")
    return Swarm([writer, agent("editor", ending, system_prompt="You edit articles.")])


@pytest.mark.parametrize("size", [USUAL, SMALL])
async def test_one_click_in_mid_run_shows_the_message_and_the_context(size):
    with opened(lambda: newsroom(HANG)) as session:
        async with dashboard(session, size) as user:
            await user.ask("Write")
            await user.click("⚠ not_forwarded", "#log")
            await user.sees("Not forwarded to editor", "#inspector")
            assert "━━┛" in user.text("#graph")
            await user.press("ctrl+o", "ctrl+o", "enter", "ctrl+o")
            await user.sees("Please edit.", "#inspector")
            await user.sees("▶ facts: 1 key", "#context")
            assert "topic: queues" in user.text("#context")
            await user.press("escape")
            assert user.playback.live, "Esc first undoes the zoom"


@pytest.mark.parametrize(("size", "enlarged"), [(SMALL, "inspector"), (WIDE, "log")])
async def test_in_a_small_terminal_zoom_enlarges_the_selected_handoff(size, enlarged):
    with opened(newsroom) as session:
        async with dashboard(session, size) as user:
            await user.ask("Write")
            await user.ends("completed")
            await user.press("ctrl+l", "right", "ctrl+o")

            assert user.dashboard.maximized.id == enlarged


async def test_the_three_views_can_be_searched_and_copied():
    with opened(newsroom) as session:
        async with dashboard(session, WIDE) as user:
            await user.ask("Write")
            await user.ends("completed")
            await user.press("ctrl+l")
            await user.sees("Please edit.", "#inspector")
            await user.click("long: ", "#context")
            await user.sees("finale", "#context")
            await user.press("ctrl+y")
            assert '"limit": 300' in user.app.clipboard and "tool use use_1_0" in user.app.clipboard

            await user.click("Received", "#inspector")
            await user.sees("You edit articles.", "#inspector")
            await user.press("ctrl+l", "ctrl+f", *"agent_name")
            await user.sees("1 of 2", "#inspector")
            await user.sees('"agent_name"', "#inspected")
            await user.press("enter")
            await user.sees("2 of 2", "#inspector")
            await user.press("escape", "ctrl+y")
            assert "Handoff Message: Please edit." in user.app.clipboard
            assert "Sentence a" not in user.app.clipboard

            await user.press("right")
            await user.sees("never reached editor", "#inspector")
            assert user.app.screen.get_style_at(*user.find("Sentence a", "#inspected")).underline


async def test_a_node_shows_its_agent():
    with opened(newsroom) as session:
        async with dashboard(session) as user:
            await user.ask("Write")
            await user.ends("completed")
            await user.click("writer", "#graph")
            await user.sees("Model  scripted", "#inspector")
            for figure in ("handoff_to_agent", "1 visit", "200 in, 20 out", "cost unknown"):
                assert figure in user.text("#inspector")
            await user.press("right")
            await user.until(lambda: user.lines("#inspected")[0].startswith("editor"))


async def test_every_call_of_a_visit_is_shown_with_its_reply_and_a_failed_tools_traceback():
    @tool
    def price() -> str:
        """Looks up the price."""
        raise KeyError("[/bold] no such item")

    def team():
        buyer = agent("buyer", calls("price", said="Let me look."), "There is no price.", tools=[price])
        return Swarm([agent("clerk", hands("buyer"), "Sent on."), buyer])

    with opened(team) as session:
        async with dashboard(session, WIDE) as user:
            await user.ask("Buy")
            await user.ends("completed")
            await user.press("f3")
            await user.sees('raise KeyError("[/bold] no such item")', "#activity")

            await user.press("ctrl+l", "up", "right")
            await user.sees("Call 1 of 2", "#inspector")
            await user.press("ctrl+y")
            story = ["Let me look.", "price failed", "Traceback", "Call 2 of 2", "There is no price."]
            assert sorted(story, key=user.app.clipboard.index) == story
            assert user.app.clipboard.count("User Request: Buy") == 1

            await user.click("clerk", "#graph")
            await user.sees("Model  scripted", "#inspector")
            await user.press("ctrl+y")
            assert "Call 2 of 2" in user.app.clipboard and "Sent on." in user.app.clipboard


async def test_a_loss_comes_with_advice_and_a_remark_is_only_dimmed():
    def team():
        writer = agent("writer", hands("editor", "Please edit.", said=DRAFT), "I have handed it over.")
        return Swarm([writer, agent("editor", "Edit what?")])

    with opened(team) as session:
        async with dashboard(session, WIDE) as user:
            await user.ask("Write")
            await user.ends("completed")
            await user.sees("Advice: ", "#inspector")
            await user.press("f3")
            await user.sees("Advice: ", "#activity")
            await user.click("Left behind", "#inspector")
            await user.sees("I have handed", "#inspector")
            lost, remark, plain = (
                user.app.screen.get_style_at(*user.find(text, pane))
                for text, pane in (
                    ("Sentence a", "#inspected"),
                    ("I have", "#inspected"),
                    ("I have", "#activity"),
                )
            )
            assert lost.underline and not remark.underline
            assert remark.dim or remark.color != plain.color


async def test_a_refused_handoff_has_a_row_and_prints_go_to_activity(tmp_path):
    source = """
noisy = tool(name="noisy", description="Prints.")(lambda: print("from the tool"))
team = Swarm([agent("a", calls("noisy"), hands("Editr"), "Done.", tools=[noisy]), agent("b")])
"""
    with opened(team_file(tmp_path, source)) as session:
        async with dashboard(session) as user:
            await user.ask("Go")
            await user.ends("completed")
            await user.click("unknown_target", "#log")
            await user.sees("Editr", "#inspector")
            await user.press("f3")
            await user.sees("print: from the tool", "#activity")


async def test_a_huge_context_opens_a_page_at_a_time():
    context = {"rows": [f"row {number}" for number in range(5000)]}
    with opened(Swarm([agent("a", hands("b", context=context), "Sent."), agent("b", "Done.")])) as session:
        async with dashboard(session) as user:
            await user.ask("Go")
            await user.ends("completed")
            await user.panes()
            await user.click("rows: 5,000 items", "#context")
            await user.press("end")
            await user.sees("199: row 199", "#context")
            await user.click("… more", "#context")
            await user.press("end")
            await user.sees("399: row 399", "#context")


@pytest.mark.parametrize("size", [WIDE, SMALL])
@pytest.mark.parametrize("count", [1, 3, 20])
async def test_japanese_names_line_up(size, count):
    names = [f"調査員{number}" for number in range(count)]
    team = [agent(name, hands(after, "次をお願いします"), "以上。") for name, after in pairwise(names)]
    with opened(
        Swarm([*team, agent(names[-1], "できました。")], max_handoffs=30, max_iterations=30)
    ) as session:
        async with dashboard(session, size) as user:
            await user.ask("キューについて教えて")
            await user.ends("completed")
            await user.sees("できました。")
            assert f"{names[-1]} ✓" in user.text("#route-bar")
            await user.panes()
            await user.click(names[count // 2], "#graph")
            await user.press("ctrl+o")
            await user.until(lambda: all(f"✓ {name}" in user.text("#graph") for name in names))
            assert {cell_len(line) for line in user.lines()} == {size[0]}
            await user.press("escape", "escape")
            for key in ("f3", "f5", "ctrl+l"):
                await user.press(key)
                assert {cell_len(line) for line in user.lines()} == {size[0]}
                assert all(line[-1] in "╮│╯" for line in user.lines()[1:-1])
