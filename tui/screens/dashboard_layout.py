"""The main screen's widgets: their layout and their drawing."""

from textual import events, getters, on
from textual.app import ComposeResult
from textual.binding import ActiveBinding
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer

from research.analysis.follow import Trail
from research.run.controls import PauseMode, can_pause
from research.run.playback import Playback, Player
from research.run.records import HandoffRecord
from research.teams.status import TeamStatus
from tui.screens import frame_timer, keys
from tui.screens.dialogs import DialogApp
from tui.screens.view_choice import ViewChoice
from tui.widgets.bars import ReplayBar, RouteBar, StatusBar
from tui.widgets.graph import AgentGraph
from tui.widgets.handoff_log import HandoffLog
from tui.widgets.inspector import Inspector, Subject
from tui.widgets.passage_pane import PassagePane
from tui.widgets.question_box import Prompt, QuestionBox
from tui.widgets.results_pane import ResultsPane
from tui.widgets.tabbed_pane import TabbedPane

_WIDE, _TALL, _GRAPH_ROWS = 100, 32, 18


class DashboardLayout(Screen[None]):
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
        self.passage, self._route = PassagePane(), RouteBar("route-bar")
        self.view, self.reading = ViewChoice(), False
        self._column = Vertical(id="handoff-column")
        self._body, self._footer = Container(id="body"), Footer()
        self.frames = frame_timer.FrameTimer(self, self.draw)
        self._footer_frames = frame_timer.FrameTimer(self, super().refresh_bindings)
        self.trail: Trail | None = None
        """That of the fact being followed."""
        self._drawn: Playback | None = None
        self._offered: object = None

    def compose(self) -> ComposeResult:
        yield from (self._status_bar, self._route, self.graph)
        with self._body:
            with self._column:
                yield from (*self._lists(), self.inspector)
            yield from (self.results, self.passage)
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
        return self.graph.selected or self.handoffs.selected or self.trail

    def clear_subject(self) -> None:
        self.graph.selected = self.trail = None
        self.handoffs.reset()

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        width, gap = self.app.size.width, 1 if self._footer.compact else 2
        return keys.fitted(super().active_bindings, self.app.get_key_display, width, gap, self.reading)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        available = self._availability()
        return available.get("_".join(map(str, (action, *parameters))), available.get(action, True))

    def _availability(self) -> dict[str, bool]:
        """Whether each action applies now. Those that are not listed always do."""
        player, idle, handoff = self.player, not self.live, self.handoffs.selected
        supports, state, run = player.latest.source.supports, player.latest.state, player.playback.source.run
        forks = idle and player.playback.source.supports("fork")
        pauses = supports("pause") and can_pause(state.shape)
        on_answer, shown = self.results.tab == "Answer", player.playback
        return {
            "open_tab_Answer": not on_answer,
            "read": on_answer and not self.reading and bool(shown.question),
            "panes": on_answer and self.reading,
            "cite": on_answer and self.reading and bool(self.results.answer.text.cited),
            "copy_reply": shown.over and not self.team.watched,
            "stop": supports("cancel"),
            "edit_paused": supports("resume") and bool(state.paused),
            "pause_next": pauses and not state.paused and self.pause_mode == "never",
            "pause_each": (idle or supports("pause")) and self.pause_mode != "each",
            "pause_never": self.pause_mode != "never",
            "fork": isinstance(handoff, HandoffRecord),
            "full_team": idle and shown.over and shown.state.shape.is_quick and not self.team.watched,
            "retry": forks and player.playback.status not in ("completed", "running"),
            "compare": bool(run and (run.started.parent or run.started.reuses)),
            "follow": player.playback.state.started is not None,
            "save": bool(run),
            "copy": bool(run or self.subject),
            "replay": idle and bool(run),
            "change_run": len(player.playbacks) > 1,
            "new_conversation": idle and bool(player.playbacks),
            **dict.fromkeys(("play", "step", "speed"), player.replaying),
            **dict.fromkeys(("runs", "teams", "providers", "models", "doctor"), idle),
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

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        # The first time, every widget has only just been styled.
        event.refresh_styles &= self.stack_updates > 0

    @on(TabbedPane.Changed)
    @on(events.Resize)
    @on(events.ScreenResume)
    def draw(self) -> None:
        """Brings every pane up to date. While the run moves, it asks for the next frame itself."""
        player, elapsed = self.player, self.frames.begin()
        with self.app.contained():
            if player.playing:
                player.advance(min(elapsed, 2 * frame_timer.STEADY))
            self._draw_panes()
        if (offered := (self._availability(), self.app.size.width)) != self._offered:
            self._offered = offered
            self.refresh_bindings()
        if self._moving:
            self.frames.request(frame_timer.STEADY)

    def _draw_panes(self) -> None:
        player, playback, answer = self.player, self.player.playback, self.results.answer
        contained = self.app.contained  # A pane that fails must not hold up those after it.
        if playback is not self._drawn:
            self._drawn = playback
            self.clear_subject()
        state, flagged, subject = playback.state, playback.first_flagged, self.subject
        if subject is not None or self.results.tab != "Answer":
            answer.close_citation()
        busy = self._focus_is_in_panes or subject is not None or self.results.tab != "Answer"
        chosen = self.view.is_reading(playback, busy) and subject is None
        with contained():
            self.results.show(player, self.team, chosen or answer.citation is not None)
        self.reading = reading = chosen or answer.citation is not None
        width, height = self.app.size
        stacked = width < _WIDE or height < 20
        self._arrange(stacked)

        paused = bool(state.paused and playback.live)
        self.question_box.show(bool(player.playbacks), self.pause_mode, paused, self._prompt())
        if player.replaying:
            self._replay_bar.show(player)
        with contained():
            self._status_bar.show(playback, self.team, player.replaying, reading)
        with contained():
            self.handoffs.show(state, flagged)
        if reading:
            self._route.show(playback, width - 2)
        else:
            with contained():
                lit = self.trail or (subject if isinstance(subject, HandoffRecord) else None)
                self.graph.show(playback, lit, width - 4, height < _TALL)
            inspected = subject or flagged or next(reversed(state.handoffs), None)
            self.inspector.show(playback, inspected, subject is not None, stacked)
        if cited := answer.citation:
            source = state.sources[answer.text.order[cited.number - 1]]
            self.passage.show(
                cited, source, *((width, height // 12) if stacked else (width // 2, height // 8))
            )

    @property
    def _focus_is_in_panes(self) -> bool:
        return self.focused is self.graph or self._column.has_focus_within

    def _arrange(self, stacked: bool) -> None:
        playback, reading, subject = self.player.playback, self.reading, self.subject
        cited = self.results.answer.citation is not None
        if (reading and self._focus_is_in_panes) or (self.passage.has_focus_within and not cited):
            self.set_focus(self.results.focus_target)
        self.graph.display = not reading and (self.app.size.height >= _GRAPH_ROWS or self.graph.is_maximized)
        self._route.display, self.passage.display = reading, cited
        self._footer.compact = stacked
        self._replay_bar.display = self.player.replaying
        at_rest = not playback.question or (playback.over and not playback.first_flagged)
        self._body.set_class(stacked, "-stacked")
        self._body.set_class(reading, "-reading")
        self._body.set_class(stacked and subject is not None, "-inspecting")
        self._body.set_class(stacked and subject is None and at_rest, "-at-rest")

    @on(QuestionBox.Resized)
    def _keep_toasts_off_the_input(self) -> None:
        for rack in self.query_children("ToastRack"):
            rack.styles.margin = (0, 0, self.question_box.outer_size.height + 2, 0)

    def refresh_bindings(self) -> None:
        """The footer is rebuilt for each change. That can wait until whatever was asked for is drawn."""
        # Its removed keys stay bound to `compact`, and in memory, until that is said to have changed.
        self._footer.mutate_reactive(Footer.compact)
        self._footer_frames.begin()
        self._footer_frames.request(frame_timer.STEADY)
