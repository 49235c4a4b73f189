"""The Timeline tab: each visit as a bar, with its time, tokens and cost, then each agent's totals."""

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from research.run.playback import Playback
from research.run.records import Visit
from tui.rendering.theme import visit_mark
from tui.rendering.wording import COLUMN_HEADINGS, Total, columns, short_name, totals_of
from tui.widgets.row_list import RowList

_FIGURES_CELLS = 24
TimelineRow = Visit | tuple[str, Total] | str


class Timeline(RowList[TimelineRow]):
    EMPTY = "Each visit appears here as a bar."

    def __init__(self) -> None:
        super().__init__(id="timeline")
        self._start = self._now = self._slowest = 0.0
        self._name_cells = 0

    def show(self, playback: Playback) -> None:
        state = playback.state
        self._now = playback.now
        visits = [visit for visit in state.visits if not state.is_inherited(visit.seq)]
        totals = totals_of(state, self._now)
        self._start = visits[0].started if visits else 0.0
        self._slowest = max((total.seconds for total in totals.values()), default=0.0)
        self._name_cells = min(max([8, *(cell_len(short_name(name)) for name in totals)]), 20) + 1
        title = "Visits (□ with reuse)" if state.reused else "Visits"
        entries: list[TimelineRow] = [title, *visits, "", "Agents", *totals.items()]
        self.set_items(entries if visits else [], follow=playback.live)

    def row(self, item: TimelineRow, width: int) -> Text:
        cells = max(width - self._name_cells - _FIGURES_CELLS, 1)
        if isinstance(item, str):
            title = item.ljust(self._name_cells + cells)
            return Text.assemble((title, "name"), (COLUMN_HEADINGS if item else "", "muted"))
        if isinstance(item, Visit):
            name, reused = item.agent, item.reused
            seconds = item.seconds(self._now)
            role = visit_mark(item)[1]
            figures = columns(seconds, item.usage, item.reused)
            offset, whole = item.started - self._start, self._now - self._start
        else:
            name, total = item
            seconds, reused, figures = total.seconds, total.reused, total.columns
            role = "name"
            offset, whole = 0.0, self._slowest
        glyph = "□" if reused else "■"
        scale = cells / whole if whole > 0 else 0
        start = int(max(0, min(offset * scale, cells - 1)))
        length = round(max(1, min(seconds * scale, cells - start)))
        bar = ("·" * start, "muted"), (glyph * length, role), ("·" * (cells - start - length), "muted")
        return Text.assemble(set_cell_size(short_name(name), self._name_cells), *bar, figures)
