"""The main screen. It draws the sitting, and handles whatever changes only the view."""

from typing import TYPE_CHECKING

from textual import events, getters, on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widgets import Footer, Input, TextArea

from research.engine.forking import can_fork
from research.events import Finding
from research.records import Hop
from research.runs.export import markdown
from research.settings import is_web_url
from tui import frames, keys
from tui.blocks import SOURCE_LINK
from tui.sitting import Sitting
from tui.tape import Tape
from tui.widgets.answer import ASK_LINK
from tui.widgets.ask import AskBox
from tui.widgets.document import Document
from tui.widgets.graph import AgentGraph
from tui.widgets.handoff_log import HandoffLog
from tui.widgets.header import Header
from tui.widgets.inspector import Inspector, Subject
from tui.widgets.pane import Pane
from tui.widgets.reader import Reader
from tui.widgets.rows import Rows
from tui.widgets.transport import Transport

if TYPE_CHECKING:
    from tui.app import ResearchApp

_WIDE, _TALL, _GRAPH_ROWS = 100, 32, 18


class Dashboard(Screen[None]):
    BINDINGS = [binding for binding in keys.ACTIONS if binding.key]
    AUTO_FOCUS = "#ask"
    ALLOW_IN_MAXIMIZED_VIEW = "Footer"
    ESCAPE_TO_MINIMIZE = False
    if TYPE_CHECKING:
        app = getters.app(ResearchApp)

    def __init__(self, sitting: Sitting) -> None:
        super().__init__()
        self.sitting = sitting
        self.graph, self.handoffs, self.inspector = AgentGraph(), HandoffLog(), Inspector()
        self.reader, self.ask = Reader(), AskBox()
        self._header, self._transport = Header("header"), Transport("transport")
        self._body, self._footer = Container(id="body"), Footer()
        self._tape: Tape | None = None
        self.frames = frames.Frames(self, self.draw)
        self._footer_frames = frames.Frames(self, super().refresh_bindings)
        self._applies: object = None

    def compose(self) -> ComposeResult:
        yield from (self._header, self.graph)
        with self._body:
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
        self.handoffs.show(tape.state)
        chosen, stacked = self.chosen, width < _WIDE or height < 20
        self._arrange(tape, chosen, stacked, height)

        self._header.show(tape, session.readiness, sitting.replaying)
        self.graph.show(tape, chosen if isinstance(chosen, Hop) else None, width - 4, height < _TALL)
        self.inspector.show(
            tape, chosen or _first_flagged(tape) or next(reversed(tape.state.hops), None), stacked
        )
        examples = session.team.definition.examples if session.team.definition else ()
        self.reader.show(tape, session.readiness, examples, (sitting.index + 1, len(sitting.tapes)))
        if sitting.replaying:
            self._transport.show(tape, sitting.playing, sitting.speed)
        self.ask.invite(bool(sitting.tapes), session.gate.mode)
        applies = (sitting.live, tape, tape.status, sitting.replaying, self._forkable(), session.gate.mode)
        if applies != self._applies:
            self._applies = applies
            self.refresh_bindings()
        if sitting.live or sitting.playing:
            self.frames.request(frames.STEADY)

    def refresh_bindings(self) -> None:
        """The footer is rebuilt for each change. That can wait until whatever was asked for is drawn."""
        self._footer_frames.begin()
        self._footer_frames.request(frames.STEADY)

    def _arrange(self, tape: Tape, chosen: Subject, stacked: bool, height: int) -> None:
        self.graph.display = height >= _GRAPH_ROWS or self.graph.is_maximized
        self._footer.compact = stacked
        self._transport.display = self.sitting.replaying
        self._body.set_class(stacked, "-stacked")
        self._body.set_class(stacked and chosen is not None, "-inspecting")
        self._body.set_class(stacked and chosen is None and (tape.over or not tape.question), "-reading")

    def _forkable(self) -> bool:
        tape, hop = self.sitting.tape, self.handoffs.selected
        return (
            isinstance(hop, Hop)
            and bool(tape.run)
            and not self.sitting.live
            and can_fork(tape.state.shape, hop.handoff)
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "play" | "step" | "speed":
                return self.sitting.replaying
            case "replay":
                return bool(self.sitting.tape.run) and not self.sitting.live
            case "fork":
                return self._forkable()
            case "copy":
                return bool(self.sitting.tape.run or self.chosen)
            case "turn_page":
                return len(self.sitting.tapes) > 1
        return True

    def catch_typing(self, event: events.Key | events.Paste) -> None:
        """Typing is never lost: from any pane, it goes to the question box."""
        if isinstance(self.focused, TextArea | Input) or self.maximized:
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
        elif link.startswith(ASK_LINK) and not self.sitting.tapes:
            self.post_message(AskBox.Asked(link.removeprefix(ASK_LINK)))
        elif is_web_url(link):
            self.app.open_link(link)
        else:
            self.notify("Only http and https links are opened.", severity="warning")

    def action_read(self, tab: str) -> None:
        self.reader.action_open_tab(tab)
        if self._body.has_class("-inspecting"):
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
        self.sitting.turn_page(step)
        self.draw()

    def close_overlay(self) -> bool:
        """Closes one thing that Esc should close before it stops a run."""
        if pane := next((pane for pane in (self.inspector, self.reader) if pane.finder), None):
            pane.close_finder()
        elif self.maximized:
            self.action_zoom()
        else:
            return False
        return True

    def action_back(self) -> None:
        if not self.close_overlay():
            if self.focused is self.ask:
                self.sitting.leave_replay()
            self.action_inspect_nothing()

    def action_replay(self) -> None:
        self.set_focus(self.handoffs)
        self.sitting.leave_replay()
        self.action_play()

    def action_play(self) -> None:
        self.sitting.play()
        self.handoffs.reset()
        self.draw()

    def action_step(self, forwards: bool) -> None:
        self.sitting.step(forwards)
        self.handoffs.reset()
        self.draw()
        if self.handoffs.items and not self.sitting.tape.over:
            self.handoffs.action_move(-1)

    def action_speed(self, step: int, wrap: bool = False) -> None:
        self.sitting.change_speed(step, wrap)
        self.draw()

    def action_fork(self) -> None:
        if isinstance(hop := self.handoffs.selected, Hop):
            self.app.fork(hop)

    def action_copy(self) -> None:
        run = self.sitting.tape.run
        if self._pane() is self.inspector or run is None:
            self.app.copy(self.inspector.copied, "this view")
        elif self.reader.has_focus_within and self.reader.document is not self.reader.answer:
            self.app.copy(self.reader.document.plain, "this view")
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
        elif self.sitting.live:
            self.app.stop_run()
        elif self.ask.text:
            self.ask.clear()
        else:
            self.app.exit()

    def _pane(self) -> Pane:
        """The pane that Find, Copy and Maximise act on."""
        on_trail = self.focused in (self.handoffs, self.graph) and self.chosen is not None
        inspecting = on_trail or self.inspector.has_focus_within or self._body.has_class("-inspecting")
        return self.inspector if inspecting else self.reader


def _first_flagged(tape: Tape) -> Hop | Finding | None:
    """Once a run is over, its first handoff with a finding is the one worth seeing."""
    flagged = (item for item in tape.state.log if isinstance(item, Finding) or item.findings)
    return next(flagged, None) if tape.over else None
