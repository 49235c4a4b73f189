"""An error on the screen's thread is logged and shown, and everything goes on. It still fails a test."""

import asyncio
import logging
import sys
import threading
from unittest import mock

import pytest
from textual.widgets import Static
from textual.worker import WorkerFailed

from research.config import paths
from research.run.state import RunState
from research.store import logs
from research.text import secrets
from tests.support.aws_team import QUESTION, AwsTeam
from tests.support.bedrock import Reply
from tests.support.screen import SMALL, dashboard, watching
from tui.widgets.bars import StatusBar
from tui.widgets.graph import AgentGraph
from tui.workarounds import PatchedApp

SECRET = "hunter2-9f8e7d6c"


def fail(*_):
    raise ZeroDivisionError(f"with {SECRET}")


async def fail_later():
    fail()


class Faulty(Static):
    BINDINGS = [("x", "fail")]
    can_focus, fails_to_draw = True, False
    action_fail = key_h = fail

    def key_o(self):
        self.update("Works")

    def render(self):
        return fail() if self.fails_to_draw else super().render()


class Small(PatchedApp):
    def compose(self):
        yield from (Faulty(), Static(id="other"))


def fail_to_draw(widget, layout):
    widget.fails_to_draw = True
    widget.refresh(layout=layout)


FAULTS = {
    "action": lambda widget: widget.app.simulate_key("x"),
    "handler": lambda widget: widget.app.simulate_key("h"),
    "callback": lambda widget: widget.call_later(fail),
    "the application's callback": lambda widget: widget.app.call_later(fail),
    "after a refresh": lambda widget: widget.call_after_refresh(fail),
    "worker": lambda widget: widget.run_worker(fail_later()),
    "thread": lambda widget: widget.run_worker(fail, thread=True),
    "timer": lambda widget: widget.set_interval(0.02, fail),
    "the loop's callback": lambda widget: asyncio.get_running_loop().call_soon(fail),
    "render": lambda widget: fail_to_draw(widget, layout=False),
    "layout": lambda widget: fail_to_draw(widget, layout=True),
}


@pytest.fixture(autouse=True)
def log(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging, "raiseExceptions", True)
    logs.log_to_file()
    secrets.remember(SECRET)
    yield
    logging.captureWarnings(False)
    logging.root.handlers[0].close()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


def shows(app, text):
    return any(text in line.text for line in app.screen._compositor.render_strips())


@pytest.mark.parametrize("fault", FAULTS)
async def test_an_error_is_logged_and_shown_once_and_its_widget_goes_on(fault):
    app, went_on = Small(), False
    with pytest.raises(Exception, match=SECRET):
        async with app.run_test(notifications=True) as pilot:
            widget = app.query_one(Faulty)
            for _ in range(3):
                FAULTS[fault](widget)
                await pilot.pause()
            app.query_one("#other").update("Is drawn")
            await until(lambda: shows(app, "Is drawn") and shows(app, "ZeroDivisionError"))
            widget.fails_to_draw = False
            app.simulate_key("o")
            await until(lambda: shows(app, "Works"))
            [toast] = app._notifications
            went_on = True

    logged = paths.log_file().read_text()
    assert went_on and not app.return_code and str(paths.log_file()) in toast.message
    assert "in fail\n" in logged and "with [redacted]" in logged and SECRET not in logged + toast.message
    assert logged.count("met an error") <= (4 if fault in ("render", "layout") else 1)


async def test_with_no_screen_to_go_on_with_it_ends_and_names_the_log(capsys):
    class Broken(PatchedApp):
        get_default_screen = fail

    app = Broken()
    await app.run_async(headless=True)
    printed = "".join(capsys.readouterr().err.split())
    assert app.return_code == 1 and paths.log_file().name in printed and SECRET not in printed


async def test_a_run_is_followed_to_its_end_past_panes_and_an_event_that_fail(harness, monkeypatch):
    hold, apply, went_on = threading.Event(), RunState.apply, False

    def apply_or_fail(state, event):
        on_screen = threading.current_thread() is threading.main_thread()
        fail() if on_screen and event.seq == 3 else apply(state, event)

    with pytest.raises(ZeroDivisionError):
        async with dashboard(
            harness.open(AwsTeam(answer=Reply("It is fast [1].", hold=hold))), SMALL
        ) as user:
            user.expects_errors = True
            monkeypatch.setattr(StatusBar, "show", fail)
            monkeypatch.setattr(AgentGraph, "render_line", fail)
            monkeypatch.setattr(RunState, "apply", apply_or_fail)
            await user.ask(QUESTION)
            await user.until(lambda: user.app._notifications)
            user.app.clear_notifications()
            await user.sees("Review", "#log")
            hold.set()
            await user.sees("It is fast", "#answer")
            await user.until(lambda: user.playback.status == "completed")
            went_on = True
    assert went_on


async def test_a_program_can_be_run_again_after_an_error_in_doing_so(project):
    went_on = False
    with pytest.raises(WorkerFailed):
        async with watching([sys.executable, "-c", "open('runs', 'a').write('x')"], SMALL) as user:
            user.expects_errors = True
            await user.sees("exit code 0", "#header")
            with mock.patch.object(user.app.controller.program, "restart", fail):
                await user.press("ctrl+t")
                await user.sees("ZeroDivisionError")
            await user.press("ctrl+t")
            await user.until(lambda: (project.folder / "runs").read_text() == "xx")
            went_on = True
    assert went_on
