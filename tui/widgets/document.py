"""A scrolling text of any length. Blocks are laid out once, a few milliseconds' worth at a time."""

import re
import time
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from tui.rendering.blocks import Block
from tui.rendering.theme import RichTheme, rich_theme

_SLICE_SECONDS = 0.01
_PRESENT_SECONDS = 0.15


class Document(ScrollView, can_focus=True):
    @dataclass
    class LinkClicked(Message):
        link: str

    def __init__(self, id: str, blocks: Sequence[Block] = ()) -> None:
        super().__init__(id=id)
        self.following = False
        """Keeps the end in view as text arrives. Scrolling away from the end turns it off."""
        self.scrolled = False
        self.blocks = blocks
        self._laid: list[list[Strip]] = []
        self._tops = [0]
        self._spare: dict[Block, list[Strip]] = {}
        self._laid_for: tuple[RichTheme, int] | None = None
        self._anchor: tuple[int, int] | None = None
        self._pending = False
        self._moving = False
        self._sought: re.Pattern[str] | None = None
        self._match = -1
        self._base = Style()
        self._presented = 0.0

    @property
    def plain(self) -> str:
        return "\n".join(block.plain for block in self.blocks)

    @property
    def settled(self) -> bool:
        return len(self._laid) == len(self.blocks)

    def start(self, blocks: Sequence[Block], following: bool = False) -> None:
        """Shows another text from its top."""
        self.blocks, self._laid, self._tops, self._anchor = blocks, [], [0], None
        self._move_to(0)
        self.following, self.scrolled, self._match = following, False, -1
        self._lay_out()

    def update(self, blocks: Sequence[Block]) -> None:
        """Shows a later version of the same text, and holds the reader's place."""
        same = 0
        for old, new in zip(self.blocks, blocks, strict=False):
            if old is not new and old != new:
                break
            same += 1
        if same == len(blocks) == len(self.blocks):
            return
        self._forget_from(same, blocks)
        self.blocks = blocks
        self._lay_out()

    def to_top(self) -> None:
        self.following, self._anchor = False, None
        self._move_to(0)

    def find(self, needle: str, again: bool = False) -> tuple[int, int]:
        """Goes to the first match, or the next. Returns its number and how many there are."""
        # White space is left out of it, since a line may wrap anywhere.
        letters = [re.escape(letter) for letter in needle if not letter.isspace()]
        self._sought = sought = re.compile(r"\s*".join(letters), re.I) if letters else None
        blocks = enumerate(self.blocks) if sought else ()
        matches = [(index, nth) for index, block in blocks for nth, _ in enumerate(self._found(block.plain))]
        self._match = (self._match + 1 if again else 0) % len(matches) if matches else -1
        if matches:
            index, nth = matches[self._match]
            text = _text_of(self.blocks[index].lines(rich_theme(self.app), self._width))
            rows = [text.count("\n", 0, start) for start, _ in self._found(text)] or [0]
            self.following, self._anchor = False, (index, rows[min(nth, len(rows) - 1)] - 1)
        self._lay_out()
        return self._match + 1, len(matches)

    def action_scroll_end(self) -> None:
        """The end may not be laid out yet."""
        self.following, self.scrolled, self._anchor = True, True, None
        self._present()

    def on_resize(self) -> None:
        self._lay_out()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        if self._laid_for:
            self.call_later(self._lay_out)

    def on_click(self, event: events.Click) -> None:
        if link := event.style.meta.get("link"):
            self.post_message(self.LinkClicked(link))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._moving and round(old_value) <= self.max_scroll_y:
            self._anchor = None
            self.following, self.scrolled = new_value >= self.max_scroll_y > 0, True

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        lines = (line.text.rstrip() for block in self._laid for line in block)
        return selection.extract("\n".join(lines)), "\n"

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base = self.rich_style  # It walks all the ancestors, which is too slow for every line.
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        y, base = y + self.scroll_offset.y, self._base
        if y >= self._tops[-1]:
            return Strip.blank(self.size.width, base)
        index = bisect_right(self._tops, y) - 1
        lines, row = self._laid[index], y - self._tops[index]
        line = lines[row].apply_style(base)
        if self._sought:
            before = sum(len(each.text) + 1 for each in lines[:row])
            for start, end in self._found(_text_of(lines)):
                line = _marked(line, start - before, end - before, rich_theme(self.app).style("match"))
        if self.text_selection and (span := self.text_selection.get_span(y)):
            style = self.screen.get_component_rich_style("screen--selection")
            end = len(line.text) if span[1] == -1 else span[1]
            line = _marked(line, span[0], end, Style(bgcolor=style.bgcolor))
        return line.apply_offsets(0, y).crop_extend(0, self.size.width, base)

    @property
    def _width(self) -> int:
        # The scrollbar's column is always left free, so that its coming does not wrap the text again.
        return self.size.width - self.styles.scrollbar_size_vertical - 1

    def _found(self, text: str) -> list[tuple[int, int]]:
        return [match.span() for match in self._sought.finditer(text)] if self._sought else []

    def _forget_from(self, index: int, blocks: Sequence[Block]) -> None:
        top = bisect_right(self._tops, self.scroll_offset.y) - 1
        if self.scroll_offset.y and not self.following and index <= top < len(self._laid):
            moved = (at for at in range(top, len(blocks)) if blocks[at] == self.blocks[top])
            self._anchor = (next(moved, top), self.scroll_offset.y - self._tops[top])
        self._spare.update(zip(self.blocks[index:], self._laid[index:], strict=False))
        del self._laid[index:], self._tops[index + 1 :]

    def _lay_out(self, quietly: bool = False) -> None:
        if self._width <= 0:
            return
        laid_for = theme, width = rich_theme(self.app), self._width
        if laid_for != self._laid_for:
            self._forget_from(0, self.blocks)
            self._spare, self._laid_for = {}, laid_for
        deadline = time.monotonic() + _SLICE_SECONDS
        while not self.settled and (time.monotonic() < deadline or self._tops[-1] < self.size.height):
            block = self.blocks[len(self._laid)]
            lines = self._spare.get(block) or block.lines(theme, width)
            if not self._laid and lines and not lines[0].text:
                lines = lines[1:]
            self._laid.append(lines)
            self._tops.append(self._tops[-1] + len(lines))
        if self.settled:
            self._spare = {}
        elif not self._pending:
            self._pending = True
            self.set_timer(0.004, self._go_on)
        # Drawing costs more than a slice does, so it is not done after each.
        if self.settled or not quietly or time.monotonic() > self._presented + _PRESENT_SECONDS:
            self._present()

    def _present(self) -> None:
        self._presented = time.monotonic()
        # Until all is laid out again, the old height keeps the scroll position valid.
        height = max(self._tops[-1], 0 if self.settled else self.scroll_offset.y + self.size.height)
        self.virtual_size = Size(self._width, height)
        if self._anchor and (self.settled or self._anchor[0] + self.size.height < len(self._laid)):
            (index, row), self._anchor = self._anchor, None
            self._move_to(self._tops[min(index, len(self._laid))] + row)
        elif self.following:
            self._move_to(height)
        self.refresh()

    def _go_on(self) -> None:
        self._pending = False
        self._lay_out(quietly=True)

    def _move_to(self, y: int) -> None:
        self._moving = True
        self.scroll_target_y = self.scroll_y = max(0, min(y, self.virtual_size.height - self.size.height))
        self._moving = False


def _text_of(lines: list[Strip]) -> str:
    return "\n".join(line.text for line in lines)


def _marked(line: Strip, start: int, end: int, style: Style) -> Strip:
    """`start` and `end` count characters, and may lie beyond the line."""
    text = line.text
    if end <= 0 or start >= min(end, len(text)):
        return line
    left, right = cell_len(text[: max(start, 0)]), cell_len(text[:end])
    inside = Strip(Segment.apply_style(line.crop(left, right), post_style=style))
    return Strip.join([line.crop(0, left), inside, line.crop(right)])
