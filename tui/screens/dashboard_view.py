"""The main screen's widgets: their layout, their drawing, and the actions that change only the view."""

import webbrowser
from typing import Any

from textual import events, getters, on, work
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer, Input, TextArea

from research.config.settings import is_web_url
from research.run.controls import PauseMode, can_fork, can_pause
from research.run.export import markdown
from research.run.playback import Playback, Player
from research.run.records import Hop
from research.run.text import printable
from research.teams.status import TeamStatus
from tui.rendering.blocks import SOURCE_LINK
from tui.screens import frame_timer
from tui.screens.dialogs import DialogApp
from tui.widgets.answer import ASK_LINK
from tui.widgets.document import Document
from tui.widgets.graph import AgentGraph
from tui.widgets.handoff_log import HandoffLog
from tui.widgets.inspector import Inspector, Subject
from tui.widgets.question_box import Prompt, QuestionBox
from tui.widgets.replay_bar import ReplayBar
from tui.widgets.results_pane import ResultsPane
from tui.widgets.row_list import RowList
from tui.widgets.status_bar import StatusBar
from tui.widgets.tabbed_pane import TabbedPane

_WIDE, _TALL, _GRAPH_ROWS = 100, 32, 18


class DashboardView(Screen[None]):
    AUTO_FOCUS = "#ask"
    ALLOW_IN_MAXIMIZED_VIEW = "Footer"
    ESCAPE_TO_MINIMIZE = False

    app = getters.app(DialogApp)

    def __init__(self, team: TeamStatus, player: Player, results: ResultsPane, status_bar: StatusBar) -> None:
        super().__init__()
        self.team = team
        self.player = player
        self.pause_mode: PauseMode = "never"
        self.graph, self.handoffs, self.inspector = AgentGraph(), HandoffLog(), Inspector()
        self.results, self.question_box = results, QuestionBox()
        self._status_bar, self._replay_bar = status_bar, ReplayBar("replay-bar")
        self._body, self._footer = Container(id="body"), Footer()
        self.frames = frame_timer.FrameTimer(self, self.draw)
        self._footer_frames = frame_timer.FrameTimer(self, super().refresh_bindings)
        self._drawn: Playback | None = None
        self._available: dict[str, bool] = {}

    def compose(self) -> ComposeResult:
        yield from (self._status_bar, self.graph)
        with self._body:
            yield Vertical(*self._lists(), self.inspector, id="handoff-column")
            yield self.results
        yield from (self._replay_bar, self.question_box, self._footer)

    def _lists(self) -> list[Widget]:
        return [self.handoffs]

    @property
    def _moving(self) -> bool:
        return self.live or self.player.playing

    @property
    def live(self) -> bool:
        return self.player.latest.live

    @property
    def subject(self) -> Subject:
        """What the user has selected for the inspector."""
        return self.graph.selected or self.handoffs.selected

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        available = self._availability()
        return available.get("_".join(map(str, (action, *parameters))), available.get(action, True))

    def _availability(self) -> dict[str, bool]:
        """Whether each action applies now. Those that are not listed always do."""
        player, idle, hop = self.player, not self.live, self.handoffs.selected
        supports, state, run = player.latest.source.supports, player.latest.state, player.playback.source.run
        forks = idle and player.playback.source.supports("fork")
        pauses = supports("pause") and can_pause(state.shape)
        return {
            "stop": supports("cancel"),
            "edit_paused": supports("resume") and bool(state.paused),
            "pause_next": pauses and not state.paused and self.pause_mode == "never",
            "pause_each": (idle or supports("pause")) and self.pause_mode != "each",
            "pause_never": self.pause_mode != "never",
            "fork": bool(forks and run and isinstance(hop, Hop) and can_fork(run.started.shape, hop.handoff)),
            "retry": forks and player.playback.status not in ("completed", "running"),
            "compare": bool(run and run.started.parent),
            "save": bool(run),
            "copy": bool(run or self.subject),
            "replay": idle and bool(run),
            "change_run": len(player.playbacks) > 1,
            "new_conversation": idle and bool(player.playbacks),
            **dict.fromkeys(("play", "step", "speed"), player.replaying),
            **dict.fromkeys(("runs", "teams"), idle),
            **dict.fromkeys(("open_tab_Output", "restart", "end_input"), False),
        }

    def _prompt(self) -> Prompt | None:
        if self.team.prompt is None:
            return None
        return Prompt(self.team.prompt, "The team is waiting for input", self.team.wants_password)

    def set_team(self, team: TeamStatus) -> None:
        self.team = team
        self.player.set_team(team.shape)
        self.frames.request(frame_timer.STEADY)

    @on(TabbedPane.Changed)
    @on(events.Resize)
    @on(events.ScreenResume)
    def draw(self) -> None:
        """Brings every pane up to date. While the run moves, it asks for the next frame itself."""
        player, elapsed = self.player, self.frames.begin()
        if player.playing:
            player.advance(min(elapsed, 2 * frame_timer.STEADY))
        self._draw_panes()
        if (available := self._availability()) != self._available:
            self._available = available
            self.refresh_bindings()
        if self._moving:
            self.frames.request(frame_timer.STEADY)

    def _draw_panes(self) -> None:
        player, playback = self.player, self.player.playback
        if playback is not self._drawn:
            self._drawn, self.graph.selected = playback, None
            self.handoffs.reset()
        state, flagged, subject = playback.state, playback.first_flagged, self.subject
        width, height = self.app.size
        stacked = width < _WIDE or height < 20
        reading = not playback.question or (playback.over and not flagged)

        self.graph.display = height >= _GRAPH_ROWS or self.graph.is_maximized
        self._footer.compact = stacked
        self._replay_bar.display = player.replaying
        self._body.set_class(stacked, "-stacked")
        self._body.set_class(stacked and subject is not None, "-inspecting")
        self._body.set_class(stacked and subject is None and reading, "-reading")

        self._status_bar.show(playback, self.team, player.replaying)
        self.graph.show(playback, subject if isinstance(subject, Hop) else None, width - 4, height < _TALL)
        self.handoffs.show(state, flagged)
        self.inspector.show(playback, subject or flagged or next(reversed(state.hops), None), stacked)
        self.results.show(player, self.team)
        if player.replaying:
            self._replay_bar.show(player)
        paused = bool(state.paused and playback.live)
        self.question_box.show(bool(player.playbacks), self.pause_mode, paused, self._prompt())

    def refresh_bindings(self) -> None:
        """The footer is rebuilt for each change. That can wait until whatever was asked for is drawn."""
        self._footer_frames.begin()
        self._footer_frames.request(frame_timer.STEADY)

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
        self.graph.selected = None
        self.handoffs.reset()
        self.set_focus(self.question_box)
        self.draw()

    def action_cycle_inspector(self, step: int) -> None:
        self.inspector.action_cycle_tab(step)

    def action_handoffs(self) -> None:
        self.set_focus(self.handoffs)
        self.handoffs.action_move(0)

    def action_page(self, step: int) -> None:
        document = self._active_pane().document
        document.scroll_page_down() if step > 0 else document.scroll_page_up()

    def action_change_run(self, step: int) -> None:
        self.player.change_run(step)
        self.draw()

    def close_overlay(self) -> bool:
        """Closes one thing that Esc should close before it stops a run."""
        if pane := next((pane for pane in (self.inspector, self.results) if pane.finder), None):
            pane.close_finder()
        elif self.maximized:
            self.action_zoom()
        elif self._body.has_class("-inspecting"):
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
        self.set_focus(self.handoffs)
        self.player.leave_replay()
        self.action_play()

    def action_play(self) -> None:
        self.player.toggle()
        self.handoffs.reset()
        self.draw()

    def action_step(self, forwards: bool) -> None:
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
            self.copy(markdown(run), "the answer")

    def copy(self, text: str, what: str) -> None:
        self.app.copy_to_clipboard(printable(text))
        self.notify(f"Copied {what}. If your terminal blocks copying (OSC 52), save with ctrl+s.")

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
        selecting = self.focused in (self.handoffs, self.graph) and self.subject is not None
        inspecting = selecting or self.inspector.has_focus_within or self._body.has_class("-inspecting")
        return self.inspector if inspecting else self.results
