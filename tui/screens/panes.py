"""The main screen's panes: how they are arranged, and bringing them up to date with the sitting."""

from typing import Any

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer

from research.engine.forking import can_fork
from research.records import Hop
from tui import frames
from tui.sitting import Sitting
from tui.tape import Tape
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

    def __init__(self, sitting: Sitting) -> None:
        super().__init__()
        self.sitting = sitting
        self.graph, self.handoffs, self.inspector = AgentGraph(), HandoffLog(), Inspector()
        self.reader, self.ask = Reader(), AskBox()
        self._header, self._transport = Header("header"), Transport("transport")
        self.body, self._footer = Container(id="body"), Footer()
        self._tape: Tape | None = None
        self.frames = frames.Frames(self, self.draw)
        self._footer_frames = frames.Frames(self, super().refresh_bindings)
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
        sitting, session = self.sitting, self.sitting.session
        elapsed = self.frames.begin()
        if sitting.playing:
            sitting.advance(min(elapsed, 2 * frames.STEADY))
        tape = sitting.tape
        if tape is not self._tape:
            self._tape, self.graph.chosen = tape, None
            self.handoffs.reset()
        width, height = self.app.size
        self.handoffs.show(tape.state, tape.first_flagged)
        chosen, stacked = self.chosen, width < _WIDE or height < 20
        self._arrange(tape, chosen, stacked, height)

        self._header.show(tape, session.readiness, sitting.replaying)
        self.graph.show(tape, chosen if isinstance(chosen, Hop) else None, width - 4, height < _TALL)
        self.inspector.show(
            tape, chosen or tape.first_flagged or next(reversed(tape.state.hops), None), stacked
        )
        examples = session.team.definition.examples if session.team.definition else ()
        self.reader.show(tape, session.readiness, examples, (sitting.index + 1, len(sitting.tapes)))
        if sitting.replaying:
            self._transport.show(tape, sitting.playing, sitting.speed)
        self.ask.invite(bool(sitting.tapes), session.gate.mode, bool(tape.state.paused and tape.live))
        applies: tuple[object, ...] = (
            tape,
            tape.status,
            tape.state.shape,
            sitting.replaying,
            self.forkable(),
        )
        applies += (sitting.live, sitting.live and sitting.live.state.paused, session.gate.mode)
        if applies != self._applies:
            self._applies = applies
            self.refresh_bindings()
        if sitting.live or sitting.playing:
            self.frames.request(frames.STEADY)

    def refresh_bindings(self) -> None:
        """The footer is rebuilt for each change. That can wait until whatever was asked for is drawn."""
        self._footer_frames.begin()
        self._footer_frames.request(frames.STEADY)

    def set_focus(self, widget: Widget | None, *args: Any, **kwargs: Any) -> None:
        if widget and self.maximized and self.maximized not in widget.ancestors_with_self:
            self.minimize()
        super().set_focus(widget, *args, **kwargs)

    def _arrange(self, tape: Tape, chosen: Subject, stacked: bool, height: int) -> None:
        self.graph.display = height >= _GRAPH_ROWS or self.graph.is_maximized
        self._footer.compact = stacked
        self._transport.display = self.sitting.replaying
        self.body.set_class(stacked, "-stacked")
        self.body.set_class(stacked and chosen is not None, "-inspecting")
        reading = chosen is None and (not tape.question or (tape.over and not tape.first_flagged))
        self.body.set_class(stacked and reading, "-reading")

    def forkable(self) -> bool:
        tape, hop = self.sitting.tape, self.handoffs.selected
        return (
            isinstance(hop, Hop)
            and bool(tape.run)
            and not self.sitting.live
            and can_fork(tape.state.shape, hop.handoff)
        )
