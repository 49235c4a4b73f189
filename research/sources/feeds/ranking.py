"""Ranks a feed's entries against a query, and leaves out those that are not about it."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from research.sources.feeds.fetching import FeedEntry
from research.sources.full_text import bm25, stem, stem_all, stems
from research.text.words import terms

Match = Literal["query", "service", "latest"]

# How much of the query, by the rarity of its terms, an entry must hold.
_ENOUGH = 0.55
# And how much of what the best entry holds: beside one about PostgreSQL, one about MySQL is noise.
_NEAR_THE_BEST = 0.8
# Hiragana is mostly grammar, and its pairs with neighbouring words would match by accident.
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
_FILLER_STEMS = frozenset(stem_all(_FILLER.split()).values())


def rank(query: str, entries: Sequence[FeedEntry]) -> tuple[list[FeedEntry], Match]:
    """The entries about the query, best first, and what they matched. Ties keep their order."""
    wanted, dates = _query_terms(query)
    if not wanted:
        return list(entries), "latest"
    scores = bm25([_document(entry) for entry in entries], wanted | dates)
    ranked = sorted(zip(entries, scores, strict=True), key=lambda pair: -sum(pair[1].values()))
    # BM25 cannot say whether even the best entry is about the query: it ignores a word that none holds.
    holders = Counter(word for held in scores for word in held)
    rarity = {word: math.log(1 + (len(entries) + 1) / (holders[word] + 1)) for word in wanted}
    shares = [math.fsum(rarity.get(word, 0) for word in held) for _, held in ranked]
    needed = max(_ENOUGH * math.fsum(rarity.values()), _NEAR_THE_BEST * max(shares, default=0))
    if relevant := [entry for (entry, _), share in zip(ranked, shares, strict=True) if share >= needed]:
        return relevant, "query"
    # Someone who uses capitals writes Connect for the service, and connect for the verb.
    names = {*map(stem, wanted)} & {*stems(" ".join(re.findall("[A-Z][A-Za-z0-9]*", query)) or query)}
    services = ((entry, stems(" ".join(_SERVICE.findall(entry.title)))) for entry, _ in ranked)
    return [entry for entry, named in services if names.intersection(named)], "service"


def _document(entry: FeedEntry) -> tuple[str, str]:
    # In `general:products/amazon-ecr`, only the last part says anything.
    categories = " ".join(name.rpartition("/")[2] for name in entry.categories.split(","))
    return _HIRAGANA.sub(r" \g<0> ", entry.title), _HIRAGANA.sub(r" \g<0> ", f"{entry.text} {categories}")


def _query_terms(query: str) -> tuple[set[str], set[str]]:
    """The terms that an entry should hold, and dates, which only help: `2023` may be Amazon Linux's."""
    query = unicodedata.normalize("NFKC", query)
    if _HIRAGANA.fullmatch(query.strip()):
        return set(terms(query)), set()
    query = re.sub(r"(?i)\b(?:last|past) \d+ ", " ", _JAPANESE_FILLER.sub(" ", query))
    by_stem = {stem(word): word for word in terms(_HIRAGANA.sub(" ", query))}
    words = {by_stem[each] for each in by_stem.keys() - _FILLER_STEMS}
    dates = set(filter(_DATE_WORD.fullmatch, words))
    return words - dates, dates
