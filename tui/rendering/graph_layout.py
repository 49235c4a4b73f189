"""Places a team's boxes on a grid of cells. It never looks at the handoffs, so no handoff moves a box.

Each layer is a column. Columns that do not fit the width go on in a second band, from right to left, so that
each stays next to the one before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate

from rich.cells import cell_len, set_cell_size
from textual.geometry import Offset, Region

from research.text.display import one_line
from tui.rendering.graph_model import Group
from tui.rendering.wording import short_name

NEVER_RAN = "never ran"
EDGE_MARGIN = 3
"""How far edges may run to the right of the last box."""
TOTALS_CELLS = 36
"""The width of the table that is shown beside a graph which leaves room for it."""
_NAME_CELLS = 20
_TRIMMINGS = 6
"""The cells of a box that are not its name: two sides, a glyph and the spaces."""
_SCORE_CELLS = 4
_CELLS_FOR_WIDE_GAPS = 110
_WIDEST_GAP = 9
_FEW_AGENTS = 8
_LANES_ABOVE = 2
_FRAME = Offset(4, 1)
"""How far the boxes of an inner team are from the corner of its frame."""
_LEAST_FRAME_CELLS = 28
_CHECKER_INSET = 3
_CELLS_TO_SET_APART = 36


@dataclass(frozen=True)
class Node:
    label: str
    region: Region
    scores: bool = False
    """It has room for a reviewer's score."""


@dataclass
class Layout:
    nodes: dict[str, Node] = field(default_factory=dict)
    frames: list[Node] = field(default_factory=list)
    """One around each inner team."""
    width: int = 0
    height: int = 0
    first_row: int = 0
    """Where the highest boxes begin."""
    is_boxed: bool = True
    """False if each agent is one row high."""
    gutter: int = 1
    gap: int = 0
    is_a_line: bool = False
    """Its boxes follow each other one by one, with no frame and no fork."""

    def add(self, part: "Layout", x: int, y: int) -> None:
        def moved(node: Node) -> Node:
            return replace(node, region=node.region.translate((x, y)))

        self.nodes |= {name: moved(node) for name, node in part.nodes.items()}
        self.frames += map(moved, part.frames)
        self.width, self.height = max(self.width, x + part.width), max(self.height, y + part.height)


@dataclass(frozen=True)
class _Spacing:
    boxed: bool
    gutter: int
    """The rows between one box and the next below it."""
    gap: int
    """The cells between two columns."""
    stack: int
    """The most boxes in a column. A layer with more takes several columns."""


def labels_of(names: list[str]) -> dict[str, str]:
    """Short names, unless two of them would be alike."""
    labels = [short_name(name) for name in names]
    if len(set(labels)) < len(labels):
        labels = [one_line(name, 80) or "?" for name in names]
    return dict(zip(names, labels, strict=True))


def shortened(label: str, cells: int) -> str:
    """The middle is left out, because names that are alike often differ only at the end."""
    if cell_len(label) <= cells:
        return label
    end = label[-3:] if cells >= 4 + cell_len(label[-3:]) else ""
    return set_cell_size(label, max(cells - 1 - cell_len(end), 0)).rstrip() + "…" + end


