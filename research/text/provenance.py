"""Finds which earlier outputs a text was put together from, however the program wrapped or trimmed them.

Each stretch of the text is credited to the longest earlier output that holds the same words. Whatever no
output accounts for is the program's own wording, such as a question or a template. That is remembered too,
so an output that only repeats it gets no credit. Case, punctuation and escaping are ignored.

Texts are found through an index of short runs of words, so the time for a text does not depend on how many
came before it.
"""

import json
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from research.text.escapes import unescaped
from research.text.sentences import Span, sentence_spans
from research.text.words import terms

Writer = TypeVar("Writer", bound=Hashable)
Words = tuple[str, ...]
Strength = Literal["clear", "set_off", "in_prose"]
"""A copy that is not clear is only a few words, which stand as a value does or within a sentence."""

_KEY_WORDS = 4
_TEXTS_FOR_A_KEY = 16
"""A run of words that more texts share is no help in telling them apart."""
_FULLY_INDEXED_WORDS = 200
_MOST_WORDS = 2_000_000
"""Beyond this, the older half of the texts is forgotten."""
_SHORT_OUTPUT = 200
"""In characters. Each clause of such an output may be a value that the program picks out."""

# How many letters it takes for each kind of match to be more than chance.
_ANY_STRETCH = 60
_START_OR_END = 30
_WHOLE_OUTPUT = 20
_SENTENCE = 15
_WORD_IN_PROSE = 5

_QUOTES = " \t\"'`*“”「」"
_LOOK_AROUND = 20


class Copy(NamedTuple, Generic[Writer]):
    writer: Writer
    span: Span
    """Where the text holds it."""


@dataclass(eq=False)
class _Text(Generic[Writer]):
    """An output, a sentence or field of one, or the program's wording. Equal texts share one of these."""

    words: Words
    raw: str = ""
    is_part: bool = False
    is_echo: bool = False
    """A writer was given these very words, so they may have reached others in the same way."""
    writers: dict[Writer, None] = field(default_factory=dict)
    unsent: list[Writer] = field(default_factory=list)
    """Its writers, less some of those that have been credited already."""


class _Match(NamedTuple, Generic[Writer]):
    start: int
    end: int
    text: _Text[Writer]
    offset: int
    """The word of that text at which the match starts."""


class _Index(Generic[Writer]):
    def __init__(self) -> None:
        self._texts: dict[tuple[Words, bool], _Text[Writer]] = {}
        self._places: dict[Words, list[tuple[_Text[Writer], int]]] = {}
        self._size = 0

    def add(self, new: _Text[Writer]) -> _Text[Writer]:
        """Returns the equal text that is there already, if there is one."""
        if (text := self._texts.setdefault((new.words, new.is_part), new)) is not new:
            return text
        last = max(0, len(text.words) - _KEY_WORDS)
        step = last if text.is_part else 1 if last < _FULLY_INDEXED_WORDS else _KEY_WORDS
        for at in (*range(0, last, step or 1), last):
            places = self._places.setdefault(text.words[at : at + _KEY_WORDS], [])
            places.append((text, at))
            del places[:-_TEXTS_FOR_A_KEY]
        self._size += len(text.words)
        if self._size > _MOST_WORDS and len(self._texts) > 1:
            self._forget_older_half()
        return text

    def _forget_older_half(self) -> None:
        kept, size = [], 0
        for text in reversed(self._texts.values()):
            if (size := size + len(text.words)) > _MOST_WORDS // 2:
                break
            kept.append(text)
        self._texts, self._places, self._size = {}, {}, 0
        for text in reversed(kept):
            self.add(text)

    def matches(self, words: Words) -> Iterator[_Match[Writer]]:
        """At each place, the longest match. Of equal ones it takes a whole text, and then the latest."""
        at = 0
        while at < len(words):
            keys = {words[at : at + length] for length in range(1, _KEY_WORDS + 1)}
            places = (place for key in keys for place in reversed(self._places.get(key, ())))
            found = (_extended(words, at, text, offset) for text, offset in places)
            if best := max(found, key=_rank, default=None):
                yield best
                at = max(at, best.end - _KEY_WORDS)
            at += 1


def _extended(words: Words, at: int, text: _Text[Writer], offset: int) -> _Match[Writer]:
    start, end, shift, theirs = at, at, offset - at, text.words
    while start > max(0, -shift) and words[start - 1] == theirs[start - 1 + shift]:
        start -= 1
    limit = min(len(words), len(theirs) - shift)
    while end < limit and words[end] == theirs[end + shift]:
        end += 1
    return _Match(start, end, text, start + shift)


def _rank(match: _Match[Any]) -> tuple[int, bool, bool]:
    length = match.end - match.start
    return length, length == len(match.text.words), not match.text.is_part


