"""Finds the figures of an answer that its sources do not hold.

Figures are read with their units, so that 12 hours is held by a source that says 43,200 seconds.
"""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations, product, takewhile

from research.answers.claims import Claim
from research.run.records import Source
from research.text.figures import figures_in, month_numbers, narrowed
from research.text.word_lists import any_of, ends_with, phrase_spans, word_lists


@dataclass(frozen=True)
class Unit:
    measures: str
    sizes: tuple[float, ...]
    """In the smallest unit of what it measures. AWS writes KB for 1,000 bytes and for 1,024."""


@dataclass(frozen=True)
class Quantity:
    """A figure with its unit."""

    start: int
    end: int
    written: str
    """The number alone."""
    values: tuple[float, ...]
    """Every reading of the number, the English one first."""
    unit: Unit | None
    per: Unit | None
    """The unit of time, for a rate."""
    counts_things: bool
    """A plural follows it, as in "12 queues", so it has no unit at all."""


_WORDS = word_lists(__file__)
_UNITS = {
    spelling: Unit(unit["measures"], tuple(unit["sizes"]))
    for unit in _WORDS["units"]
    for spelling in unit["spellings"]
}
_UNIT = f"(?P<unit>{any_of(_UNITS)})"
# The year and the day of a Japanese date are no lengths of time.
_UNIT_AFTER = re.compile(
    rf"(?!(?<=\d{{4}})年|(?<=月\d)日|(?<=月\d\d)日)[*`)]{{0,3}}[ -]?{_UNIT}(?![a-z])間?", re.I | re.A
)
_UNIT_ANYWHERE = re.compile(
    rf"(?:(?<![a-z'’])|(?-i:(?<=[a-z])(?=[A-Z])))(?![sh]\b){_UNIT}(?:(?![a-z])|(?-i:(?<=B)s))", re.I | re.A
)
_PER_AFTER = re.compile(rf"[^\d.;。]{{0,40}}?(?:\b(?:per|an?|each|every) |/|毎){_UNIT}(?![a-z])", re.I | re.A)
_PER_BEFORE = re.compile(rf"(?:毎|1(?=.{{1,2}}[あ当]たり)){_UNIT}[^\d、。]{{0,8}}$", re.I | re.A)
_NO_FIGURES = re.compile(
    rf"""
    # The numbers of lists, rows and headings; citations and indexes
      ^[\s>#*(]*(?:\d+(?:\.\d+)?[.)]|Q\d+)(?=\s|\*|$) | ^\|\ *\d\d?\ *\| | (?<=\s)\(\d\) | ^\#+\ \d\.\d\d?\s
    | [\[【［]\^?[\d,、;\ –-]{{1,40}}[\]】］]
    # What the writer counts or numbers for itself
    | \b{any_of(_WORDS["numbered_things"])}s?\ \#?\d{{1,3}}(?:\.\d)?\b
    | {any_of(_WORDS["numbered_things_in_japanese"])}\ ?\d\d?(?!\d)
    | \b\d\d?[\ -]?{any_of(_WORDS["counted_things"])} | \b\d+(?:st|nd|rd|th|xx)\b
    | (?<![\d.,])1(?=\ ?[^\d\s]{{1,4}}\ ?(?:あたり|当たり|ごと))
    # Names: an address, a standard, a fixed phrase; S3, us-east-1, an ARN
    | (?<![\d.])\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?:[:/]\d+)? | \b{any_of(_WORDS["standards"])}\ [\d-]+
    | \b{any_of(_WORDS["names_in_digits"])}\b
    | (?<![a-z0-9])(?!(?:USD|JPY|EUR|x)\d)[a-z][a-z0-9]*(?:[_:/.=*-]+[a-z0-9]+)*
    """,
    re.I | re.X | re.A,
)
_ARITHMETIC = re.compile(r"[=×÷≈]|\d ?[*x/+] ?\d")

_COUNT = Unit("count", (1,))
_SMALL_COUNT = 10
_MOST_OPERANDS = 8
_ROUGH = 0.06
"""The share by which a rounded figure may differ from its source."""
_RESCALED = (1, 60, 3600, 1000, 1024)
"""The result of a sum may be given in the next unit up."""


