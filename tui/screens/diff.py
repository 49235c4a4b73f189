"""What differs between two runs."""

import asyncio

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen
from textual.widgets import Footer

from research.analysis.diff import compare
from research.run.state import Run
from research.text.display import printable
from tui.rendering.blocks import styled
from tui.rendering.difference import about_difference
from tui.widgets.document import Document


class DiffScreen(ModalScreen[None]):
    BINDINGS = [Binding("escape", "dismiss", "Back"), Binding("ctrl+y", "copy", "Copy")]

    def __init__(self, old: Run, new: Run) -> None:
        super().__init__()
        self._runs = old, new
        self._document = Document("diff", [styled(("Comparing…", "muted"))])
        self._document.border_title = "Diff"

    def compose(self) -> ComposeResult:
        yield from (self._document, Footer(show_command_palette=False))

    @work
    async def on_mount(self) -> None:
        self._document.start(await asyncio.to_thread(lambda: list(about_difference(compare(*self._runs)))))

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(printable(self._document.plain))
        self.notify("Copied the diff.")
