"""Finds the passages that best answer a query, and estimates the chance that they do.

It chooses the few services that the query is likeliest to be about, takes candidates from each by their
words, and orders those by the weighted sum of their features.
"""

import heapq
import math
import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice

from research.sources.reference.features import FeatureExtractor
from research.sources.reference.glossary import GlossaryMatches
from research.sources.reference.query import ConceptFinder, Query
from research.sources.reference.store import IndexedPassage, Matcher, Span, Store
from research.sources.reference.vocabulary import vocabulary
from research.sources.reference.weights import CONFIDENCE, Features, score

_SERVICES_SEARCHED = 4
_VOTING_PASSAGES = 4_000
_SERVICE_FAR_BEHIND = 4.5
_SHARED_OPERATION = 4
_LEAST_GLOSSARY_SHARE = 0.4
# How much each sign counts in choosing where to look. The ranking weighs them again.
_SIGNS: Features = {
    "named": 3,
    "related": 1,
    "named_first": 0.5,
    "named_in_question": 0.5,
    "has_operation": 3,
    "hinted": 2,
    "hinted_weakly": 1,
    "voted": 2.5,
    "common": 0.5,
    "in_glossary": 6,
}

# How many passages are taken for their words from the likeliest service, the next, and so on.
_CANDIDATES = (48, 24, 12, 12)
_READ_PER_CANDIDATE = 3
_PASSAGES_OF_A_NAME = 6
_OF_A_NAMED_PAGE = 15
_OVERVIEW_PASSAGES = 2
_GREETING_CHARACTERS = 80
_REPEAT_PENALTY = 0.4

_NAME = re.compile(r"[A-Z].*[a-z]|[a-z]\d")
_FIRST_PASSAGES = 5
# The glossary was written with the tuning questions in view, so they make it look surer than it is.
_CAUTION = 0.7
_MOST_WHEN_DOUBTFUL = 0.6
_FEW_WORDS = 4
_OVERVIEW_CONFIDENCE = 0.9
_POINTED_TO = ("named", "related", "hinted", "hinted_weakly", "has_operation")


@dataclass(frozen=True)
class Candidate:
    service: str
    operation: str
    passage: IndexedPassage
    features: Features
    score: float = 0


