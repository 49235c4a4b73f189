"""Asks the full-text index which passages hold which of a query's ideas."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from research.sources.full_text import quoted
from research.sources.reference.query import Idea, Query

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

    ideas: list[tuple[float, dict[int, float]]]
    """Each idea's share of the query, larger for the rarer, and how strongly each passage holds it."""
    neighbours: list[set[int]]
    """For each two words side by side in the query, the passages in which they are close."""

    def coverage(self) -> dict[int, float]:
        covered: dict[int, float] = defaultdict(float)
        for share, strengths in self.ideas:
            for passage, strength in strengths.items():
                covered[passage] += share * strength
        return covered

    def together(self, passages: Sequence[int]) -> float:
        """How much of the query these passages cover between them."""
        covered = 0.0
        for share, strengths in self.ideas:
            if held := strengths.keys() & passages:
                covered += share * min(1, max(map(strengths.__getitem__, held)))
        return covered


class Matcher:
    def __init__(self, index: sqlite3.Connection, query: Query, passages: int) -> None:
        self._index = index
        self._query = query
        self._passages = passages
        self.counts = {idea: self._count(idea) for idea in query.ideas}

    def _count(self, idea: Idea) -> int:
        if idea.kind == "measure":
            # Counting "up to" and "more than" would take longer than the rest of the search.
            return self._passages // 10
        return int(self._index.execute("SELECT count(*) FROM words(?)", (_any_of(idea.own),)).fetchone()[0])

    def best_anywhere(self, ideas: Iterable[Idea], limit: int) -> list[int]:
        expression = _any_of(phrase for idea in ideas for phrase in idea.own)
        rows = self._index.execute("SELECT rowid FROM words(?) ORDER BY rank LIMIT ?", (expression, limit))
        return [row[0] for row in rows]

    def within(self, service: str, span: Span) -> Matches:
        strengths = {idea: self._strengths(idea, span) for idea in self._query.ideas}
        weights = {}
        for idea, found in strengths.items():
            here = _rarity(len(found), span[1] - span[0] + 1)
            weights[idea] = here + _rarity(max(self.counts[idea], len(found)), self._passages)
            if idea.kind == "service":
                weights[idea] *= _OWN_NAME if service in idea.services else _OTHER_NAME
            elif idea.kind == "measure":
                weights[idea] *= _MEASURE
            elif not found:
                # It tells no passage from another, and must not drown the words that do.
                weights[idea] *= _OTHER_NAME
        total = sum(weights.values())
        neighbours = [
            self._holding(f"NEAR({quoted(first.written)} {quoted(second.written)}, 2)", span)
            for first, second in pairwise(idea for idea in self._query.ideas if idea.kind == "word")
        ]
        return Matches([(weights[idea] / total, found) for idea, found in strengths.items()], neighbours)

    def _strengths(self, idea: Idea, span: Span) -> dict[int, float]:
        """How well each passage holds the idea: in its own words or others, in one column or several."""
        best: dict[int, float] = {}
        for column, weight in _COLUMNS.items():
            here: dict[int, float] = {}
            for phrases, closeness in ((idea.others, _SYNONYM), (idea.own, 1.0)):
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


def _rarity(holding: int, passages: int) -> float:
    """Inverse document frequency, levelled off so that one stray word cannot decide a search."""
    return math.log((passages + 1) / (holding + passages / 500 + 0.5)) + 0.1


def _any_of(phrases: Iterable[str]) -> str:
    return " OR ".join(map(quoted, phrases))
