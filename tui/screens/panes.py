"""The main screen's panes: how they are arranged, and bringing them up to date with the runs."""

from typing import Any

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer

from research.engine.forking import can_fork
from research.run.playback import Playback
from research.run.records import Hop
from tui.screens import frame_timer
from tui.screens.open_runs import OpenRuns
from tui.widgets.ask import AskBox
from tui.widgets.graph import AgentGraph
from tui.widgets.handoff_log import HandoffLog
from tui.widgets.header import Header
from tui.widgets.inspector import Inspector, Subject
from tui.widgets.pane import Pane
from tui.widgets.reader import Reader
from tui.widgets.transport import Transport

_WIDE, _TALL, _GRAPH_ROWS = 100, 32, 18


class Panes(Screen[None]):
    AUTO_FOCUS = "#ask"
    ALLOW_IN_MAXIMIZED_VIEW = "Footer"
    ESCAPE_TO_MINIMIZE = False

    def __init__(self, runs: OpenRuns) -> None:
        super().__init__()
        self.runs = runs
        self.graph, self.handoffs, self.inspector = AgentGraph(), HandoffLog(), Inspector()
        self.reader, self.ask = Reader(), AskBox()
        self._header, self._transport = Header("header"), Transport("transport")
        self.body, self._footer = Container(id="body"), Footer()
        self._playback: Playback | None = None
        self.frames = frame_timer.FrameTimer(self, self.draw)
        self._footer_frames = frame_timer.FrameTimer(self, super().refresh_bindings)
        self._applies: object = None

    def compose(self) -> ComposeResult:
        yield from (self._header, self.graph)
        with self.body:
            yield Vertical(self.handoffs, self.inspector, id="trail")
            yield self.reader
        yield from (self._transport, self.ask, self._footer)

    @property
    def chosen(self) -> Subject:
        return self.graph.chosen or self.handoffs.selected

    @on(Pane.Turned)
    @on(events.Resize)
    @on(events.ScreenResume)
    def draw(self) -> None:
        """Brings every pane up to date. While the run moves, it asks for the next frame itself."""
        runs, session = self.runs, self.runs.session
        elapsed = self.frames.begin()
        if runs.playing:
            runs.advance(min(elapsed, 2 * frame_timer.STEADY))
        playback = runs.playback
        if playback is not self._playback:
            self._playback, self.graph.chosen = playback, None
            self.handoffs.reset()
        width, height = self.app.size
        self.handoffs.show(playback.state, playback.first_flagged)
        chosen, stacked = self.chosen, width < _WIDE or height < 20
        self._arrange(playback, chosen, stacked, height)

        self._header.show(playback, session.readiness, runs.replaying)
        self.graph.show(playback, chosen if isinstance(chosen, Hop) else None, width - 4, height < _TALL)
        self.inspector.show(
            playback, chosen or playback.first_flagged or next(reversed(playback.state.hops), None), stacked
        )
        examples = session.team.definition.examples if session.team.definition else ()
        self.reader.show(playback, session.readiness, examples, (runs.index + 1, len(runs.playbacks)))
        if runs.replaying:
            self._transport.show(playback, runs.playing, runs.speed)
        self.ask.invite(
            bool(runs.playbacks), session.pauses.mode, bool(playback.state.paused and playback.live)
        )
        applies: tuple[object, ...] = (
            playback,
            playback.status,
            playback.state.shape,
            runs.replaying,
            self.forkable(),
        )
        applies += (runs.live, runs.live and runs.live.state.paused, session.pauses.mode)
        if applies != self._applies:
            self._applies = applies
            self.refresh_bindings()
        if runs.live or runs.playing:
            self.frames.request(frame_timer.STEADY)

    def refresh_bindings(self) -> None:
        """The footer is rebuilt for each change. That can wait until whatever was asked for is drawn."""
        self._footer_frames.begin()
        self._footer_frames.request(frame_timer.STEADY)

    def set_focus(self, widget: Widget | None, *args: Any, **kwargs: Any) -> None:
        if widget and self.maximized and self.maximized not in widget.ancestors_with_self:
            self.minimize()
        super().set_focus(widget, *args, **kwargs)

    def _arrange(self, playback: Playback, chosen: Subject, stacked: bool, height: int) -> None:
        self.graph.display = height >= _GRAPH_ROWS or self.graph.is_maximized
        self._footer.compact = stacked
        self._transport.display = self.runs.replaying
        self.body.set_class(stacked, "-stacked")
        self.body.set_class(stacked and chosen is not None, "-inspecting")
        reading = chosen is None and (not playback.question or (playback.over and not playback.first_flagged))
        self.body.set_class(stacked and reading, "-reading")

    def forkable(self) -> bool:
        playback, hop = self.runs.playback, self.handoffs.selected
        return (
            isinstance(hop, Hop)
            and bool(playback.run)
            and not self.runs.live
            and can_fork(playback.state.shape, hop.handoff)
        )