class Ranking:
    def __init__(self, store: Store, query: Query) -> None:
        self._store = store
        self._query = query
        self._matcher = Matcher(store.index, query, store.size)
        self._finder = ConceptFinder(query.concepts)
        self._glossary = GlossaryMatches(query)

    def candidates(self) -> list[Candidate]:
        """Best first."""
        query = self._query
        counts = self._matcher.counts
        if not any(c.others or counts[c] for c in query.concepts if c.kind != "service"):
            return list(self._overviews())
        services = likely_services(self._store, query, self._matcher, self._glossary.shares)
        found = [
            candidate
            for (service, signs), wanted in zip(services, _CANDIDATES, strict=False)
            for candidate in self._within(service, signs, wanted)
        ]
        return _diversified(found)

    def _overviews(self) -> Iterator[Candidate]:
        """For a query in which only the names of services can be searched for."""
        for service, *_ in self._query.named:
            overview = self._store.page(service, "")[1].get("Description", [])
            passages = self._store.passages(overview[: _OVERVIEW_PASSAGES + 1])
            prose = [
                each for each in passages if len(each.text) > _GREETING_CHARACTERS and ". " in each.text
            ] or passages
            yield from (Candidate(service, "", passage, {}) for passage in prose[:_OVERVIEW_PASSAGES])

    def _within(self, service: str, signs: Features, wanted: int) -> Iterator[Candidate]:
        store = self._store
        matches = self._matcher.within(service, store.spans[service])
        best = self._matching(matches.coverage, wanted)
        # A field's first passage may be the answer though the query's words are all further down.
        openings = [passage.id - passage.position for passage in best[: wanted // 4]]
        glossed = self._glossary.names[service]
        found = store.passages([*openings, *self._from_glossary(service, islice(glossed, wanted // 6))])
        passages = {
            each.id: each for each in (*best, *found, *self._on_named_pages(service, matches.coverage))
        }
        owners = {number: passage.operations.split() or [""] for number, passage in passages.items()}
        operations = store.operations(service, {name for names in owners.values() for name in names})
        extractor = FeatureExtractor(self._query, self._finder, matches.shares, glossed)
        signs = signs | {"affinity": matches.affinity}
        pages = {name: extractor.page(operation) | signs for name, operation in operations.items()}
        scores = {name: score(features) for name, features in pages.items()}
        owner = {number: operations[max(names, key=scores.__getitem__)] for number, names in owners.items()}
        summaries = {
            each.id: each.text for each in store.passages({op.summary or 0 for op in owner.values()})
        }
        for number, passage in passages.items():
            operation = owner[number]
            features = extractor.passage(passage, operation, summaries.get(operation.summary or 0, ""))
            value = scores[operation.name] + score(features)
            yield Candidate(service, operation.name, passage, pages[operation.name] | features, value)

    def _matching(self, coverage: Mapping[int, float], wanted: int) -> list[IndexedPassage]:
        def promise(passage: IndexedPassage) -> float:
            """Answers are seldom deep in a structure, or in a response."""
            return coverage[passage.id] * (1 - 0.2 * (passage.part == "Response") - 0.05 * passage.depth)

        numbers = heapq.nlargest(_READ_PER_CANDIDATE * wanted, coverage, key=coverage.__getitem__)
        return heapq.nlargest(wanted, self._store.passages(numbers), key=promise)

    def _from_glossary(self, service: str, names: Iterable[str]) -> Iterator[int]:
        """The passages about what the glossary points to, which may have no word of the query."""
        for name in names:
            if description := self._store.page(service, name)[1].get("Description"):
                yield from description[:_PASSAGES_OF_A_NAME]
            else:
                yield from self._matcher.named(name, self._store.spans[service], _PASSAGES_OF_A_NAME)

    def _on_named_pages(self, service: str, coverage: Mapping[int, float]) -> Iterator[IndexedPassage]:
        """The best passages of the operations that the query names, credited to those even if shared."""
        for identifier in sorted(self._query.identifiers):
            name, page = self._store.page(service, identifier)
            numbers = [number for part in page.values() for number in part]
            best = heapq.nlargest(_OF_A_NAMED_PAGE, numbers, key=lambda number: coverage.get(number, 0))
            errors = [
                e for e in self._store.passages(page.get("Errors", ())) if self._query.names_error(e.field)
            ]
            yield from (each._replace(operations=name) for each in (*self._store.passages(best), *errors))


def _diversified(candidates: list[Candidate]) -> list[Candidate]:
    """A subject's further passages count for less, as does a field that another operation has too."""
    taken: Counter[tuple[str, str]] = Counter()
    first_on: dict[str, str] = {}
    scored = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        page = candidate.operation
        field = candidate.passage.field.lower()
        elsewhere = bool(field) and first_on.setdefault(field, page) != page
        scored.append((candidate.score - _REPEAT_PENALTY * (taken[page, field] + 2 * elsewhere), candidate))
        taken[page, field] += 1
    return [candidate for _, candidate in sorted(scored, key=lambda pair: -pair[0])]


def likely_services(
    store: Store, query: Query, matcher: Matcher, glossed: Mapping[str, float]
) -> list[tuple[str, Features]]:
    """The likeliest first, each with the signs that point to it."""
    known = vocabulary()
    signs: dict[str, Features] = defaultdict(lambda: dict.fromkeys(_SIGNS, 0.0))
    for order, concept in enumerate(concept for concept in query.concepts if concept.services):
        for place, service in enumerate(concept.services):
            signs[service]["related" if place else "named"] = 1
            signs[service]["named_first"] += not order
            signs[service]["named_in_question"] = max(concept.asked, signs[service]["named_in_question"])
    for hint in query.hints:
        sign = "hinted_weakly" if hint in known.homonyms else "hinted"
        for place, service in enumerate(known.hints[hint]):
            signs[service][sign] = min(2, signs[service][sign] + (0.5 if place else 1))
    for name in sorted(query.identifiers):
        services = store.services_with(name)
        for service in services:
            if len(services) <= _SHARED_OPERATION or service in signs or service in known.common:
                signs[service]["has_operation"] = 1
    if not query.named:
        for service, share in _votes(query, matcher, store.spans).items():
            signs[service]["voted"] = share
    # Once a service is named, another needs more than a stray word in the glossary.
    unnamed = [
        service
        for service in islice(glossed, 2)
        if not query.named or glossed[service] >= _LEAST_GLOSSARY_SHARE
    ]
    for service in [*signs, *unnamed]:
        signs[service]["in_glossary"] = glossed.get(service, 0)
    for service, features in signs.items():
        features["common"] = service in known.common
    scores = {service: score(signs[service], _SIGNS) for service in signs if service in store.spans}
    best = heapq.nlargest(_SERVICES_SEARCHED, scores, key=scores.__getitem__)
    return [
        (service, signs[service])
        for service in best
        if signs[service]["named"] or scores[best[0]] - scores[service] < _SERVICE_FAR_BEHIND
    ]


def _votes(query: Query, matcher: Matcher, spans: Mapping[str, Span]) -> dict[str, float]:
    """The services whose passages best match the query's rarer words. Common words take too long to rank."""
    words = [concept for concept in query.of_kind("word") if matcher.counts[concept]]
    words.sort(key=matcher.counts.__getitem__)
    while sum(matcher.counts[concept] for concept in words) > _VOTING_PASSAGES:
        words.pop()
    known = vocabulary()
    services = list(spans)
    votes: dict[str, float] = defaultdict(float)
    for place, passage in enumerate(matcher.best_anywhere(words, 100) if words else ()):
        service = services[bisect(services, passage, key=lambda name: spans[name][0]) - 1]
        if service not in known.superseded:
            votes[service] += (3 if service in known.common else 1) / (place + 5)
    total = sum(votes.values())
    return {service: count / total for service, count in votes.items()}


def confidence(query: Query, ranked: Sequence[Candidate]) -> float:
    """The chance, from 0 to 1, that the first passages hold the answer."""
    if ranked and ranked[0].features:
        fitted = 1 / (1 + math.exp(_CAUTION - score(confidence_features(query, ranked), CONFIDENCE)))
        is_doubtful = _lacks_a_name(query, ranked) or _is_elsewhere(query, ranked[0])
        # A poor passage stands out too if it alone has any of the query's words, so its coverage is a cap.
        return min(fitted, 2 * ranked[0].features["with_gloss"], _MOST_WHEN_DOUBTFUL if is_doubtful else 1)
    # An overview answers only "what is SQS?". "SQS isn't working" gets one too, for lack of other words.
    is_answered = ranked and query.asks_what and len(query.of_kind("service")) == len(query.concepts)
    return _OVERVIEW_CONFIDENCE if is_answered else 0.0


def _is_elsewhere(query: Query, best: Candidate) -> bool:
    """Whether the question points to some services, and the best passage belongs to none of them."""
    points = query.named or set(query.hints) - vocabulary().homonyms
    return bool(points) and not any(best.features[sign] for sign in _POINTED_TO)


def _lacks_a_name(query: Query, ranked: Sequence[Candidate]) -> bool:
    """Whether a brief question names a thing, such as gp4 or WebSockets, that no first passage does."""
    words = query.of_kind("word")
    names = [replace(word, others=()) for word in words if _NAME.search(word.own[0]) and not word.services]
    text = " ".join(f"{each.operation} {each.passage.labelled}" for each in ranked[:_FIRST_PASSAGES])
    return len(words) <= _FEW_WORDS and len(ConceptFinder(names).held_in(text)) < len(names)


def confidence_features(query: Query, ranked: Sequence[Candidate]) -> Features:
    """They mostly measure whether a few passages stand out, by their own words as well as the glossary's."""
    best = ranked[0]
    first = ranked[:_FIRST_PASSAGES]
    odds = [math.exp(each.score - best.score) for each in ranked]
    total = sum(odds)
    # Several operations may have the best passage's field, and those passages are no rivals to it.
    same_field = [bool(best.passage.field) and each.passage.field == best.passage.field for each in ranked]
    shown = sum(odds[:_FIRST_PASSAGES]) + sum(compress(odds[_FIRST_PASSAGES:], same_field[_FIRST_PASSAGES:]))
    return {
        "constant": 1,
        "share_of_first": shown / total,
        "gloss": sum(each.features["gloss"] * odd for each, odd in zip(ranked, odds, strict=True)) / total,
        "agreement": 2 * max(min(each.features["coverage"], each.features["gloss"]) for each in first),
        "name_coverage": best.features["name_coverage"],
        "same_subject": sum(
            each.operation == best.operation or same for each, same in zip(first, same_field, strict=False)
        )
        / _FIRST_PASSAGES,
        "lacks_figure": bool(query.of_kind("measure"))
        and not any(each.features["measured"] for each in first),
    }
