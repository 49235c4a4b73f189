"""Loads the lists of words and phrases that a module keeps in a TOML file beside it."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any


@cache
def word_lists(module_file: str) -> dict[str, Any]:
    """Given the `__file__` of `name.py`, the contents of `name.toml`. The file is read once."""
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


def _is_inside_a_word(text: str, at: int) -> bool:
    around = text[max(0, at - 1) : at + 1]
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
