"""Chooses the passages worth quoting, and scores how much of the question they cover."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from research.briefing import Block
from research.sources.reference.prose import PASSAGE_CHARACTERS, packed
from research.sources.reference.query import Idea, Query, Wording, read_query
from research.sources.reference.vocabulary import vocabulary
from research.words import terms

ANSWER_CHARACTERS = 3_700
# A source costs a heading here and a line in the list that follows the answer.
_SOURCE_OVERHEAD = 70
_SAME_PASSAGE = 0.8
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
    quotes: list[Quote] = []
    rank = 0
    for page in pages:
        found = [quote for quote in _quotes(query, page, rank) if quote.coverage > 0]
        if any(_on_topic(query, quote) for quote in found) or quotes:
            quotes += found
            rank += 1
    return sorted(quotes, key=lambda quote: -quote.merit)


def _relevant_items(query: Query, items: Sequence[Block], wants_news: bool) -> list[Quote]:
    """A feed returns its nearest items whatever is asked, so each has to name the service itself."""
    names = [idea for idea in query.ideas if idea.services]
    found = []
    for rank, item in enumerate(items):
        best = max(_quotes(query, item, rank), key=lambda quote: quote.merit, default=None)
        if not best or (names and best.held.isdisjoint(names)):
            continue
        if (wants_news and not query.ideas) or (best.coverage >= 0.5 and _on_topic(query, best)):
            found.append(best)
    return sorted(found, key=lambda quote: -quote.merit)


def _on_topic(query: Query, quote: Quote) -> bool:
    """The less a question says that it is about AWS, the more of it one passage has to hold."""
    if query.named or query.says_aws:
        return quote.coverage >= 0.3
    words = sum(idea.kind == "word" for idea in quote.held)
    return words >= 2 and quote.coverage >= (0.6 if query.hinted else 0.8)


def _quotes(query: Query, source: Block, rank: int) -> Iterator[Quote]:
    title = source.attributes.get("title", "")
    for place, text in enumerate(_passages(source.text)):
        wording = Wording(f"{title} {text}")
        held = frozenset(idea for idea in query.ideas if wording.holds(_forms(idea)))
        coverage = _coverage(query, held, _is_latin(text))
        yield Quote(source, text, held, coverage, coverage - 0.1 * rank - 0.08 * min(place, 5))


def _forms(idea: Idea) -> tuple[str, ...]:
    if idea.kind != "service":
        return idea.own + idea.others
    return idea.own + tuple(name for service in idea.services for name in vocabulary().spellings(service))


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
    chosen: dict[int, Quote] = {}
    said: list[set[str]] = []
    left = ANSWER_CHARACTERS
    for place, quote in enumerate(candidates):
        cost = len(quote.text)
        if all(other.source is not quote.source for other in chosen.values()):
            attributes = quote.source.attributes
            cost += _SOURCE_OVERHEAD + 2 * len(attributes.get("title", "")[:200])
        if cost > left:
            continue
        words = set(terms(quote.text))
        if all(len(words & other) < _SAME_PASSAGE * len(words | other) for other in said):
            chosen[place] = quote
            said.append(words)
            left -= cost
    return tuple(chosen.values())
