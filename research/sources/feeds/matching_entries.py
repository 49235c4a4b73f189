"""Ranks a feed's entries against a query, and leaves out those that are not about it."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from research.run.terms import terms
from research.sources.feeds.parsing import Entry
from research.sources.reference.stems import stem, stems

Match = Literal["query", "service", "latest"]

# How much of the query, by the rarity of its terms, an entry must hold.
_ENOUGH = 0.55
# And how much of what the best entry holds: beside one about PostgreSQL, one about MySQL is noise.
_NEAR_THE_BEST = 0.8
_TITLE_WEIGHT = 3
_HIRAGANA = re.compile("[\u3040-\u309f]+")
_JAPANESE_FILLER = re.compile(
    "最新|最近|新機能|新着|新しい|情報|発表|今週|今月|今年|今日|先週|先月|教え|知り|何|一覧|アップデート|ニュース"
    "|リリース|お知らせ"
)
_SERVICE = re.compile(r"\b(?:Amazon|AWS) +(?=([A-Z]\w*))", re.ASCII)
_FILLER = """
    a about after all amazon an and any anything are as at aws be been by can could did do does for from get
    give had happen happened has have how i in is it its list many me much my of on or our please s should
    show since so some t tell than that the their there these this to was we were what whats when where which
    who why will with would you your
    add added announce announced announcement came capability change changed current day feature feed
    improvement introduce introduced last lately latest launch launched month new newest newly news now out
    past recent recently release released service summarise summarize summary today update updated week year
    yesterday
"""
_DATE_WORD = re.compile(
    r"20\d\d|january|february|march|april|may|june|july|august|september|october|november|december"
)


_FILLER_STEMS = frozenset(map(stem, _FILLER.split()))


def _stems(text: str) -> list[str]:
    """Hiragana is mostly grammar, and its pairs with neighbouring words would match by accident."""
    return list(stems(_HIRAGANA.sub(" ", text)))


@dataclass(frozen=True)
class Indexed:
    entry: Entry
    counts: Counter[str]
    services: frozenset[str]
    """The words that follow Amazon or AWS in its title."""

    @classmethod
    def of(cls, entry: Entry) -> "Indexed":
        # In `general:products/amazon-ecr`, only the last part says anything.
        categories = " ".join(name.rpartition("/")[2] for name in entry.categories.split(","))
        counts = Counter(_stems(entry.title) * _TITLE_WEIGHT + _stems(f"{entry.text} {categories}"))
        counts.update(terms(" ".join(_HIRAGANA.findall(f"{entry.title} {entry.text}"))))
        return cls(entry, counts, frozenset(_stems(" ".join(_SERVICE.findall(entry.title)))))


def rank(query: str, items: Sequence[Indexed]) -> tuple[list[Entry], Match]:
    """The entries about the query, best first, and what they matched. Ties keep their order."""
    wanted, dates = _query_terms(query)
    if not wanted:
        return [item.entry for item in items], "latest"
    holders = Counter(term for item in items for term in item.counts.keys() & {*wanted, *dates})
    weights = {term: math.log(1 + (len(items) + 1) / (holders[term] + 1)) for term in (*wanted, *dates)}
    shares = [math.fsum(weights[term] for term in item.counts.keys() & wanted) for item in items]
    needed = max(
        _ENOUGH * math.fsum(map(weights.__getitem__, wanted)), _NEAR_THE_BEST * max(shares, default=0)
    )
    usual_length = sum(item.counts.total() for item in items) / max(1, len(items))

    def score(item: Indexed) -> float:
        """BM25."""
        damping = 1.2 * (0.5 + 0.5 * item.counts.total() / usual_length)
        held = sorted(item.counts.keys() & weights.keys())
        return sum(weights[term] * item.counts[term] / (item.counts[term] + damping) for term in held)

    match: Match = "query"
    relevant = [item for item, share in zip(items, shares, strict=True) if share >= needed]
    if not relevant:
        # Someone who uses capitals writes Connect for the service, and connect for the verb.
        names = wanted & {*_stems(" ".join(re.findall("[A-Z][A-Za-z0-9]*", query)) or query)}
        relevant, match = [item for item in items if item.services & names], "service"
    return [item.entry for item in sorted(relevant, key=score, reverse=True)], match


def _query_terms(query: str) -> tuple[set[str], set[str]]:
    """The terms that an entry should hold, and dates, which only help: `2023` may be Amazon Linux's."""
    query = unicodedata.normalize("NFKC", query)
    if _HIRAGANA.fullmatch(query.strip()):
        return set(terms(query)), set()
    query = re.sub(r"(?i)\b(?:last|past) \d+ ", " ", _JAPANESE_FILLER.sub(" ", query))
    dates = {stem(term) for term in terms(query) if _DATE_WORD.fullmatch(term)}
    return set(_stems(query)) - _FILLER_STEMS - dates, dates
