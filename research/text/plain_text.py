"""Turns Markdown into plain text: all of it for a mail, or only its prose for quoting."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from textwrap import indent
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

# By CommonMark's rules, bold that touches Japanese punctuation is no emphasis, so it is taken out here.
_BOLD = re.compile(r"\*\*(?=\S)([^*\n]{1,500})(?<=\S)\*\*")
# The stars in s3:Get* and 17*23*2 are not emphasis.
_ITALIC = re.compile(r"(?<![!-'*-~])\*(?=\w|(?<!\S\*)\()([^*\n]{1,300})(?<![\s:/])\*(?![0-9A-Za-z])")


def plain_text(markdown: str) -> str:
    from markdown_it.tree import SyntaxTreeNode

    return _blocks(SyntaxTreeNode(_parser().parse(markdown)))


def without_emphasis(text: str) -> str:
    return _ITALIC.sub(r"\1", _BOLD.sub(r"\1", text))


def prose_paragraphs(markdown: str) -> Iterator[str]:
    """Each paragraph on one line, without the addresses of its links. Headings and code are left out.

    A table's row counts as a paragraph, in which each cell is named for its column.
    """
    columns: list[str] = []
    row: list[str] = []
    for before, token in pairwise(_parser(emphasis=True).parse(markdown)):
        text = "".join(" " if part.type.endswith("break") else part.content for part in token.children or ())
        if before.type == "paragraph_open":
            yield text
        elif before.type == "th_open":
            columns.append(text)
        elif before.type == "td_open":
            row.append(text)
        elif token.type == "tr_close" and row:
            cells = zip(columns, row, strict=False)
            yield "; ".join(f"{column}: {cell}" if column else cell for column, cell in cells if cell)
            row = []
        elif token.type == "table_close":
            columns = []


@cache
def _parser(emphasis: bool = False) -> MarkdownIt:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    return parser if emphasis else parser.disable(["emphasis", "image"])


def _blocks(parent: SyntaxTreeNode, between: str = "\n\n") -> str:
    return between.join(filter(None, map(_block, parent.children)))


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "inline":
            return without_emphasis(_inline(node))
        case "fence" | "code_block":
            return indent(node.content.rstrip("\n"), "    ")
        case "blockquote":
            return indent(_blocks(node), "> ", lambda _: True)
        case "bullet_list" | "ordered_list":
            first = int(node.attrs.get("start", 1))
            marks = (
                f"{first + n}. " if node.type == "ordered_list" else "- " for n in range(len(node.children))
            )
            items = zip(marks, (_blocks(item, "\n") for item in node.children), strict=True)
            return "\n".join(mark + indent(text, " " * len(mark)).lstrip(" ") for mark, text in items)
        case "table":
            return _table(node)
    return _blocks(node)


def _table(table: SyntaxTreeNode) -> str:
    """Columns do not line up in a mail's font, so each row is an item that names its cells."""
    rows = (row for part in table.children for row in part.children)
    names, *body = ([_cell(cell) for cell in row.children] for row in rows)
    lines = []
    for first, *cells in body:
        named = zip(names[1:], cells, strict=True)
        lines += [
            f"- {names[0]}: {first}" if names[0] and first else f"- {first}",
            *(f"    {name}: {cell}" if name else f"    {cell}" for name, cell in named if cell),
        ]
    return "\n".join(lines)


def _cell(cell: SyntaxTreeNode) -> str:
    """A cell cannot hold a line break, so models write one as HTML."""
    text = _blocks(cell)
    for line_break in ("<br>", "<br/>", "<br />"):
        text = text.replace(line_break, "; ").replace(line_break.upper(), "; ")
    return text


def _inline(node: SyntaxTreeNode) -> str:
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    text = "".join(map(_inline, node.children)) if node.children or not node.token else node.content
    address = str(node.attrs["href"]) if node.type == "link" and node.info != "auto" else text
    return text if address == text else f"{text} ({address})"