@dataclass(frozen=True)
class Unsupported:
    quantity: Quantity
    claim: Claim


class _HeldFigures:
    """The figures that a text holds."""

    def __init__(self, text: str) -> None:
        # For each value, the unit and the rate's unit of time with which it occurs.
        self.units: dict[float, set[tuple[Unit | None, Unit | None]]] = defaultdict(set)
        amounts: dict[str, set[float]] = defaultdict(set)
        spoken_of = _units_in(text)
        for quantity in _quantities_in(text):
            # A Japanese answer writes the month of "March 5" as a number.
            word_before = text[max(0, quantity.start - 12) : quantity.start].rstrip(" .").rpartition(" ")[2]
            if word_before.istitle() and (month := month_numbers().get(word_before.strip("(*").lower())):
                self.units[month].add((None, None))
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
    def figures_of(number: int) -> _HeldFigures:
        source = sources[number]
        return _HeldFigures(f"{source.title}\n{source.published or ''}\n{source.text}")

    asker = _HeldFigures(asked)
    for claim in claims:
        # Today's date and year need no source either.
        text = claim.text.replace(today, " " * len(today))
        quantities = _claimed(text, bool(claim.source_ids))
        claimed = [_with_column_unit(each, claim) for each in quantities if each.written != today[:4]]
        if not claimed:
            continue
        spoken_of = _units_in(text)
        known = [asker, *map(figures_of, claim.source_ids or sources)]
        held: list[Quantity] = []
        doubted: list[Quantity] = []
        for quantity in claimed:
            slack = _slack(quantity, text)
            if any(figures.hold(quantity, slack, spoken_of) for figures in known):
                held.append(quantity)
            else:
                doubted.append(quantity)
        examples = () if claim.has_own_citation else phrase_spans(text, _WORDS["before_an_example"])
        shows_working = bool(_ARITHMETIC.search(text))
        for quantity in doubted:
            is_example = examples and examples[0][0] < quantity.start
            if is_example or _follows(quantity, held, asker, shows_working):
                held.append(quantity)
            else:
                yield Unsupported(quantity, claim)


def has_figure(text: str) -> bool:
    return any(any(_claimed(line, True)) for line in text.split("\n"))


def _quantities_in(text: str) -> list[Quantity]:
    text = narrowed(text)
    found: list[Quantity] = []
    for figure in figures_in(text, spelled=True):
        unit_match = _UNIT_AFTER.match(text, figure.end)
        unit = _unit(unit_match)
        end = unit_match.end() if unit_match else figure.end
        per = _unit(
            _PER_AFTER.match(text, end) or _PER_BEFORE.search(text, max(0, figure.start - 14), figure.start)
        )
        is_rate = per and per.measures == "time" and not (unit and unit.measures == "time")
        per = per if is_rate else None
        # In "1 to 14 days", the first figure has the unit of the second.
        if found and not found[-1].unit and text[found[-1].end : figure.start].strip("*` ") in _WORDS["to"]:
            found[-1] = replace(found[-1], unit=unit, per=per)
        counts_things = not unit and _begins_with_things(text[end : end + 40])
        found.append(Quantity(figure.start, end, figure.written, figure.values, unit, per, counts_things))
    return found


def _begins_with_things(after: str) -> bool:
    """Whether a figure is followed by an English plural or a Japanese counter."""
    if not after.startswith(" "):
        return after.startswith(tuple(_WORDS["counters"]))
    word = "".join(takewhile(str.islower, after[1:]))
    return (
        len(word) > 2
        and word.endswith("s")
        and not word.endswith(("ss", "us"))
        and word not in _WORDS["not_plurals"]
    )


def _units_in(text: str) -> set[Unit]:
    """The units that a text speaks of. Documentation often gives one only in a name, as in DelaySeconds.

    A unit that belongs to a figure counts only if the text names no other of that kind by itself.
    """
    found = [(unit, match.start()) for match in _UNIT_ANYWHERE.finditer(text) if (unit := _unit(match))]
    alone = {unit for unit, at in found if not text[max(0, at - 2) : at].strip()[-1:].isdigit()}
    return alone | {unit for unit, _ in found if all(unit.measures != other.measures for other in alone)}


