"""A widget that is one line of text, with a part at each end."""

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from tui.rendering.theme import rich_theme


class Bar(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._ends = Text(), Text()

    def set_ends(self, left: Text, right: Text) -> None:
        if (left, right) != self._ends:
            self._ends = left, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        theme, (left, right) = rich_theme(self.app), self._ends
        room = max(0, self.size.width - right.cell_len)
        line = Strip.join([theme.line(left.copy(), room), theme.line(right.copy(), self.size.width - room)])
        return line.apply_style(self.rich_style)
