"""Ranks a feed's entries against a query, and leaves out those that are not about it."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from research.sources.feeds.fetching import FeedEntry
from research.sources.full_text import bm25
from research.text.stems import stem, stems
from research.text.word_lists import without_phrases, word_lists
from research.text.words import terms

MatchKind = Literal["query", "service", "latest"]

# How much of the query, by the rarity of its terms, an entry must hold.
_ENOUGH = 0.55
# It must also hold this share of what the best entry does. Beside one about PostgreSQL, MySQL is noise.
_NEAR_THE_BEST = 0.8
# Hiragana is mostly grammar, and its pairs with neighbouring words would match by accident.
_HIRAGANA = re.compile("[\u3040-\u309f]+")


def rank(query: str, entries: Sequence[FeedEntry]) -> tuple[list[FeedEntry], MatchKind]:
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
    return [entry for entry, _ in ranked if names & _services_in(entry.title)], "service"


def _services_in(title: str) -> set[str]:
    """The stem of each name that follows Amazon or AWS."""
    pairs = pairwise(title.split())
    return {
        stems(name)[0] for brand, name in pairs if brand.endswith(("Amazon", "AWS")) and "A" <= name[0] <= "Z"
    }


def _document(entry: FeedEntry) -> tuple[str, str]:
    # In `general:products/amazon-ecr`, only the last part says anything.
    categories = " ".join(name.rpartition("/")[2] for name in entry.categories.split(","))
    return _HIRAGANA.sub(r" \g<0> ", entry.title), _HIRAGANA.sub(r" \g<0> ", f"{entry.text} {categories}")


def _query_terms(query: str) -> tuple[set[str], set[str]]:
    """The terms that an entry should hold, and the months and years, which only raise its score.

    A year is not dropped altogether, since it may be part of a name, as in Amazon Linux 2023.
    """
    query = unicodedata.normalize("NFKC", query)
    if _HIRAGANA.fullmatch(query.strip()):
        return set(terms(query)), set()
    lists = word_lists(__file__)
    query = re.sub(r"(?i)\b(?:last|past) \d+ ", " ", without_phrases(query, lists["japanese_filler"]))
    by_stem = {stem(word): word for word in terms(_HIRAGANA.sub(" ", query))}
    filler = {stem(word) for word in (*lists["filler"], *lists["news_words"])}
    words = {by_stem[each] for each in by_stem.keys() - filler}
    dates = {word for word in words if word in lists["months"] or _is_year(word)}
    return words - dates, dates


def _is_year(word: str) -> bool:
    return len(word) == 4 and word.isdecimal() and word.startswith("20")
