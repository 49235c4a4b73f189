"""Asks the full-text index which passages hold which of a query's concepts."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from research.sources.full_text import quoted
from research.sources.reference.query import Concept, Query

Span = tuple[int, int]
"""The ids of a service's first and last passages."""

_COLUMNS = {"text": 1.0, "name": 1.0, "operations": 0.75}
_SYNONYM = 0.75
_REPEATED = 0.25
_MEASURE = 0.6
_OWN_NAME = 0.1
_OTHER_NAME = 0.6


@dataclass(frozen=True)
class Matches:
    """What one service holds of a query."""

    concepts: list[tuple[float, dict[int, float]]]
    """Each concept's share of the query, larger for the rarer, and how strongly each passage holds it."""
    neighbours: list[set[int]]
    """For each two words side by side in the query, the passages in which they are close."""

    def coverage(self) -> dict[int, float]:
        covered: dict[int, float] = defaultdict(float)
        for share, strengths in self.concepts:
            for passage, strength in strengths.items():
                covered[passage] += share * strength
        return covered

    def together(self, passages: Sequence[int]) -> float:
        """How much of the query these passages cover between them."""
        covered = 0.0
        for share, strengths in self.concepts:
            if held := strengths.keys() & passages:
                covered += share * min(1, max(map(strengths.__getitem__, held)))
        return covered


class Matcher:
    def __init__(self, index: sqlite3.Connection, query: Query, passages: int) -> None:
        self._index = index
        self._query = query
        self._passages = passages
        self.counts = {concept: self._count(concept) for concept in query.concepts}

    def _count(self, concept: Concept) -> int:
        if concept.kind == "measure":
            # Counting "up to" and "more than" would take longer than the rest of the search.
            return self._passages // 10
        (count,) = self._index.execute("SELECT count(*) FROM words(?)", [_any_of(concept.own)]).fetchone()
        return int(count)

    def best_anywhere(self, concepts: Iterable[Concept], limit: int) -> list[int]:
        expression = _any_of(phrase for concept in concepts for phrase in concept.own)
        rows = self._index.execute("SELECT rowid FROM words(?) ORDER BY rank LIMIT ?", (expression, limit))
        return [row[0] for row in rows]

    def within(self, service: str, span: Span) -> Matches:
        strengths = {concept: self._strengths(concept, span) for concept in self._query.concepts}
        weights = {}
        for concept, found in strengths.items():
            here = _idf(len(found), span[1] - span[0] + 1)
            weights[concept] = here + _idf(max(self.counts[concept], len(found)), self._passages)
            if concept.kind == "service":
                weights[concept] *= _OWN_NAME if service in concept.services else _OTHER_NAME
            elif concept.kind == "measure":
                weights[concept] *= _MEASURE
            elif not found:
                # It tells no passage from another, and must not drown the words that do.
                weights[concept] *= _OTHER_NAME
        total = sum(weights.values())
        neighbours = [
            self._holding(f"NEAR({quoted(first.written)} {quoted(second.written)}, 2)", span)
            for first, second in pairwise(self._query.of_kind("word"))
        ]
        shares = [(weights[concept] / total, found) for concept, found in strengths.items()]
        return Matches(shares, neighbours)

    def _strengths(self, concept: Concept, span: Span) -> dict[int, float]:
        """How well each passage holds the concept: in its own words or others, in one column or several."""
        best: dict[int, float] = {}
        for column, weight in _COLUMNS.items():
            here: dict[int, float] = {}
            for phrases, closeness in ((concept.others, _SYNONYM), (concept.own, 1.0)):
                if phrases:
                    holding = self._holding(f"{column}: ({_any_of(phrases)})", span)
                    here.update(dict.fromkeys(holding, weight * closeness))
            for passage in here.keys() & best.keys():
                low, high = sorted((here[passage], best[passage]))
                here[passage] = high + _REPEATED * low
            best.update(here)
        return best

    def _holding(self, expression: str, span: Span) -> set[int]:
        sql = "SELECT rowid FROM words(?) WHERE rowid BETWEEN ? AND ?"
        return {row[0] for row in self._index.execute(sql, (expression, *span))}


def _idf(holding: int, passages: int) -> float:
    """Inverse document frequency, levelled off so that one stray word cannot decide a search."""
    return math.log((passages + 1) / (holding + passages / 500 + 0.5)) + 0.1


def _any_of(phrases: Iterable[str]) -> str:
    return " OR ".join(map(quoted, phrases))
