"""Lays out one section with Rich. Links and citations carry their target as meta, never as an escape code."""

import re
from collections.abc import Iterator
from copy import copy
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown as rich_markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.syntax import Syntax
from rich.table import Table
from textual.strip import Strip

from research.checks.citations import CITATION, cited_numbers
from research.run.text import printable
from tui.rendering.blocks import SOURCE_LINK
from tui.rendering.theme import RichTheme

_WARNING_LINK = "warning:"
_NOTABLE = re.compile(rf"{CITATION.pattern}|⚠ (?:unverified|\(unverified link\))")
# Without text_join, an escaped bracket stays apart from the text, and so is not taken for a citation.
_PARSER = (
    MarkdownIt("commonmark", {"html": False, "linkify": True})
    .enable(["table", "strikethrough", "linkify"])
    .disable(["text_join", "image"])
)
assert _PARSER.linkify
_PARSER.linkify.set({"fuzzy_link": False, "fuzzy_email": False})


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


class _Markdown(rich_markdown.Markdown):
    elements = rich_markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }


# Making one builds a parser, which takes longer than laying out a section. So there is one, to copy.
_BLANK = _Markdown("")


def draw(markdown: str, references: dict[str, str], theme: RichTheme, width: int) -> list[Strip]:
    known = {name: {"href": href, "title": ""} for name, href in references.items()}
    tokens = _PARSER.parse(markdown, {"references": known})
    for token in tokens:
        if token.children:
            token.children = list(_with_citations(token.children))
    document = copy(_BLANK)
    document.parsed = tokens
    document.code_theme = "github-dark" if theme.dark else "friendly"
    lines = [Strip(_style_link(segment, theme) for segment in line) for line in theme.lines(document, width)]
    # Rich puts a blank line before a list, a quote or a table even when nothing precedes it.
    return lines[1:] if lines and not lines[0].text else lines


def _with_citations(tokens: list[Token]) -> Iterator[Token]:
    def text(content: str) -> Token:
        return Token("text", "", 0, content=printable(content))

    in_link = False
    for token in tokens:
        in_link = token.type == "link_open" or (in_link and token.type != "link_close")
        if token.type not in ("text", "text_special"):
            yield token
            continue
        at = 0
        for match in () if in_link else _NOTABLE.finditer(token.content):
            target = f"{SOURCE_LINK}{cited_numbers(match[1])[0]}" if match[1] else _WARNING_LINK
            yield text(token.content[at : match.start()])
            opening, closing = Token("link_open", "a", 1, {"href": target}), Token("link_close", "a", -1)
            yield from (opening, text(match[0]), closing)
            at = match.end()
        yield text(token.content[at:])


def _style_link(segment: Segment, theme: RichTheme) -> Segment:
    if not (segment.style and (target := segment.style.link)):
        return segment
    style = theme.style("bad")
    if target != _WARNING_LINK:
        role = "citation" if target.startswith(SOURCE_LINK) else "link"
        style = theme.style(role) + Style(meta={"link": target})
    return Segment(segment.text, segment.style.update_link(None) + style)
