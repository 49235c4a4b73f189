"""One row for each handoff, as it happens."""

from rich.cells import cell_len
from rich.text import Text
from textual.binding import Binding

from research.run.events import Finding
from research.run.records import HandoffRecord
from research.run.state import RunState
from research.text.display import counted, one_line
from tui.rendering.wording import short_name
from tui.widgets.row_list import RowList

_MADE_BY = {"model": "→", "rule": "⇒", "user": "✎"}


class HandoffLog(RowList[HandoffRecord | Finding]):
    EMPTY = "Handoffs appear here as they happen."
    BINDINGS = [
        Binding("left", "screen.cycle_inspector(-1)", "Previous view", show=False),
        Binding("right", "screen.cycle_inspector(1)", "Next view", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(id="log")
        self._route_cells = 0
        self._drawn: object = None

    def show(self, state: RunState, notable: HandoffRecord | Finding | None) -> None:
        """`notable` is brought into view, unless a row is selected."""
        drawn = (id(state), len(state.log), len(state.findings), notable is None)
        if drawn == self._drawn:
            return
        self._drawn = drawn
        routes = {(handoff.event.source, handoff.event.target) for handoff in state.handoffs}
        self._route_cells = max((cell_len(short_name(a) + short_name(b)) + 3 for a, b in routes), default=0)
        self.set_items(state.log, follow=notable is None)
        if notable and self.cursor is None:
            self.reveal(next(index for index, item in enumerate(state.log) if item is notable))
        flagged = sum(isinstance(item, Finding) or bool(item.findings) for item in state.log)
        self.border_title = f"Handoffs ({len(state.handoffs)})" if state.handoffs else "Handoffs"
        self.border_subtitle = f"[$text-warning]⚠ {flagged} with findings[/]" if flagged else ""

    def row(self, item: HandoffRecord | Finding, width: int) -> Text:
        digits = len(str(len(self.items)))
        if isinstance(item, Finding):
            mark = (f"{'✗':>{digits}} ", "bad")
            return Text.assemble(mark, (f"⚠ {item.kind} ", "warn"), one_line(item.detail))
        handoff, sender = item.event, item.sender
        route = f"{short_name(handoff.source)} {_MADE_BY[handoff.made_by]} {short_name(handoff.target)}"
        row = Text.assemble((f"{item.number:>{digits}} ", "muted"))
        row.append(route, "strong")
        route_cells = min(self._route_cells, max(width * 3 // 5, 12))
        row.truncate(digits + 1 + route_cells, overflow="ellipsis", pad=True)
        row.append(" ")
        for kind in dict.fromkeys(finding.kind for finding in item.findings):
            row.append(f" ⚠ {one_line(kind, 30)}", "warn")
        if sender and sender.review:
            glyph, role = ("✓", "good") if sender.review.passed else ("✗", "warn")
            row.append(f" {glyph} {sender.review.score}/100", role)
        elif sender and sender.new_sources and width >= 60:
            row.append(f" +{counted(sender.new_sources, 'source')}", "good")
        return row.append(f" {one_line(handoff.message, 120)}")
