"""The main screen's keys and clicks: whatever changes only the view."""

from typing import TYPE_CHECKING

from textual import events, getters, on
from textual.widgets import Input, TextArea

from research.config.settings import is_web_url
from research.run.export import markdown
from research.run.records import Hop
from tui.rendering.blocks import SOURCE_LINK
from tui.screens import keys
from tui.screens.panes import Panes
from tui.widgets.answer import ASK_LINK
from tui.widgets.ask import AskBox
from tui.widgets.document import Document
from tui.widgets.graph import AgentGraph
from tui.widgets.pane import Pane
from tui.widgets.rows import Rows

if TYPE_CHECKING:
    from tui.app import ResearchApp


class Dashboard(Panes):
    BINDINGS = [binding for binding in keys.ACTIONS if binding.key]
    if TYPE_CHECKING:
        app = getters.app(ResearchApp)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "play" | "step" | "speed":
                return self.runs.replaying
            case "replay":
                return bool(self.runs.playback.run) and not self.runs.live
            case "fork":
                return self.forkable()
            case "copy":
                return bool(self.runs.playback.run or self.chosen)
            case "turn_page":
                return len(self.runs.playbacks) > 1
        return True

    def catch_typing(self, event: events.Key | events.Paste) -> None:
        """Typing is never lost: from any pane, it goes to the question box."""
        if isinstance(self.focused, TextArea | Input):
            return
        if isinstance(event, events.Paste) or (event.is_printable and event.key not in self.active_bindings):
            self.set_focus(self.ask)

    @on(Rows.Highlighted, "#log")
    def _inspect_handoff(self) -> None:
        self.graph.chosen = None
        self.draw()

    @on(Rows.Chosen, "#log")
    def _enter_inspector(self) -> None:
        self.set_focus(self.inspector.document)

    @on(AgentGraph.Selected)
    def _inspect_agent(self, event: AgentGraph.Selected) -> None:
        self.graph.chosen = event.agent
        self.handoffs.reset()
        self.draw()

    @on(Document.Followed)
    def _follow(self, event: Document.Followed) -> None:
        link, number = event.link, event.link.removeprefix(SOURCE_LINK)
        if link.startswith(SOURCE_LINK) and number.isdecimal():
            self.action_read("Sources")
            self.reader.sources.select(int(number))
        elif link.startswith(ASK_LINK) and not self.runs.playbacks:
            self.post_message(AskBox.Asked(link.removeprefix(ASK_LINK)))
        elif is_web_url(link):
            self.app.open_link(link)
        else:
            self.notify("Only http and https links are opened.", severity="warning")

    def action_read(self, tab: str) -> None:
        self.reader.action_open_tab(tab)
        if self.body.has_class("-inspecting"):
            self.action_inspect_nothing()
        self.draw()
        if self.focused is not self.ask or tab != "Answer":
            self.set_focus(self.reader.focal)

    def action_inspect_nothing(self) -> None:
        self.graph.chosen = None
        self.handoffs.reset()
        self.set_focus(self.ask)
        self.draw()

    def action_turn_inspector(self, step: int) -> None:
        self.inspector.action_turn(step)

    def action_handoffs(self) -> None:
        self.set_focus(self.handoffs)
        self.handoffs.action_move(0)

    def action_page(self, step: int) -> None:
        document = self._pane().document
        document.scroll_page_down() if step > 0 else document.scroll_page_up()

    def action_turn_page(self, step: int) -> None:
        self.runs.turn_page(step)
        self.draw()

    def close_overlay(self) -> bool:
        """Closes one thing that Esc should close before it stops a run."""
        if pane := next((pane for pane in (self.inspector, self.reader) if pane.finder), None):
            pane.close_finder()
        elif self.maximized:
            self.action_zoom()
        elif self.body.has_class("-inspecting"):
            self.action_inspect_nothing()
        else:
            return False
        return True

    def action_back(self) -> None:
        if not self.close_overlay():
            if self.focused is self.ask:
                self.runs.leave_replay()
            self.action_inspect_nothing()

    def action_replay(self) -> None:
        self.set_focus(self.handoffs)
        self.runs.leave_replay()
        self.action_play()

    def action_play(self) -> None:
        self.runs.play()
        self.handoffs.reset()
        self.draw()

    def action_step(self, forwards: bool) -> None:
        self.runs.step(forwards)
        self.handoffs.reset()
        self.draw()
        if self.handoffs.items and not self.runs.playback.over:
            self.handoffs.action_move(-1)

    def action_speed(self, step: int, wrap: bool = False) -> None:
        self.runs.change_speed(step, wrap)
        self.draw()

    def action_fork(self) -> None:
        if isinstance(hop := self.handoffs.selected, Hop):
            self.app.fork(hop)

    def action_copy(self) -> None:
        run = self.runs.playback.run
        if self._pane() is self.inspector or run is None:
            self.app.copy(self.inspector.copied, "this view")
        elif self.reader.has_focus_within and self.reader.tab != "Answer":
            self.app.copy(self.reader.copied, "this view")
        else:
            self.app.copy(markdown(run), "the answer")

    async def action_find(self) -> None:
        if self._pane() is self.reader and self.reader.tab == "Timeline":
            self.action_read("Answer")
        await self._pane().open_finder()

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused in (self.graph, self.handoffs):
            self.maximize(self.focused, container=False)
        else:
            pane = self._pane()
            self.maximize(pane, container=False)
            if not pane.has_focus_within:
                self.set_focus(self.reader.focal if pane is self.reader else pane.document)
        self.call_after_refresh(self.draw)

    def action_interrupt(self) -> None:
        typed = self.focused.selected_text if isinstance(self.focused, TextArea) else ""
        if selected := self.get_selected_text() or typed:
            self.app.copy(selected, "the selection")
            self.clear_selection()
            self.ask.move_cursor(self.ask.cursor_location)
        elif self.runs.live:
            self.app.stop_run()
        elif self.ask.text:
            self.ask.clear()
        else:
            self.app.exit()

    def _pane(self) -> Pane:
        """The pane that Find, Copy and Maximise act on."""
        on_trail = self.focused in (self.handoffs, self.graph) and self.chosen is not None
        inspecting = on_trail or self.inspector.has_focus_within or self.body.has_class("-inspecting")
        return self.inspector if inspecting else self.reader
