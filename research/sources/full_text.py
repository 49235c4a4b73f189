"""Prepares text for SQLite's FTS5, and scores documents by its BM25.

FTS5 is only ever given stems, both to index and to look for. Its own stemmer would disagree with the one that
the rest of the project uses, and its tokenizer cannot split Japanese into words.
"""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import lru_cache

from research.text.stems import stems

_TITLE_WEIGHT = 3
_MOST_INDEXED_FORMS = 60_000
_CAMEL_CASE_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NAME_BEFORE_VERSION = re.compile(r"\b[a-z]{2,}(?=\d)")


def bm25(documents: Sequence[tuple[str, str]], words: Iterable[str]) -> list[dict[str, float]]:
    """For each title and text, the words that it holds, with their scores. The sum is its BM25 score."""
    scores: list[dict[str, float]] = [{} for _ in documents]
    rows = [(row, _stemmed(title), _stemmed(text)) for row, (title, text) in enumerate(documents)]
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE docs USING fts5(title, text, content='')")
        index.executemany("INSERT INTO docs (rowid, title, text) VALUES (?, ?, ?)", rows)
        sql = f"SELECT rowid, -bm25(docs, {_TITLE_WEIGHT}) FROM docs(?)"
        for word in sorted(words):
            for row, score in index.execute(sql, [fts_phrase(word)]):
                scores[row][word] = score
    return scores


@lru_cache(maxsize=10_000)
def fts_phrase(phrase: str) -> str:
    """The phrase for an FTS5 query. Stems hold no punctuation, so none of it can act as an operator."""
    return f'"{_stemmed(phrase)}"'


class _IndexedForms(dict[str, str]):
    """What is indexed for each word. It is quicker than `lru_cache`, and building asks millions of times."""

    def __missing__(self, word: str) -> str:
        if len(self) >= _MOST_INDEXED_FORMS:
            self.clear()
        # A word is often seen again before another punctuation mark, and stemming it anew is slow.
        bare = word.rstrip(".,;:")
        self[word] = form = self[bare] if bare != word else _indexed_form(word)
        return form


def _indexed_form(word: str) -> str:
    is_one_word = word.islower() or word.istitle() or word.isupper()
    parts = word if is_one_word else split_name(word)
    return _stemmed(word if parts == word else f"{word} {parts}")


_indexed_forms = _IndexedForms()


def searchable(text: str) -> str:
    """The stems to index. A name is followed by its parts, so that `MySQL` is found whole or in parts."""
    return " ".join(map(_indexed_forms.__getitem__, text.split()))


@lru_cache(maxsize=50_000)
def word_stems(word: str) -> tuple[str, ...]:
    """The stems of what stands between two spaces, followed by those of the words inside it."""
    whole = stems(word)
    parts = stems(split_name(word))
    return (*whole, *parts) if parts != whole else (*whole, *stems(unversioned(word)))


def split_name(name: str) -> str:
    """Turns `VisibilityTimeout` into `Visibility Timeout`, and `VPCs` into `VPC`."""
    return singular_acronyms(_CAMEL_CASE_BREAK.sub(" ", name))


def singular_acronyms(text: str) -> str:
    """Takes the s off plurals such as `VPCs`, which have too few vowels for the stemmer to do it."""
    words = []
    for word in text.split():
        letters = word.rstrip(".,;:?)")
        is_plural = len(letters) > 2 and letters.endswith("s") and letters[:-1].isupper()
        words.append(letters[:-1] + word[len(letters) :] if is_plural else word)
    return " ".join(words)


def unversioned(text: str) -> str:
    """The names in the text that have a version attached, such as the `python` of `python3.12`."""
    return " ".join(_NAME_BEFORE_VERSION.findall(text))


def _stemmed(text: str) -> str:
    return " ".join(stems(text))
