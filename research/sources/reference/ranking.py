"""Finds the passages that best answer a query: first the services to look in, then the passages in each."""

import heapq
import sqlite3
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from research.sources.reference.features import FeatureExtractor, Features, IndexedPassage, Operation, score
from research.sources.reference.matching import Matcher, Span
from research.sources.reference.query import Query
from research.sources.reference.vocabulary import vocabulary

_SERVICES_SEARCHED = 4
# Passages times concepts, which is what a search's time grows with.
_MOST_WORK = 150_000
_CANDIDATES = 70
_CANDIDATES_OF_LATER_SERVICES = 20
_PAGES_SUMMARISED = 12
_VOTING_PASSAGES = 8_000
_OVERVIEW_PASSAGES = 4
_SAME_PAGE_AGAIN = 0.2


@dataclass(frozen=True)
class Candidate:
    service: str
    operation: Operation
    passage: IndexedPassage
    features: Features


class Ranker:
    def __init__(self, index: sqlite3.Connection) -> None:
        self._index = index
        rows = index.execute("SELECT name, first, last FROM services ORDER BY first")
        self._spans: dict[str, Span] = {name: (first, last) for name, first, last in rows}

    def rank(self, query: Query) -> list[Candidate]:
        matcher = Matcher(self._index, query, max(last for _, last in self._spans.values()))
        searchable = query.of_kind("word") + query.of_kind("measure")
        if not any(concept.others or matcher.counts[concept] for concept in searchable):
            return list(self._overviews(query))
        candidates = []
        work = 0
        for place, (service, about) in enumerate(self._services(query, matcher)):
            first, last = self._spans[service]
            work += (last - first) * len(query.concepts)
            if place and work > _MOST_WORK:
                break
            extractor = FeatureExtractor(query, matcher.within(service, (first, last)))
            wanted = _CANDIDATES if place < 2 else _CANDIDATES_OF_LATER_SERVICES
            for operation, passage, features in self._within(service, extractor, wanted):
                candidates.append(Candidate(service, operation, passage, features | about))
        return _diversified(candidates)

    def passage(self, number: int) -> IndexedPassage:
        row = self._index.execute("SELECT * FROM passages WHERE id = ?", (number,)).fetchone()
        return IndexedPassage(*row)

    def _overviews(self, query: Query) -> Iterator[Candidate]:
        """For a query in which only the names of services can be searched for."""
        for services in query.named:
            if span := self._spans.get(services[0]):
                for passage in map(self.passage, range(span[0], min(span[0] + _OVERVIEW_PASSAGES, span[1]))):
                    if not passage.operations:
                        yield Candidate(services[0], self._operation(services[0], ""), passage, {})

    def _services(self, query: Query, matcher: Matcher) -> list[tuple[str, Features]]:
        about: dict[str, Features] = defaultdict(dict)
        for order, services in enumerate(query.named):
            for place, service in enumerate(services):
                about[service]["named"] = not place or about[service].get("named", False)
                if not order:
                    about[service]["named_first"] = 1
        for services in query.hinted:
            for place, service in enumerate(services):
                about[service]["hinted"] = min(2, about[service].get("hinted", 0) + (0.5 if place else 1))
        if not query.named:
            for service, share in self._votes(query, matcher):
                about[service]["voted"] = share
        for service, features in about.items():
            features["common"] = service in vocabulary().common
        shipped = [(service, features) for service, features in about.items() if service in self._spans]
        return heapq.nlargest(_SERVICES_SEARCHED, shipped, key=lambda item: score(item[1]))

    def _votes(self, query: Query, matcher: Matcher) -> list[tuple[str, float]]:
        """The services whose passages best match the query's rarer words. The others take too long."""
        words = [concept for concept in query.of_kind("word") if matcher.counts[concept]]
        words.sort(key=matcher.counts.__getitem__)
        while sum(matcher.counts[concept] for concept in words) > _VOTING_PASSAGES:
            words.pop()
        known = vocabulary()
        services = list(self._spans)
        votes: dict[str, float] = defaultdict(float)
        for place, passage in enumerate(matcher.best_anywhere(words, 100) if words else ()):
            service = services[bisect(services, passage, key=lambda name: self._spans[name][0]) - 1]
            if service not in known.superseded:
                votes[service] += (3 if service in known.common else 1) / (place + 5)
        return [(service, count / sum(votes.values())) for service, count in votes.items()]

    def _within(
        self, service: str, extractor: FeatureExtractor, wanted: int
    ) -> Iterator[tuple[Operation, IndexedPassage, Features]]:
        coverage = extractor.coverage
        passages = {n: self.passage(n) for n in heapq.nlargest(wanted, coverage, key=coverage.__getitem__)}
        pages: dict[str, list[int]] = defaultdict(list)
        for passage in passages.values():
            for name in passage.operations.split() or [""]:
                pages[name].append(passage.id)
        operations = {name: self._operation(service, name) for name in pages}
        # A page's summary may be the answer though the query's words are all further down.
        for name in list(pages)[:_PAGES_SUMMARISED]:
            if (summary := operations[name].summary) and summary not in passages:
                passages[summary] = self.passage(summary)
        of_page = {name: extractor.page(operations[name], pages[name]) for name in pages}
        for passage in passages.values():
            owners = [name for name in passage.operations.split() or [""] if name in pages]
            if owners:
                name = max(owners, key=lambda name: score(of_page[name]))
                features = extractor.passage(passage, operations[name], of_page[name])
                yield operations[name], passage, features

    def _operation(self, service: str, name: str) -> Operation:
        sql = "SELECT name, summary FROM operations WHERE service = ? AND name = ?"
        return Operation(*self._index.execute(sql, (service, name)).fetchone())


def _diversified(candidates: list[Candidate]) -> list[Candidate]:
    """Best first, with each further passage of a page counting for less."""
    taken: Counter[tuple[str, str]] = Counter()
    scored = []
    for value, candidate in sorted(((score(c.features), c) for c in candidates), key=lambda pair: -pair[0]):
        page = (candidate.service, candidate.operation.name)
        scored.append((value - _SAME_PAGE_AGAIN * taken[page], candidate))
        taken[page] += 1
    return [candidate for _, candidate in sorted(scored, key=lambda pair: -pair[0])]
