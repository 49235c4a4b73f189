"""Chooses the passages that match one question, and says whether they match it closely."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice

from research.answers.extractive import kinds
from research.answers.extractive.kinds import Kind, kind_of
from research.answers.extractive.messages import Report
from research.answers.extractive.passages import operation_of, passages_of
from research.sources.chunking import DuplicateFilter
from research.sources.closeness import Closeness
from research.sources.prompt_blocks import PromptBlock
from research.sources.reference.query import Concept, ConceptFinder, Query, read_query
from research.sources.reference.vocabulary import Services, vocabulary
from research.text.word_lists import word_lists
from research.text.words import terms

_MOST_QUOTES = 8
_BEFORE_REWORDED = 4
_LATER_PAGE = 0.15
_LATER_PASSAGE = 0.02
_NEAR_THE_BEST = 0.6
_PRICE = re.compile(
    r"[$¥€]\s?\d|\d ?(?:USD|cents|ドル|円)|\bfree\b|\bno (?:additional |extra )?(?:charge|cost)|無料"
)
_TITLE_CHARACTERS = 200
_LEAD_IN_WEIGHT = 0.4
_WEIGHTS = {"word": 1, "measure": 0.5, "service": 0}


@dataclass(frozen=True)
class Quote:
    source: PromptBlock
    text: str
    held: frozenset[Concept]
    of_its_service: bool
    """Whether it mentions a service that the question is about. It is true if the question has none."""
    coverage: float


class Coverage:
    """Measures how much of a question a passage holds, and whether that makes it relevant."""

    def __init__(self, query: Query) -> None:
        self.query = query
        # When one hint is the question's only sign of AWS, it stands for a name.
        groups = query.named or (query.hinted if query.about_aws == 1 else ())
        self._services = tuple(service for services in groups for service in services)
        names = [word for concept in query.concepts if concept.services for word in concept.own]
        self._names = ConceptFinder([Concept("", (*_spellings(self._services), *names))])
        self._finder = ConceptFinder([Concept("", each.own, _others(each)) for each in query.concepts])

    def quotes(self, source: PromptBlock) -> list[Quote]:
        # The title of a call's whole result has the call's arguments, which repeat the question.
        title = (source.attributes.get("tool") or source.attributes.get("title", ""))[:_TITLE_CHARACTERS]
        titled = not self._services or any(named[0] in self._services for named in read_query(title).named)
        quotes = []
        for text in passages_of(source):
            held = self.held_in(f"{title} {text}")
            of_its_service = titled or bool(self._names.held_in(f"{title} {text}"))
            quotes.append(Quote(source, text, held, of_its_service, self.share(held)))
        return quotes

    def held_in(self, text: str) -> frozenset[Concept]:
        return frozenset(self.query.concepts[place] for place in self._finder.held_in(text))

    def share(self, held: Iterable[Concept]) -> float:
        """A service's name counts only when it is all that was asked."""
        total = sum(map(_weight, self.query.concepts))
        return sum(map(_weight, held)) / total if total else float(bool(held) or not self.query.concepts)

    def is_on_topic(self, best: Quote) -> bool:
        """The less a question shows that it is about AWS, the more of it one passage has to hold."""
        query = self.query
        words = sum(concept.kind == "word" for concept in best.held)
        if query.about_aws >= 3:
            return best.coverage >= 0.2 and bool(best.held)
        if query.about_aws == 2:
            only_a_name = len(query.concepts) == len(best.held) == 1
            return best.coverage > 0.5 and (words >= 2 or only_a_name)
        holds_most = best.coverage >= 0.7 and words >= (2 if query.hints else 3)
        if query.about_aws == 1 and best.of_its_service and holds_most:
            return True
        # In documentation as vast as AWS's, three words meet by chance. Side by side, they are a subject.
        enough = 4 if "aws.amazon.com/" in best.source.attributes.get("url", "") else 3
        subject = Concept("", (" ".join(concept.written for concept in query.of_kind("word")),))
        side_by_side = words >= 2 and bool(ConceptFinder([subject]).held_in(best.text))
        return best.coverage == 1 and (words >= enough or side_by_side)


def _weight(concept: Concept) -> float:
    weight = _WEIGHTS[concept.kind]
    return weight if concept.asked else weight * _LEAD_IN_WEIGHT


def _others(concept: Concept) -> tuple[str, ...]:
    return _spellings(concept.services) if concept.kind == "service" else concept.others


def _spellings(services: Services) -> tuple[str, ...]:
    """Every name of these services, so that a passage about DynamoDB matches a question about Dynamo."""
    return services + tuple(name for service in services for name in vocabulary().spellings.get(service, ()))


@dataclass(frozen=True)
class Matches:
    quotes: tuple[Quote, ...]
    """Best first. Empty when nothing is relevant."""
    is_close: bool
    """The best ones match the question's words closely. That does not mean that they answer it."""
    lacks: Kind | None = None
    """The kind of question that it is, when no source is of the kind that could match it."""
    not_understood: tuple[str, ...] = ()
    """Its Japanese words that have no known English, when those are most of it."""


