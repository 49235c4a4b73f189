"""The Sources tab: the list, and the passage of the one selected."""

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical

from research.answers.layout import caveats
from research.run.headline import answer_language
from research.run.records import Source
from research.run.state import RunState
from research.text.display import one_line
from tui.rendering.blocks import GAP, Link, heading, paragraphs, styled
from tui.widgets.document import Document
from tui.widgets.row_list import RowList


class SourceList(RowList[Source]):
    EMPTY = "No sources yet."

    def __init__(self) -> None:
        super().__init__(id="source-list")
        self.numbers: dict[int, int] = {}
        """Each source's number on the screen, by its id."""

    def row(self, item: Source, width: int) -> Text:
        number = f"[{self.numbers[item.id]}]".rjust(len(str(len(self.items))) + 2)
        date = f" {one_line(item.published or 'undated', 10):>10}"
        row = Text.assemble((f"{number} ", "citation"), one_line(item.title))
        row.truncate(max(width - len(date), 1), overflow="ellipsis", pad=True)
        return row.append(date, "muted")


class SourceBrowser(Vertical):
    def __init__(self) -> None:
        super().__init__(id="sources")
        self.list = SourceList()
        self.passage = Document(id="passage")
        self._state: RunState | None = None
        self._version: object = None

    def compose(self) -> ComposeResult:
        yield from (self.list, self.passage)

    def show(self, state: RunState, order: tuple[int, ...]) -> None:
        version = state.last_evidence, order
        if state is not self._state or version != self._version:
            self._state = state
            self._version = version
            before = self.list.selected
            sources = [state.sources[each] for each in order]
            self.list.numbers = {each: number for number, each in enumerate(order, 1)}
            self.list.set_items(sources)
            self.list.select(next((at for at, source in enumerate(sources) if source is before), 0))
            self._show_passage()

    def select(self, source_id: int) -> None:
        self.list.select(next((at for at, each in enumerate(self.list.items) if each.id == source_id), 0))
        self._show_passage()

    def on_row_list_selected(self) -> None:
        if self.list.selected and self.list.selected.url:
            self.post_message(Document.LinkClicked(Link("address", self.list.selected.url)))

    @on(RowList.Highlighted)
    def _show_passage(self) -> None:
        blocks = []
        if source := self.list.selected:
            origin = f"found by {source.found_by}" if source.found_by else "from an earlier question"
            # The agents' own text, which Activity and the inspector show, cites it by its id.
            origin += f" · id {source.id}" if self.list.numbers[source.id] != source.id else ""
            blocks = [heading(one_line(source.title, 500), one_line(origin))]
            if self._state and (caveat := caveats(source, answer_language(self._state, ""))):
                blocks += [styled((caveat, "warn")), GAP]
            blocks += paragraphs(source.text)
            if source.url:
                blocks += [
                    GAP,
                    styled((one_line(source.url, 2000), "link"), link=Link("address", source.url)),
                ]
        if blocks != self.passage.blocks:
            self.passage.start(blocks)
