"""Finds the passages that best answer a query: first the services to look in, then the passages in each."""

import heapq
import math
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from research.sources.reference.query import Idea, Query
from research.sources.reference.stems import split_name, stems
from research.sources.reference.vocabulary import vocabulary

_SERVICES_SEARCHED = 6
_CANDIDATES = 60
_VOTING_PASSAGES = 12_000
_FIGURE = re.compile(r"(?<![\w-])\d[\d,.]*\b|\b(?:one|two|three|four|five|six|seven|ten)\b")

W = dict(
    syn=0.7,
    ops=0.75,
    name=1.0,
    both=0.25,
    measure=0.6,
    service=0.15,
    other_service=0.6,
    op_named=0.25,
    field_named=0.15,
    lead=0.08,
    description=0.04,
    response=-0.1,
    errors=-0.08,
    depth=-0.03,
    figure=0.12,
    pair=0.1,
    length=-0.03,
    page=0.3,
    sibling=0.88,
    hint=0.12,
    hinted_only=0.7,
    local=0.5,
    position=0.0,
    shared=0.0,
    later=0.97,
    text=1.0,
    reader=-0.03,
)


@dataclass(frozen=True)
class Match:
    service: str
    operation: str
    passage: int
    score: float


class Ranker:
    def __init__(self, index: sqlite3.Connection) -> None:
        self._index = index
        self._spans = {row[0]: row[1:] for row in index.execute("SELECT name, first, last FROM services")}
        self._total: int = max(last for _, last in self._spans.values())

    def rank(self, query: Query) -> list[Match]:
        counts = {idea: self._count(idea) for idea in query.ideas}
        matches = [
            Match(service, operation, passage, score * affinity)
            for service, affinity in self._services(query, counts)
            for score, operation, passage in self._within(service, query, counts)
        ]
        return sorted(matches, key=lambda match: -match.score)

    def _count(self, idea: Idea) -> int:
        found = self._index.execute("SELECT count(*) FROM words(?)", (_any_of(idea.own),)).fetchone()[0]
        return int(found)

    def _holding(self, expression: str, first: int, last: int) -> set[int]:
        sql = "SELECT rowid FROM words(?) WHERE rowid BETWEEN ? AND ?"
        return {row[0] for row in self._index.execute(sql, (expression, first, last))}

    def _services(self, query: Query, counts: dict[Idea, int]) -> list[tuple[str, float]]:
        known = vocabulary()
        affinity: dict[str, float] = defaultdict(float)
        for order, services in enumerate(query.named):
            for place, service in enumerate(services):
                affinity[service] = max(
                    affinity[service], (W["sibling"] if place else 1) * W["later"] ** order
                )
        if not affinity:
            for service in self._voted(query, counts):
                affinity[service] = W["hinted_only"] * (1 if service in known.common else 0.85)
        for services in query.hinted:
            for place, service in enumerate(services):
                base = affinity[service] or W["hinted_only"] * (0.85 if query.named else 1)
                affinity[service] = base + W["hint"] * (0.5 if place or query.named else 1)
        found = [(service, value) for service, value in affinity.items() if service in self._spans]
        return heapq.nlargest(_SERVICES_SEARCHED, found, key=lambda item: item[1])

    def _voted(self, query: Query, counts: dict[Idea, int]) -> list[str]:
        """The services whose passages best match the query's rarer words."""
        phrases: list[str] = []
        scored = 0
        for idea in sorted((idea for idea in query.ideas if idea.kind == "word"), key=counts.__getitem__):
            scored += counts[idea]
            if scored > _VOTING_PASSAGES and phrases:
                break
            phrases += idea.own if counts[idea] else ()
        if not phrases:
            return []
        known = vocabulary()
        votes: Counter[str] = Counter()
        best = self._index.execute("SELECT rowid FROM words(?) ORDER BY rank LIMIT 100", (_any_of(phrases),))
        for place, (passage,) in enumerate(best):
            service = next(name for name, (first, last) in self._spans.items() if first <= passage <= last)
            if service not in known.superseded:
                votes[service] += (3000 if service in known.common else 1000) // (place + 5)
        return [service for service, _ in votes.most_common(4)]

    def _within(self, service: str, query: Query, counts: dict[Idea, int]) -> list[tuple[float, str, int]]:
        first, last = self._spans[service]
        strengths: dict[Idea, dict[int, float]] = {}
        weights: dict[Idea, float] = {}
        for idea in query.ideas:
            strengths[idea] = found = self._strengths(idea, first, last)
            local = _rarity(len(found), last - first + 1)
            weight = W["local"] * local + (1 - W["local"]) * _rarity(
                max(counts[idea], len(found)), self._total
            )
            if idea.kind == "service":
                weight *= W["service"] if service in idea.services else W["other_service"]
            weights[idea] = weight * (W["measure"] if idea.kind == "measure" else 1)
        total = sum(weights.values())
        coverage: dict[int, float] = defaultdict(float)
        for idea, found in strengths.items():
            share = weights[idea] / total
            for passage, strength in found.items():
                coverage[passage] += share * strength
        asked = {stem for idea in query.ideas for phrase in idea.own + idea.others for stem in stems(phrase)}
        pairs = [
            self._holding(f"NEAR({_quoted(a.written)} {_quoted(b.written)}, 2)", first, last)
            for a, b in pairwise(idea for idea in query.ideas if idea.kind == "word")
        ]
        scored = []
        by_operation: dict[str, list[int]] = defaultdict(list)
        for passage in heapq.nlargest(_CANDIDATES, coverage, key=coverage.__getitem__):
            name, text, part, depth, position, operations = self._index.execute(
                "SELECT name, text, part, depth, position, operations FROM passages WHERE id = ?", (passage,)
            ).fetchone()
            operations = operations.split()
            operation = max(operations, key=lambda name: _named(name, asked))
            score = (
                coverage[passage]
                + W["op_named"] * _named(operation, asked)
                + W["field_named"] * _named(name, asked)
                + W["lead"] * (part == "Description" and not position and not query.wants_figure)
                + W.get(part.lower(), 0)
                + W["depth"] * max(0, depth - 1)
                + W["position"] * min(position, 3) / 3
                + W["shared"] * (len(operations) > 1)
                + W["reader"] * operation.startswith(("Describe", "List"))
                + W["figure"] * (query.wants_figure and bool(_FIGURE.search(text)))
                + W["pair"] * sum(passage in near for near in pairs) / max(1, len(pairs))
                + W["length"] * len(text) / 400
            )
            scored.append((score, operation, passage))
            for owner in operations:
                by_operation[owner].append(passage)
        page = {
            operation: sum(
                weights[idea] / total * min(1, max(found.get(passage, 0) for passage in passages))
                for idea, found in strengths.items()
            )
            for operation, passages in by_operation.items()
        }
        return [
            (score + W["page"] * page[operation], operation, passage) for score, operation, passage in scored
        ]

    def _strengths(self, idea: Idea, first: int, last: int) -> dict[int, float]:
        """How well each passage holds the idea: by its own words or others, in one column or several."""
        best: dict[int, float] = {}
        columns = {"text": W["text"], "name": W["name"], "operations": W["ops"]}
        for column, weight in columns.items():
            here: dict[int, float] = {}
            for phrases, closeness in ((idea.others, W["syn"]), (idea.own, 1.0)):
                if phrases:
                    holding = self._holding(f"{column}: ({_any_of(phrases)})", first, last)
                    here.update(dict.fromkeys(holding, weight * closeness))
            for passage in here.keys() & best.keys():
                low, high = sorted((here[passage], best[passage]))
                here[passage] = high + W["both"] * low
            best.update(here)
        return best


def _named(name: str, asked: set[str]) -> float:
    """The share of a name's words that the query holds."""
    words = stems(split_name(name))
    return sum(word in asked for word in words) / len(words) if words else 0


def _rarity(holding: int, passages: int) -> float:
    return math.log((passages + 1) / (holding + passages / 500 + 0.5)) + 0.1


def _quoted(phrase: str) -> str:
    return '"' + phrase.replace('"', '""') + '"'


def _any_of(phrases: Iterable[str]) -> str:
    return " OR ".join(map(_quoted, phrases))
