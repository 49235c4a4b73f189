"""Writes quotations as Markdown in which the quoted text stays text."""

import re
from typing import Any

from markdown_it import MarkdownIt

_LINKS: Any = MarkdownIt("commonmark", {"linkify": True}).linkify
_CITATION_LIKE = re.compile(r"[\[［【]\^?\d")
_ACTIVE = re.compile(
    r"""
      \\(?![^\W_]) | ` | (?<=.)\*    # an escape, a code span, a star that could close emphasis
    | (?<![^\W_])_ | _(?![^\W_])     # emphasis, which an underscore inside a word is not
    | <(?!$) | &(?=\#?\w+;)          # HTML, an autolink, an entity
    | (?<=\])[(\[:] | ~(?=~)         # a link or its definition, a strikethrough
    """,
    re.X,
)


def as_text(text: str) -> str:
    """Markdown that shows as this text inside a line. A word that would act as markup is set as code."""
    return " ".join(map(_word, text.split()))


def _word(word: str) -> str:
    """Backslashes would litter a copy, and an escaped bracket or address would still be read as one."""
    if not (_ACTIVE.search(word) or "://" in word or _CITATION_LIKE.search(word) or _is_address(word)):
        return word
    code = word.rstrip(".,;")
    fence = "`" * (1 + max(map(len, re.findall("`+", code)), default=0))
    space = " " if "`" in code else ""
    return f"{fence}{space}{code}{space}{fence}{word[len(code) :]}"


def _is_address(word: str) -> bool:
    return ("." in word or ":" in word or "//" in word) and bool(_LINKS.test(word))
