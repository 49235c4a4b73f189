"""The signs that a passage answers a query, and what each is worth."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from research.sources.reference.matching import Matches
from research.sources.reference.query import Query
from research.sources.reference.stems import split_name, stems

Signals = dict[str, float]

WEIGHTS: Signals = {
    "common": 0.6,
    "continues": -0.5,
    "coverage": 3.3,
    "depth": -0.3,
    "description": 0.9,
    "error": -0.4,
    "field_asked": 1.4,
    "figure": 1.5,
    "hinted": 1.3,
    "ideas_held": 2.5,
    "length": 0.4,
    "makes": 0.0,
    "measured": 1.1,
    "mentions": -0.0,
    "named": 1.1,
    "named_first": 1.3,
    "neighbours": 0.7,
    "operation_asked": 1.3,
    "overview": -1.0,
    "overview_wanted": 0.0,
    "page_best": 2.1,
    "page_coverage": 2.0,
    "page_length": 0.1,
    "page_matches": 0.1,
    "reads_unasked": -1.2,
    "response": -1.1,
    "shared": -0.3,
    "sibling": 0.0,
    "summary": 0.9,
    "summary_asked": 0.5,
    "summary_coverage": 0.8,
    "summary_for_task": 2.1,
    "things_asked": 0.0,
    "unasked_words": -0.2,
    "undoes_unasked": -1.7,
    "verb_asked": -0.3,
    "voted": 0.7,
    "with_lead_in": 2.1,
}

_NUMBER = r"(?:(?<![\w-])\d[\d,.]*|\b(?:one|two|three|four|five|six|seven|ten))"
_FIGURE = re.compile(rf"{_NUMBER}\b")
_UNDOING = re.compile(
    "Delete|Remove|Revoke|Disable|Stop|Terminate|Cancel|De(?:tach|register)|Disassociate|Untag"
)
_READING = re.compile("Describe|List|Get|BatchGet")
_MAKING = re.compile("Create|Put|Register|Run|Start")


@dataclass(frozen=True)
class Operation:
    name: str
    """Empty for a service's overview."""
    summary: int | None
    mentions: int
    length: int


@dataclass(frozen=True)
class Passage:
    id: int
    field: str
    text: str
    part: str
    depth: int
    position: int
    operations: str

    @property
    def labelled(self) -> str:
        return f"{self.field}: {self.text}" if self.field else self.text


def score(signals: Signals) -> float:
    return sum(WEIGHTS.get(name, 0) * value for name, value in signals.items())


class Reader:
    """Looks at pages and passages with one query in mind."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._asked = {
            stem for idea in query.ideas for phrase in idea.own + idea.others for stem in stems(phrase)
        }
        measures = [
            re.escape(word.removesuffix("s"))
            for idea in query.ideas
            if idea.kind == "measure"
            for word in idea.own
        ]
        unit = "|".join(measures)
        self._measured = (
            re.compile(rf"{_NUMBER}\W{{0,2}}(?:{unit})|(?:{unit})\D{{0,20}}{_NUMBER}", re.I) if unit else None
        )
        self._only_names = all(idea.kind == "service" for idea in query.ideas)
        self._default = "default" in self._asked

    def page(
        self, operation: Operation, passages: Sequence[int], matches: Matches, coverage: Mapping[int, float]
    ) -> Signals:
        verb, *things = _words(operation.name) or [""]
        verb_asked = verb in self._asked
        return {
            "page_coverage": matches.together(passages),
            "page_best": max(coverage.get(passage, 0) for passage in passages),
            "page_matches": math.log(len(passages)),
            "summary_coverage": coverage.get(operation.summary or 0, 0),
            "operation_asked": self._share_asked(operation.name),
            "things_asked": bool(things) and self._asked.issuperset(things),
            "unasked_words": min(4, sum(word not in self._asked for word in things)),
            "verb_asked": verb_asked,
            "undoes_unasked": not verb_asked and bool(_UNDOING.match(operation.name)),
            "reads_unasked": not verb_asked and bool(_READING.match(operation.name)),
            "makes": bool(_MAKING.match(operation.name)),
            "mentions": math.log1p(operation.mentions),
            "page_length": math.log1p(operation.length),
            "overview": not operation.name,
            "overview_wanted": not operation.name and self._only_names,
        }

    def passage(
        self,
        passage: Passage,
        operation: Operation,
        page: Signals,
        matches: Matches,
        coverage: Mapping[int, float],
    ) -> Signals:
        covered = coverage.get(passage.id, 0)
        summary = passage.id == operation.summary
        wants_figure = bool(self._measured)
        before = [passage.id - back for back in range(min(passage.position, 2) + 1)]
        figure = bool(_FIGURE.search(passage.text)) if wants_figure or self._default else False
        return page | {
            "coverage": covered,
            "ideas_held": matches.together([passage.id]),
            "with_lead_in": matches.together(before),
            "neighbours": sum(passage.id in near for near in matches.neighbours)
            / max(1, len(matches.neighbours)),
            "field_asked": self._share_asked(passage.field),
            "summary": summary and not wants_figure,
            "summary_for_task": summary and self._query.asks_how,
            "summary_asked": summary * page["operation_asked"] * (not wants_figure),
            "description": passage.part == "Description",
            "response": passage.part == "Response",
            "error": passage.part == "Errors",
            "depth": max(0, passage.depth - 1),
            "continues": passage.position > 0,
            "shared": " " in passage.operations,
            "length": math.log1p(len(passage.text)) / 2,
            "figure": figure,
            "measured": bool(self._measured and figure and self._measured.search(passage.text)),
        }

    def _share_asked(self, name: str) -> float:
        words = _words(name)
        return sum(word in self._asked for word in words) / len(words) if words else 0


@lru_cache(maxsize=20_000)
def _words(name: str) -> tuple[str, ...]:
    return stems(split_name(name))