def matches_for(
    question: str, sources: Sequence[PromptBlock], reports: Sequence[Report], today: date
) -> Matches:
    kind = kind_of(question)
    query = read_query(kinds.news_subject(question) if kind == "news" else question)
    coverage = Coverage(query)
    order = [number for report in reports for number, _ in report.best_first]
    order += [source.attributes["id"] for source in sources]
    found = [coverage.quotes(each) for each in sorted(sources, key=lambda s: order.index(s.attributes["id"]))]
    dated = [each for each in found if each and _published(each[0])]
    undated = [each for each in found if each and not _published(each[0])]
    items = _from_items(coverage, dated, kind == "news")
    pages, closeness = _from_pages(coverage, undated, reports)
    recent = [quote for quote in items if kinds.is_recent(_published(quote), question, today)]
    if kind == "news":
        quotes = recent or items
        has_right_kind = bool(recent)
        closeness = _closeness(coverage, quotes)
    else:
        quotes = pages[:2] + recent[:2] + pages[2:] or items
        closeness = closeness if pages else _closeness(coverage, quotes)
        has_right_kind = not kind or any(_is_of_kind(kind, quote) for quote in quotes[:1])
    is_close = closeness >= Closeness.CLOSE
    if not has_right_kind and kind != "news":
        # Passages of the wrong kind are worth a look only if they match well.
        quotes = [quote for quote in quotes if is_close and (kind != "price" or _mentions_charges(quote))]
    seen = DuplicateFilter()
    quotes = list(islice((quote for quote in quotes if seen.add(quote.text)), _MOST_QUOTES))
    held = {concept for quote in quotes for concept in quote.held}
    words = query.of_kind("word")
    unknown = tuple(word.written for word in words if word not in held and not word.own[0].isascii())
    unknown = unknown if 2 * len(unknown) >= len(words) else ()
    return Matches(
        tuple(quotes),
        bool(quotes) and is_close and has_right_kind and not unknown,
        None if has_right_kind or not _is_about_aws(query, kind) else kind,
        unknown,
    )


def _from_pages(
    coverage: Coverage, pages: Sequence[list[Quote]], reports: Sequence[Report]
) -> tuple[list[Quote], Closeness]:
    """A search that rates its own match is trusted over our count of words."""
    rated = [(each.closeness, _pointed_to(each, pages)) for each in reports if each.closeness is not None]
    if not rated:
        quotes = _by_coverage(coverage, pages)
        return quotes, _closeness(coverage, quotes)
    (closeness, quotes), *later = rated
    # The less a question shows that it is about AWS, the less the search's own rating is enough.
    about_aws = coverage.query.about_aws
    holds_enough = closeness >= Closeness.FAIR and any(map(coverage.is_on_topic, quotes))
    if about_aws < 3 and not (holds_enough or (about_aws == 2 and closeness is Closeness.STRONG)):
        quotes = []
    elif later:
        # A rewording may match something that was not asked, so a later search adds only one passage.
        added = [quote for _, found in later for quote in found if quote not in quotes[:_BEFORE_REWORDED]]
        quotes[_BEFORE_REWORDED:_BEFORE_REWORDED] = added[:1]
    others = _by_coverage(coverage, [page for page in pages if not operation_of(page[0].source)])
    theirs = _closeness(coverage, others)
    return (others, theirs) if theirs > closeness or not quotes else (quotes, closeness)


def _pointed_to(report: Report, pages: Sequence[list[Quote]]) -> list[Quote]:
    """Two passages of a page may open with the same words, so each is taken only once."""
    by_id = {page[0].source.attributes["id"]: page for page in pages}
    taken: list[Quote] = []
    for number, opening in report.best_first:
        fitting = (quote for quote in by_id.get(number, ()) if quote.text.startswith(opening))
        taken += islice((quote for quote in fitting if quote not in taken), 1)
    return taken


def _by_coverage(coverage: Coverage, pages: Sequence[list[Quote]]) -> list[Quote]:
    """Pages about other services, such as those kept from earlier questions, count only as a last resort."""
    relevant = [page for page in pages if any(q.coverage and q.of_its_service for q in page)]
    relevant = relevant or [page for page in pages if any(quote.coverage >= 0.5 for quote in page)]
    priorities = [
        (quote.coverage - _LATER_PAGE * rank - _LATER_PASSAGE * min(place, 3), quote)
        for rank, page in enumerate(relevant)
        for place, quote in enumerate(page)
    ]
    quotes = [quote for _, quote in sorted(priorities, key=lambda pair: -pair[0])]
    best = max(quotes, key=lambda quote: quote.coverage, default=None)
    if not best or not coverage.is_on_topic(best):
        return []
    return [quote for quote in quotes if quote.coverage >= _NEAR_THE_BEST * best.coverage]


def _from_items(coverage: Coverage, items: Sequence[list[Quote]], wants_news: bool) -> list[Quote]:
    """A feed returns its nearest items whatever is asked, so each has to stand on its own."""
    found = []
    for best in (max(item, key=lambda quote: quote.coverage) for item in items):
        adds_to_it = any(concept.kind == "word" for concept in best.held) and coverage.is_on_topic(best)
        if best.of_its_service and (
            (wants_news and best.coverage == 1) or (best.coverage > 0.7 and adds_to_it)
        ):
            found.append(best)
    return sorted(found, key=lambda quote: -quote.coverage)


def _closeness(coverage: Coverage, quotes: Sequence[Quote]) -> Closeness:
    """The first passage alone counts for 60 percent, and the first three together for 40."""
    if not quotes:
        return Closeness.LOOSE
    together = coverage.share({concept for quote in quotes[:3] for concept in quote.held})
    return Closeness.of(60 * quotes[0].coverage + 40 * together)


def _mentions_charges(quote: Quote) -> bool:
    beginnings = tuple(word_lists(__file__)["charges"])
    return any(word.startswith(beginnings) for word in terms(quote.text))


def _is_of_kind(kind: Kind, quote: Quote) -> bool:
    return not operation_of(quote.source) and (kind != "price" or bool(_PRICE.search(quote.text)))


def _is_about_aws(query: Query, kind: Kind | None) -> bool:
    """Nobody who asks the price of eggs should be sent to AWS's price list."""
    return query.about_aws >= 2 or (kind == "news" and not query.concepts)


def _published(quote: Quote) -> str:
    return quote.source.attributes.get("published", "")
