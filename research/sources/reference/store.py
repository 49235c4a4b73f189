"""Reads the index: its tables, and which passages hold which of a query's concepts."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from research.sources.full_text import fts_phrase
from research.sources.reference.query import SYNONYM, Concept, Query
from research.sources.reference.weights import TRAITS, Features, score

Span = tuple[int, int]
"""The ids of a service's first and last passages."""

_MOST_COUNTED = 10_000


class Operation(NamedTuple):
    name: str
    """Empty for a service's overview."""
    summary: int | None
    has_example: bool


class IndexedPassage(NamedTuple):
    id: int
    field: str
    text: str
    part: str
    depth: int
    position: int
    operations: str
    type: str

    @property
    def labelled(self) -> str:
        return f"{self.field}: {self.text}" if self.field else self.text


class Store:
    def __init__(self, index: sqlite3.Connection) -> None:
        self.index = index
        rows = index.execute("SELECT name, first, last FROM services ORDER BY first")
        self.spans: dict[str, Span] = {name: (first, last) for name, first, last in rows}
        self.size = max(last for _, last in self.spans.values())

    def passages(self, numbers: Iterable[int]) -> list[IndexedPassage]:
        sql = (
            "SELECT passages.* FROM json_each(?) AS wanted CROSS JOIN passages ON passages.id = wanted.value"
        )
        return list(map(IndexedPassage._make, self.index.execute(sql, [json.dumps(list(numbers))])))

    def operations(self, service: str, names: Iterable[str]) -> dict[str, Operation]:
        sql = (
            "SELECT name, summary, has_example FROM operations "
            "WHERE service = ? AND name IN (SELECT value FROM json_each(?))"
        )
        return {
            row[0]: Operation(*row) for row in self.index.execute(sql, (service, json.dumps(list(names))))
        }

    def page(self, service: str, operation: str) -> tuple[str, dict[str, list[int]]]:
        """The operation's name as the API spells it, and each part's passages. Both are empty if unknown."""
        sql = "SELECT name, page FROM operations WHERE name = ? COLLATE NOCASE AND service = ?"
        name, page = self.index.execute(sql, (operation, service)).fetchone() or ("", "{}")
        return name, json.loads(page)

    def services_with(self, operation: str) -> list[str]:
        sql = "SELECT service FROM operations WHERE name = ? COLLATE NOCASE"
        return [service for (service,) in self.index.execute(sql, [operation])]


@dataclass(frozen=True)
class Matches:
    """What one service holds of a query."""

    shares: list[float]
    """Each concept's share of the query."""
    coverage: dict[int, float]
    """Roughly how much of the query each passage holds."""
    affinity: float
    """How much commoner the query's words are in this service than in the others."""


class Matcher:
    """Looks a query's concepts up in the full-text index, and weighs them by their rarity."""

    def __init__(self, index: sqlite3.Connection, query: Query, passages: int) -> None:
        self._index = index
        self._query = query
        self._passages = passages
        self.counts = {concept: self._count(concept) for concept in query.concepts}

    def _count(self, concept: Concept) -> int:
        if concept.kind == "measure":
            # Counting "up to" and "more than" would take longer than the rest of the search.
            return _MOST_COUNTED
        sql = "SELECT count(*) FROM (SELECT 1 FROM words(?) LIMIT ?)"
        return int(self._index.execute(sql, (_any_of(concept.own), _MOST_COUNTED)).fetchone()[0])

    def best_anywhere(self, concepts: Iterable[Concept], limit: int) -> list[int]:
        expression = _any_of(phrase for concept in concepts for phrase in concept.own)
        rows = self._index.execute("SELECT rowid FROM words(?) ORDER BY rank LIMIT ?", (expression, limit))
        return [row[0] for row in rows]

    def within(self, service: str, span: Span) -> Matches:
        size = span[1] - span[0] + 1
        coverage: dict[int, float] = defaultdict(float)
        weights = []
        affinity = 0.0
        for concept in self._query.concepts:
            own: list[int] = []
            strengths: dict[int, float] = {}
            if concept.kind != "service" or service not in concept.services:
                own = self._holding(concept.own, span)
                strengths = dict.fromkeys(self._holding(concept.others, span), SYNONYM)
                strengths |= dict.fromkeys(own, 1)
            traits = self._traits(concept, service, _idf(len(strengths), size))
            weight = math.exp(score(traits, TRAITS))
            weights.append(weight)
            for passage, strength in strengths.items():
                coverage[passage] += weight * strength
            if concept.kind == "word":
                affinity += math.log((len(own) + 1) / (self.counts[concept] * size / self._passages + 1))
        total = sum(weights)
        return Matches([weight / total for weight in weights], coverage, affinity / len(weights))

    def named(self, name: str, span: Span, limit: int) -> list[int]:
        """The passages of the fields with this name or, if there is none, those that mention it."""
        operation, _, field = name.rpartition(".")
        on_page = f" AND operations: {fts_phrase(operation)}" if operation else ""
        sql = "SELECT rowid FROM words(?) WHERE rowid BETWEEN ? AND ? LIMIT ?"
        for expression in (f"name: ^{fts_phrase(field)}{on_page}", f"text: {fts_phrase(field)}"):
            if rows := self._index.execute(sql, (expression, *span, limit)).fetchall():
                return [row[0] for row in rows]
        return []

    def _traits(self, concept: Concept, service: str, rarity: float) -> Features:
        is_word = concept.kind == "word"
        return {
            "rare_here": math.log(rarity),
            "rare_anywhere": math.log(_idf(self.counts[concept], self._passages)),
            "asked": concept.asked,
            "own_name": not is_word and service in concept.services,
            "own_product": is_word and service in concept.services,
            "number": concept.own[0][0].isdecimal(),
            "capitals": is_word and concept.own[0] != concept.own[0].lower(),
            "phrase": is_word and " " in concept.own[0],
        }

    def _holding(self, phrases: tuple[str, ...], span: Span) -> list[int]:
        if not phrases:
            return []
        # One row of JSON comes several times faster than a row for each passage.
        sql = "SELECT json_group_array(rowid) FROM words(?) WHERE rowid BETWEEN ? AND ?"
        return list(json.loads(self._index.execute(sql, (_any_of(phrases), *span)).fetchone()[0]))


def _idf(holding: int, passages: int) -> float:
    """Inverse document frequency, levelled off so that one stray word cannot decide a search."""
    return math.log((passages + 1) / (holding + passages / 500 + 0.5)) + 0.5


def _any_of(phrases: Iterable[str]) -> str:
    return " OR ".join(map(fts_phrase, phrases))
