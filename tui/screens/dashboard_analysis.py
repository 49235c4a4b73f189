"""The main screen's actions that analyse the run shown: following a fact, and comparing it with another."""

import asyncio

from textual import work
from textual.widgets import TextArea

from research.analysis.follow import follow
from research.config.errors import UsageError
from research.store import history
from tui.screens.dashboard_layout import DashboardLayout

_FOLLOW_AGAIN_SECONDS = 0.5


class DashboardAnalysis(DashboardLayout):
    @work
    async def action_follow(self) -> None:
        from tui.screens.prompts import FollowPrompt

        typed = self.focused.selected_text if isinstance(self.focused, TextArea) else ""
        sought = [pane.finder.value for pane in (self.inspector, self.results) if pane.finder]
        # An ellipsis at either end is ours, and marks where a line was cut.
        offered = (text.strip().strip("…") for text in (self.get_selected_text() or "", typed, *sought))
        if text := next(filter(None, offered), "") or await self.app.dialog(FollowPrompt()):
            self._follow_fact(text)

    @work(exclusive=True, group="follow")
    async def _follow_fact(self, text: str) -> None:
        """Keeps the trail up to date with a live run or a replay, until it is cleared."""
        playback = self.player.playback
        position = playback.position
        try:
            trail = await asyncio.to_thread(follow, playback.state, text)
        except UsageError as error:
            self.notify(str(error), severity="warning")
            return
        if playback is not self.player.playback:
            return
        self.trail = trail
        self._show_trail()
        while self.trail is trail:
            await asyncio.sleep(_FOLLOW_AGAIN_SECONDS)
            if position != (position := playback.position):
                later = await asyncio.to_thread(follow, playback.state, text)
                if self.trail is trail:
                    self.trail = trail = later
                    self.draw()

    def _show_trail(self) -> None:
        self.clear_selection()
        self.graph.selected = None
        self.handoffs.reset()
        self.inspector.close_finder()
        self.results.close_finder()
        self.draw()
        self.set_focus(self.inspector.document)

    @work
    async def action_compare(self) -> None:
        from tui.screens.reports import DiffScreen

        run = self.player.playback.source.run
        if run and (run_id := run.started.parent.run_id if run.started.parent else run.started.reuses):
            shown = (playback.source.run for playback in self.player.playbacks)
            here = {each.started.run_id: each for each in shown if each}
            if earlier := here.get(run_id) or await asyncio.to_thread(history.stored_run, run_id):
                await self.app.dialog(DiffScreen(earlier, run))
            else:
                self.notify(f"The earlier run, {run_id}, is not stored here.", severity="warning")
