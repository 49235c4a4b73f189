"""Work that the dashboard must not do. It is counted, never timed."""

import subprocess
import sys
from types import SimpleNamespace

from textual.app import App
from textual.css.stylesheet import Stylesheet

from tests.support.screen import dashboard
from tui.rendering.blocks import styled
from tui.screens import frame_timer
from tui.widgets.document import Document


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)

    def counted(*args, **kwargs):
        calls.append(args)
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, counted)
    return calls


def numbered(count):
    return [styled(f"Line {number}") for number in range(count)]


def test_parsers_and_checks_are_not_imported_for_the_first_frame():
    source = "import sys, tui.commands.cli, tui.app, tui.watch_app; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", source], text=True).split()

    checks = {
        "research.analysis.findings.terms",
        "research.answers.supporting",
        "research.analysis.text_search",
    }
    ours = {"tui.rendering.markdown_dialect", "tui.widgets.context_tree", *checks}
    assert not {"strands", "markdown_it", "pygments.lexers", *ours} & {*imported}


async def test_stylesheets_are_parsed_again_only_for_another_theme(harness, monkeypatch):
    reparsed = calls_of(monkeypatch, Stylesheet, "reparse")
    async with dashboard(harness.open()) as user:
        assert not reparsed
        before = user.dashboard.styles.background
        user.app.theme = "textual-light"
        await user.until(lambda: user.dashboard.styles.background != before)


async def test_a_growing_text_draws_only_its_new_line_and_lays_out_no_screen(monkeypatch):
    app, document = App(), Document("text")
    async with app.run_test(size=(40, 10)) as pilot:
        await app.mount(document)
        document.styles.height = 10
        document.start(numbered(50), following=True)
        await pilot.pause()
        await pilot.pause()
        drawn = calls_of(monkeypatch, document, "render_line")
        layouts = calls_of(monkeypatch, app.screen, "_refresh_layout")

        document.update(numbered(51))
        await pilot.pause()

        assert app.screen._compositor.render_strips()[-1].text.startswith("Line 50")
        assert (drawn, layouts) == ([(9,)], [])
        assert document.vertical_scrollbar.window_virtual_size == 51


def test_only_a_flood_of_handoffs_goes_without_urgent_frames(monkeypatch):
    frames, paces, clock = frame_timer.FrameTimer(None, None), [], [0.0]
    monkeypatch.setattr(frames, "request", paces.append)
    monkeypatch.setattr(frame_timer, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    for seconds in (1, 0, 0, 0, 0, 0, 0, 1):
        clock[0] += seconds
        frames.hurry()

    urgent, steady = frame_timer.URGENT, frame_timer.STEADY
    assert paces == [*[urgent] * 5, steady, steady, urgent]
