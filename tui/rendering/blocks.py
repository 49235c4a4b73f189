"""The units that a Document is made of. Each is small, so laying one out never stalls the screen."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from research.run.text import one_line, printable
from tui.rendering.theme import RichTheme

SOURCE_LINK, HANDOFF_LINK = "source:", "handoff:"
CHUNK = re.compile(r".{1,2000}(?:\n|\Z)|.{1,2000}\s|.{1,2000}", re.S)

StyledText = tuple[str, str]
"""Some text and its role in tui.rendering.theme."""


class Block(Protocol):
    @property
    def plain(self) -> str: ...

    def lines(self, theme: RichTheme, width: int) -> list[Strip]: ...


@dataclass(frozen=True)
class Paragraph:
    parts: tuple[StyledText, ...] = ()
    indent: int = 0
    link: str | None = None
    hanging: bool = False
    """The first part is a label, and the rest wraps beside it."""

    @property
    def plain(self) -> str:
        return "".join(text for text, _ in self.parts)

    def lines(self, theme: RichTheme, width: int) -> list[Strip]:
        if self.hanging:
            (label, role), rest = self.parts[0], self.parts[1:]
            first, *more = Paragraph(rest, self.indent + len(label)).lines(theme, width)
            start = theme.line(Text.assemble(" " * self.indent, (label, role)), self.indent + len(label))
            return [Strip.join([start, first.crop(start.cell_length)]), *more]
        text = Text.assemble(*((printable(text), role) for text, role in self.parts), overflow="fold")
        if self.link:
            text.stylize(Style(meta={"link": self.link}))
        lines = theme.lines(text, width - self.indent) or [Strip([])]
        return [Strip([Segment(" " * self.indent), *line]) for line in lines] if self.indent else lines


GAP = Paragraph()


def styled(*parts: StyledText | str, indent: int = 0, link: str | None = None) -> Paragraph:
    """For a line or two. Text of any length goes through `paragraphs`."""
    return Paragraph(tuple((part, "") if isinstance(part, str) else part for part in parts), indent, link)


def labelled(label: StyledText, *parts: StyledText | str, indent: int = 0) -> Paragraph:
    return replace(styled(label, *parts, indent=indent), hanging=True)


def heading(title: str, detail: str = "") -> Paragraph:
    return styled((title, "name"), (f"  {detail}" if detail else "", "muted"))


def source_row(number: int, title: str, role: str = "", indent: int = 0) -> Paragraph:
    parts = (f"[{number}] ", "citation"), (one_line(title, 100), role)
    return Paragraph(parts, indent, f"{SOURCE_LINK}{number}")


def progress_bar(done: int, cells: int) -> tuple[StyledText, StyledText]:
    return ("━" * done, "active"), ("─" * (cells - done), "muted")


def paragraphs(
    text: str, role: str = "", indent: int = 0, marked: Iterable[tuple[int, int, str]] = ()
) -> Iterator[Paragraph]:
    """Each `marked` span is a start, an end and the role that it is drawn in."""
    spans = sorted(marked, reverse=True)
    for chunk in CHUNK.finditer(text):
        at, end = chunk.start(), chunk.end() - chunk[0].endswith("\n")
        parts: list[StyledText] = []
        while spans and spans[-1][0] < end:
            start, stop = max(spans[-1][0], at), min(spans[-1][1], end)
            if start < stop:
                parts += [(text[at:start], role), (text[start:stop], spans[-1][2])]
                at = stop
            if spans[-1][1] > end:
                break
            spans.pop()
        yield Paragraph((*parts, (text[at:end], role)), indent)
