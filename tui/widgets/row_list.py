"""A list of one-line rows that draws only those in view. OptionList takes 0.3 ms to add each one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tui.rendering.theme import rich_theme
from tui.workarounds import set_virtual_size

T = TypeVar("T")


class RowList(ScrollView, Generic[T], can_focus=True):
    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"row-list--cursor"}
    BINDINGS = [
        Binding("up", "move(-1)", "Previous row", show=False),
        Binding("down", "move(1)", "Next row", show=False),
        Binding("pageup", "move(-10)", "Ten rows up", show=False),
        Binding("pagedown", "move(10)", "Ten rows down", show=False),
        Binding("home", "move(-1000000000)", "First row", show=False),
        Binding("end", "move(1000000000)", "Last row", show=False),
        Binding("enter", "choose", "Open row", show=False),
    ]
    EMPTY = ""

    @dataclass
    class Highlighted(Message):
        rows: "RowList[Any]"

        @property
        def control(self) -> "RowList[Any]":
            return self.rows

    class Selected(Highlighted):
        """Enter, or a double click."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.items: Sequence[T] = ()
        self.cursor: int | None = None
        self._follows, self._at_end = False, True

    def row(self, item: T, width: int) -> Text:
        raise NotImplementedError

    @property
    def selected(self) -> T | None:
        return self.items[self.cursor] if self.cursor is not None and self.cursor < len(self.items) else None

    def set_items(self, items: Sequence[T], follow: bool = False) -> None:
        """With `follow`, a list that is at its end stays there, unless a row is selected."""
        self.items, self._follows = items, follow
        set_virtual_size(self, 0, len(items))
        self._keep_in_view()
        self.refresh()

    def reset(self) -> None:
        self.cursor, self._at_end = None, True
        self._keep_in_view()
        self.refresh()

    def on_resize(self) -> None:
        self._keep_in_view()
        self.select(self.cursor)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._at_end = new_value >= self.max_scroll_y

    def _keep_in_view(self) -> None:
        if self._follows and self._at_end and self.cursor is None:
            self.scroll_end(animate=False, immediate=True, force=True)

    def select(self, index: int | None) -> None:
        self.cursor = index
        if index is not None:
            self.reveal(index)
        self.refresh()

    def reveal(self, index: int) -> None:
        self.scroll_to_region(Region(0, index, 1, 1), animate=False, immediate=True, force=True)

    def action_move(self, rows: int) -> None:
        if self.items:
            start = self.cursor if self.cursor is not None else -1 if rows > 0 else len(self.items)
            self.select(max(0, min(start + rows, len(self.items) - 1)))
            self.post_message(self.Highlighted(self))

    def action_choose(self) -> None:
        self.action_move(0)
        if self.selected is not None:
            self.post_message(self.Selected(self))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (index := offset.y + self.scroll_offset.y) < len(self.items):
            self.select(index)
            self.post_message(self.Selected(self) if event.chain > 1 else self.Highlighted(self))

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        chosen = index == self.cursor and index < len(self.items)
        if index < len(self.items):
            text = Text.assemble(("▌" if chosen else " ", "active"), self.row(self.items[index], width - 1))
        else:
            text = Text(f" {self.EMPTY}" if index == 0 else "", "muted")
        line = rich_theme(self.app).line(text, width).apply_style(self.rich_style)
        if chosen:
            cursor = Style(bgcolor=self.get_component_rich_style("row-list--cursor").bgcolor)
            return Strip(Segment.apply_style(line, post_style=cursor))
        return line
