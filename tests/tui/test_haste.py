"""Input that comes faster than the screen can follow, and a screen with next to no room."""

import asyncio

import pytest
from textual import events
from textual.widgets import Input

from research.run.events import Handoff
from research.store.files import read_run
from tests.support.aws_team import QUESTION
from tests.support.screen import SMALL, dashboard
from tests.support.scripted import ROOT, agent, opened
from tui.screens.dashboard import DashboardScreen
from tui.screens.editor import HandoffEditor, PauseEditor

STORED = ROOT / "tests" / "fixtures" / "run-format-1.jsonl"


@pytest.fixture
async def user():
    with opened(agent("a")) as session:
        async with dashboard(session, SMALL, read_run(STORED)) as user:
            await user.until(lambda: user.playback.over)
            yield user


async def test_keys_that_come_at_once_keep_their_order_in_every_box(user):
    boxes = {
        "question": [],
        "finder": ["ctrl+f"],
        "palette": ["ctrl+p"],
        "runs": ["ctrl+r"],
        "follow": ["f10"],
        "editor": ["ctrl+l", "ctrl+g"],
    }
    for name, opening in boxes.items():
        user.burst(*opening, *"保持時", "backspace", *"間", "left", *"期", "right", *"!?", "backspace")
        await user.caught_up()
        box = user.app.focused
        assert (box.value if isinstance(box, Input) else box.text).startswith("保持期間!"), name
        assert (box is user.dashboard.question_box) == (name == "question")
        user.burst("escape")


async def test_enter_close_behind_the_letters_runs_the_command_that_they_name(user):
    user.burst("ctrl+p", *"Theme", "enter", *"nord", "enter")
    await user.until(lambda: user.app.theme == "nord")


async def test_a_widget_that_is_stuck_does_not_take_the_keyboard_with_it(user, monkeypatch):
    monkeypatch.setattr("tui.workarounds._LONGEST_HOLD_SECONDS", 0.01)
    freed = asyncio.Event()
    for _ in range(3):
        user.dashboard.graph.call_later(freed.wait)
    user.burst("f3", "f5")
    await user.caught_up()
    freed.set()
    assert user.dashboard.results.tab == "Timeline"


async def test_a_paused_handoff_is_sent_on_before_its_editor_is_up(harness):
    async with dashboard(harness.open(), SMALL) as user:
        user.burst("ctrl+p", *"Pause before each", "enter", *QUESTION, "enter")
        await user.sees("OrchestratorAgent → PlanAgent")
        await user.press("f8")
        user.burst("f8", "ctrl+g")
        await user.sees("PlanAgent → RetrievalAgent")
        await user.click("Pause again: yes")
        await user.press("ctrl+g")
        await user.ends("completed")

        def go_on(screen):
            if isinstance(screen, PauseEditor):
                user.burst(*"Now ", "ctrl+g")

        user.app.screen_change_signal.subscribe(user.app, go_on, immediate=True)
        # An f8 after the question could come too late on a busy machine, when the last handoff is past.
        user.app.controller.action_pause("next")
        user.burst(*QUESTION, "enter")
        await user.sees("run 2 of 2")
        await user.ends("completed")
        assert any(handoff.event.message.startswith("Now ") for handoff in user.playback.state.handoffs)


async def test_a_toast_and_a_palette_row_take_a_fast_double_click(user, folder):
    user.app.notify("Click me")
    await user.sees("Click me")
    spot, toast = user.find("Click me"), user.app.screen.query_one("Toast")
    with user.app.batch_update():  # No frame is drawn between the clicks.
        user.clicks(*spot)
        await asyncio.wait([toast.task])
        user.clicks(*spot)
        await user.caught_up()
    await user.until(lambda: "Click me" not in user.text())

    user.burst("ctrl+p", *"Export trace")
    await user.sees("Save each handoff")
    await user.until(lambda: "Export report" not in user.text())
    user.clicks(*user.find("Save each handoff"), times=2)
    await user.sees("Saved")
    assert len([path for path in folder.iterdir() if path.is_file()]) == 1


async def test_a_toast_is_shown_once_however_often_it_comes_and_gives_way_to_the_help(user):
    await user.press("ctrl+y", "f9", "ctrl+y", "ctrl+y")
    await user.sees("Copied the answer")
    assert (user.text().count("Copied the answer"), user.text().count("Copied the reply")) == (1, 1)

    await user.press("f1")
    await user.sees("Send the question")
    assert "Copied" not in user.text()


async def test_a_drag_in_the_margin_of_a_wrapped_toast_selects_nothing(user):
    user.app.notify(f"{'Some words. ' * 3}The end.")
    await user.sees("The end.")
    x, y = user.app.screen.query_one("Toast").region.x, user.find("The end.")[1]
    user.mouse(events.MouseDown, x, y)
    user.mouse(events.MouseMove, x + 1, y)
    await user.caught_up()
    assert user.app.screen.selections and not user.app.screen.get_selected_text()


async def test_the_palette_takes_a_click_from_before_the_terminal_shrank(user):
    await user.press("ctrl+p")
    user.app.screen.post_message(events.Click(user.app.screen, 200, 100, 0, 0, 1, False, False, False))
    await user.pilot.pause()
    assert user.app.in_dialog


@pytest.mark.parametrize("turns", range(1, 5))
async def test_it_can_quit_while_a_dialog_is_coming_up(user, turns):
    user.app.push_screen(HandoffEditor(Handoff("a", "b", "Go on."), ["b"]))
    for _ in range(turns):
        await asyncio.sleep(0)
    user.app.exit()


async def test_saving_in_a_folder_that_was_removed_says_so(user, folder, monkeypatch):
    (gone := folder / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    await user.press("ctrl+s")
    await user.sees("The current folder was removed")


async def test_every_view_can_be_a_few_cells_wide(user):
    for keys in (
        ["tab"],
        ["escape", "f2"],
        ["ctrl+l"],
        ["escape", "f3"],
        ["f4"],
        ["f5"],
        [*"保持"],
        ["f1"],
        ["escape", "ctrl+p"],
        ["pageup"],
    ):
        user.burst(*keys)
        for size in ((4, 24), (5, 24), (1, 1)):
            user.resize(*size)
            await user.until(lambda size=size: user.app.screen.size == size)
            user.text()


async def test_a_paste_that_is_taller_than_the_box_can_be_undone(user):
    box = user.dashboard.question_box
    await user.paste("line\n" * 60)
    await user.until(lambda: box.show_vertical_scrollbar)
    await user.press("ctrl+z")
    assert (box.text, box.cursor_location) == ("", (0, 0))


async def test_a_frame_that_is_due_as_the_dashboard_closes_is_no_error(harness, monkeypatch):
    async with dashboard(harness.open()) as user:
        monkeypatch.setattr(DashboardScreen, "on_unmount", lambda screen: screen.draw(), raising=False)

    assert user.app._exception is None
