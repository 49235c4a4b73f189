"""Chooses the passages worth quoting, and scores how much of the question they cover."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from research.models.extractive.searching import news_subject
from research.sources.prompt_blocks import PromptBlock
from research.sources.reference.chunking import PASSAGE_CHARACTERS, DuplicateFilter, chunks
from research.sources.reference.query import Concept, Query, StemmedText, read_query
from research.sources.reference.vocabulary import Services, vocabulary

ANSWER_CHARACTERS = 3_900
# A source costs a heading here and a line in the list that follows the answer.
_SOURCE_OVERHEAD = 70
_TITLE_CHARACTERS = 200
# A search may know better than word counts do, so a hit's first passages stay even with no word in common.
_PASSAGES_TRUSTED = 4
_LATER_PAGE = 0.3
_LATER_PASSAGE = 0.2
_NO_NEWS_SCORE = 50


@dataclass(frozen=True)
class Quote:
    source: PromptBlock
    text: str
    held: frozenset[Concept]
    of_its_service: bool
    """It mentions a service that the question is about, or there is none."""
    coverage: float
    priority: float


@dataclass(frozen=True)
class Assessment:
    quotes: tuple[Quote, ...]
    """Best first. Empty when nothing is relevant."""
    score: int
    missing: tuple[str, ...]
    """The question's words that no quote holds."""
    lacks_news: bool
    """The question asks for announcements, and none bears on it."""


def assess(question: str, sources: Sequence[PromptBlock]) -> Assessment:
    """Sources come in the order that their searches ranked them. Those with a date count as news."""
    subject = news_subject(question)
    wants_news = subject is not None
    query = read_query(question if subject is None else subject)
    wanted = query.of_kind("word")
    pages = _from_pages(query, [source for source in sources if "published" not in source.attributes])
    items = _from_items(query, [source for source in sources if "published" in source.attributes], wants_news)
    if wants_news:
        quotes = _within_budget(items + [quote for quote in pages if wanted and quote.coverage > 0.6])
    else:
        quotes = _within_budget(pages[:3] + items[:2] + pages[3:] + items[2:])
    lacks_news = wants_news and not items
    if not quotes:
        return Assessment((), 0, (), lacks_news)
    held = frozenset(concept for quote in quotes for concept in quote.held)
    latin = all(_is_latin(quote.text) for quote in quotes)
    # The best quotation alone counts for 40 points, and all of them together for 60.
    score = round(40 * max(quote.coverage for quote in quotes) + 60 * _coverage(query, held, latin))
    missing = tuple(concept.written for concept in _answerable(wanted, latin) if concept not in held)
    return Assessment(quotes, min(score, _NO_NEWS_SCORE) if lacks_news else score, missing, lacks_news)


def _from_pages(query: Query, pages: Sequence[PromptBlock]) -> list[Quote]:
    """Pages about other services, such as those kept from earlier questions, count only as a last resort."""
    found = [_quotes(query, page) for page in pages]
    relevant = [page for page in found if any(q.coverage and q.of_its_service for q in page)]
    relevant = relevant or [page for page in found if any(quote.coverage >= 0.5 for quote in page)]
    quotes = [
        replace(quote, priority=quote.priority - _LATER_PAGE * rank)
        for rank, page in enumerate(relevant)
        for place, quote in enumerate(page)
        if quote.coverage or place < _PASSAGES_TRUSTED
    ]
    best = max(quotes, key=lambda quote: quote.coverage, default=None)
    return sorted(quotes, key=lambda quote: -quote.priority) if best and _on_topic(query, best) else []


def _from_items(query: Query, items: Sequence[PromptBlock], wants_news: bool) -> list[Quote]:
    """A feed returns its nearest items whatever is asked, so each has to stand on its own."""
    found = []
    for item in items:
        best = max(_quotes(query, item), key=lambda quote: quote.priority, default=None)
        if not best or not best.of_its_service:
            continue
        adds_to_the_answer = any(concept.kind == "word" for concept in best.held) and _on_topic(query, best)
        if (wants_news and best.coverage == 1) or (best.coverage > 0.7 and adds_to_the_answer):
            found.append(best)
    return sorted(found, key=lambda quote: -quote.coverage)


