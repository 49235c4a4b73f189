"""Reduces English words to their stems, so that "retries" and "retried" count as one word."""

from functools import lru_cache

from research.text.words import terms

_LONGEST_WORD = 40


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Takes a lower-case word. One that is not English, or that holds a digit, comes back as it is."""
    if not (word.isascii() and word.isalpha()) or len(word) > _LONGEST_WORD:
        return word
    import snowballstemmer

    # A stemmer keeps state while it works, so threads cannot share one. A new one costs little.
    return str(snowballstemmer.stemmer("english").stemWord(word))


def stems(text: str) -> tuple[str, ...]:
    """The stem of each of the text's terms, in order."""
    return tuple(map(stem, terms(text)))
