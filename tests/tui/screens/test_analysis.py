"""Following a fact, comparing runs and seeing what was reused, on the screen."""

import pytest
from msgspec import structs
from strands.multiagent import Swarm

from research.run import events as ev
from research.run.state import Run
from tests.support.screen import SMALL, WIDE, dashboard, watching
from tests.support.scripted import HANG, agent, ask, hands, lead, opened, waiting_for
from tui.rendering.wording import progress


def shop(message="Please approve.", ending="Approve what?"):
    buyer = agent("buyer", hands("checker", "A tin is 64.9 [/bold] yen.", said="Tins are 64.9 yen."), "Sent.")
    return Swarm([buyer, agent("checker", hands("approver", message), "Sent."), agent("approver", ending)])


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_a_typed_fact_lights_its_path_until_escape(size):
    with opened(lambda: shop(ending=HANG)) as session:
        async with dashboard(session, size) as user:
            await user.ask("Buy tea")
            await user.sees("Please approve.", "#log")
            await user.press("f10")
            await user.sees("Follow a fact")
            await user.press(*"64.9 [/bold]", "enter")
            await user.sees("Stopped at    handoff 2, checker → approver", "#inspector")
            assert all(part in user.text("#graph") for part in ("◆ buyer", "◆ checker", "◇ approver", "━►│"))
            assert "─ 2 ──✗" in user.text("#graph")
            await user.press("escape")
            await user.until(lambda: "◆" not in user.text())
            assert user.playback.live, "Esc clears the path before it stops the run"


async def test_a_selection_or_a_search_is_followed_without_asking(folder):
    with opened(shop) as session:
        async with dashboard(session, WIDE) as user:
            await user.ask("Buy tea")
            await user.ends("completed")
            await user.press("f3")
            await user.sees("Tins are 64.9", "#activity")
            x, y = user.find("64.9 yen", "#activity")
            await user.pilot.mouse_down(offset=(x, y))
            await user.pilot.hover(offset=(x + 3, y))
            await user.pilot.mouse_up(offset=(x + 3, y))
            await user.command("Follow")
            await user.sees("“64.9”", "#inspector")

            await user.click("Left behind at handoff 2", "#inspector")
            await user.sees("Handoff 2", "#inspector")
            await user.press("escape")
            await user.sees("First in", "#inspector")

            await user.press("ctrl+f", *"coffee", "f10")
            await user.sees("“coffee” appears nowhere", "#inspector")
            await user.command("Export report")
            await user.sees("Saved")
            assert "## Handoffs" in (folder / "buy-tea.report.md").read_text("utf-8")


async def test_the_trail_keeps_up_with_a_live_run(folder):
    with opened(waiting_for(folder / "go", "The code is 7731.")) as session:
        async with dashboard(session, WIDE) as user:
            await user.ask("Go")
            await user.until(lambda: user.playback.state.tool_calls)
            await user.press("f10", *"7731", "enter")
            await user.sees("appears nowhere", "#inspector")
            (folder / "go").touch()
            await user.sees("Given to      a", "#inspector")


async def test_a_fact_is_followed_in_a_watched_program(project):
    script = project.script('Swarm([agent("a", hands("b", said="It is 7731."), "Sent."), echo("b")])("Go")')
    async with watching(script) as user:
        await user.ends("completed")
        await user.press("f10", *"7731", "enter")
        await user.sees("handoff 1, a → b", "#inspector")
        await user.press("escape")
        await user.until(lambda: "◆" not in user.text())


async def test_two_runs_are_compared_from_the_list():
    await ask(shop, "Buy tea")
    await ask(shop("Please approve 64.9."), "Buy tea")
    with opened(shop) as session:
        async with dashboard(session, SMALL) as user:
            await user.press("ctrl+r")
            await user.sees("2 runs")
            await user.press("ctrl+t", "down")
            await user.sees("Choose the run to compare")
            await user.press("enter")
            await user.sees("first part at checker's reply", "#diff")
            assert "{+64.9+}" in user.text("#diff")
            await user.press("escape")
            await user.sees("2 runs")


async def test_what_was_reused_is_marked_everywhere():
    paid = await ask(lead(lambda: "Worked."))
    marks = {
        ev.RunStarted: {"run_id": "again", "reuses": paid.started.run_id},
        ev.ModelFinished: {"reused": True, "usage": ev.Usage()},
        ev.ToolFinished: {"reused": True},
    }
    run = Run([structs.replace(event, **marks.get(type(event), {})) for event in paid.events], "completed")
    assert {"  lead: reply reused", "    result of work reused"} <= set(map(progress, run.events))
    with opened(shop) as session:
        async with dashboard(session, WIDE, run) as user:
            await user.sees("3 reused", "#header")
            await user.press("f3")
            await user.sees("work {}  reused", "#activity")
            await user.press("f5")
            await user.sees("□  ", "#timeline")
            await user.click("lead", "#route-bar")
            await user.sees("tool_use · reused", "#inspector")
            await user.command("Diff")
            await user.sees("do not part", "#diff")
            assert "calls made 2 0 │ │ calls reused – 2" in " ".join(user.text("#diff").split())
