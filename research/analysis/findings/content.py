"""What a text says, as a set of terms that outlast rewording: its values, and the stems of its words.

A value is a figure, an identifier, an address, a date or a time. Its term begins with a sign for its kind.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from research.analysis.findings.verbatim import unescaped
from research.text.urls import page_of

FIGURE, IDENTIFIER, ADDRESS, MOMENT = "#", "&", "/", "@"
VALUE_WEIGHT = 3

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:[a-z]{{0,4}}(?:ary|ber)|ch|il|e|y|ust|t)?(?![a-z])"
_NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,6}(?!\d)|\d{1,30})(?:\.\d{1,30})?"
_SCALES = {"千": 1e3, "万": 1e4, "億": 1e8, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_SCALES |= {"bn": 1e9, "billion": 1e9}
_SCALED = re.compile(rf"({_NUMBER})(?: ?([千万億]|(?:{'|'.join(_SCALES)})(?![a-z])))?")
_TERM = re.compile(
    # Most words take this first way, which spares them the others.
    rf"(?!{_MONTH} \d)(?P<plain>[a-z]{{3,}})(?=[ ,])"
    r"|(?P<address>https?://[!#-&*-;=?-Z^_a-z~]+|[a-z0-9._-]{1,64}@[a-z0-9.-]+)"
    r"|(?:\d{4}[-/]|(?=\d\d?月))(?P<month>\d\d?)[-/月](?P<day>\d\d?)(?:日|t(?=\d))?"
    rf"|(?P<date>{_MONTH} \d\d?(?!\d)|\d\d?(?:st|nd|rd|th)? {_MONTH})"
    r"|(?P<hour>\d\d?)(?::|時(?!間)|(?= ?[ap]m\b))(?P<minute>\d\d?|半)?(?::[\d.]+)?(?:[+-]\d\d:\d\d)?"
    r"|(?P<identifier>[a-z]{1,12}[-_]?\d[a-z0-9]*(?:[-.]\d+)*|\d{1,9}(?:[-.]\d+){2,})"
    rf"|(?P<figure>(?:{_NUMBER}[千万億]){{0,3}}{_SCALED.pattern})"
    r"|(?P<kanji>[\u3400-\u9fff]+)"
    r"|(?P<word>[ァ-ヺー]{2,}|(?<= )[ぁ-ん]{3,}|[^\W\d_\u3040-\u30ff\u3400-\u9fff]{3,})"
)
_LIST_MARK = re.compile(r"(?m)^[ >#*]{0,8}\d{1,3}[.)](?=\s|$)")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|ly|s|y|ies|ied)$")
_EMPTY_WORDS = """
the and for are was were has have had not but you your our its their they them this that these those with
from into onto than then there here what which who whom when where while how why can could will would should
may might must shall been being does did also just only very more most some any all each both other such about
over under out off per via too now yet his her she him one two don didn isn doesn please because
true false null none status success successful successfully done okay
"""
_EMPTY = frozenset(_EMPTY_WORDS.split())


def terms_of(text: str) -> set[str]:
    found: set[str] = set()
    for match in _TERM.finditer(_LIST_MARK.sub("", unicodedata.normalize("NFKC", unescaped(text)).lower())):
        if word := match["plain"] or match["word"]:
            found.add(_stem(word))
        elif run := match["kanji"]:
            found.update(run[at : at + 2] for at in range(max(1, len(run) - 1)))
        else:
            found.add(_value(match))
    return found - {""}


def values_in(terms: Iterable[str]) -> set[str]:
    return {term for term in terms if term[0] in (FIGURE, IDENTIFIER, ADDRESS, MOMENT)}


def weight(terms: set[str]) -> int:
    return len(terms) + (VALUE_WEIGHT - 1) * len(values_in(terms))


def among(terms: set[str], others: set[str]) -> set[str]:
    """Those that the others hold. A figure may be rounded there, or be a percentage or a sum in cents."""
    figures = (term for term in terms - others if term[0] == FIGURE)
    return (terms & others) | {term for term in figures if not others.isdisjoint(_forms(float(term[1:])))}


@lru_cache(maxsize=8192)
def _forms(figure: float) -> list[str]:
    rounded = [float(f"{figure:.{digits}g}") for digits in (2, 3, 4)]
    return [_figure(each) for each in (*rounded, figure * 100, figure / 100) if values_in([_figure(each)])]


def _value(match: re.Match[str]) -> str:
    if address := match["address"]:
        return ADDRESS + page_of(address.rstrip(".,;:!?*_"))
    if match["month"]:
        return f"{MOMENT}{int(match['month'])}/{int(match['day'])}"
    if date := match["date"]:
        month = next(number for number, name in enumerate(_MONTHS, 1) if name in date)
        return f"{MOMENT}{month}/{int(''.join(filter(str.isdecimal, date)))}"
    if match["hour"]:
        minute = 30 if match["minute"] == "半" else int(match["minute"] or 0)
        return f"{MOMENT}{int(match['hour']) % 12}:{minute}"
    if name := match["identifier"]:
        # Q3 and S3 are words.
        return IDENTIFIER * (len(name) > 2) + re.sub("[-_]", "", name)
    parts = _SCALED.findall(match["figure"])
    return _figure(sum(float(number.replace(",", "")) * _SCALES.get(scale, 1) for number, scale in parts))


def _figure(value: float) -> str:
    """A digit or a year could occur in any text, so it counts only as a word."""
    common = value.is_integer() and (value <= 10 or 2000 < value < 2040)
    return f"{'' if common else FIGURE}{value:.12g}"


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    return "" if word in _EMPTY else _ENDING.sub("", word)[:5]
