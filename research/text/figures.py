"""Reads the figures in a text, so that 1,500,000 and 1.5 million and 150万 have one value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from research.text.word_lists import any_of, word_lists

_KANJI_DIGITS = "一二三四五六七八九"
_LETTER_SCALES = {"k": 1e3, "m": 1e6}
_NARROW = str.maketrans("０１２３４５６７８９，．％ＫＭＧＴＢ\u00a0\u202f\u2011", "0123456789,.%KMGTB  -")


@dataclass(frozen=True)
class Figure:
    start: int
    end: int
    written: str
    """The number alone, without a scale such as "million"."""
    values: tuple[float, ...]
    """Every reading of it, the English one first. In German or French, 3.000 is three thousand."""
    in_name: bool
    """It follows a letter directly, as in S3 and t3.micro."""

    @property
    def value(self) -> float:
        return self.values[0]


def figures_in(text: str, *, spelled: bool = False) -> Iterator[Figure]:
    """The figures that are written in digits, in order. With `spelled`, also "twenty-five" and 二十五."""
    text = narrowed(text)
    pending: Figure | None = None
    for match in _pattern(spelled).finditer(text):
        figure = _figure(match)
        if pending and _continues(pending, figure, text):
            pending = replace(pending, end=figure.end, values=(pending.value + figure.value,))
            continue
        if pending:
            yield pending
        pending = figure
    if pending:
        yield pending


def narrowed(text: str) -> str:
    """The same text at the same offsets, with ASCII for the full-width characters of figures and units."""
    return text if text.isascii() else text.translate(_NARROW)


@cache
def month_numbers() -> dict[str, int]:
    """The number of each month, by its English name in lower case and by that name's first three letters."""
    months: dict[str, int] = word_lists(__file__)["months"]
    return months | {name[:3]: number for name, number in months.items()}


@cache
def _pattern(spelled: bool) -> re.Pattern[str]:
    words = word_lists(__file__)
    number = (
        r"\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,12})?"  # 1,234.5
        r"|\d{1,3}(?:\.\d{3}){2,6}(?!\d)"  # 1.234.567
        r"|\d{1,30}(?:\.\d{1,12}|,\d\d?(?=\s?[KMGT]i?B))?"  # 1234.5 and 1,5 GB
    )
    if spelled:
        number += (
            rf"|\b(?:{any_of(words['tens'])}[ -])?{any_of([*words['numbers'], *words['tens']])}\b"
            r"|(?:(?<=up to )|(?<=at most )|(?<=within ))an?\b"  # up to an hour
            rf"|(?!十分)(?:[{_KANJI_DIGITS}]?十[{_KANJI_DIGITS}]?|[{_KANJI_DIGITS}])"  # 十分 means "enough"
        )
    scale = rf"(?-i:[kKM])(?![a-z])| ?{any_of(words['scales'])}(?![a-z])| ?{any_of(words['japanese_scales'])}"
    return re.compile(rf"(?P<number>{number})(?P<scale>{scale})?", re.I | re.A)


def _figure(match: re.Match[str]) -> Figure:
    scale = _scales()[match["scale"].strip().lower()] if match["scale"] else 1
    values = tuple(round(value * scale, 12) for value in _readings(match["number"]))
    before = match.string[max(0, match.start() - 1) : match.start()]
    return Figure(match.start(), match.end(), match["number"], values, before.isascii() and before.isalpha())


@cache
def _scales() -> dict[str, float]:
    words = word_lists(__file__)
    return {**_LETTER_SCALES, **words["scales"], **words["japanese_scales"]}


def _continues(first: Figure, second: Figure, text: str) -> bool:
    """Japanese writes one figure in parts, as in 4万3200."""
    return first.end == second.start and text[first.end - 1] in "千万億" and second.value < first.value


def _readings(number: str) -> list[float]:
    if number.isdecimal():
        return [float(number)]
    if not number.isascii():
        return [_kanji_value(number)]
    if number[0].isalpha():
        words = word_lists(__file__)
        values = {"a": 1, "an": 1, **words["numbers"], **words["tens"]}
        return [sum(values[word] for word in number.lower().replace("-", " ").split())]
    continental = number.replace(".", "").replace(",", ".")
    whole, _, decimals = number.partition(".")
    if number.count(".") > 1 or "," in number[-3:]:
        return [float(continental)]
    english = float(number.replace(",", ""))
    may_be_thousands = len(decimals) == 3 and len(whole) <= 3 and whole[0] != "0"
    return [english, float(continental)] if may_be_thousands else [english]


def _kanji_value(number: str) -> float:
    tens, ten, ones = number.rpartition("十")
    value = _KANJI_DIGITS.index(ones) + 1 if ones else 0
    if ten:
        value += 10 * (_KANJI_DIGITS.index(tens) + 1 if tens else 1)
    return value
