"""Cuts prose into passages short enough to quote, and notices those that repeat."""

import textwrap
from collections.abc import Iterable, Iterator

from research.text.sentences import sentences
from research.text.words import terms

PASSAGE_CHARACTERS = 420
# A passage repeats an earlier one if no more than this share of its words are new.
_NEW_WORDS = 0.12


def chunks(paragraphs: Iterable[str], size: int = PASSAGE_CHARACTERS) -> Iterator[str]:
    """Joins short paragraphs and splits long ones, between sentences where it can."""
    passage = ""
    for paragraph in paragraphs:
        for piece in _pieces(paragraph, size):
            if passage and len(passage) + len(piece) >= size:
                yield passage
                passage = ""
            passage = f"{passage} {piece}" if passage else piece
    if passage:
        yield passage


def _pieces(paragraph: str, size: int) -> Iterator[str]:
    if len(paragraph) <= size:
        yield paragraph
        return
    for sentence in sentences(paragraph, in_quotes=True):
        if len(sentence) > 2 * PASSAGE_CHARACTERS:
            yield from textwrap.wrap(sentence, PASSAGE_CHARACTERS, break_on_hyphens=False)
        else:
            yield sentence


class DuplicateFilter:
    """Remembers passages to leave out repeats, as the operations that create and update a thing often are."""

    def __init__(self) -> None:
        self._passages: list[set[str]] = []

    def add(self, passage: str) -> bool:
        """False, and nothing added, when the passage repeats an earlier one and has no new figure."""
        words = set(terms(passage))
        for earlier in self._passages:
            fresh = words - earlier
            if len(fresh) <= _NEW_WORDS * len(words) and not any(map(str.isdecimal, fresh)):
                return False
        self._passages.append(words)
        return True
