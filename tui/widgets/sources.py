"""The Sources tab: the list, and the passage of the one selected."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from research.run.records import Source
from research.run.state import RunState
from research.run.text import one_line
from tui.rendering.blocks import GAP, passage, words
from tui.widgets.document import Document
from tui.widgets.rows import Rows


class SourceList(Rows[Source]):
    EMPTY = "No sources yet."

    def row(self, item: Source, width: int) -> Text:
        number = f"[{item.id}]".rjust(len(str(len(self.items))) + 2)
        date = f" {one_line(item.published or 'undated', 10):>10}"
        row = Text.assemble((f"{number} ", "citation"), one_line(item.title))
        row.truncate(max(width - len(date), 1), overflow="ellipsis", pad=True)
        return row.append(date, "muted")


class Sources(Vertical):
    def __init__(self) -> None:
        super().__init__(id="sources")
        self.list = SourceList(id="source-list")
        self.document = Document(id="passage")
        self._drawn: tuple[int, int] | None = None

    def compose(self) -> ComposeResult:
        yield from (self.list, self.document)

    def show(self, state: RunState) -> None:
        if self._drawn != (id(state), state.last_evidence):
            self._drawn = (id(state), state.last_evidence)
            self.list.set_items(list(state.sources.values()))
            if self.list.selected is None:
                self.list.select(0)
            self._show_passage()

    def select(self, number: int) -> None:
        self.list.select(next((at for at, source in enumerate(self.list.items) if source.id == number), 0))
        self._show_passage()

    def on_rows_highlighted(self, event: Rows.Highlighted) -> None:
        event.stop()
        self._show_passage()

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        event.stop()
        if self.list.selected and self.list.selected.url:
            self.post_message(Document.Followed(self.list.selected.url))

    def _show_passage(self) -> None:
        source, blocks = self.list.selected, []
        if source:
            origin = (
                f"found by {one_line(source.found_by)}" if source.found_by else "from an earlier question"
            )
            blocks = [words((one_line(source.title, 500), "name"), (f"  {origin}", "muted"))]
            blocks += passage(source.text)
            blocks += (
                [GAP, words((one_line(source.url, 2000), "link"), link=source.url)] if source.url else []
            )
        if blocks != self.document.blocks:
            self.document.start(blocks)
