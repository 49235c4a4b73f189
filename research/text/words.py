"""Splits text into words, in any script."""

import re
import unicodedata
from functools import cache

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_QUOTED = re.compile('「[^「」]{1,100}」|["“][^"“”\n]{1,100}["”]')


def is_japanese(text: str) -> bool:
    """Whether it is written in Japanese, however many English names and pasted errors it holds."""
    if text.isascii():
        return False
    kana = sum("ぁ" <= character <= "ゖ" or "ァ" <= character <= "ヺ" for character in _QUOTED.sub("", text))
    return kana >= max(1, len(text) // 200)


def name_words(name: str) -> list[str]:
    """The words of a name in snake, kebab or camel case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def looks_random(text: str) -> bool:
    """Whether it could be a generated key. A number is not, and nor is a name or a path made of words."""
    in_words = sum(map(len, re.findall("[A-Z]?[a-z]{3,}", text)))
    return in_words < 0.7 * len(text) and not text.isdecimal()


def terms(text: str) -> list[str]:
    """Lower-case words. Scripts written without spaces give each pair of neighbouring characters."""
    found: list[str] = []
    for unspaced, word in _term().findall(unicodedata.normalize("NFKC", text).casefold()):
        found += [word] if word else [unspaced[i : i + 2] for i in range(max(1, len(unspaced) - 1))]
    return found


@cache
def _term() -> re.Pattern[str]:
    """Such wide ranges take milliseconds to compile, and this module loads before the first frame."""
    return re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
