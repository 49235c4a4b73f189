"""Prepares text from users, models, tools and feeds for display, so that a terminal does not act on it."""

import json
import re

# C0 controls become their Unicode pictures (ESC shows as ␛). C1 controls and the overrides that
# reorder a line have no picture.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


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


def as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
