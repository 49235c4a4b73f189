"""Keeps text from users, models, tools and feeds as text."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from research import limits

# C0 controls become their Unicode pictures (ESC shows as ␛). C1 controls and the overrides that
# reorder a line have no picture.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
TOO_DEEP = f"[nested deeper than {limits.NESTING} levels]"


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


def encodable(text: str) -> str:
    """The text without lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def plain_data(value: Any, each_text: Callable[[str], str] = encodable, depth: int = 0) -> Any:
    """A copy of the value that JSON can hold and that is safe to recurse over."""
    if isinstance(value, str):
        return each_text(str.__str__(value))  # msgspec refuses subclasses, such as numpy's.
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, bytes):
        return f"[{len(value)} bytes]"
    if depth >= limits.NESTING:
        return TOO_DEEP
    if isinstance(value, Mapping):
        return {each_text(str(key)): plain_data(item, each_text, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_data(item, each_text, depth + 1) for item in value]
    return each_text(str(value))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
