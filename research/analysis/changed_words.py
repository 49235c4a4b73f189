"""The words that differ between two texts, in any script and in bounded time."""

import re
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import groupby
from typing import NamedTuple

_JAPANESE = "\u3041-\u309f", "\u30a0-\u30ff", "\u3400-\u9fff"
_SENTENCE = re.compile(r".*?(?:[.!?,](?=\s)|[。！？\n]|\\n)|.+")
# Japanese has no spaces, but its words mostly end where its script changes.
_WORD = re.compile(
    rf" ?(?:\d+(?:[.,]\d+)*|{'|'.join(f'[{script}]{{1,4}}' for script in _JAPANESE)}"
    rf"|[^\W{''.join(_JAPANESE)}]+|\S)|\s"
)
_STEPS, _STEPS_FOR_A_MATCH = 10_000_000, 1_000_000
_COINCIDENCE_BYTES = 4


class Span(NamedTuple):
    """A stretch of both texts. It is unchanged if its two sides are equal."""

    old: str
    new: str

    @property
    def changed(self) -> bool:
        return self.old != self.new


class WordComparer:
    """difflib can take cubic time. Once the steps allowed are spent, whole passages count as replaced."""

    def __init__(self) -> None:
        self.steps = _STEPS

    def compare(self, old: str, new: str) -> list[Span]:
        spans = _joined(list(self._spans(old, new, (_SENTENCE, _WORD))))
        # A lone "the" that two rewritten passages share would only cut them into shreds.
        for index in range(1, len(spans) - 1):
            if (
                not spans[index].changed
                and len(spans[index].old.encode(errors="replace")) <= _COINCIDENCE_BYTES
            ):
                before, shared, after = spans[index - 1 : index + 2]
                spans[index + 1] = Span(
                    before.old + shared.old + after.old, before.new + shared.new + after.new
                )
                spans[index - 1] = spans[index] = Span("", "")
        return [span for span in spans if any(span)]

    def _spans(self, old: str, new: str, units: tuple[re.Pattern[str], ...]) -> Iterator[Span]:
        if not (units and old and new and self.steps > 0) or old == new:
            yield Span(old, new)
            return
        a, b = units[0].findall(old), units[0].findall(new)
        self.steps -= len(a) + len(b)
        start = _shared(a, b)
        end = _shared(a[start:][::-1], b[start:][::-1])
        yield Span(*["".join(a[:start])] * 2)
        tail, a, b = "".join(a[len(a) - end :]), a[start : len(a) - end], b[start : len(b) - end]
        for _, a_from, a_to, b_from, b_to in _Matcher(a, b, self).get_opcodes():
            yield from self._spans("".join(a[a_from:a_to]), "".join(b[b_from:b_to]), units[1:])
        yield Span(tail, tail)


class _Matcher(SequenceMatcher[str]):
    a: list[str]
    b2j: dict[str, list[int]]

    def __init__(self, a: list[str], b: list[str], comparer: WordComparer) -> None:
        super().__init__(None, a, b, autojunk=len(b) > 1000)
        self._comparer = comparer

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if self._comparer.steps > 0:
            steps = sum(1 + len(self.b2j.get(unit, ())) for unit in self.a[alo:ahi])
            self._comparer.steps -= min(steps, _STEPS_FOR_A_MATCH)
            if steps <= _STEPS_FOR_A_MATCH:
                return super().find_longest_match(alo, ahi, blo, bhi)
        return Match(alo, blo, 0)


def _shared(a: list[str], b: list[str]) -> int:
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _joined(spans: list[Span]) -> list[Span]:
    alike = groupby(filter(any, spans), key=lambda span: span.changed)
    return [Span(*map("".join, zip(*group, strict=True))) for _, group in alike]
