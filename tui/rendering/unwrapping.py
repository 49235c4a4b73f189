"""Finds a selection in the text as it was written, so that a copy gains no line break and no margin.

Wrapping changes only white space. So a place is known by how many other characters come before it.
"""

import re

from textual.geometry import Offset
from textual.selection import Selection

from tui.rendering.block_layout import BlockLayout

_VISIBLE = re.compile(r"[^\s─▌]")
"""A table's rule is as long as the pane allows, and a quotation's bar is drawn on every row."""


def visible(text: str) -> str:
    return "".join(_VISIBLE.findall(text))


def selected_text(layout: BlockLayout, selection: Selection) -> str:
    if not layout.blocks:
        return ""
    start, end = selection
    first, start_at = _find(layout, start, False) if start else (0, 0)
    last, end_at = _find(layout, end, True) if end else (len(layout.blocks) - 1, None)
    texts = [block.written(layout.theme) for block in layout.blocks[first : last + 1]]
    texts[-1] = texts[-1][:end_at]
    text = "".join(texts)
    margin = text[text.rfind("\n", 0, start_at) + 1 : start_at]
    text = text[start_at:].strip("\n")
    # The first of several lines keeps its indent, as the others do.
    return margin + text if margin.isspace() and "\n" in text else text


def _find(layout: BlockLayout, offset: Offset, is_end: bool) -> tuple[int, int]:
    """The block that is drawn there, and the place in its written text."""
    index, row, *_ = layout.place_at(offset.y)
    lines = [line.text for line in layout.lines(index)]
    before = visible("".join(lines[:row]) + "".join(lines[row : row + 1])[: offset.x])
    written = layout.blocks[index].written(layout.theme)
    places = [match.start() for match in _VISIBLE.finditer(written)]
    if is_end:
        at = places[: len(before)][-1] + 1 if places and before else 0
    else:
        at = places[len(before)] if len(before) < len(places) else len(written)
    if not visible(written).startswith(before):
        # The cells of a table wrap side by side, so only its whole rows can be told apart.
        at = f"{written}\n".index("\n", at) if is_end else written.rfind("\n", 0, at) + 1
    return index, at
