"""Puts the Japanese words of a question into English, which is all that the reference is written in."""

import re
import tomllib
from functools import cache
from importlib.resources import files

# Hiragana mostly spells grammar, and a kanji that is left on its own says too little.
_NOT_A_WORD = re.compile("[ぁ-ゟ・]+|(?<![一-鿿])[一-鿿](?![一-鿿])")


def in_english(text: str) -> tuple[str, dict[str, str]]:
    """The text with known words replaced and the others set apart, and the Japanese for each English word."""
    if text.isascii():
        return text, {}
    english, words = _dictionary()
    originals: dict[str, str] = {}

    def replaced(found: re.Match[str]) -> str:
        word = english.get(found[0], found[0])
        originals.setdefault(word.lower(), found[0])
        return f" {word} "

    return _NOT_A_WORD.sub(" ", words.sub(replaced, text)), originals


def meanings() -> set[str]:
    """The English that `in_english` can give."""
    return set(_dictionary()[0].values())


@cache
def _dictionary() -> tuple[dict[str, str], re.Pattern[str]]:
    table = tomllib.loads(files(__package__).joinpath("japanese.toml").read_text(encoding="utf-8"))
    listed = {"": table["filler"], **table["words"]}
    english = {word.strip(): meaning for meaning, words in listed.items() for word in words.split(",")}
    longer = sorted((word for word in english if len(word) > 1), key=len, reverse=True)
    single = "".join(word for word in english if len(word) == 1)
    # What is not known goes whole, so that there is no log in a ブログ and no deletion in 消費.
    unknown = "[ァ-ヺー]+|[一-鿿]{2}"
    return english, re.compile(
        f"{'|'.join(longer)}|(?:[{single}](?={'|'.join(longer)}))|{unknown}|[{single}]"
    )
