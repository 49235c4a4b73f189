"""Reduces words to the stems that the index holds."""

import re
import sqlite3
import threading
from functools import cache, lru_cache

from research.run.terms import terms

TOKENIZER = "porter unicode61"
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_STEMMING = threading.Lock()


@lru_cache(maxsize=50_000)
def split_name(name: str) -> str:
    """`VisibilityTimeout` as two words."""
    return _HUMP.sub(" ", name)


def searchable(text: str) -> str:
    """The text, then the words inside its names: `MySQL` and `VisibilityTimeout` are found either way."""
    names = [word for word in text.split() if not (word.islower() or word.istitle() or word.isupper())]
    return " ".join([text, *map(split_name, names)])


def stems(text: str) -> tuple[str, ...]:
    return tuple(map(stem, terms(text)))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Asks SQLite, so that Python and the index can never disagree."""
    if not (word.isascii() and word.isalpha()):
        return word
    with _STEMMING:
        stemmer = _stemmer()
        stemmer.execute("INSERT INTO word VALUES (?)", (word,))
        (found,) = stemmer.execute("SELECT term FROM stem").fetchone()
        stemmer.rollback()
    return str(found)


@cache
def _stemmer() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.executescript(
        f"CREATE VIRTUAL TABLE word USING fts5(text, content='', tokenize='{TOKENIZER}');"
        "CREATE VIRTUAL TABLE stem USING fts5vocab(word, row);"
    )
    return connection
