"""Chooses the passages worth quoting, and scores how much of the question they cover."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from research.briefing import Block
from research.sources.reference.prose import PASSAGE_CHARACTERS, Said, packed
from research.sources.reference.query import Idea, Query, Wording, read_query
from research.sources.reference.vocabulary import vocabulary

ANSWER_CHARACTERS = 3_900
# A source costs a heading here and a line in the list that follows the answer.
_SOURCE_OVERHEAD = 70
_MOST_PASSAGES_TRUSTED = 4
_NEWS = re.compile(
    r"\b(what['’]?s new|what is new|anything new|news|new features?|announce\w*|recent(ly)?|lately|launche[sd]"
    r"|releases|released|updates|this (week|month|year))\b|最新|新機能|新着|発表|アップデート|最近|情報",
    re.I,
)


@dataclass(frozen=True)
class Quote:
    source: Block
    text: str
    held: frozenset[Idea]
    coverage: float
    merit: float


@dataclass(frozen=True)
class Assessment:
    quotes: tuple[Quote, ...]
    """Best first. Empty when nothing is relevant."""
    score: int
    missing: tuple[str, ...]
    """The question's words that no quote holds."""


def assess(question: str, sources: Sequence[Block]) -> Assessment:
    """Sources come in the order that their searches ranked them."""
    query, news = read_query(question), read_query(_NEWS.sub(" ", question))
    wants_news = bool(_NEWS.search(question))
    pages = [source for source in sources if "published" not in source.attributes]
    items = [source for source in sources if "published" in source.attributes]
    from_pages = _relevant(query, pages)
    from_items = _relevant_items(news, items, wants_news)
    if wants_news and from_items:
        query, candidates = news, from_items + [quote for quote in from_pages if quote.coverage >= 0.75]
    else:
        candidates = from_pages[:3] + from_items[:2] + from_pages[3:]
    quotes = _within_budget(candidates)
    held = frozenset(idea for quote in quotes for idea in quote.held)
    wanted = [idea for idea in query.ideas if idea.kind == "word"]
    if not quotes:
        return Assessment((), 0, tuple(idea.written for idea in wanted))
    latin = all(_is_latin(quote.text) for quote in quotes)
    best = max(quote.coverage for quote in quotes)
    score = round(100 * (0.4 * best + 0.6 * _coverage(query, held, latin)))
    missing = [idea.written for idea in _answerable(wanted, latin) if idea not in held]
    return Assessment(quotes, score, tuple(missing))


def _relevant(query: Query, pages: Sequence[Block]) -> list[Quote]:
    """Pages count from the first that bears on the question: those before it answered other questions."""
    quotes: list[Quote] = []
    rank = 0
    for page in pages:
        found = list(_quotes(query, page, rank))
        if any(_bears_on(query, quote) for quote in found):
            quotes += found[:_MOST_PASSAGES_TRUSTED]
            quotes += [quote for quote in found[_MOST_PASSAGES_TRUSTED:] if quote.coverage > 0]
            rank += 1
    return sorted(quotes, key=lambda quote: -quote.merit) if _on_topic(query, quotes) else []


def _bears_on(query: Query, quote: Quote) -> bool:
    return quote.coverage > 0 and (quote.coverage >= 0.5 or _names_service(query, quote) or not query.named)


def _names_service(query: Query, quote: Quote) -> bool:
    return any(idea.services for idea in quote.held)


def _relevant_items(query: Query, items: Sequence[Block], wants_news: bool) -> list[Quote]:
    """A feed returns its nearest items whatever is asked, so each has to stand on its own."""
    found = []
    for rank, item in enumerate(items):
        best = max(_quotes(query, item, rank), key=lambda quote: quote.merit, default=None)
        if not best or (query.named and not _names_service(query, best)):
            continue
        if (wants_news and not query.ideas) or (best.coverage > 0.6 and _on_topic(query, [best])):
            found.append(best)
    return sorted(found, key=lambda quote: -quote.merit)


def _on_topic(query: Query, quotes: Sequence[Quote]) -> bool:
    """The less a question shows that it is about AWS, the more of it one passage has to hold."""
    if not quotes:
        return False
    best = max(quotes, key=lambda quote: quote.coverage)
    if query.about_aws >= 3:
        return best.coverage >= 0.2
    if query.about_aws == 2:
        return best.coverage > 0.5
    words = sum(idea.kind != "measure" for idea in best.held)
    return best.coverage >= (0.75 if query.about_aws else 1) and words >= (2 if query.about_aws else 3)


def _quotes(query: Query, source: Block, rank: int) -> Iterator[Quote]:
    title = source.attributes.get("title", "")
    for place, text in enumerate(_passages(source.text)):
        wording = Wording(f"{title} {text}")
        held = frozenset(idea for idea in query.ideas if wording.holds(_forms(idea)))
        coverage = _coverage(query, held, _is_latin(text))
        yield Quote(source, text, held, coverage, coverage - 0.2 * rank - 0.12 * min(place, 5))


def _forms(idea: Idea) -> tuple[str, ...]:
    """A passage about a service holds that service's name, however the question spelled it."""
    if idea.kind != "service":
        return idea.own + idea.others
    spellings = vocabulary().spellings
    return idea.own + tuple(
        name for service in idea.services for name in (service, *spellings.get(service, ()))
    )


def _passages(text: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n", text):
        line = " ".join(paragraph.split())
        yield from packed([line]) if len(line) > 2 * PASSAGE_CHARACTERS else filter(None, [line])


def _is_latin(text: str) -> bool:
    return 10 * len(text.encode("ascii", "ignore")) >= 9 * len(text)


def _answerable(ideas: Sequence[Idea], latin: bool) -> list[Idea]:
    """An English passage is not marked down for the Japanese words that it cannot hold."""
    return [idea for idea in ideas if not latin or any(map(_is_latin, idea.own + idea.others))]


def _coverage(query: Query, held: frozenset[Idea], latin: bool) -> float:
    ideas = _answerable(query.ideas, latin)
    if not any(idea.kind == "word" for idea in ideas):
        return float(any(idea.services for idea in held))
    weights = {idea: 1 if idea.kind == "word" else 0.5 for idea in ideas if idea.kind != "service"}
    return sum(weight for idea, weight in weights.items() if idea in held) / sum(weights.values())


def _within_budget(candidates: Sequence[Quote]) -> tuple[Quote, ...]:
    chosen: list[Quote] = []
    said = Said()
    left = ANSWER_CHARACTERS
    for quote in candidates:
        cost = len(quote.text)
        if all(other.source is not quote.source for other in chosen):
            cost += _SOURCE_OVERHEAD + 2 * len(quote.source.attributes.get("title", "")[:200])
        if cost <= left and said.add(quote.text):
            chosen.append(quote)
            left -= cost
    return tuple(chosen)
