"""The application for `watch`."""

from research.run.event_source import StoredRun
from research.run.program import Program
from research.run.state import Run
from tui.dashboard_app import DashboardApp
from tui.screens.watch import WatchScreen


class WatchApp(DashboardApp):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self._program = program

    def get_default_screen(self) -> WatchScreen:
        self.dashboard = WatchScreen(self._program)
        return self.dashboard

    async def open(self, run: Run) -> None:
        self.dashboard.open([StoredRun(run)])