def _unit(match: re.Match[str] | None) -> Unit | None:
    return _UNITS[match["unit"].lower()] if match else None


def _claimed(text: str, cited: bool) -> Iterator[Quantity]:
    """The figures that state a fact.

    Where nothing is cited, a small count or the number of a version or a port is not taken for one.
    """
    without_names = _NO_FIGURES.sub(
        lambda match: match[0] if match[0].isalpha() else " " * len(match[0]), text
    )
    for quantity in _quantities_in(text):
        value = quantity.values[0]
        if quantity.written[0].isalpha():
            is_figure = bool(quantity.unit) and (value > 1 or (cited and value == 1))
        else:
            is_small_count = value in range(_SMALL_COUNT + 1)
            before = text[max(0, quantity.start - 30) : quantity.start]
            is_figure = cited or bool(quantity.unit) or not (is_small_count or _ends_with_a_name(before))
        if is_figure and without_names[quantity.start] != " ":
            yield quantity


def _ends_with_a_name(before: str) -> bool:
    """Whether a number here would be part of a name, as in "Python 3.12", "HTTP 429" or "port 443"."""
    if not before.endswith(" "):
        return False
    earlier, _, word = before[:-1].rpartition(" ")
    # At the start of a sentence, any word has a capital.
    is_proper_name = earlier[-1:].isalnum() and len(word) > 1 and word[0].isupper() and word[-1].isalnum()
    is_acronym = word[-3:].isalpha() and len(word) >= 3 and word.isupper()
    return is_proper_name or is_acronym or ends_with(word, _WORDS["before_a_name"])


def _with_column_unit(quantity: Quantity, claim: Claim) -> Quantity:
    """Gives a figure in a table the unit in its column's header, as in "Max (days)" or "Size in bytes"."""
    if quantity.unit or quantity.counts_things or not claim.header:
        return quantity
    column = claim.text.count("|", 0, quantity.start)
    header = "".join(claim.header.split("|")[column : column + 1]).replace("（", "(").replace("）", ")")
    named = header.partition("(")[2].partition(")")[0] or header.partition(" in ")[2]
    return replace(quantity, unit=_UNITS.get(named.strip().lower()))


def _amounts(quantity: Quantity, spoken_of: set[Unit]) -> Iterator[tuple[str, float]]:
    """What the quantity may measure, and how much that is in the smallest unit.

    A figure with no unit may be in any that its text speaks of.
    """
    for unit in [quantity.unit or _COUNT] if quantity.unit or quantity.per else spoken_of:
        for size, period, value in product(unit.sizes, (quantity.per or _COUNT).sizes, quantity.values):
            yield f"{unit.measures}/time" if quantity.per else unit.measures, value * size / period


def _slack(quantity: Quantity, text: str) -> float:
    """The share by which it may differ from its source. It may be rounded if it says so or has decimals."""
    if ends_with(text[max(0, quantity.start - 20) : quantity.start].rstrip(" *"), _WORDS["roughly"]):
        return _ROUGH
    decimals = len(quantity.written.partition(".")[2])
    return min(_ROUGH, 0.5 / 10**decimals / quantity.values[0]) if decimals and quantity.values[0] else 1e-9


def _follows(quantity: Quantity, held: Sequence[Quantity], asker: _HeldFigures, shows_working: bool) -> bool:
    """Whether one step of arithmetic gives it. The step must be written out, or use an asker's figure."""
    asked = list(asker.units)[:_MOST_OPERANDS]
    operands = {*asked, *(each.values[0] for each in held[:_MOST_OPERANDS])}
    scales = _RESCALED if shows_working and quantity.unit else (1,)
    for a, b in permutations(operands, 2):
        if b and (shows_working or (a in asked) != (b in asked)):
            results = [a * b, a / b, math.ceil(a / b)]
            if shows_working:
                results += [a + b, a - b]
            rescaled = (result / scale for result in results for scale in scales)
            if any(math.isclose(result, quantity.values[0], rel_tol=2e-3) for result in rescaled):
                return True
    return False
