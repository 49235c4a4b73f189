"""The passage of the selected citation, open at the sentence that its claim rests on."""

import re

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from research.config.settings import is_web_url
from research.run.records import Source
from research.text.display import one_line
from tui.rendering.blocks import GAP, Barred, Block, Citation, paragraphs, styled
from tui.widgets.document import Document
from tui.widgets.tabbed_pane import TabbedPane, button

_HOST = re.compile(r"//(?:[^/?#]*@)?(?:www\.)?([^/?#:]*)")
_MARKDOWN = re.compile(r"^#{1,6} |\]\(http|^\|[ :]*-|\*\*\w", re.M)
_PARSED_CHARACTERS = 100_000
_NO_MATCH = "No sentence here matches the claim, so none is marked."


class PassagePane(TabbedPane):
    TABS = ("Passage",)
    BINDINGS = [
        Binding("left", "screen.cite(-1)", "Previous citation", show=False),
        Binding("right", "screen.cite(1)", "Next citation", show=False),
        Binding("enter", "open_page", "Open page", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(id="cited")
        self.document = Document(id="cited-text")
        self.display = False
        self._url = ""
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield self.document

    def show(self, citation: Citation, source: Source, width: int, lead_in: int) -> None:
        """`lead_in` is how many rows to show above the sentence."""
        self._url = source.url or ""
        buttons = [button("⏎ open page", "open_page", "$text-primary underline")] * is_web_url(self._url)
        buttons.append(button("esc close", "screen.close_passage"))
        self.set_titles(_title(citation.number, source, width - 6), Content(" · ").join(buttons))
        if self._shown != (shown := (citation, source.id, [*source.passages])):
            self._shown = shown
            self.close_finder()
            blocks = _passage(citation.claim, source)
            self.document.start(blocks)
            if marked := next((at for at, block in enumerate(blocks) if isinstance(block, Barred)), 0):
                self.document.go_to(marked, -lead_in)

    def action_open_page(self) -> None:
        if self._url:
            self.post_message(Document.LinkClicked(self._url))


def _title(number: int, source: Source, width: int) -> Content:
    """The title gives way to the host, which tells how far to trust it."""
    found = _HOST.search(source.url or "")
    host = f" · {one_line(found[1], 40)}" if found and found[1] else ""
    title = Text(f"[{number}] {one_line(source.title)}")
    title.truncate(max(width - cell_len(host), 12), overflow="ellipsis")
    return Content.assemble(title.plain, (host, "not bold"))


def _passage(claim: str, source: Source) -> list[Block]:
    from research.answers.supporting import supporting_span
    from research.text.plain_text import plain_text

    text = source.text
    text = plain_text(text) if len(text) < _PARSED_CHARACTERS and _MARKDOWN.search(text) else text
    blocks: list[Block] = []
    if span := supporting_span(claim, text) if claim else None:
        before, after = text[: span[0]].rstrip(" "), text[span[1] :].lstrip(" ").removeprefix("\n")
        gap = text[span[1] : -len(after)] if after else "\n"
        blocks += paragraphs(before, indent=2, ending=text[len(before) : span[0]])
        blocks += map(Barred, paragraphs(text[slice(*span)], "active", ending=gap))
        blocks += paragraphs(after, indent=2)
    else:
        blocks += [styled((_NO_MATCH, "warn")), GAP] if claim else []
        blocks += paragraphs(text, indent=2)
    blocks += [GAP] if source.url or source.published else []
    if source.published:
        blocks.append(styled((one_line(source.published), "muted"), indent=2))
    if source.url:
        blocks.append(styled((one_line(source.url, 2000), "link"), indent=2, link=source.url))
    return blocks
