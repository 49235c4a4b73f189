"""Finds which parts of a text occur in another, whatever their case, punctuation and escaping."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Any

from research.text.escapes import unescaped
from research.text.sentences import Span, piece_ends

# Texts are compared by their letters and digits alone. A sentence is looked for in pieces of this length,
# which are called snippets.
_SNIPPET = 12
_FEW_SNIPPETS = 150
_PIECES_READ = 500
_COPIED_SHARE = 0.8
"""A sentence was copied if this share of its snippets arrived."""

_NOT_LETTERS = re.compile(r"[\W_]+")
_WORD = re.compile(r"(?:[a-zA-Z0-9]+|\w)\W*|\W+")


class Copies:
    """What a receiver was given, ready to be searched for the sentences of these texts."""

    def __init__(self, received: str, texts: Iterable[str]) -> None:
        self._stream = letters(received)
        self._sentences = {text: list(_sentences(text)) for text in texts}
        wanted = {
            snippet for each in self._sentences.values() for _, snippets in each for snippet in snippets
        }
        self._present = _found(wanted, self._stream)

    def sentences(self, text: str) -> list[tuple[Span, bool]]:
        """The span of each sentence of one of the texts, with whether the receiver got a copy of it."""
        return [(span, self._arrived(snippets)) for span, snippets in self._sentences[text]]

    def without_copied_words(self, text: str, spans: list[Span]) -> list[Span]:
        """Takes out of these sentences the parts that did arrive, as when a text was cut at some length."""
        touched = {span for span, snippets in self._sentences[text] if not self._present.isdisjoint(snippets)}
        runs = {span: list(_word_snippets(text, span)) for span in spans if span in touched}
        copied = _found({snippet for each in runs.values() for _, snippet in each}, self._stream)
        left = []
        for at, end in spans:
            for start, stop in joined(run for run, snippet in runs.get((at, end), ()) if snippet in copied):
                # A short match later in a sentence is a shared phrase, not a copy.
                if not letters(text[at:start]) or len(letters(text[start:stop]).encode()) >= 2 * _SNIPPET:
                    left.append((at, start))
                    at = stop
            left.append((at, end))
        return [(start, end) for start, end in left if letters(text[start:end])]

    def _arrived(self, snippets: list[str]) -> bool:
        if len(snippets[0]) < _SNIPPET:
            return snippets[0] in self._stream
        return sum(snippet in self._present for snippet in snippets) >= _COPIED_SHARE * len(snippets)


def letters(text: str) -> str:
    return _NOT_LETTERS.sub("", unescaped(text)).casefold()


def strings_in(value: Any) -> Iterator[str]:
    """Every key and value of a JSON value, as text."""
    if isinstance(value, dict):
        value = [part for pair in value.items() for part in pair]
    if isinstance(value, list):
        for item in value:
            yield from strings_in(item)
    else:
        yield str(value)


def first_pieces(text: str) -> list[str]:
    """Its sentences and fields, as far as it is worth reading them one by one."""
    return [text[start:end].strip() for start, end in pairwise([0, *piece_ends(text)[:_PIECES_READ]])]


def joined(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Takes spans in order, and merges those that touch."""
    merged: list[Span] = []
    for start, end in spans:
        if merged and merged[-1][1] >= start:
            start = merged.pop()[0]
        merged.append((start, end))
    return tuple(merged)


def _sentences(text: str) -> Iterator[tuple[Span, list[str]]]:
    """Each span with its snippets. A piece that is too short for a snippet is joined to the next."""
    start = cut = 0
    found = ""
    for end in piece_ends(text):
        found += letters(text[cut:end])
        cut = end
        if len(found) >= _SNIPPET or (found and end == len(text)):
            offsets = (*range(0, len(found) - _SNIPPET, _SNIPPET), max(0, len(found) - _SNIPPET))
            yield (start, end), [found[offset : offset + _SNIPPET] for offset in offsets]
            start, found = end, ""


def _word_snippets(text: str, span: Span) -> Iterator[tuple[Span, str]]:
    """The snippet that begins at each word, with the span of the words that it covers."""
    words = list(_WORD.finditer(text, *span))
    spelled = [letters(word[0]) for word in words]
    stream = "".join(spelled)
    offsets = [0, *accumulate(map(len, spelled))]
    last = 0
    for first, word in enumerate(words):
        while last < len(words) and offsets[last] < offsets[first] + _SNIPPET:
            last += 1
        if len(snippet := stream[offsets[first] : offsets[first] + _SNIPPET]) == _SNIPPET:
            yield (word.start(), words[last - 1].end()), snippet


def _found(snippets: set[str], stream: str) -> set[str]:
    """A search for each snippet is quickest when they are few, and would be quadratic when they are many."""
    if len(snippets) <= _FEW_SNIPPETS:
        return {snippet for snippet in snippets if snippet in stream}
    return snippets.intersection(stream[start : start + _SNIPPET] for start in range(len(stream)))
