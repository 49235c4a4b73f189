"""The passage of the selected citation, open at the sentence that its claim rests on."""

import re
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.message import Message

from research.config.settings import is_web_url
from research.run.records import Source
from research.text.display import one_line
from research.text.urls import host_of
from tui.rendering.blocks import GAP, Barred, Block, Citation, Link, paragraphs, styled
from tui.widgets.document import Document
from tui.widgets.tabbed_pane import TabbedPane, button

_MARKDOWN = re.compile(r"^#{1,6} |\]\(http|^\|[ :]*-|\*\*\w", re.M)
_PARSED_CHARACTERS = 100_000
_NO_MATCH = "No sentence here matches the claim, so none is marked."


class PassagePane(TabbedPane):
    BINDINGS = [
        Binding("left", "step(-1)", "Previous citation", show=False),
        Binding("right", "step(1)", "Next citation", show=False),
        Binding("enter", "open_page", "Open page", show=False),
    ]

    @dataclass
    class Stepped(Message):
        """The user asked for the next citation, or with -1 the previous one."""

        step: int

    class Closed(Message):
        pass

    def __init__(self) -> None:
        super().__init__(id="cited", tabs=("Passage",))
        self.document = Document(id="cited-text")
        self.display = False
        self._url = ""
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield self.document

    def show(self, citation: Citation, source: Source, width: int, lead_in: int) -> None:
        """`lead_in` is how many rows to show above the sentence."""
        self._url = source.url or ""
        buttons = [button("esc close", "close")]
        if is_web_url(self._url):
            buttons.insert(0, button("⏎ open page", "open_page", "$text-primary underline"))
        self.set_titles(_title(citation.number, source, width - 6), Content(" · ").join(buttons))
        shown = citation, source.id, [*source.passages]
        if shown != self._shown:
            self._shown = shown
            self.close_finder()
            blocks = _passage(citation.claim, source)
            self.document.start(blocks)
            if marked := next((at for at, block in enumerate(blocks) if isinstance(block, Barred)), 0):
                self.document.go_to(marked, -lead_in)

    def action_step(self, step: int) -> None:
        self.post_message(self.Stepped(step))

    def action_close(self) -> None:
        self.post_message(self.Closed())

    def action_open_page(self) -> None:
        if self._url:
            self.post_message(Document.LinkClicked(Link("address", self._url)))


def _title(number: int, source: Source, width: int) -> Content:
    """A long title is cut to leave room for the host, which tells the reader how far to trust it."""
    host = host_of(source.url or "").removeprefix("www.")
    host = f" · {one_line(host, 40)}" if host else ""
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
        blocks.append(
            styled((one_line(source.url, 2000), "link"), indent=2, link=Link("address", source.url))
        )
    return blocks
