"""Cuts an answer into claims, each with the sources that it rests on."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from research.answers.citing import CITATION
from research.text.sentences import Span, sentence_spans
from research.text.word_lists import starts_with, word_lists

_LONGEST_SOURCE_LINE = 220


@dataclass(frozen=True)
class Claim:
    start: int
    text: str
    source_ids: tuple[int, ...]
    has_own_citation: bool
    """If not, any sources that it has are those of its table or list."""
    header: str = ""
    """The header row of its table, which may give the units."""


def claims_in(prose: str, citations: Sequence[tuple[int, int]]) -> Iterator[Claim]:
    """`citations` has the offset and the source of each citation, in order.

    A claim is a sentence or a table's row. One in a table or a list that cites nothing rests on what is
    cited in the lines that introduce and follow them.
    """

    def cited(start: int, end: int) -> tuple[int, ...]:
        within = citations[bisect_left(citations, (start, 0)) : bisect_left(citations, (end, 0))]
        return tuple(sorted({number for _, number in within}))

    lines = list(re.finditer(r"^.*\S.*$", prose, re.M))
    for is_listed, group in groupby(range(len(lines)), lambda at: _is_item_or_row(lines[at][0])):
        indexes = list(group)
        around = _lines_that_cite_for(lines, indexes[0], indexes[-1]) if is_listed else []
        shared = tuple(sorted({number for line in around for number in cited(*line.span())}))
        header = ""
        for line in (lines[index] for index in indexes):
            header = (header or line[0]) if _is_row(line[0]) else ""
            for start, end in [line.span()] if header else _sentences_with_citations(line):
                own = cited(start, end)
                yield Claim(start, prose[start:end], own or shared, bool(own), header)


def _is_item_or_row(line: str) -> bool:
    marker, space, _ = line.lstrip(" >").partition(" ")
    is_numbered = marker[:-1].isdecimal() and marker[-1] in ".)"
    return _is_row(line) or (bool(space) and (marker in ("-", "*", "+") or is_numbered))


def _is_row(line: str) -> bool:
    return line.lstrip(" >").startswith("|")


def _lines_that_cite_for(lines: list[re.Match[str]], first: int, last: int) -> list[re.Match[str]]:
    """A list's introduction, a table's header, and a line such as "Source: [1]" after either."""
    found = []
    if first and lines[first - 1][0].rstrip(" *[]0123456789").endswith((":", "：")):
        found.append(lines[first - 1])
    if _is_row(lines[first][0]):
        found.append(lines[first])
    if last + 1 < len(lines) and _only_names_sources(lines[last + 1][0]):
        found.append(lines[last + 1])
    return found


def _only_names_sources(line: str) -> bool:
    line = line.lstrip(" *_(>")
    if not line.strip("[]0123456789, .)*_"):
        return True
    return len(line) < _LONGEST_SOURCE_LINE and starts_with(line, word_lists(__file__)["before_sources"])


def _sentences_with_citations(line: re.Match[str]) -> Iterator[Span]:
    """Each sentence reaches to the next, so it takes the citations that follow its stop.

    One that ends inside emphasis or a quotation shares the citation of the next, which usually explains it.
    """
    text = CITATION.sub(lambda citation: " " * len(citation[0]), line[0])
    spans = sentence_spans(text, in_quotes=True)
    starts = [
        line.start() + start for (_, end), (start, _) in pairwise(spans) if text[end - 1] in ".!?。！？"
    ]
    return pairwise([line.start(), *starts, line.end()])
