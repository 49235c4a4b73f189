"""The words that differ between two texts, in any script and in bounded time."""

import re
from collections.abc import Callable, Iterator
from difflib import Match, SequenceMatcher
from itertools import groupby, pairwise
from typing import NamedTuple

from research.analysis.messages import shared_start
from research.text.sentences import piece_ends

_JAPANESE = "\u3041-\u309f", "\u30a0-\u30ff", "\u3400-\u9fff"
# Japanese has no spaces, but its words mostly end where its script changes.
_WORD = re.compile(
    rf" ?(?:\d+(?:[.,]\d+)*|{'|'.join(f'[{script}]{{1,4}}' for script in _JAPANESE)}"
    rf"|[^\W{''.join(_JAPANESE)}]+|\S)|\s"
)
_STEPS = 10_000_000
_STEPS_FOR_A_MATCH = 1_000_000
_COINCIDENCE_BYTES = 4

_Splitter = Callable[[str], list[str]]


class Stretch(NamedTuple):
    """A part of the old text, with what stands in its place in the new one."""

    old: str
    new: str

    @property
    def changed(self) -> bool:
        return self.old != self.new


class WordComparer:
    """difflib can take cubic time. Once the steps allowed are spent, whole passages count as replaced."""

    def __init__(self) -> None:
        self.steps = _STEPS

    def compare(self, old: str, new: str) -> list[Stretch]:
        stretches = _joined(list(self._stretches(old, new, (_sentences, _WORD.findall))))
        # A lone "the" that two rewritten passages share would only cut them into shreds.
        for index in range(1, len(stretches) - 1):
            if (
                not stretches[index].changed
                and len(stretches[index].old.encode(errors="replace")) <= _COINCIDENCE_BYTES
            ):
                before, shared, after = stretches[index - 1 : index + 2]
                stretches[index + 1] = Stretch(
                    before.old + shared.old + after.old, before.new + shared.new + after.new
                )
                stretches[index - 1] = stretches[index] = Stretch("", "")
        return [stretch for stretch in stretches if any(stretch)]

    def _stretches(self, old: str, new: str, splitters: tuple[_Splitter, ...]) -> Iterator[Stretch]:
        """Compares the pieces that the first splitter makes, and within those that differ, the next one's."""
        if not (splitters and old and new and self.steps > 0) or old == new:
            yield Stretch(old, new)
            return
        a, b = splitters[0](old), splitters[0](new)
        self.steps -= len(a) + len(b)
        # What both begin and end with is set aside, since difflib would spend most of its steps on that.
        start = shared_start(a, b)
        end = shared_start(a[start:][::-1], b[start:][::-1])
        head, tail = "".join(a[:start]), "".join(a[len(a) - end :])
        a, b = a[start : len(a) - end], b[start : len(b) - end]
        yield Stretch(head, head)
        for _, a_from, a_to, b_from, b_to in _Matcher(a, b, self).get_opcodes():
            yield from self._stretches("".join(a[a_from:a_to]), "".join(b[b_from:b_to]), splitters[1:])
        yield Stretch(tail, tail)


class _Matcher(SequenceMatcher[str]):
    """Charges each search to the comparer's steps, and finds nothing once they are spent."""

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


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in pairwise([0, *piece_ends(text)])]


def _joined(stretches: list[Stretch]) -> list[Stretch]:
    alike = groupby(filter(any, stretches), key=lambda stretch: stretch.changed)
    return [Stretch(*map("".join, zip(*group, strict=True))) for _, group in alike]
