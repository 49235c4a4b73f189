"""Makes the README's two pictures, which are screenshots of real runs: python docs/picture.py"""

import asyncio
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from textual.pilot import Pilot

from research.config.settings import Settings
from research.engine.session import Session
from research.observe.watching.terminal import ProgramTerminal
from research.observe.watching.watch import WatchedProgram
from tui.app import DashboardApp
from tui.commands.conversation import Conversation
from tui.commands.watching import ProgramWatcher

DOCS = Path(__file__).parent
QUESTION = "How large can a DynamoDB BatchWriteItem be?"


async def wait_until(pilot: Pilot, condition: Callable[[], object]) -> None:
    while not condition():
        await pilot.pause(0.1)
    await pilot.pause(1)


async def lost_handoff() -> str:
    """The scripted example, with its faulty handoff selected and the Left behind view open."""
    command = ["python", "examples/scripted_newsroom.py"]
    with closing(WatchedProgram(ProgramTerminal(command))) as program:
        app = DashboardApp(ProgramWatcher(program))
        async with app.run_test(size=(132, 37)) as pilot:
            await wait_until(pilot, lambda: app.dashboard.player.playback.status == "completed")
            await pilot.press("ctrl+l", "right", "right")
            await pilot.pause(1)
            return app.export_screenshot(title=f"research-tui watch -- {' '.join(command)}")


async def cited_answer() -> str:
    """Search results with no account, with the first citation open."""
    with closing(Session(Settings(offline=True, record=False))) as session:
        app = DashboardApp(Conversation(session))
        async with app.run_test(size=(132, 32)) as pilot:
            await wait_until(pilot, lambda: any(source.state == "up" for source in session.status.sources))
            await pilot.press(*QUESTION, "enter")
            await wait_until(pilot, lambda: app.dashboard.player.playback.over)
            await pilot.press("tab")
            await pilot.pause(1)
            return app.export_screenshot(title="research-tui --offline")


def main() -> None:
    os.chdir(DOCS.parent)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as home:
        os.environ["RESEARCH_TUI_HOME"] = home
        for name, take in (("lost-handoff.svg", lost_handoff), ("dashboard.svg", cited_answer)):
            (DOCS / name).write_text(asyncio.run(take()), encoding="utf-8")


if __name__ == "__main__":
    main()
