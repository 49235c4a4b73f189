"""Reads the figures in a text with their units, so that 12 hours can be found in 43,200 seconds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

_DAY = 86_400
# Each unit's spellings, what it measures, and its sizes. AWS writes KB for 1,000 bytes and for 1,024.
_UNITS: list[tuple[str, str, tuple[float, ...]]] = [
    ("milliseconds?|msecs?|ms|ミリ秒", "time", (0.001,)),
    ("seconds?|secs?|s|秒", "time", (1,)),
    ("minutes?|mins?|分", "time", (60,)),
    ("hours?|hrs?|h|時間", "time", (3600,)),
    ("days?|日", "time", (_DAY,)),
    ("weeks?|週", "time", (7 * _DAY,)),
    ("months?|[かヶカヵケ箇]月", "time", (30 * _DAY, 365 * _DAY / 12)),
    ("years?|年", "time", (365 * _DAY, 365.25 * _DAY)),
    ("bytes?|バイト", "size", (1,)),
    ("ki?b|ki[lb][oi]bytes?|キロバイト", "size", (1e3, 2**10)),
    ("mi?b|me[gb][ai]bytes?|メガバイト", "size", (1e6, 2**20)),
    ("gi?b|gi[gb][ai]bytes?|ギガバイト", "size", (1e9, 2**30)),
    ("ti?b|te[rb][ai]bytes?|テラバイト", "size", (1e12, 2**40)),
    ("%|percent(?:age)?|パーセント", "share", (1,)),
    ("mbps", "speed", (1e6,)),
    ("gbps", "speed", (1e9,)),
]
_SCALES = {
    "k": 1e3,
    "thousand": 1e3,
    "千": 1e3,
    "万": 1e4,
    "m": 1e6,
    "million": 1e6,
    "億": 1e8,
    "billion": 1e9,
}
_SCALES |= {"cent": 0.01, "cents": 0.01}
_ONES = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_KANJI = "一二三四五六七八九"
_WORDS: dict[str, float] = {"half": 0.5, "a": 1, "an": 1}
_WORDS |= {word: n for n, word in enumerate(_ONES.split("|"), 1)}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split("|"), 2)}
_SPELLED = (
    rf"\b(?:(?:{_TENS})[ -])?(?:{_ONES}|{_TENS}|half)\b|(?:(?<=up to )|(?<=at most )|(?<=within ))an?\b"
    rf"|(?!十分)(?:[{_KANJI}]?十[{_KANJI}]?|[{_KANJI}])"
)
_DIGITS = (
    r"\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,12})?|\d{1,3}(?:\.\d{3}){2,6}(?!\d)"
    r"|\d{1,30}(?:\.\d{1,12}|,\d\d?(?=\s?[KMGT]i?B))?"
)
_UNIT = "|".join(f"(?P<u{index}>{spellings})" for index, (spellings, _, _) in enumerate(_UNITS))
_QUANTITY = re.compile(
    rf"(?P<number>{_DIGITS}|{_SPELLED})"
    r"(?:(?P<scale>(?-i:[kKM])(?![a-z])| ?(?:thousand|million|billion|cents?\b|千|万|億))"
    r"(?P<rest>(?<=万)(?:\d千|\d,\d{3}|\d{1,4}))?)?"
    # The year and the day of a Japanese date are no lengths of time.
    rf"(?:(?!(?<=\d{{4}})年|(?<=月\d)日|(?<=月\d\d)日)[*`)]{{0,3}}[ -]?(?:{_UNIT})(?![a-z])間?)?",
    re.I | re.A,
)
_ANY_UNIT = re.compile(
    rf"(?:(?<![a-z'’])|(?-i:(?<=[a-z])(?=[A-Z])))(?![sh]\b)(?:{_UNIT})(?:(?![a-z])|(?-i:(?<=B)s))",
    re.I | re.A,
)
_PER = re.compile(rf"[^\d.;。]{{0,40}}?(?:\b(?:per|an?|each|every) |/|毎)(?:{_UNIT})(?![a-z])", re.I | re.A)
_PER_BEFORE = re.compile(rf"(?:毎|1(?=.{{1,2}}[あ当]たり))(?:{_UNIT})[^\d、。]{{0,8}}$", re.I)
_THINGS = re.compile(r" (?!(?:[iah]s|was|has|its|this|means|\w+ss|\w+us)\b)[a-z]{2,}s\b|[個件台回]")
_TO = re.compile(r"[*`]{0,2} ?(?:[-–—~〜～]|to|and|or|through|から) ?[*`]{0,2}")
_WIDE = str.maketrans("０１２３４５６７８９，．％ＫＭＧＴＢ\u00a0\u202f\u2011", "0123456789,.%KMGTB  -")


@dataclass(frozen=True)
class Unit:
    measures: str
    sizes: tuple[float, ...]


@dataclass(frozen=True)
class Quantity:
    start: int
    end: int
    written: str
    """The number alone."""
    values: tuple[float, ...]
    """The English reading first. A German or French answer writes 3.000 and 1,5."""
    unit: Unit | None
    per: Unit | None
    """The unit of time, for a rate."""
    counts_things: bool


def quantities_in(text: str) -> list[Quantity]:
    text, found = text.translate(_WIDE), list[Quantity]()
    for match in _QUANTITY.finditer(text):
        scale = _SCALES.get((match["scale"] or "").strip().lower(), 1)
        rest = int((match["rest"] or "0").replace("千", "000").replace(",", ""))
        values = tuple(round(value * scale + rest, 12) for value in _readings(match["number"]))
        unit, per = _unit(match), _unit(_PER.match(text, match.end()))
        per = per or _unit(_PER_BEFORE.search(text, max(0, match.start() - 14), match.start()))
        rate = per if per and per.measures == "time" and not (unit and unit.measures == "time") else None
        if found and not found[-1].unit and _TO.fullmatch(text, found[-1].end, match.start()):
            found[-1] = replace(found[-1], unit=unit, per=rate)
        things = not unit and bool(_THINGS.match(text, match.end()))
        found.append(Quantity(*match.span(), match["number"], values, unit, rate, things))
    return found


def units_in(text: str) -> set[Unit]:
    """Documentation often gives the unit once, or only in a name such as DelaySeconds."""
    found = [(unit, match.start()) for match in _ANY_UNIT.finditer(text) if (unit := _unit(match))]
    alone = {unit for unit, at in found if not text[max(0, at - 2) : at].strip()[-1:].isdigit()}
    return alone | {unit for unit, _ in found if all(unit.measures != other.measures for other in alone)}


def _unit(match: re.Match[str] | None) -> Unit | None:
    name = match.lastgroup if match else None
    return Unit(*_UNITS[int(name[1:])][1:]) if name and name[0] == "u" else None


def _readings(number: str) -> Iterator[float]:
    if not number.isascii():
        tens, ten, ones = number.rpartition("十")
        yield 10 * bool(ten) * (_KANJI.find(tens) + 1) + bool(ones) * (_KANJI.find(ones) + 1)
        return
    if number[0].isalpha():
        yield sum(_WORDS[word] for word in re.split("[ -]", number.lower()))
        return
    if number.count(".") < 2 and not re.search(r",\d\d?$", number):
        yield float(number.replace(",", ""))
    if re.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+|\d+,\d\d?", number):
        yield float(number.replace(".", "").replace(",", "."))
