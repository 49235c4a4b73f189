"""Lays out one section with Rich. Links and citations carry their target as meta, never as an escape code."""

import re
from copy import copy
from itertools import islice
from typing import Any

from markdown_it.token import Token
from rich import markdown as rich_markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from textual.strip import Strip

from tui.rendering.block_layout import visible
from tui.rendering.blocks import Link
from tui.rendering.theme import RichTheme

# Rich wraps only at white space, which Japanese has none of. This character counts as a space of no width.
_MAY_WRAP = "\x1f"
_IN_JAPANESE = re.compile(r"(?<=[、。ぁ-ヿ一-鿿])(?=[「（ぁ-ヿ一-鿿\w])(?![ーっゃゅょッャュョ・])")


class _Heading(rich_markdown.Heading):
    LEVEL_ALIGN = {}


class _Code(rich_markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code, surface = str(self.text).rstrip(), console.get_style("surface").color
        colours: Any = {"theme": self.theme, "background_color": surface.name if surface else None}
        yield Syntax(code, self.lexer_name, word_wrap=True, padding=(0, 1), **colours)


class _Table(rich_markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.show_edge = table.collapse_padding = False
            for column in table.columns:
                column.overflow = "fold"  # Rich would cut a long word short.
            yield table


class _Item(rich_markdown.ListItem):
    def render_bullet(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """A task's box takes the place of its bullet."""
        bullet = None
        for first in islice(self.elements.__iter__(), 1):  # As Rich types it, it is no iterable.
            if isinstance(first, rich_markdown.Paragraph) and first.text.plain.startswith(("☐ ", "☑ ")):
                bullet, first.text = Segment(f" {first.text.plain[:2]}"), first.text[2:]
        for index, segment in enumerate(super().render_bullet(console, options)):
            yield bullet if bullet and index == 0 else segment


class _Markdown(rich_markdown.Markdown):
    elements = rich_markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
        "list_item_open": _Item,
    }


# Making a Markdown builds a parser, which takes longer than laying out a section. So this one is copied.
_BLANK = _Markdown("")


def draw(tokens: list[Token], theme: RichTheme, width: int) -> list[Strip]:
    # Rich carries only a string from a link's token to its text. That string is made an index into this list.
    links: list[Link | None] = []
    for child in (child for token in tokens for child in token.children or ()):
        if child.type == "text":
            child.content = _IN_JAPANESE.sub(_MAY_WRAP, child.content)
        elif child.type == "link_open":
            child.attrs["href"] = str(len(links))
            links.append(child.meta["link"])
    document = copy(_BLANK)
    document.parsed = tokens
    document.code_theme = "github-dark" if theme.dark else "friendly"
    lines = [
        Strip(_finished(segment, links, theme) for segment in line) for line in theme.lines(document, width)
    ]
    # Rich puts a blank line before a list, a quote or a table even when nothing precedes it.
    return lines[1:] if lines and not lines[0].text else lines


def unwrapped(tokens: list[Token], theme: RichTheme, cells: int) -> str:
    """The text that `draw` shows when no line has to wrap. `cells` is the most that a line can need."""
    blocks = (token.content.removesuffix("\n") for token in tokens if token.type in ("fence", "code_block"))
    if [token.type for token in tokens] == ["fence"]:
        return next(blocks)
    code: dict[str, list[str]] = {}
    for line in (line for block in blocks for line in block.split("\n")):
        code.setdefault(visible(line), []).append(line)
    lines = []
    for strip in draw(tokens, theme, cells + 100):
        line = strip.text.replace("▌ ", "").rstrip()
        same = code.get(visible(line))
        lines.append(same.pop(0) if same else "---" if line.endswith("-" * 90) else line)
    return "\n".join(lines)


def _finished(segment: Segment, links: list[Link | None], theme: RichTheme) -> Segment:
    text = segment.text.replace(_MAY_WRAP, "")
    if not (segment.style and segment.style.link):
        return Segment(text, segment.style)
    if link := links[int(segment.style.link)]:
        style = theme.style("citation" if link.kind == "citation" else "link") + link.style
    else:
        style = theme.style("bad") + theme.style("strong")
    return Segment(text, segment.style.update_link(None) + style)
