"""Loads the lists of words and phrases that a module keeps in a TOML file, and finds them in a text."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

_LONGEST_GAP = 80


@cache
def word_lists(module_file: str | Path) -> dict[str, Any]:
    """The contents of `name.toml`, given its path or the `__file__` of `name.py`. The file is read once."""
    import tomllib

    return tomllib.loads(Path(module_file).with_suffix(".toml").read_text(encoding="utf-8"))


def any_of(phrases: Iterable[str]) -> str:
    """A part of a pattern that matches any of these phrases literally, and prefers the longest."""
    return f"(?:{'|'.join(map(re.escape, sorted(phrases, key=len, reverse=True)))})"


def starts_with(text: str, phrases: Iterable[str]) -> bool:
    """Whether the text begins with one of these lower-case phrases, and not with a longer English word."""
    text = text.lower()
    return any(text.startswith(phrase) and not _is_inside_a_word(text, len(phrase)) for phrase in phrases)


def ends_with(text: str, phrases: Iterable[str]) -> bool:
    """Whether the text ends with one of these lower-case phrases, and not with a longer English word."""
    text = text.lower()
    return any(
        text.endswith(phrase) and not _is_inside_a_word(text, len(text) - len(phrase)) for phrase in phrases
    )


def opens_with(text: str, phrases: Iterable[str]) -> bool:
    """As `starts_with`, but after any punctuation, such as a quotation mark."""
    start = next((at for at, character in enumerate(text) if character.isalnum()), 0)
    return starts_with(text[start:], phrases)


def has_phrase(text: str, phrases: Iterable[str]) -> bool:
    """Whether the text holds one of these lower-case phrases, and not only inside a longer English word.

    In a phrase, `…` stands for a few words of the same sentence, or none.
    """
    text = text.lower()
    return any(_holds_in_order(text, phrase.split("…")) for phrase in phrases)


def phrase_spans(text: str, phrases: Iterable[str]) -> list[tuple[int, int]]:
    """Where these lower-case phrases are, in order. Of two that start together, the longer is first."""
    # İ is the one letter that grows in lower case, which would move the offsets after it.
    lowered = text.replace("İ", "I").lower()
    spans = [(at, at + len(phrase)) for phrase in phrases for at in _starts_of(phrase, lowered)]
    return sorted(spans, key=lambda span: (span[0], -span[1]))


def without_phrases(text: str, phrases: Iterable[str]) -> str:
    """The text with a space in place of each of these lower-case phrases."""
    pieces = []
    done = 0
    for start, end in phrase_spans(text, phrases):
        if start >= done:
            pieces.append(text[done:start])
            done = end
    return " ".join([*pieces, text[done:]])


def _holds_in_order(text: str, parts: list[str]) -> bool:
    first, *rest = (part.strip() for part in parts)
    for start in _starts_of(first, text):
        after = text[start + len(first) : start + len(first) + _LONGEST_GAP]
        for stop in "?.。":
            after = after.partition(stop)[0]
        if not rest or _holds_in_order(after, rest):
            return True
    return False


def _starts_of(phrase: str, text: str) -> Iterator[int]:
    start = text.find(phrase)
    while start >= 0:
        if not (_is_inside_a_word(text, start) or _is_inside_a_word(text, start + len(phrase))):
            yield start
        start = text.find(phrase, start + 1)


def _is_inside_a_word(text: str, at: int) -> bool:
    """A name such as `price_class` is one word."""
    before = text[max(0, at - 2) : at].removesuffix("_")[-1:]
    after = text[at : at + 2].removeprefix("_")[:1]
    around = before + after
    return len(around) == 2 and around.isascii() and around.isalpha()


# What each sign in a listed phrase stands for. Punctuation and emphasis may come between the words and a
# colon, the start or the end.
_SIGNS = {
    "{": "(?:",
    "|": "|",
    "}": ")",
    "*": r"(?:\w+ )?",
    "…": ".{0,12}",
    "#": r"\d+",
    "^": r"^\W*",
    "$": r"(?=[^\w\n]{0,20}(?:\n|$))",
    ":": r"\W{0,3}[:：]",
    "'": "['’]",
}
_NOT_INSIDE_A_WORD = "(?:(?<![a-z])|(?![a-z]))"


def phrase_pattern(phrases: Iterable[str]) -> re.Pattern[str]:
    """Finds any of these phrases, in upper or lower case, and never inside an English word.

    In a phrase, `{a|b}` is a choice, `* ` is a word that may be missing, `…` is up to twelve characters, `#`
    is a number, `^` is the start of the text and `$` is the end of a line.
    """
    spelled = (
        "".join(_SIGNS.get(character) or re.escape(character) for character in phrase.replace("* ", "*"))
        for phrase in phrases
    )
    return re.compile(f"{_NOT_INSIDE_A_WORD}(?:{'|'.join(spelled)}){_NOT_INSIDE_A_WORD}", re.I)
