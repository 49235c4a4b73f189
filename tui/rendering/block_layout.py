"""Where each block of a text lies on the screen, and which text a selection there stands for.

A block's height is a guess until it comes near the view.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from textual.geometry import Offset
from textual.selection import Selection
from textual.strip import Strip

from tui.rendering.blocks import Block
from tui.rendering.theme import RichTheme


class Place(NamedTuple):
    """A row of a block. It outlasts a change of width, and of the blocks above."""

    block: int
    row: int = 0
    rows: int = 0
    """The block's height at that width."""
    width: int = 0


class BlockLayout:
    def __init__(self, theme: RichTheme, width: int) -> None:
        self.theme, self.width = theme, width
        self.blocks: Sequence[Block] = ()
        self.tops = [0]
        self._heights: list[int] = []
        self._laid: dict[int, list[Strip]] = {}

    def set_blocks(self, blocks: Sequence[Block], same: int = 0) -> None:
        """The first `same` blocks have not changed. A block that has only moved keeps its lines."""
        spare = {self.blocks[at]: self._laid.pop(at) for at in list(self._laid) if at >= same}
        self.blocks = blocks
        del self._heights[same:]
        for at, block in enumerate(blocks[same:], same):
            if spare and block in spare:
                self._laid[at] = spare[block]
            self._heights.append(len(self.lines(at)) if at in self._laid else self._guess(block))
        self.tops = [0, *accumulate(self._heights)]

    def lines(self, index: int) -> list[Strip]:
        if index not in self._laid:
            self._laid[index] = self.blocks[index].lines(self.theme, self.width)
        lines = self._laid[index]
        return lines[1:] if index == 0 and lines and not lines[0].text else lines

    def place_at(self, y: int) -> Place:
        if not self.blocks:
            return Place(0)
        index = max(min(bisect_right(self.tops, y), len(self.blocks)) - 1, 0)
        return Place(index, y - self.tops[index], self._heights[index], self.width)

    def lay_out(self, place: Place, reach: int) -> int:
        """Lays out the blocks within `reach` rows of the place, and returns the place's row in the text."""
        if not self.blocks:
            return 0
        index = min(place.block, len(self.blocks) - 1)
        rows = self._measure(index)
        row = place.row if place.width in (0, self.width) else place.row * rows // max(place.rows, 1)
        row = min(row, rows)
        for step, covered in ((-1, row), (1, rows - row)):
            at = index + step
            while covered < reach and 0 <= at < len(self.blocks):
                covered += self._measure(at)
                at += step
        self.tops = [0, *accumulate(self._heights)]
        return self.tops[index] + row

    def _measure(self, index: int) -> int:
        self._heights[index] = len(self.lines(index))
        return self._heights[index]

    def _guess(self, block: Block) -> int:
        text = block.plain
        return 1 + text.count("\n") + len(text) // self.width


_DECORATION = "─▌"
"""A table's rule is as long as the pane allows, and a quotation's bar is drawn on every row."""


def visible(text: str) -> str:
    """The characters of a text that are the same however it is wrapped."""
    return "".join(filter(_is_visible, text))


def _is_visible(character: str) -> bool:
    return not character.isspace() and character not in _DECORATION


def selected_text(layout: BlockLayout, selection: Selection) -> str:
    """The selection as it was written, so that a copy gains no line break and no margin.

    Wrapping changes only white space, so a place is known by how many other characters come before it.
    """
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
    places = [at for at, character in enumerate(written) if _is_visible(character)]
    if is_end:
        at = places[: len(before)][-1] + 1 if places and before else 0
    else:
        at = places[len(before)] if len(before) < len(places) else len(written)
    if not visible(written).startswith(before):
        # The cells of a table wrap side by side, so only its whole rows can be told apart.
        at = f"{written}\n".index("\n", at) if is_end else written.rfind("\n", 0, at) + 1
    return index, at
