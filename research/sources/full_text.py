"""Stemming and BM25, both by SQLite's FTS5."""

import json
import re
import sqlite3
import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cache, lru_cache

from research.text.words import terms

TOKENIZER = "porter unicode61"
_FTS5 = f"CREATE VIRTUAL TABLE docs USING fts5(title, text, content='', tokenize='{TOKENIZER}')"
_TITLE_WEIGHT = 3
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_VERSIONED = re.compile(r"\b[a-z]{2,}(?=\d)")
_STEMMING = threading.Lock()
_MOST_STEMS = 50_000
_stems: dict[str, str] = {}


def bm25(documents: Sequence[tuple[str, str]], words: Iterable[str]) -> list[dict[str, float]]:
    """For each title and text, the words that it holds, with their scores. The sum is its BM25 score."""
    scores: list[dict[str, float]] = [{} for _ in documents]
    # FTS5 cannot split Japanese into words, so it is given text that is split already.
    rows = ((row, *(" ".join(terms(part)) for part in parts)) for row, parts in enumerate(documents))
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(_FTS5)
        index.executemany("INSERT INTO docs (rowid, title, text) VALUES (?, ?, ?)", rows)
        sql = f"SELECT rowid, -bm25(docs, {_TITLE_WEIGHT}) FROM docs(?)"
        for word in sorted(words):
            for row, score in index.execute(sql, [quoted(word)]):
                scores[row][word] = score
    return scores


def quoted(phrase: str) -> str:
    """The phrase for an FTS5 query, in which none of it can act as an operator."""
    return '"' + phrase.replace('"', '""') + '"'


@lru_cache(maxsize=50_000)
def split_name(name: str) -> str:
    """`VisibilityTimeout` as two words."""
    return _HUMP.sub(" ", name)


@lru_cache(maxsize=5_000)
def searchable(text: str) -> str:
    """The text, then the words inside its names: `MySQL` and `VisibilityTimeout` are found either way."""
    names = [word for word in text.split() if not (word.islower() or word.istitle() or word.isupper())]
    return " ".join([text, *map(split_name, names)])


def stems(text: str) -> tuple[str, ...]:
    return tuple(map(stem, terms(text)))


@lru_cache(maxsize=50_000)
def word_stems(word: str) -> tuple[str, ...]:
    """Those of a word between spaces, and then of the words inside it."""
    whole, parts = stems(word), stems(split_name(word))
    return (*whole, *parts) if parts != whole else (*whole, *stems(unversioned(word)))


def unversioned(text: str) -> str:
    """The `python` of `python3.12`."""
    return " ".join(_VERSIONED.findall(text))


def stem(word: str) -> str:
    return _stems.get(word) or stem_all([word])[word]


def stem_all(words: Iterable[str]) -> dict[str, str]:
    """Asks SQLite, so that Python and the index can never disagree. Asking once for many is far quicker."""
    with _STEMMING:
        found = {word: _stems.get(word, word) for word in words}
        if new := [word for word in found if word.isascii() and word.isalpha() and word not in _stems]:
            stemmer = _stemmer()
            stemmer.execute("INSERT INTO docs (text) VALUES (?)", (" ".join(new),))
            (places,) = stemmer.execute("SELECT json_group_object('' || offset, term) FROM stem").fetchone()
            stemmer.rollback()
            found |= {new[int(place)]: term for place, term in json.loads(places).items()}
        if len(_stems) > _MOST_STEMS:
            _stems.clear()
        _stems.update(found)
    return found


@cache
def _stemmer() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.executescript(f"{_FTS5}; CREATE VIRTUAL TABLE stem USING fts5vocab(docs, instance);")
    return connection
