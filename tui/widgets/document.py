"""A scrolling text of any length. Only what is near the view is laid out, and the reader's place is held."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from tui.rendering.block_layout import BlockLayout, Place, selected_text
from tui.rendering.blocks import Block, Link, plain_text
from tui.rendering.theme import rich_theme
from tui.workarounds import set_virtual_size

_END = Place(sys.maxsize, sys.maxsize)


class Document(ScrollView, can_focus=True):
    @dataclass
    class LinkClicked(Message):
        link: Link
        block: int = 0

    def __init__(self, id: str, blocks: Sequence[Block] = ()) -> None:
        super().__init__(id=id)
        self.following = False
        """Keeps the end in view as text arrives. Scrolling away from the end turns it off."""
        self.scrolled = False
        """Whether the reader has moved about in this text."""
        self.blocks = blocks
        self.selected: tuple[int, Link] | None = None
        """A block, and the link in it that is shown as selected."""
        self._laid: BlockLayout | None = None
        self._place = Place(0)
        self._held_row: int | None = None
        """The row of the view on which the selected link is kept."""
        self._scrolling_itself = False
        self._sought: re.Pattern[str] | None = None
        self._match = -1
        self._base = Style()
        self._look: object = None
        """Everything apart from a line's text that decides how it is drawn."""
        self._in_view: dict[int, tuple[Strip | None, Strip]] = {}
        """By its row in the text, each line as it was laid out and as it was drawn."""

    @property
    def plain(self) -> str:
        return plain_text(self.blocks)

    def start(self, blocks: Sequence[Block], following: bool = False) -> None:
        """Shows another text from its top."""
        self.blocks = blocks
        self.following = following
        self.scrolled = False
        self.selected = self._laid = None
        self._place = Place(0)
        self._match = -1
        self._present()

    def update(self, blocks: Sequence[Block]) -> None:
        """Shows a later version of the same text, and holds the reader's place."""
        same = 0
        for old, new in zip(self.blocks, blocks, strict=False):
            if old is not new and old != new:
                break
            same += 1
        if same == len(blocks) == len(self.blocks):
            return
        if (top := self._place.block) and same <= top < len(self.blocks):
            moved = (at for at in range(top, len(blocks)) if blocks[at] == self.blocks[top])
            self._place = self._place._replace(block=next(moved, top))
        self.blocks = blocks
        if self._laid:
            self._laid.set_blocks(blocks, same)
        self._present()

    def go_to(self, block: int, row: int = 0) -> None:
        """Puts that row at the top. A negative one shows some of what comes before the block."""
        self.following, self._place = False, Place(block, row)
        self._present()

    def select(self, link: tuple[int, Link] | None) -> None:
        """Until the reader scrolls, the link stays in view, and on its row if the text is wrapped again."""
        self.selected, self._held_row = link, None
        if link:
            layout = self._layout
            height = self.size.height
            self.following = False
            self.scrolled = True
            self._place = layout.place_at(self.scroll_offset.y)
            row = layout.lay_out(self._place_of(*link), 2 * height)
            self._held_row = row - layout.lay_out(self._place, 0)
            if not 0 <= self._held_row < height:
                self._held_row = min(row, height * 2 // 3)
                self._place = layout.place_at(row - self._held_row)
        self._present()

    def is_above_view(self, block: int, link: Link) -> bool:
        return self._place_of(block, link)[:2] < self._layout.place_at(self.scroll_offset.y)[:2]

    @property
    def top_block(self) -> int:
        return self._layout.place_at(self.scroll_offset.y).block

    def find(self, needle: str, again: bool = False) -> tuple[int, int]:
        """Goes to the first match, or the next. Returns its number and how many there are."""
        # Any white space may stand between the letters, since a line may wrap anywhere.
        letters = [re.escape(letter) for letter in needle if not letter.isspace()]
        self._sought = sought = re.compile(r"\s*".join(letters), re.I) if letters else None
        blocks = enumerate(self.blocks) if sought else ()
        matches = [(index, nth) for index, block in blocks for nth, _ in enumerate(self._found(block.plain))]
        self._match = (self._match + 1 if again else 0) % len(matches) if matches else -1
        if matches:
            index, nth = matches[self._match]
            text = _text_of(self._layout.lines(index))
            rows = [text.count("\n", 0, start) for start, _ in self._found(text)] or [0]
            self._held_row = None
            self.go_to(index, rows[min(nth, len(rows) - 1)] - 1)
        self.refresh()
        return self._match + 1, len(matches)

    def action_scroll_end(self) -> None:
        """The end may not be laid out yet, so its position is not known."""
        self.following = self.scrolled = True
        self._held_row = None
        self._present()

    def on_resize(self) -> None:
        self._present()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        if self._laid:
            self.call_later(self._present)

    def on_click(self, event: events.Click) -> None:
        if link := Link.of(event.style):
            y = event.get_content_offset_capture(self).y + self.scroll_offset.y
            self.post_message(self.LinkClicked(link, self._layout.place_at(y).block))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if self._laid and not self._scrolling_itself and round(old_value) <= self.max_scroll_y:
            self._place = self._laid.place_at(round(new_value))
            self._held_row = None
            self.following = new_value >= self.max_scroll_y > 0
            self.scrolled = True
            self._present()

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selected_text(self._layout, selection), "\n"

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base = self.rich_style  # Reading it walks all the ancestors, which is too slow for every line.
        if self.styles.gutter.totals != (0, 0):
            return super().render_lines(crop)
        # Textual keeps lines by their row on the screen, so it would draw them all again at each scroll.
        top = self.scroll_offset.y
        filters = self.get_line_filters()
        background = self.background_colors[1]
        look = self._base, crop.column_span, filters, self.selected, self._sought, self.text_selection
        before = self._in_view if look == self._look else {}
        self._look, self._in_view = look, {}
        for y in crop.line_range:
            _, row, lines = self._block_at(top + y)
            laid = lines[row] if row < len(lines) else None
            drawn = before.get(top + y)
            if drawn is None or drawn[0] is not laid:
                line = self.render_line(y).crop(*crop.column_span)
                for each in filters:
                    line = line.apply_filter(each, background)
                drawn = laid, line
            self._in_view[top + y] = drawn
        return [line for _, line in self._in_view.values()]

    def render_line(self, y: int) -> Strip:
        y, base = y + self.scroll_offset.y, self._base
        index, row, lines = self._block_at(y)
        if row >= len(lines):
            return Strip.blank(self.size.width, base)
        # A strip caches what is made from it, and the layout keeps its strips, so this works on a copy.
        line = Strip(Segment.apply_style(lines[row], base))
        if self.selected and self.selected[0] == index:
            chosen, link = rich_theme(self.app).style("selected"), self.selected[1]
            line = Strip(_restyled(part, chosen) if _leads_to(part, link) else part for part in line)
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
    def _layout(self) -> BlockLayout:
        # The scrollbar's column is always left free, so that its coming does not wrap the text again.
        width = max(self.size.width - self.styles.scrollbar_size_vertical - 1, 1)
        theme = rich_theme(self.app)
        if self._laid is None or (self._laid.theme, self._laid.width) != (theme, width):
            self._laid = BlockLayout(theme, width)
            self._laid.set_blocks(self.blocks)
        return self._laid

    def _block_at(self, y: int) -> tuple[int, int, list[Strip]]:
        """The index of the block at that row, the row within the block, and its lines."""
        if not (self._laid and self.blocks):
            return 0, 0, []
        index, row, *_ = self._laid.place_at(y)
        return index, row, self._laid.lines(index)

    def _found(self, text: str) -> list[tuple[int, int]]:
        return [match.span() for match in self._sought.finditer(text)] if self._sought else []

    def _place_of(self, block: int, link: Link) -> Place:
        lines = enumerate(self._layout.lines(block))
        return Place(
            block, next((row for row, line in lines if any(_leads_to(part, link) for part in line)), 0)
        )

    def _present(self) -> None:
        if not self.size.width:
            return
        layout = self._layout
        height = max(self.size.height, 1)
        # More than a page is laid out each way, so that paging lands on rows that are known.
        reach = 2 * self.app.size.height
        place = _END if self.following else self._place
        # The rows that lead in to a block must leave room for it, however low the view has become.
        place = place._replace(row=max(place.row, -(height // 3)))
        y = layout.lay_out(place, reach)
        if self.selected and self._held_row is not None:
            row = layout.lay_out(self._place_of(*self.selected), reach)
            y = layout.lay_out(place, 0)
            if not y <= row < y + height or (y and place.width != layout.width):
                y = row - min(self._held_row, max(height - 2, 0))
        self._scrolling_itself = True
        set_virtual_size(self, layout.width, layout.tops[-1])
        self.scroll_target_y = self.scroll_y = y = max(0, min(y, layout.tops[-1] - height))
        self._scrolling_itself = False
        if self.following:
            self._place = layout.place_at(y)
        self.refresh()


def _leads_to(segment: Segment, link: Link) -> bool:
    return Link.of(segment.style) == link


def _restyled(segment: Segment, style: Style) -> Segment:
    return Segment(segment.text, (segment.style or Style()) + style)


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
