"""The blocks that code attaches to an agent's input, and how to read them back.

Everything inside a block is data. `inert` keeps a passage from closing its block or opening another.
"""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date

_TAGS = "question|query|sources?|known_sources|notes?|review|gap|research|search|answer|claim"
_TAG_START = re.compile(rf"<(?=/?(?:{_TAGS})\b)", re.I)
_OPENING = re.compile(r'<(?P<tag>\w+)(?P<attributes>(?: \w+="[^"]*")*)>\n')
_LOOKALIKE = "＜"
_DATE_FIELD = "Today's date"


@dataclass(frozen=True)
class PromptBlock:
    attributes: dict[str, str]
    text: str


def block(tag: str, text: str, **attributes: object) -> str:
    """A block of text from outside. Attributes that are None are left out."""
    return group(tag, [inert(text)], **attributes)


def group(tag: str, blocks: Iterable[str], **attributes: object) -> str:
    """A block of blocks, and of our own words."""
    written = "".join(f' {name}="{_attribute(str(v))}"' for name, v in attributes.items() if v is not None)
    body = "\n\n".join(blocks)
    return f"<{tag}{written}>\n{body}\n</{tag}>"


def read(tag: str, text: str) -> list[PromptBlock]:
    """Every block with this tag, in order."""
    blocks = []
    for opening, end in _places(tag, text):
        pairs = re.findall(r'(\w+)="([^"]*)"', opening["attributes"])
        attributes = {name: html.unescape(value) for name, value in pairs}
        blocks.append(PromptBlock(attributes, text[opening.end() : end]))
    return blocks


def rewritten(tag: str, text: str, bodies: Iterator[str | None]) -> str:
    """Each block with this tag takes the next of the bodies, and None removes it."""
    closing = f"\n</{tag}>"
    pieces = []
    done = 0
    for opening, end in _places(tag, text):
        pieces.append(text[done : opening.start()])
        if (body := next(bodies)) is not None:
            pieces += [opening[0], body, closing]
        done = end + len(closing)
    return "".join(pieces) + text[done:]


def date_line(today: object) -> str:
    """The line that opens an agent's input."""
    return f"{_DATE_FIELD}: {today}"


def date_in(text: str) -> date | None:
    """The date that `date_line` put at the start of the text, if it did."""
    name, _, value = text.partition("\n")[0].partition(": ")
    try:
        return date.fromisoformat(value) if name == _DATE_FIELD else None
    except ValueError:
        return None


def inert(text: str) -> str:
    """The text, unable to pass for one of our blocks."""
    return _TAG_START.sub(_LOOKALIKE, text)


def _places(tag: str, text: str) -> Iterator[tuple[re.Match[str], int]]:
    """The opening of each block with this tag, and where its body ends."""
    end = 0
    for opening in _OPENING.finditer(text):
        if opening["tag"] == tag and opening.start() >= end:
            end = text.find(f"\n</{tag}>", opening.end())
            if end < 0:
                return
            yield opening, end


def _attribute(value: str) -> str:
    return " ".join(value.split()).replace('"', "&quot;").replace("<", "&lt;")
