"""Cuts prose into passages short enough to quote."""

import re
import textwrap
from collections.abc import Iterable, Iterator

PASSAGE_CHARACTERS = 420
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-Z])|(?<=。) ?")


def packed(paragraphs: Iterable[str]) -> Iterator[str]:
    """Joins short paragraphs and splits long ones, between sentences where it can."""
    passage = ""
    for paragraph in paragraphs:
        for piece in _pieces(paragraph):
            if passage and len(passage) + len(piece) >= PASSAGE_CHARACTERS:
                yield passage
                passage = ""
            passage = f"{passage} {piece}" if passage else piece
    if passage:
        yield passage


def _pieces(paragraph: str) -> Iterator[str]:
    if len(paragraph) <= PASSAGE_CHARACTERS:
        yield paragraph
        return
    for sentence in _SENTENCE_END.split(paragraph):
        if len(sentence) > 2 * PASSAGE_CHARACTERS:
            yield from textwrap.wrap(sentence, PASSAGE_CHARACTERS, break_on_hyphens=False)
        elif sentence:
            yield sentence
