"""Cuts an answer into claims, each with the sources that it rests on."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from research.answers.citing import CITATION

_SENTENCE_END = re.compile(
    rf"(?:(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!approx)[.!?](?=[\s\[])|[。！？])(?: ?{CITATION.pattern})*"
)
_LISTED = re.compile(r"[ >]*(?:\||[-*+] |\d+[.)] )")
_SOURCE_LINE = re.compile(r"(?i)[ *_(>]*(?:(?:sources?|from|see|per|出典|参考)\b.{0,200}|[\[\]\d, .)*_]+)")


@dataclass(frozen=True)
class Claim:
    start: int
    text: str
    ids: tuple[int, ...]
    cites: bool
    """The citations are its own, and not those of its table or list."""
    header: str = ""
    """That of its table, which may give the units."""


def claims_in(prose: str, citations: Sequence[tuple[int, int]]) -> Iterator[Claim]:
    """`citations` has the place and the source of each, in order.

    A claim is a sentence or a table's row. One in a table or a list that cites nothing rests on what is
    cited in the lines that introduce and follow them.
    """

    def cited(start: int, end: int) -> tuple[int, ...]:
        within = citations[bisect_left(citations, (start, 0)) : bisect_left(citations, (end, 0))]
        return tuple(sorted({number for _, number in within}))

    lines = list(re.finditer(r"^.*\S.*$", prose, re.M))
    listed = [bool(_LISTED.match(line[0])) for line in lines]
    shared: tuple[int, ...] = ()
    header = ""
    for index, line in enumerate(lines):
        is_row = line[0].lstrip(" >").startswith("|")
        if listed[index] and not (index and listed[index - 1]):
            end = next((at for at in range(index, len(lines)) if not listed[at]), len(lines))
            around = [
                each for each in lines[max(0, index - 1) : index] if re.search(r"[:：][ *\[\]\d]*$", each[0])
            ]
            around += [line] * is_row + [
                each for each in lines[end : end + 1] if _SOURCE_LINE.fullmatch(each[0])
            ]
            shared = tuple(sorted({number for each in around for number in cited(*each.span())}))
        header = (header or line[0]) if is_row else ""
        start = line.start()
        ends = () if is_row else (match.end() for match in _SENTENCE_END.finditer(prose, *line.span()))
        for end in (*ends, line.end()):
            own = cited(start, end)
            yield Claim(start, prose[start:end], own or (shared if listed[index] else ()), bool(own), header)
            start = end