def lay_out(team: Group, labels: dict[str, str], scorers: set[str], width: int, height: int) -> Layout:
    """The roomiest layout that leaves a row for edges under it. If none does, the lowest, which scrolls."""
    tried = []
    for spacing in _spacings(team, len(labels), width, height):
        boxes = _Arranger(labels, scorers, spacing).group(team, width)
        if boxes.height + (len(team.layers) > 1 and not boxes.frames) <= height:
            break
        tried.append((boxes, spacing))
    else:
        boxes, spacing = min(tried, key=lambda each: each[0].height)
    # Edges that can pass above the boxes as well as under them need not cross.
    is_a_line = not (team.forks or boxes.frames)
    lanes = min((len(team.layers) - 1) // 2, _LANES_ABOVE, (height - boxes.height - 1) // 3)
    above = max(lanes, 0) if is_a_line and not team.is_growing else 0
    layout = Layout(is_boxed=spacing.boxed, gutter=spacing.gutter, gap=boxes.gap, is_a_line=is_a_line)
    layout.add(boxes, 0, above)
    return layout


def _spacings(team: Group, agents: int, width: int, height: int) -> Iterator[_Spacing]:
    # Many agents with no declared order get handoffs from anywhere, which need lanes.
    is_crowded = agents > _FEW_AGENTS and not team.forks
    gap = 7 if width >= _CELLS_FOR_WIDE_GAPS and (is_crowded or team.is_growing) else 5
    for boxed, gutter in ((True, 3), (True, 2), (True, 1), (False, 3), (False, 2), (False, 1)):
        if gutter < 3 or is_crowded:
            yield _Spacing(boxed, gutter, gap, max(agents, 1))
    tallest = _tallest(team)
    # Failing those, a layer goes on in further columns once it has filled the height, or twice the height.
    for boxed, stack in ((True, height // 4), (False, height // 2), (False, height)):
        if 2 < stack < tallest:
            yield _Spacing(boxed, 1, _WIDEST_GAP + 2, stack)


def _tallest(group: Group) -> int:
    inner = (_tallest(item) for layer in group.layers for item in layer if isinstance(item, Group))
    return max([0, *map(len, group.layers), *inner])


@dataclass(frozen=True)
class _Arranger:
    labels: dict[str, str]
    scorers: set[str]
    spacing: _Spacing

    def group(self, group: Group, width: int) -> Layout:
        stack = self.spacing.stack
        columns = [
            [self._item(item, width) for item in layer[at : at + stack]]
            for layer in group.layers
            for at in range(0, len(layer), stack)
        ]
        if group.ends_in_checker and width >= _CELLS_TO_SET_APART:
            [checker], columns[-1] = columns[-1], [Layout()]
            columns[-1][0].add(checker, _CHECKER_INSET, 0)
        counts = range(min(len(columns), width // _TRIMMINGS), 1, -1)
        count = next((count for count in counts if self._fits(columns, count, width)), 1)
        slots = _slots(columns, count)
        widths = [max((part.width for part in slot), default=0) for slot in slots]
        # With room to spare, each box is wide enough for a space on both sides of its caption.
        least = len(NEVER_RAN) + 4 if self.spacing.boxed and not group.is_growing else 0
        if sum(max(each, least) for each in widths) + (count - 1) * self.spacing.gap > width:
            least = 0
        widths = [max(each, least) for each in widths]
        box_widths = [max([least, *(part.width for part in slot if not part.frames)]) for slot in slots]
        layout = Layout(gap=self.spacing.gap if group.is_growing else self._widest_gap(group, widths, width))
        lefts = list(accumulate((each + layout.gap for each in widths), initial=0))
        free_rows = [0] * count
        for start in range(0, len(columns), count):
            band = {
                _slot(at, count): column for at, column in enumerate(columns[start : start + count], start)
            }
            # The first boxes of a band's columns are level, even where one of them is inside a frame.
            level = max(free_rows[slot] + column[0].first_row for slot, column in band.items())
            layout.first_row = layout.first_row if start else level
            for slot, column in band.items():
                y = level - column[0].first_row
                for part in column:
                    fitted = part if part.frames else _widened(part, box_widths[slot])
                    layout.add(
                        _mirrored(fitted) if count > 1 and start // count % 2 else fitted, lefts[slot], y
                    )
                    y += part.height + self.spacing.gutter
                free_rows[slot] = y
        return layout

    def _widest_gap(self, group: Group, widths: list[int], width: int) -> int:
        """Spare cells go to the numbers between the columns, but not those that the totals could use."""
        gaps, least = max(len(widths) - 1, 1), self.spacing.gap
        spare = width - sum(widths) - EDGE_MARGIN
        if spare - TOTALS_CELLS >= gaps * least and width >= _CELLS_FOR_WIDE_GAPS:
            spare -= TOTALS_CELLS
        return least if group.title else max(least, min(_WIDEST_GAP + 4 * group.forks, spare // gaps))

    def _fits(self, columns: list[list[Layout]], count: int, width: int) -> bool:
        cells = sum(max(part.width for part in slot) for slot in _slots(columns, count))
        return cells + (count - 1) * self.spacing.gap <= width

    def _item(self, item: str | Group, width: int) -> Layout:
        if isinstance(item, Group):
            return self._framed(item, width)
        trimmings = _TRIMMINGS + _SCORE_CELLS * (item in self.scorers)
        label = shortened(self.labels[item], max(min(_NAME_CELLS, width - trimmings - EDGE_MARGIN), 1))
        cells, rows = cell_len(label) + trimmings, 1
        if self.spacing.boxed:
            cells, rows = max(cells, len(NEVER_RAN) + 2), 3
        return Layout({item: Node(label, Region(0, 0, cells, rows), item in self.scorers)}, [], cells, rows)

    def _framed(self, team: Group, width: int) -> Layout:
        """It has a row for edges under its boxes. A team that is nested too deeply to fit is not inset."""
        inset = _FRAME.x if width >= _LEAST_FRAME_CELLS else 0
        inner = self.group(team, width - 2 * inset)
        layout = Layout(first_row=inner.first_row + _FRAME.y)
        layout.add(inner, inset, _FRAME.y)
        layout.width, layout.height = layout.width + inset, layout.height + 2
        if inset:
            title = shortened(one_line(team.title), layout.width - 6)
            layout.frames.append(Node(title, Region(0, 0, layout.width, layout.height)))
        return layout


def _slot(column: int, count: int) -> int:
    band, at = divmod(column, count)
    return count - 1 - at if band % 2 else at


def _slots(columns: list[list[Layout]], count: int) -> list[list[Layout]]:
    """What stands one above the other, with so many columns in a band."""
    slots: list[list[Layout]] = [[] for _ in range(count)]
    for at, column in enumerate(columns):
        slots[_slot(at, count)] += column
    return slots


def _widened(box: Layout, width: int) -> Layout:
    """Boxes in a column are made alike, apart from one so narrow that edges can use the room beside it."""
    if len(box.nodes) > 1 or width > box.width * 3 // 2 + 1:
        return box
    [(name, node)] = box.nodes.items()
    return replace(
        box, nodes={name: replace(node, region=node.region.grow((0, width - box.width, 0, 0)))}, width=width
    )


def _mirrored(part: Layout) -> Layout:
    """An inner team runs the same way as the band that it is in."""

    def flipped(node: Node) -> Node:
        return replace(node, region=node.region._replace(x=part.width - node.region.right))

    nodes = {name: flipped(node) for name, node in part.nodes.items()}
    return replace(part, nodes=nodes, frames=list(map(flipped, part.frames)))
