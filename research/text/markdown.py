"""Finds the code in Markdown, and writes text into Markdown so that it stays text."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING

from research.text.display import one_line

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_BACKTICKS = re.compile(r"(\\*)(`+)|\\+")
_SIGNS_OF_CODE = ("`", "~~~", "\t", "    ")
_CELL = re.compile(r"(?:\\\||[^|])+")
_MARKUP = re.compile(r"[\\`*\[\]<>&|~]|(?<!\w)_|_(?!\w)|^[#+=-]")


@cache
def _blocks() -> "MarkdownIt":
    """A parser of blocks alone. It is made on first use, so that the first frame need not import it."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "reference"])


def block_tokens(markdown: str) -> list["Token"]:
    return _blocks().parse(markdown)


@lru_cache(maxsize=4)
def without_code(markdown: str) -> str:
    """The same text at the same offsets, with code blanked out."""
    if not any(sign in markdown for sign in _SIGNS_OF_CODE):
        return markdown
    lines = markdown.split("\n")
    for token in block_tokens(markdown):
        start, end = token.map or (0, 0)
        if token.type in ("fence", "code_block"):
            lines[start:end] = [" " * len(line) for line in lines[start:end]]
        elif token.type == "tr_open" and start < len(lines):
            lines[start] = _CELL.sub(lambda cell: _without_spans(cell[0]), lines[start])
        elif token.type in ("paragraph_open", "heading_open") and start < len(lines):
            lines[start:end] = _without_spans("\n".join(lines[start:end])).split("\n")
    return "\n".join(lines)


def code_spans(markdown: str) -> Iterator[tuple[int, int]]:
    """Where each piece of code starts and ends, in order, without its fences or backticks."""
    starts = [0, *accumulate(len(line) + 1 for line in markdown.split("\n"))]
    # markdown-it would count a carriage return alone as the end of a line.
    for token in _blocks().parse(markdown.replace("\r", " ")):
        first, last = token.map or (0, 0)
        start, end = starts[first], min(starts[last], len(markdown))
        if token.type == "code_block":
            yield start, end
        elif token.type == "fence":
            lines = len(token.content.removesuffix("\n").split("\n")) if token.content else 0
            yield min(starts[first + 1], end), min(starts[min(first + 1 + lines, last)], end)
        elif token.type in ("tr_open", "paragraph_open", "heading_open"):
            for opens, closes, width in _inline_spans(markdown[start:end]):
                yield start + opens + width, start + closes - width


def _without_spans(text: str) -> str:
    pieces = []
    done = 0
    for start, end, _ in _inline_spans(text):
        pieces += [text[done:start], re.sub(".", " ", text[start:end])]
        done = end
    return "".join(pieces) + text[done:]


def _inline_spans(text: str) -> Iterator[tuple[int, int, int]]:
    """Each span's start, end and number of backticks. markdown-it does not say where inline code is."""
    runs = [run for run in _BACKTICKS.finditer(text) if run[2]]
    starts: dict[int, list[int]] = defaultdict(list)
    for run in runs:
        starts[len(run[2])].append(run.start(2))
    done = 0
    for run in runs:
        opens = run.start(2) + len(run[1]) % 2  # A backslash takes the first backtick for itself.
        width = run.end() - opens
        closers = starts[width]
        index = bisect_left(closers, run.end())
        if run.start(2) >= done and index < len(closers):
            done = closers[index] + width
            yield opens, done, width


def escaped(text: str, limit: int = 300) -> str:
    """One line of Markdown that shows the text as it is."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text, limit))


def quoted_reason(reason: str) -> str:
    """Escapes a message of ours, which may quote a server's text. Its commands in backticks stay code."""
    parts = re.split(r"(`[^`\n]+`)", one_line(reason, 3000))
    return "".join(part if index % 2 else _MARKUP.sub(r"\\\g<0>", part) for index, part in enumerate(parts))


def with_fence_closed(body: str) -> str:
    """Closes the code block in which a reply was cut off, since that would swallow whatever follows it."""
    if not without_code(f"{body}\n\nend").endswith("end"):
        fences = re.findall(r"^ {0,3}(`{3,}|~{3,})", body, re.M)
        for fence in reversed(fences[-2:]):
            if without_code(f"{body}\n{fence}\n\nend").endswith("end"):
                return f"{body}\n{fence}"
    return body