def _on_topic(query: Query, best: Quote) -> bool:
    """The less a question shows that it is about AWS, the more of it one passage has to hold."""
    words = sum(concept.kind == "word" for concept in best.held)
    if query.about_aws >= 3:
        return best.coverage >= 0.2 and bool(best.held)
    if query.about_aws == 2:
        only_a_name = len(query.concepts) == len(best.held) == 1
        return best.coverage > 0.5 and (words >= 2 or only_a_name)
    holds_most = best.coverage >= 0.7 and words >= (2 if query.hinted else 3)
    if query.about_aws == 1 and best.of_its_service and holds_most:
        return True
    # In documentation as vast as AWS's, three words meet by chance. Side by side, they are a subject.
    enough = 4 if "aws.amazon.com/" in best.source.attributes.get("url", "") else 3
    subject = " ".join(concept.written for concept in query.of_kind("word"))
    side_by_side = words >= 2 and StemmedText(best.text).holds([subject])
    return best.coverage == 1 and (words >= enough or side_by_side)


def _quotes(query: Query, source: PromptBlock) -> list[Quote]:
    title = source.attributes.get("title", "")[:_TITLE_CHARACTERS]
    services = _its_services(query)
    names = _spellings(services) + tuple(concept.written for concept in query.concepts if concept.services)
    titled = any(named[0] in services for named in read_query(title).named)
    quotes = []
    for place, text in enumerate(_passages(source.text)):
        stemmed = StemmedText(f"{title} {text}")
        held = frozenset(concept for concept in query.concepts if stemmed.holds(_forms(concept)))
        coverage = _coverage(query, held, _is_latin(text))
        priority = coverage - _LATER_PASSAGE * min(place, 3)
        of_its_service = not services or titled or stemmed.holds(names)
        quotes.append(Quote(source, text, held, of_its_service, coverage, priority))
    return quotes


def _forms(concept: Concept) -> tuple[str, ...]:
    return concept.own + (_spellings(concept.services) if concept.kind == "service" else concept.others)


def _its_services(query: Query) -> Services:
    """Those that the question names or, when one hint is its only sign of AWS, hints at."""
    groups = query.named or (query.hinted if query.about_aws == 1 else ())
    return tuple(service for services in groups for service in services)


def _spellings(services: Services) -> tuple[str, ...]:
    """However the question spelled it: a passage about DynamoDB holds "Dynamo"."""
    return services + tuple(name for service in services for name in vocabulary().spellings.get(service, ()))


def _passages(text: str) -> Iterator[str]:
    for paragraph in re.split(r"\n[^\S\n]*\n", text):
        line = " ".join(paragraph.split())
        yield from chunks([line]) if len(line) > 2 * PASSAGE_CHARACTERS else filter(None, [line])


def _is_latin(text: str) -> bool:
    return 10 * len(text.encode("ascii", "ignore")) >= 9 * len(text)


def _answerable(concepts: Sequence[Concept], latin: bool) -> list[Concept]:
    """An English passage is not marked down for the Japanese words that it cannot hold."""
    return [concept for concept in concepts if not latin or any(map(_is_latin, concept.own + concept.others))]


def _coverage(query: Query, held: frozenset[Concept], latin: bool) -> float:
    """The share of the question's concepts that are held. A service's name counts only on its own."""
    if all(concept.kind == "service" for concept in query.concepts):
        return float(bool(held) or not query.concepts)
    concepts = [concept for concept in _answerable(query.concepts, latin) if concept.kind != "service"]
    if not concepts:
        # Only the service's name could be read.
        return 0.5 * bool(held)
    weights = {concept: 1 if concept.kind == "word" else 0.5 for concept in concepts}
    return sum(weight for concept, weight in weights.items() if concept in held) / sum(weights.values())


def _within_budget(candidates: Sequence[Quote]) -> tuple[Quote, ...]:
    chosen: list[Quote] = []
    seen = DuplicateFilter()
    left = ANSWER_CHARACTERS
    for quote in candidates:
        cost = len(quote.text)
        if all(other.source is not quote.source for other in chosen):
            cost += _SOURCE_OVERHEAD + 2 * len(quote.source.attributes.get("title", "")[:_TITLE_CHARACTERS])
        if cost <= left and seen.add(quote.text):
            chosen.append(quote)
            left -= cost
    return tuple(chosen)