class _Input:
    """A text as words, with the way back from a word to its place."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._spans: list[Span] = []
        words: list[str] = []
        end = 0
        for chunk in text.split():
            start = text.index(chunk, end)
            end = start + len(chunk)
            words += (found := _words_of_chunk(chunk))
            self._spans += [(start, end)] * len(found)
        self.words = tuple(words)

    def span_of(self, match: _Match[Any]) -> Span:
        """That of the output itself if it was copied exactly, and otherwise from space to space."""
        start, end, raw = self._spans[match.start][0], self._spans[match.end - 1][1], match.text.raw
        slack = min(_LOOK_AROUND, len(raw) - 1)
        for form in (raw, json.dumps(raw)[1:-1], raw.lower()):
            # An exact copy may begin and end with marks that stand apart from its words.
            exact = (
                self.text.find(form, start, end),
                self.text.find(form, max(0, start - slack), end + slack),
            )
            if (at := next((each for each in exact if each >= 0), None)) is not None:
                return at, at + len(form)
        return start, end

    def sets_off(self, match: _Match[Any], in_list: bool) -> bool:
        """Whether it stands as a value does, after a label or on a line of its own, and not in a sentence."""
        start, end = self.span_of(match)
        line = self.text[max(0, start - _LOOK_AROUND) : start].replace("\\n", "\n").rpartition("\n")[2]
        rest = self.text[end : end + _LOOK_AROUND].replace("\\n", "\n").partition("\n")[0]
        before, after = line.rstrip(_QUOTES), rest.lstrip(_QUOTES)
        commas = ",、" if in_list or rest[:1] in ('"', "'") else ""
        is_bullet = before.strip().strip("0123456789") in ("-", "•", ".", ")") and line.endswith(" ")
        is_numbering = not before and (end - start == 1 or self.text[start:end].isdigit())
        stops = "" if is_numbering else ".。"
        opens = not before or is_bullet or before[-1] in f":：=>[{commas}"
        return opens and (not after or after[0] in f"<]}}{commas}{stops}")


@lru_cache(maxsize=20_000)
def _words_of_short_chunk(chunk: str) -> Words:
    return tuple(map(sys.intern, terms(unescaped(chunk))))


def _words_of_chunk(chunk: str) -> Words:
    return (_words_of_short_chunk if len(chunk) < _SHORT_OUTPUT else _words_of_short_chunk.__wrapped__)(chunk)


def _words(text: str) -> Words:
    return tuple(word for chunk in text.split() for word in _words_of_chunk(chunk))


class Provenance(Generic[Writer]):
    """Give it the inputs and outputs of some calls in the order in which they happened."""

    def __init__(self) -> None:
        self._outputs: _Index[Writer] = _Index()
        self._wording: _Index[Writer] = _Index()
        self._credited: set[Writer] = set()
        self._has_outputs = False
        self._unread: list[Callable[[], object]] = []
        """Most calls are followed by no other, so no text is indexed until one might be looked for."""

    def add_output(self, writer: Writer, text: str, task: str = "", data: Any = None) -> None:
        """`task` is what the writer was asked, and `data` its structured output as JSON data."""
        self._has_outputs = True
        self._unread.append(partial(self._index_output, writer, text, task, data))

    def add_wording(self, text: str) -> None:
        """For an input that is known to hold no output."""
        self._unread.append(lambda: self._index_wording(_words(text)))

    def copies_in(
        self,
        text: str,
        near: Iterable[Writer] = (),
        accepts: Callable[[Writer, Strength], bool] = lambda writer, strength: True,
    ) -> list[Copy[Writer]]:
        """One for each writer whose output this input holds, in the order of the text.

        Where several wrote the same words, the first of those that are `near` is taken. `accepts` may
        refuse a copy, as one that is likely to be there by chance.
        """
        if not self._has_outputs:
            self.add_wording(text)
            return []
        unread, self._unread = self._unread, []
        for read in unread:
            read()
        given, near = _Input(text), list(near)
        is_taken, is_copied = bytearray(len(given.words)), bytearray(len(given.words))
        for match in self._wording.matches(given.words):
            is_taken[match.start : match.end] = b"\1" * (match.end - match.start)
        matches = sorted(self._outputs.matches(given.words), key=_rank, reverse=True)
        starts, ends = {each.start for each in matches}, {each.end for each in matches}
        copies: list[Copy[Writer]] = []
        chosen: set[Writer] = set()
        for match in matches:
            stretch = slice(match.start, match.end)
            free = zip(given.words[stretch], is_taken[stretch], strict=True)
            letters = sum(len(word) for word, taken in free if not taken)
            strength = _strength(match, letters, given, match.end in starts or match.start in ends)
            if strength is None:
                continue
            writer = self._writer_of(match.text, near, chosen)
            if is_accepted := accepts(writer, strength):
                copies.append(Copy(writer, given.span_of(match)))
                chosen.add(writer)
                self._credited.add(writer)
            if is_accepted or strength == "clear":
                is_taken[stretch] = is_copied[stretch] = b"\1" * (match.end - match.start)
        self._learn_wording(given.words, is_copied)
        return _one_for_each_writer(copies)

    def _writer_of(self, text: _Text[Writer], near: list[Writer], chosen: set[Writer]) -> Writer:
        """Each copy of a whole output is another writer's, as when fifty equal votes are counted."""
        if text.is_part and (known := [*filter(chosen.__contains__, _latest(text.writers))]):
            return known[0]
        for writer in near:
            if writer in text.writers and writer not in chosen:
                return writer
        while text.unsent and text.unsent[-1] in self._credited:
            text.unsent.pop()
        return text.unsent[-1] if text.unsent else next(reversed(text.writers))

    def _index_output(self, writer: Writer, output: str, task: str, data: Any) -> None:
        asked = f" {' '.join(_words(task))} "
        whole = output.strip()
        for raw, is_part in ((whole, False), *((part, True) for part in _parts(whole, data))):
            words = _words(raw)
            # The wording's index finds longer repetitions by itself.
            is_echo = len(words) < 2 * _KEY_WORDS and f" {' '.join(words)} " in asked
            if words and not (is_part and is_echo):
                text = self._outputs.add(_Text(words, raw, is_part))
                text.is_echo |= is_echo
                text.writers[writer] = None
                text.unsent.append(writer)

    def _learn_wording(self, words: Words, is_copied: bytearray) -> None:
        for copied, run in groupby(zip(words, is_copied, strict=True), key=lambda each: each[1]):
            stretch = tuple(word for word, _ in run)
            if not copied and len(stretch) >= min(_KEY_WORDS, len(words)):
                self._index_wording(stretch)

    def _index_wording(self, words: Words) -> None:
        if words:
            self._wording.add(_Text(words))


