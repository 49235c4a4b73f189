"""The main screen's actions that change only the view."""

import webbrowser
from typing import Any

from textual import events, on, work
from textual.widget import Widget
from textual.widgets import Input, TextArea

from research.answers.citing import in_reading_order
from research.answers.export import markdown
from research.config.settings import is_web_url
from tui.rendering.blocks import HANDOFF_LINK, SOURCE_LINK
from tui.screens.dashboard_reading import DashboardReading
from tui.widgets.answer import ASK_LINK
from tui.widgets.document import Document
from tui.widgets.graph import AgentGraph
from tui.widgets.question_box import QuestionBox
from tui.widgets.row_list import RowList
from tui.widgets.tabbed_pane import TabbedPane


class DashboardView(DashboardReading):
    def set_focus(self, widget: Widget | None, *args: Any, **kwargs: Any) -> None:
        if widget and self.maximized and self.maximized not in widget.ancestors_with_self:
            self.minimize()
        super().set_focus(widget, *args, **kwargs)

    def catch_typing(self, event: events.Key | events.Paste) -> None:
        """Typing is never lost: from any pane, it goes to the question box."""
        if isinstance(self.focused, TextArea | Input):
            return
        if isinstance(event, events.Paste) or (event.is_printable and event.key not in self.active_bindings):
            self.set_focus(self.question_box)

    @on(RowList.Highlighted, "#log")
    def _inspect_handoff(self) -> None:
        self.graph.selected = None
        self.draw()

    @on(RowList.Selected, "#log")
    def _enter_inspector(self) -> None:
        self.set_focus(self.inspector.document)

    @on(AgentGraph.Selected)
    def _inspect_agent(self, event: AgentGraph.Selected) -> None:
        self.graph.selected = event.agent
        self.handoffs.reset()
        self.draw()

    @on(Document.LinkClicked)
    def _open_link(self, event: Document.LinkClicked) -> None:
        link, number = event.link, event.link.removeprefix(SOURCE_LINK)
        if link.startswith(SOURCE_LINK) and number.isdecimal():
            self.action_open_tab("Sources")
            self.results.sources.select(int(number))
        elif link.startswith(HANDOFF_LINK) and self.subject is self.trail is not None:
            self.action_inspect(int(link.removeprefix(HANDOFF_LINK)))
        elif link.startswith(ASK_LINK) and not self.player.playbacks:
            self.post_message(QuestionBox.Submitted(link.removeprefix(ASK_LINK)))
        elif is_web_url(link):
            self._open_in_browser(link)
        else:
            self.notify("Only http and https links are opened.", severity="warning")

    @work(thread=True)
    def _open_in_browser(self, url: str) -> None:
        if not webbrowser.open(url):
            self.notify(f"No browser was found to open {url}", severity="warning")

    def action_open_tab(self, tab: str) -> None:
        self.results.action_open_tab(tab)
        if self._body.has_class("-inspecting"):
            self.action_deselect()
        self.draw()
        if self.focused is not self.question_box or tab != "Answer":
            self.set_focus(self.results.focus_target)

    def action_deselect(self) -> None:
        self.clear_subject()
        self.set_focus(self.question_box)
        self.draw()

    def action_cycle_inspector(self, step: int) -> None:
        self.inspector.action_cycle_tab(step)

    def action_handoffs(self) -> None:
        self.handoffs.action_move(0)
        if self.reading and self.subject is None:
            self.action_panes()
        self.draw()
        self.set_focus(self.handoffs)

    def action_page(self, step: int) -> None:
        document = self._active_pane().document
        document.scroll_page_down() if step > 0 else document.scroll_page_up()

    def action_change_run(self, step: int) -> None:
        self.player.change_run(step)
        self.draw()

    def close_overlay(self) -> bool:
        """Closes one thing that Esc should close before it stops a run."""
        if pane := next((each for each in (self.inspector, self.results, self.passage) if each.finder), None):
            pane.close_finder()
        elif self.maximized:
            self.action_zoom()
        elif self.passage.display:
            self.action_close_passage()
        elif self.trail and self.subject is not self.trail:
            self.handoffs.reset()
            self._inspect_handoff()
        elif self.trail or self._body.has_class("-inspecting"):
            self.action_deselect()
        else:
            return False
        return True

    def action_back(self) -> None:
        if not self.close_overlay():
            if self.focused is self.question_box:
                self.player.leave_replay()
            self.action_deselect()

    def action_replay(self) -> None:
        self.player.leave_replay()
        self.action_play()
        self.set_focus(self.handoffs)

    def _leave_reading(self) -> None:
        """A replay is watched for its handoffs, so the panes stay when it reaches the answer."""
        if self.reading:
            self.action_panes()
            self.set_focus(self.handoffs)
        self.view.chosen = False

    def action_play(self) -> None:
        self._leave_reading()
        self.player.toggle()
        self.handoffs.reset()
        self.draw()

    def action_step(self, forwards: bool) -> None:
        self._leave_reading()
        self.player.playing = False
        self.player.playback.step(forwards)
        self.handoffs.reset()
        self.draw()
        if not self.player.playback.over:
            self.handoffs.action_move(-1)

    def action_speed(self, step: int, wrap: bool = False) -> None:
        self.player.change_speed(step, wrap)
        self.draw()

    def action_copy(self) -> None:
        run = self.player.playback.source.run
        if self._active_pane() is self.inspector or run is None:
            self.copy(self.inspector.plain, "this view")
        elif self.results.has_focus_within and self.results.tab != "Answer":
            self.copy(self.results.plain, "this view")
        else:
            self.copy(in_reading_order(markdown(run), run.state().sources)[0], "the answer")

    async def action_find(self) -> None:
        if self._active_pane() is self.results and self.results.tab == "Timeline":
            self.action_open_tab("Answer")
        await self._active_pane().open_finder()

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused in (self.graph, self.handoffs):
            self.maximize(self.focused, container=False)
        else:
            pane = self._active_pane()
            self.maximize(pane, container=False)
            if not pane.has_focus_within:
                self.set_focus(self.results.focus_target if pane is self.results else pane.document)
        self.call_after_refresh(self.draw)

    def _active_pane(self) -> TabbedPane:
        """The pane that Find, Copy and Zoom act on."""
        if self.passage.has_focus_within:
            return self.passage
        selecting = self.focused in (self.handoffs, self.graph) and self.subject is not None
        inspecting = selecting or self.inspector.has_focus_within or self._body.has_class("-inspecting")
        return self.inspector if inspecting else self.results
