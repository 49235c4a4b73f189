"""Keeps text from users, models, tools and feeds as text, and splits it into terms in any script."""

import json
import re
import unicodedata
from urllib.parse import unquote

# C0 controls become their Unicode pictures (ESC shows as ␛). C1 controls and the overrides that
# reorder a line have no picture.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_KANA = re.compile("[\u3041-\u3096\u30a1-\u30fa]")
_QUOTED = re.compile('「[^「」]{1,100}」|["“][^"“”\n]{1,100}["”]')
_TERM = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")


def printable(text: str) -> str:
    """The text with nothing in it that a terminal would act on. Keeps newlines and tabs."""
    return _UNPRINTABLE.sub(_picture, text.replace("\r\n", "\n"))


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def one_line(text: str, limit: int = 200) -> str:
    """The start of the text on one printable line."""
    window = limit * 4
    line = " ".join(printable(text[:window]).split())
    return line if len(line) <= limit and len(text) <= window else line[: limit - 1] + "…"


def is_japanese(text: str) -> bool:
    """Whether it is written in Japanese, however many English names and pasted errors it holds."""
    return len(_KANA.findall(_QUOTED.sub("", text))) >= max(1, len(text) // 200)


def name_words(name: str) -> list[str]:
    """The words of a name in snake, kebab or camel case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def looks_random(text: str) -> bool:
    """Unlike a number, or a long name or a path, which is made of words."""
    in_words = sum(map(len, re.findall("[A-Z]?[a-z]{3,}", text)))
    return in_words < 0.7 * len(text) and not text.isdecimal()


def page_of(url: str) -> str:
    """An address without the parts that do not change which page it is."""
    host, slash, path = re.sub(r"(?i)^https?://", "", url).partition("#")[0].partition("/")
    return (host.lower() + slash + unquote(path)).rstrip("/")


def as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def terms(text: str) -> list[str]:
    """Lower-case words. Scripts written without spaces give each pair of neighbouring characters."""
    found: list[str] = []
    for unspaced, word in _TERM.findall(unicodedata.normalize("NFKC", text).casefold()):
        found += [word] if word else [unspaced[i : i + 2] for i in range(max(1, len(unspaced) - 1))]
    return found
