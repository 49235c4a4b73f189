"""Finds the figures of an answer that its sources do not hold."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations, product

from research.answers.claims import Claim
from research.answers.quantities import Quantity, Unit, quantities_in, units_in
from research.run.records import Source

_MONTHS = re.compile(
    r"\b(?:(Jan)|(Feb)|(Mar)|(Apr)|(May)|(Jun)|(Jul)|(Aug)|(Sep)|(Oct)|(Nov)|(Dec))[a-z]{0,6}\.? \d"
)
_NO_FIGURES = re.compile(
    r"""
    # The numbers of lists, rows and headings; citations and indexes
      ^[\s>#*(]*(?:\d+(?:\.\d+)?[.)]|Q\d+)(?=\s|\*|$) | ^\|\ *\d\d?\ *\| | (?<=\s)\(\d\) | ^\#+\ \d\.\d\d?\s
    | [\[【［]\^?[\d,、;\ –-]{1,40}[\]】］]
    # What the writer counts or numbers for itself
    | \b(?:step|option|question|method|approach|route|layer|tier|phase|case|part|example|scenario|section)s?
      \ \#?\d{1,3}(?:\.\d)?\b
    | \b\d\d?[\ -]?(?:steps?|ways|options|things|nines|9'?s|ステップ|ナイン|通り|種類|つ|点目|番目)
    | (?:手順|ステップ|質問|方法|例)\ ?\d\d?(?!\d) | \b\d+(?:st|nd|rd|th|xx)\b
    | (?<![\d.,])1(?=\ ?[^\d\s]{1,4}\ ?(?:あたり|当たり|ごと))
    # Names: an address, a standard, a policy's version, an example account; S3, us-east-1, an ARN
    | (?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?:[:/]\d+)? | \b(?:RFC|ISO|FIPS)\ [\d-]+ | 24[/x×]7 | 2012-10-17
    | \b(?:123456789012|111122223333)\b
    | (?<![a-z0-9])(?!(?:USD|JPY|EUR|x)\d)[a-z][a-z0-9]*(?:[_:/.=*-]+[a-z0-9]+)*
    """,
    re.I | re.X | re.A,
)
_EXAMPLE = re.compile(
    r"(?i)\b(?:for example|for instance|such as|say|suppose|if you|like)\b|e\.g\.|例えば|たとえば|例[:：]"
)
_ROUGHLY = re.compile(
    r"(?i)(?:about|roughly|around|approx\w*\.?|nearly|almost|over|under|[~≈約]|およそ)[ *]*$"
)
_NAMED = re.compile(r"(?:\w [A-Z][\w.]+|\b(?:[A-Z]{3,}|[Pp]ort|[Vv]ersion)) $")
_HEADER_UNIT = re.compile(r"(?:[(（]| in )(\w+)(?:[)）]| *$)")
_SUM = re.compile(r"[=×÷≈]|\d ?[*x/+] ?\d")
_COUNT = Unit("count", (1,))
_SMALL_COUNT = 10
_MOST_OPERANDS = 8
_ROUGH = 0.06
_RESCALED = (1, 60, 3600, 1000, 1024)
"""A sum may be given in the next unit up."""


@dataclass(frozen=True)
class Unsupported:
    quantity: Quantity
    claim: Claim


class Figures:
    """Those that some texts hold."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.units: dict[float, set[tuple[Unit | None, Unit | None]]] = defaultdict(set)
        amounts: dict[str, set[float]] = defaultdict(set)
        for text in texts:
            spoken_of = units_in(text)
            for month in _MONTHS.finditer(text):
                self.units[month.lastindex or 0].add((None, None))
            for quantity in quantities_in(text):
                for value in quantity.values:
                    self.units[value].add((quantity.unit, quantity.per))
                for measures, amount in _amounts(quantity, spoken_of):
                    amounts[measures].add(amount)
        self._amounts = {measures: sorted(each) for measures, each in amounts.items()}

    def hold(self, quantity: Quantity, slack: float, spoken_of: set[Unit]) -> bool:
        """14 hours is not held by 14 days, and is by 50,400 seconds."""
        for unit, per in (each for value in quantity.values for each in self.units.get(value, ())):
            if quantity.unit:
                is_unsaid = not unit and quantity.unit.measures not in (*self._amounts, "share")
                agrees = quantity.unit == unit or is_unsaid
            else:
                agrees = not (unit and quantity.counts_things)
            if agrees and not (per and quantity.per and per != quantity.per):
                return True
        for measures, amount in _amounts(quantity, set() if quantity.counts_things else spoken_of):
            known = self._amounts.get(measures, [])
            nearest = bisect_left(known, amount * (1 - slack))
            if nearest < len(known) and known[nearest] <= amount * (1 + slack):
                return True
        return False


def unsupported(
    claims: Iterable[Claim], sources: Mapping[int, Source], asked: str, today: str
) -> Iterator[Unsupported]:
    """A claim that cites nothing is held against all the sources. The asker's own figures need none."""

    @cache
    def figures_of(number: int) -> Figures:
        source = sources[number]
        return Figures([f"{source.title}\n{source.published or ''}\n{source.text}"])

    theirs = Figures([asked])
    dates = re.compile(rf"{re.escape(today)}|(?<!\d){today[:4]}(?![\d,.]\d|\d)" if today else "(?!)")
    for claim in claims:
        text = dates.sub(_blank, claim.text)
        claimed = [_in_its_column(each, claim) for each in _claimed(text, bool(claim.ids))]
        example = _EXAMPLE.search(text) if not claim.cites else None
        worked, spoken_of = bool(_SUM.search(text)), units_in(text) if claimed else set()
        held: list[Quantity] = []
        doubted: list[Quantity] = []
        for quantity in claimed:
            slack, known = _slack(quantity, text), (theirs, *map(figures_of, claim.ids or sources))
            is_held = any(each.hold(quantity, slack, spoken_of) for each in known)
            (held if is_held else doubted).append(quantity)
        for quantity in doubted:
            is_example = example and example.start() < quantity.start
            if not is_example and not _follows(quantity, held, theirs, worked):
                yield Unsupported(quantity, claim)
            else:
                held.append(quantity)


def has_figure(text: str) -> bool:
    return any(any(_claimed(line, True)) for line in text.split("\n"))


def _claimed(text: str, cited: bool) -> Iterator[Quantity]:
    """Where nothing is cited, a writer counts small things for itself, and names versions and ports."""
    names = _NO_FIGURES.sub(lambda match: match[0] if match[0].isalpha() else _blank(match), text)
    for quantity in quantities_in(text):
        value, start = quantity.values[0], quantity.start
        is_plain = value in range(_SMALL_COUNT + 1) or _NAMED.search(text, max(0, start - 30), start)
        if quantity.written[0].isalpha():
            is_figure = bool(quantity.unit) and (value > 1 or (cited and value == 1))
        else:
            is_figure = cited or bool(quantity.unit) or not is_plain
        if is_figure and names[start] != " ":
            yield quantity


def _in_its_column(quantity: Quantity, claim: Claim) -> Quantity:
    if quantity.unit or not claim.header:
        return quantity
    column = claim.text.count("|", 0, quantity.start)
    units = units_in(" ".join(_HEADER_UNIT.findall("".join(claim.header.split("|")[column : column + 1]))))
    return replace(quantity, unit=units.pop()) if len(units) == 1 and not quantity.counts_things else quantity


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _amounts(quantity: Quantity, spoken_of: set[Unit]) -> Iterator[tuple[str, float]]:
    """In the smallest unit. A figure with none may be in any that its text speaks of."""
    for unit in [quantity.unit or _COUNT] if quantity.unit or quantity.per else spoken_of:
        for size, period, value in product(unit.sizes, (quantity.per or _COUNT).sizes, quantity.values):
            yield unit.measures + "/time" * bool(quantity.per), value * size / period


def _slack(quantity: Quantity, text: str) -> float:
    """A conversion may be rounded, if it says so or has decimals."""
    if _ROUGHLY.search(text, max(0, quantity.start - 20), quantity.start):
        return _ROUGH
    decimals = len(quantity.written.partition(".")[2])
    return min(_ROUGH, 0.5 / 10**decimals / quantity.values[0]) if decimals and quantity.values[0] else 1e-9


def _follows(quantity: Quantity, held: Sequence[Quantity], theirs: Figures, worked: bool) -> bool:
    """Whether one step of arithmetic gives it, that is written out or starts from the asker's figure."""
    own = list(theirs.units)[:_MOST_OPERANDS]
    operands = {*own, *(each.values[0] for each in held[:_MOST_OPERANDS])}
    for a, b in permutations(operands, 2):
        if b and (worked or (a in own) != (b in own)):
            results = [a * b, a / b, math.ceil(a / b), *([a + b, a - b] if worked else [])]
            scales = _RESCALED if worked and quantity.unit else (1,)
            if any(math.isclose(r / by, quantity.values[0], rel_tol=2e-3) for r in results for by in scales):
                return True
    return False
