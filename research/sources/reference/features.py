"""The features by which passages are reranked, and the weight of each."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from research.sources.full_text import split_name, stems
from research.sources.reference.matching import Matches
from research.sources.reference.query import Query

Features = dict[str, float]

# Fitted to the tuning questions by `python -m benchmarks.reference --fit`.
WEIGHTS: Features = {
    # The service
    "named": 1.1,
    "named_first": 1.2,
    "hinted": 1.2,
    "voted": 0.8,
    "common": 0.6,
    # The page
    "page_coverage": 1.8,
    "page_best": 2.0,
    "summary_coverage": 0.5,
    "operation_asked": 1.2,
    "unasked_words": -0.3,
    "undoes_unasked": -1.8,
    "reads_unasked": -1.4,
    "overview": -0.8,
    # The passage
    "coverage": 3.3,
    "concepts_held": 2.4,
    "with_lead_in": 2.1,
    "neighbours": 0.7,
    "field_asked": 1.3,
    "summary_for_task": 2.1,
    "summary_of_match": 1.5,
    "description": 0.8,
    "response": -1.2,
    "error": -0.3,
    "depth": -0.3,
    "continues": -0.4,
    "shared": -0.3,
    "length": 0.5,
    "figure": 1.6,
    "measured": 1.1,
}

_NUMBER = r"(?:(?<![\w-])\d[\d,.]*|\b(?:one|two|three|four|five|six|seven|ten))"
_FIGURE = re.compile(rf"{_NUMBER}\b")
_UNDOING = re.compile(
    "Delete|Remove|Revoke|Disable|Stop|Terminate|Cancel|Detach|Deregister|Disassociate|Untag"
)
_READING = re.compile("Describe|List|Get|BatchGet")


@dataclass(frozen=True)
class Operation:
    name: str
    """Empty for a service's overview."""
    summary: int | None


@dataclass(frozen=True)
class IndexedPassage:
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


def score(features: Features) -> float:
    return sum(WEIGHTS[name] * value for name, value in features.items())


class FeatureExtractor:
    """Looks at one service's pages and passages with a query in mind."""

    def __init__(self, query: Query, matches: Matches) -> None:
        self._query = query
        self._matches = matches
        self.coverage: Mapping[int, float] = matches.coverage()
        forms = [form for concept in query.concepts for form in concept.own + concept.others]
        self._asked = set(stems(" ".join(forms)))
        units = [word.removesuffix("s") for concept in query.of_kind("measure") for word in concept.own]
        unit = "|".join(map(re.escape, units))
        beside_a_number = rf"{_NUMBER}\W{{0,2}}(?:{unit})|(?:{unit})\D{{0,20}}{_NUMBER}"
        self._measured = re.compile(beside_a_number, re.I) if units else None

    def page(self, operation: Operation, passages: Sequence[int]) -> Features:
        verb, *things = _words(operation.name) or [""]
        return {
            "page_coverage": self._matches.together(passages),
            "page_best": max(self.coverage[passage] for passage in passages),
            "summary_coverage": self.coverage.get(operation.summary or 0, 0),
            "operation_asked": self._share_asked(operation.name),
            "unasked_words": min(4, sum(word not in self._asked for word in things)),
            "undoes_unasked": verb not in self._asked and bool(_UNDOING.match(operation.name)),
            "reads_unasked": verb not in self._asked and bool(_READING.match(operation.name)),
            "overview": not operation.name,
        }

    def passage(self, passage: IndexedPassage, operation: Operation, page: Features) -> Features:
        is_summary = passage.id == operation.summary and bool(operation.name)
        # A field's passages have consecutive ids, and the later ones lean on the first for their subject.
        lead_in = range(passage.id - min(passage.position, 2), passage.id + 1)
        figure = bool((self._measured or "default" in self._asked) and _FIGURE.search(passage.text))
        neighbours = self._matches.neighbours
        return page | {
            "coverage": self.coverage.get(passage.id, 0),
            "concepts_held": self._matches.together([passage.id]),
            "with_lead_in": self._matches.together(lead_in),
            "neighbours": sum(passage.id in near for near in neighbours) / max(1, len(neighbours)),
            "field_asked": self._share_asked(passage.field),
            "summary_for_task": is_summary and self._query.asks_how,
            "summary_of_match": page["page_best"] if is_summary and not self._measured else 0,
            "description": passage.part == "Description",
            "response": passage.part == "Response",
            "error": passage.part == "Errors",
            "depth": max(0, passage.depth - 1),
            "continues": passage.position > 0,
            "shared": " " in passage.operations,
            "length": math.log1p(len(passage.text)) / 2,
            "figure": figure,
            "measured": bool(figure and self._measured and self._measured.search(passage.text)),
        }

    def _share_asked(self, name: str) -> float:
        words = _words(name)
        return sum(word in self._asked for word in words) / len(words) if words else 0


@lru_cache(maxsize=20_000)
def _words(name: str) -> tuple[str, ...]:
    return stems(split_name(name))
