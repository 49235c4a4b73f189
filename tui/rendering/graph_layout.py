"""Places a team's agents and edges on a grid of cells. It depends on the team alone, so nodes never move.

Lighting one edge needs that edge's own cells, which is why this is not left to a diagram library.
"""

from dataclasses import dataclass, field
from itertools import pairwise

from rich.cells import cell_len, set_cell_size

from research.run.events import REVIEW_TOOL, TeamShape
from tui.rendering.wording import short_name

Cell = tuple[int, int]
Edge = tuple[str, str]
_GAP = 5
_NAME_CELLS = 20
_BOX_ROWS = 3


@dataclass
class Node:
    name: str
    label: str
    scores: bool
    boxed: bool = True
    """False for a node that is one row high."""
    x: int = 0
    y: int = 0
    width: int = 0

    @property
    def least_width(self) -> int:
        return cell_len(self.label) + (6 if self.boxed else 7) + 4 * self.scores

    @property
    def middle(self) -> int:
        return self.y + self.boxed

    @property
    def bottom(self) -> int:
        return self.y + 2 * self.boxed

    @property
    def centre(self) -> int:
        return self.x + self.width // 2


@dataclass
class Layout:
    nodes: dict[str, Node]
    paths: dict[Edge, list[Cell]] = field(default_factory=dict)
    """Each edge's cells, from the sender's border to the arrowhead."""
    back_edges: set[Edge] = field(default_factory=set)
    drawn: bool = True
    """False when the edges are listed instead."""

    @property
    def width(self) -> int:
        return max((node.x + node.width for node in self.nodes.values()), default=0)

    @property
    def height(self) -> int:
        rows = [node.bottom for node in self.nodes.values()]
        return 1 + max(rows + [y for path in self.paths.values() for _, y in path], default=0)


def lay_out(shape: TeamShape, width: int, compact: bool) -> Layout:
    for gap in (_GAP, _GAP - 2):
        layout = _in_columns(shape, compact, gap)
        if layout and layout.width <= width:
            return layout
    boxed = _in_rows(shape, width, True)
    return boxed if boxed.height <= _BOX_ROWS * (1 if compact else 2) else _in_rows(shape, width, False)


def under(layout: Layout, sender: Node, receiver: Node, lane: int) -> list[Cell] | None:
    """A path that leaves one node downwards and comes up into the other, unless a node is in its way."""
    start, end = (
        (sender.centre + 1, sender.bottom),
        (receiver.centre - 1, receiver.bottom + (not receiver.boxed)),
    )
    path = _through([start, (start[0], lane), (end[0], lane), end])
    others = [node for node in layout.nodes.values() if node is not sender and node is not receiver]
    blocked = any(n.x <= x < n.x + n.width and n.y <= y <= n.bottom for n in others for x, y in path)
    return None if blocked else path


def _nodes(shape: TeamShape) -> dict[str, Node]:
    labels = [short_name(name) for name in shape.names]
    if len(set(labels)) < len(labels):
        labels = [short_name(f"{name} ") for name in shape.names]
    cut = [set_cell_size(x, _NAME_CELLS - 1) + "…" if cell_len(x) > _NAME_CELLS else x for x in labels]
    return {
        m.name: Node(m.name, label, REVIEW_TOOL in m.tools)
        for m, label in zip(shape.agents, cut, strict=True)
    }


def _in_rows(shape: TeamShape, width: int, boxed: bool) -> Layout:
    nodes, x, y = _nodes(shape), 0, 0
    for node in nodes.values():
        node.boxed = boxed
    widest = max((node.least_width for node in nodes.values()), default=0)
    for node in nodes.values():
        node.width = node.least_width if boxed else widest
        if x and x + node.width > width:
            x, y = 0, y + (_BOX_ROWS if boxed else 1)
        node.x, node.y = x, y
        x += node.width + (2 if boxed else 1)
    return Layout(nodes, drawn=False)


def _in_columns(shape: TeamShape, compact: bool, gap: int) -> Layout | None:
    """None when the edges are not declared, or would tangle."""
    nodes = _nodes(shape)
    if shape.edges is None or not nodes or any(a == b or {a, b} - nodes.keys() for a, b in shape.edges):
        return None
    depth = _depths(list(nodes), shape.edges)
    columns = [[nodes[name] for name in nodes if depth[name] == at] for at in range(max(depth.values()) + 1)]
    tallest = max(map(len, columns))
    if tallest > 4 or any(len(left) > 1 and len(right) > 1 for left, right in pairwise(columns)):
        return None
    small = compact or tallest > 2
    height, x = max(_BOX_ROWS, tallest * (2 if small else 4) - 1), 0
    for column in columns:
        boxed = len(column) == 1 or not small
        pitch = 4 if boxed else 2
        for row, node in enumerate(column):
            node.boxed, node.x = boxed, x
            node.y = (height - (len(column) * pitch - 1)) // 2 + row * pitch
        for node in column:
            node.width = max(each.least_width for each in column)
        x += column[0].width + gap

    layout, lane = Layout(nodes), height
    for edge in shape.edges:
        sender, receiver = nodes[edge[0]], nodes[edge[1]]
        reach, path = depth[receiver.name] - depth[sender.name], None
        if reach == 1:
            bend = receiver.x - 1 - gap // 2
            start, end = (sender.x + sender.width - 1, sender.middle), (receiver.x - 1, receiver.middle)
            path = _through([start, (bend, sender.middle), (bend, end[1]), end])
        elif reach == 0 and max(sender.y, receiver.y) - min(sender.bottom, receiver.bottom) == 2:
            leaves = sender.bottom if sender.y < receiver.y else sender.y
            path = [(sender.centre, leaves), (sender.centre, min(sender.bottom, receiver.bottom) + 1)]
        elif reach and lane < height + 2:
            path, lane = under(layout, sender, receiver, lane), lane + 1
            layout.back_edges.add(edge)
        if path is None:
            return None
        layout.paths[edge] = path
    return layout


def _depths(names: list[str], edges: tuple[Edge, ...]) -> dict[str, int]:
    """How many edges each agent is from the start."""
    receivers = {receiver for _, receiver in edges}
    depth = dict.fromkeys([name for name in names if name not in receivers] or names[:1], 0)
    reached = list(depth)
    for name in reached:
        for sender, receiver in edges:
            if sender == name and receiver not in depth:
                depth[receiver] = depth[name] + 1
                reached.append(receiver)
    return dict.fromkeys(names, 0) | depth


def _through(corners: list[Cell]) -> list[Cell]:
    path = corners[:1]
    for to_x, to_y in corners[1:]:
        while path[-1] != (to_x, to_y):
            x, y = path[-1]
            path.append((x + (to_x > x) - (to_x < x), y + (to_y > y) - (to_y < y)))
    return path
