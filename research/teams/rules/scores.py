"""Reads a reviewer's score, however it is written."""

import re
import unicodedata
from typing import Any

_NUMBER = r"(?<![\w.,-])(\d{1,3}(?:[.,]\d{1,9})?)(?!\d)"
_SCORE = re.compile(
    rf"{_NUMBER}(?:\s*(%)|\s*(?:points?\s*|点\s*)?(?:/|out of|of)\s*(\d{{1,3}})\b)?", re.A | re.I
)
_LABEL = r"(?:score|rating|スコア|点数|評価)"
_SUM = r"(?:total|overall|final|合計|総合)"
_TOTAL = re.compile(rf"{_SUM}(?:\W{{0,3}}{_LABEL}|\W{{0,3}}?[:=])", re.I)
_KEY = re.compile(rf"(?:{_SUM}.?)?{_LABEL}|{_SUM}|value", re.I)
_LEAD_IN = re.compile(r"(?:[\W_]|\b(?:is|of|at|it|as|them|this)\b|は){0,12}", re.I)
_MOST_CHARACTERS = 20_000


def read_score(given: Any) -> int | None:
    """From 0 to 100, of a value such as 77.5, 0.85, "85%", "8.5/10" or {"total": 85}."""
    if isinstance(given, dict):
        named = (given[key] for key in given if _KEY.fullmatch(key))
        return next((score for each in named if (score := read_score(each)) is not None), None)
    if isinstance(given, list) and len(given) == 1:
        given = given[0]
    if not isinstance(given, str | int | float):
        return None
    text = unicodedata.normalize("NFKC", str(given)[:_MOST_CHARACTERS])
    return _stated(text) if _TOTAL.search(text) else _scaled(_SCORE.search(text))


def score_in_prose(text: str) -> int | None:
    """Only one that the text calls its score or its total, and only if it gives no other."""
    return _stated(unicodedata.normalize("NFKC", text[-_MOST_CHARACTERS:]))


def _stated(text: str) -> int | None:
    for label in (_TOTAL, re.compile(_LABEL, re.I)):
        starts = (lead.end() for each in label.finditer(text) if (lead := _LEAD_IN.match(text, each.end())))
        if scores := {_scaled(_SCORE.match(text, start)) for start in starts} - {None}:
            return scores.pop() if len(scores) == 1 else None
    return None


def _scaled(found: re.Match[str] | None) -> int | None:
    if not found:
        return None
    number = float(found[1].replace(",", "."))
    most = int(found[3] or (1 if 0 < number < 1 and not found[2] else 100))
    # Rounded down, so that 69.5 does not pass at 70.
    return int(round(100 * number / most, 6)) if number <= most and most else None