def _latest(writers: dict[Writer, None]) -> Iterator[Writer]:
    return (writer for writer, _ in zip(reversed(writers), range(_TEXTS_FOR_A_KEY), strict=False))


def _strength(match: _Match[Any], letters: int, given: _Input, in_list: bool) -> Strength | None:
    """None if it is no copy. `letters` counts those of the match that nothing else accounts for."""
    text, length = match.text, match.end - match.start
    if letters >= _ANY_STRETCH:
        return "clear"
    if length < len(text.words):
        was_cut = not text.is_part and match.offset in (0, len(text.words) - length)
        return "in_prose" if was_cut and letters >= _START_OR_END else None
    is_all_of_input = letters and length == len(given.words)
    if (letters >= _WHOLE_OUTPUT or is_all_of_input) and not (text.is_part or text.is_echo):
        return "clear"
    if not letters or (text.is_part and 2 * letters < sum(map(len, text.words))):
        return None
    if given.sets_off(match, in_list):
        return "set_off"
    return "in_prose" if letters >= _WORD_IN_PROSE and not text.is_echo else None


def _parts(output: str, data: Any) -> set[str]:
    """What a program may take from an output: a field, a line, a sentence or an item of a short list."""
    if (data := _json_in(output) if data is None else data) is not None:
        return {value for value in map(str.strip, _values(data)) if value != output}
    sentences = [output[start:end] for start, end in sentence_spans(output)]
    parts = {each.lstrip("0123456789.)-*•# ") for each in sentences}
    if len(output) > _SHORT_OUTPUT:
        return {each for each in parts if sum(map(str.isalnum, each)) >= _SENTENCE}
    clauses = {clause.strip() for each in parts for clause in each.replace(": ", ", ").split(", ")}
    return (parts | clauses) - {output}


def _json_in(output: str) -> Any:
    """The object or list that makes up most of the output, if there is one. It may be fenced or announced."""
    start = min((at for at in map(output.find, "{[") if at >= 0), default=len(output))
    with suppress(ValueError, RecursionError):
        value, end = json.JSONDecoder().raw_decode(output, start)
        return value if 2 * (end - start) >= len(output) else None
    return None


def _values(data: Any) -> Iterator[str]:
    waiting = [data]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif value is not None:
            yield str(value)


def _one_for_each_writer(copies: list[Copy[Writer]]) -> list[Copy[Writer]]:
    """A writer's copies that stand together become one. Of those that stand apart, the longest is kept."""
    spans: dict[Writer, Span] = {}
    for writer, together in groupby(sorted(copies, key=lambda each: each.span), key=lambda each: each.writer):
        ends = [end for each in together for end in each.span]
        start, end = spans.get(writer, (0, 0))
        if max(ends) - min(ends) > end - start:
            spans[writer] = min(ends), max(ends)
    return [Copy(*each) for each in spans.items()]
