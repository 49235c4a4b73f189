"""Every key and command. Textual's own panel leaves out whatever does not apply at this moment."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.table import Column, Table
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen
from textual.strip import Strip

from tui.rendering.blocks import GAP, Block, heading
from tui.rendering.theme import RichTheme
from tui.screens import keys
from tui.widgets.document import Document


class HelpScreen(ModalScreen[None]):
    BINDINGS = [Binding("escape,f1,q", "dismiss", "Close")]

    def __init__(self, watching: bool) -> None:
        super().__init__()
        self._watching = watching

    def compose(self) -> ComposeResult:
        document = Document("help", list(_entries(self._watching)))
        document.border_title, document.border_subtitle = "Help", "↑ ↓ scroll · esc close"
        yield document


@dataclass(frozen=True)
class _KeyRow:
    key: str
    does: str

    @property
    def plain(self) -> str:
        return f"{self.key} {self.does}"

    def written(self, theme: RichTheme) -> str:
        return f"{self.key or 'palette'} {self.does}\n"

    def lines(self, theme: RichTheme, width: int) -> list[Strip]:
        grid = Table.grid(Column(width=11, style="citation" if self.key else "muted"), Column())
        grid.add_row(self.key or "palette", self.does)
        return theme.lines(grid, width)


def _entries(watching: bool) -> Iterator[Block]:
    first: dict[str, list[Binding]] = {keys.WATCHING: []} if watching else {}
    for group, bindings in (first | keys.GROUPS).items():
        yield from (GAP, heading(group))
        yield from (_KeyRow(key, does) for key, does in keys.WIDGET_KEYS.get(group, ()))
        for binding in bindings:
            named = binding.tooltip if binding.key else f"{binding.description}: {binding.tooltip}"
            yield _KeyRow(keys.key_of(binding), named)
