"""The agent graph, with each agent's running totals beside it when there is room."""

from collections import Counter
from dataclasses import dataclass

from rich.cells import set_cell_size
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from research.analysis.follow import Trail
from research.run.events import TeamShape
from research.run.playback import Playback
from research.run.records import HandoffRecord
from research.run.state import RunState
from tui.rendering import wording
from tui.rendering.graph_drawing import Emphasis, draw
from tui.rendering.graph_layout import Edge, Layout, lay_out
from tui.rendering.theme import rich_theme
from tui.rendering.trail import HAS, LACKS
from tui.rendering.wording import COLUMN_HEADINGS, totals_of

_TOTALS_CELLS = 36
_EDGE_ROWS = 2


class AgentGraph(ScrollView, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS = [
        Binding("right,enter", "move(1)", "Next agent", show=False),
        Binding("left", "move(-1)", "Previous agent", show=False),
    ]

    @dataclass
    class Selected(Message):
        agent: str

    def __init__(self) -> None:
        super().__init__(id="graph")
        self.border_title = "Agents"
        self._selected: str | None = None
        self._laid_out = Layout({})
        self._laid_out_for: tuple[TeamShape, int, bool] | None = None
        self._lines: list[Text] = []

    def show(
        self,
        playback: Playback,
        shown: HandoffRecord | Trail | None,
        selected: str | None,
        width: int,
        compact: bool,
    ) -> None:
        """`shown` is the handoff being inspected or the fact being followed, lit in place of the latest."""
        state = playback.state
        self._selected = selected
        if self._laid_out_for != (state.shape, width, compact):
            self._laid_out_for = (state.shape, width, compact)
            self._laid_out = lay_out(state.shape, width, compact)
        emphasis = self._emphasis(playback, shown)
        lines = draw(self._laid_out, state, playback.now, emphasis)
        legend = Content(_legend(shown) if isinstance(shown, Trail) else "")
        if (self.border_subtitle or "") != legend.markup:
            self.border_subtitle = legend
        room = width - self._laid_out.width - 3
        if room >= _TOTALS_CELLS and 0 < len(self._laid_out.nodes) < max(len(lines), 6) and not compact:
            table = self._totals(playback, min(room, _TOTALS_CELLS + 4))
            lines += [Text() for _ in table[len(lines) :]]
            for line, row in zip(lines, table, strict=False):
                line.truncate(width - row.cell_len, pad=True)
                line.append_text(row)
        if not self._laid_out.drawn:
            lines += self._edge_list(state, emphasis, width, 1 if compact else _EDGE_ROWS)
        if len(lines) != len(self._lines):
            self.virtual_size = Size(0, len(lines))
            self.refresh()
        for y, (old, new) in enumerate(zip(self._lines, lines, strict=False)):
            if old != new:
                self.refresh_line(y)
        self._lines = lines

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        text = self._lines[y].copy() if y < len(self._lines) else Text()
        return rich_theme(self.app).line(text, self.size.width).apply_style(self.rich_style)

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            x, y = offset + self.scroll_offset
            for node in self._laid_out.nodes.values():
                if node.x <= x < node.x + node.width and node.y <= y <= node.bottom:
                    self.post_message(self.Selected(node.name))

    def action_move(self, step: int) -> None:
        if names := list(self._laid_out.nodes):
            at = names.index(self._selected) + step if self._selected in names else min(step, 0)
            self.post_message(self.Selected(names[at % len(names)]))

    def _emphasis(self, playback: Playback, shown: HandoffRecord | Trail | None) -> Emphasis:
        if isinstance(shown, Trail):
            lit = _edges(shown.crossed)
            return Emphasis(lit, self._selected, _edges(shown.dropped) - lit, shown.holders)
        handoffs, state = [shown] if shown else [], playback.state
        if not shown and not playback.over:
            handoffs = [handoff for visit in state.running for handoff in visit.arrivals] or state.handoffs[
                -1:
            ]
        return Emphasis(_edges(handoffs), self._selected)

    def _totals(self, playback: Playback, width: int) -> list[Text]:
        totals, name_cells = totals_of(playback.state, playback.now), width - 24
        rows = [Text(" " * name_cells + COLUMN_HEADINGS, "muted")]
        for name, node in self._laid_out.nodes.items():
            total = totals[name]
            role = "active" if total.running else "" if total.visits else "muted"
            rows.append(Text(set_cell_size(node.label, name_cells) + total.columns, role))
        return rows

    def _edge_list(self, state: RunState, emphasis: Emphasis, width: int, rows: int) -> list[Text]:
        """The lit edge comes first, so that it shows however many there are."""
        counts = Counter(dict.fromkeys(state.shape.edges or (), 0))
        counts.update((handoff.event.source, handoff.event.target) for handoff in state.handoffs)
        lines, lit = [Text()], emphasis.lit | emphasis.cut
        for edge in sorted(counts, key=lambda edge: (edge not in lit, -counts[edge])):
            route = "→".join(map(wording.short_name, edge))
            role = "active" if edge in lit else "" if counts[edge] else "muted"
            entry = (
                Text(f"{route} ✗", "bad") if edge in emphasis.cut else Text(f"{route} ×{counts[edge]}", role)
            )
            if lines[-1] and lines[-1].cell_len + entry.cell_len > width:
                lines.append(Text())
            lines[-1].append_text(entry).append("   ")
        if not counts:
            note = "Any agent may hand off to any other." if state.shape.agents else "No agents yet."
            lines = [Text(note, "muted")]
        if self.is_maximized:
            return lines
        if len(lines) > rows:
            lines[rows - 1].append("…", "muted")
        return (lines + [Text() for _ in range(rows)])[:rows]


def _edges(handoffs: list[HandoffRecord]) -> set[Edge]:
    return {(handoff.event.source, handoff.event.target) for handoff in handoffs}


def _legend(trail: Trail) -> str:
    return f"{HAS} had {wording.quoted(trail.text, 16)} · {LACKS} did not · ✗ left behind · esc clears"
