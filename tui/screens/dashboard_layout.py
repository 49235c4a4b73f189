"""The main screen's widgets: their layout and their drawing."""

from textual import events, getters, on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer

from research.checks.following import Trail
from research.run.controls import PauseMode, can_pause
from research.run.playback import Playback, Player
from research.run.records import Hop
from research.teams.status import TeamStatus
from tui.screens import frame_timer
from tui.screens.dialogs import DialogApp
from tui.widgets.graph import AgentGraph
from tui.widgets.handoff_log import HandoffLog
from tui.widgets.inspector import Inspector, Subject
from tui.widgets.question_box import Prompt, QuestionBox
from tui.widgets.replay_bar import ReplayBar
from tui.widgets.results_pane import ResultsPane
from tui.widgets.status_bar import StatusBar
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
        self._body, self._footer = Container(id="body"), Footer()
        self.frames = frame_timer.FrameTimer(self, self.draw)
        self._footer_frames = frame_timer.FrameTimer(self, super().refresh_bindings)
        self.trail: Trail | None = None
        """That of the fact being followed."""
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
        return self.graph.selected or self.handoffs.selected or self.trail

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
            "fork": isinstance(hop, Hop),
            "retry": forks and player.playback.status not in ("completed", "running"),
            "compare": bool(run and (run.started.parent or run.started.reuses)),
            "follow": player.playback.state.started is not None,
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
            self._drawn, self.graph.selected, self.trail = playback, None, None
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
        lit = self.trail or (subject if isinstance(subject, Hop) else None)
        self.graph.show(playback, lit, width - 4, height < _TALL)
        self.handoffs.show(state, flagged)
        self.inspector.show(playback, subject or flagged or next(reversed(state.hops), None), stacked)
        self.results.show(player, self.team)
        if player.replaying:
            self._replay_bar.show(player)
        paused = bool(state.paused and playback.live)
        self.question_box.show(bool(player.playbacks), self.pause_mode, paused, self._prompt())

    def refresh_bindings(self) -> None:
        """The footer is rebuilt for each change. That can wait until whatever was asked for is drawn."""
        # Its removed keys stay bound to `compact`, and in memory, until that is said to have changed.
        self._footer.mutate_reactive(Footer.compact)
        self._footer_frames.begin()
        self._footer_frames.request(frame_timer.STEADY)
