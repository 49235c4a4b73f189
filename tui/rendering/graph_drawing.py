"""Draws a laid-out team in its present state. State shows by glyph and line weight as well as by colour."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from operator import itemgetter

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from research.run.state import RunState
from tui.rendering.blocks import StyledText
from tui.rendering.graph_layout import Cell, Edge, Layout, Node, under
from tui.rendering.theme import spinner, visit_mark
from tui.rendering.trail import HAS, LACKS

_SIDES = {(0, -1): "n", (1, 0): "e", (0, 1): "s", (-1, 0): "w"}
_JOINTS = ("ew", "ns", "es", "sw", "en", "nw", "ens", "nsw", "esw", "enw", "ensw")
_THIN = dict(zip(_JOINTS, "─│╭╮╰╯├┤┬┴┼", strict=True))
_THICK = dict(zip(_JOINTS, "━┃┏┓┗┛┣┫┳┻╋", strict=True))
_DASHED = _THIN | {"ew": "┄", "ns": "┆"}
_OUTLETS = {"│": "├", "┃": "┠", "─": "┬", "━": "┯"}
_HEADS = {"n": "▲", "e": "►", "s": "▼", "w": "◄"}

Canvas = dict[Cell, StyledText]


@dataclass(frozen=True)
class Emphasis:
    lit: set[Edge]
    chosen: str | None = None
    cut: set[Edge] = field(default_factory=set)
    """The edges at which a followed fact was left behind."""
    holders: set[str] | None = None
    """The agents that had that fact. None unless one is being followed."""


def draw(layout: Layout, state: RunState, now: float, emphasis: Emphasis) -> list[Text]:
    canvas: Canvas = {}
    lit = emphasis.lit | emphasis.cut
    paths, height = dict(layout.paths), layout.height
    if not layout.drawn and height == 3 and all(node.boxed for node in layout.nodes.values()):
        # One row of boxes leaves room for the current handoff beneath it.
        height += 1
    for sender, receiver in sorted(lit - paths.keys()) if height > layout.height else ():
        if sender in layout.nodes and receiver in layout.nodes:
            paths[sender, receiver] = under(layout, layout.nodes[sender], layout.nodes[receiver], 3) or []
    ends = {name for edge in lit - paths.keys() for name in edge}
    for node in layout.nodes.values():
        _draw_node(canvas, node, state, now, emphasis, node.name in ends)
    for role, edges in (("muted", paths.keys() - lit), ("bad", emphasis.cut), ("active", emphasis.lit)):
        _draw_edges(canvas, {edge: path for edge, path in paths.items() if edge in edges}, layout, role)
    for path in filter(None, map(paths.get, emphasis.cut)):
        canvas[path[-1]] = ("✗", "bad")
    return [_row(canvas, y, layout.width) for y in range(height)]


def _row(canvas: Canvas, y: int, width: int) -> Text:
    runs = groupby((canvas.get((x, y), (" ", "")) for x in range(width)), key=itemgetter(1))
    return Text.assemble(*(("".join(text for text, _ in run), role) for role, run in runs))


def _draw_node(
    canvas: Canvas, node: Node, state: RunState, now: float, emphasis: Emphasis, lit: bool
) -> None:
    visit = state.latest.get(node.name)
    active = any(each.agent == node.name for each in state.running)
    glyph, role = visit_mark(visit) if visit else ("·", "muted")
    if active:
        glyph = "↻" if node.name in state.retries else spinner(now)
    frame = "active" if active or lit else role if role in ("bad", "warn") else "" if visit else "muted"
    label = "active" if active else "strong" if visit else ""
    if emphasis.holders is not None:
        glyph, role = (HAS, "active") if node.name in emphasis.holders else (LACKS, "muted")
        frame = label = role
    label = "match" if node.name == emphasis.chosen else label
    parts = [(glyph, role), (" ", ""), (node.label, label)]
    if node.scores and state.score is not None:
        review = state.reviews[-1]
        parts.append((f" {review.score}"[:4], "good" if review.passed else "warn"))
    visits = f"×{visit.number}" if visit and visit.number > 1 else ""
    inner = node.width - 2
    if not node.boxed:
        room = inner - sum(cell_len(text) for text, _ in parts)
        count = visits if len(visits) <= room else "×∞"
        _write(canvas, node.x, node.y, [("[", frame), *parts, (count.rjust(room), "muted"), ("]", frame)])
        return
    lines = _THICK if active else _THIN
    top = (visits + lines["ew"] if visits else "").rjust(inner, lines["ew"])
    _write(canvas, node.x, node.y, [(lines["es"] + set_cell_size(top, inner) + lines["sw"], frame)])
    _write(canvas, node.x, node.middle, [(lines["ns"] + " " * inner + lines["ns"], frame)])
    _write(canvas, node.x + 2, node.middle, parts)
    _write(canvas, node.x, node.bottom, [(lines["en"] + lines["ew"] * inner + lines["nw"], frame)])


def _write(canvas: Canvas, x: int, y: int, parts: list[StyledText]) -> None:
    """Text with wide or combining characters goes whole into its first cell, so it keeps its width."""
    for text, role in parts:
        width = cell_len(text)
        narrow = width == len(text) and all(cell_len(letter) == 1 for letter in text)
        for offset in range(width):
            canvas[x + offset, y] = (text[offset] if narrow else "" if offset else text, role)
        x += width


def _draw_edges(canvas: Canvas, paths: dict[Edge, list[Cell]], layout: Layout, role: str) -> None:
    sides: dict[Cell, set[str]] = defaultdict(set)
    dashed: set[Cell] = set()
    heads: dict[Cell, str] = {}
    for edge, path in paths.items():
        side = ""
        for here, there in pairwise(path):
            side = _SIDES[there[0] - here[0], there[1] - here[1]]
            if here != path[0]:
                sides[here].add(side)
            sides[there].add(_SIDES[here[0] - there[0], here[1] - there[1]])
        if len(path) > 2 or side == "e":
            border, frame = canvas[path[0]]
            canvas[path[0]] = (_OUTLETS.get(border, border), frame)
        if edge in layout.back_edges:
            dashed.update(path)
        if side:
            heads[path[-1]] = "↕" if heads.get(path[-1], _HEADS[side]) != _HEADS[side] else _HEADS[side]
    for cell, open_sides in sides.items():
        lines = _THICK if role == "active" else _DASHED if cell in dashed else _THIN
        canvas[cell] = (heads.get(cell) or lines["".join(sorted(open_sides))], role)
