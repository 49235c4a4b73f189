"""The features by which passages are reranked."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from research.sources.full_text import split_name, stems
from research.sources.reference.query import ConceptFinder, Held, Query, together, words_of
from research.sources.reference.service_models import DEFINITION
from research.sources.reference.store import IndexedPassage, Operation
from research.sources.reference.weights import Features

_NUMBER = r"(?:(?<![\w-])\d[\d,.]*|\b(?:one|two|three|four|five|six|seven|ten))"
_FIGURE = re.compile(rf"{_NUMBER}\b")
_UNDOING = re.compile(
    "Delete|Remove|Revoke|Disable|Stop|Terminate|Cancel|Detach|Deregister|Disassociate|Untag"
)
_READING = re.compile("Describe|List|Get|BatchGet")
# The second kind is the `stickiness` of `stickiness.enabled`.
_NAME = re.compile(r"\b(?:[A-Za-z][a-z]*[A-Z_]\w+|[a-z]+(?=\.[a-z]))")
_IDENTIFYING = re.compile("(?:Id|Arn|ARN|Url|Name|Identifier|Token)$")
_LIST_LENGTH = re.compile(r"Maximum items: \d+")
_OPENING_WORDS = 14


def measurement(query: Query) -> re.Pattern[str] | None:
    """Finds the kind of figure that the query asks for, if it asks for one."""
    units = [word.removesuffix("s") for concept in query.of_kind("measure") for word in concept.own]
    unit = "|".join(map(re.escape, units))
    pattern = rf"{_NUMBER}\W{{0,2}}(?:{unit})|(?:{unit})\D{{0,20}}{_NUMBER}"
    # A range gives a maximum without the word.
    pattern += rf"|(?:between|from) {_NUMBER} (?:and|to) {_NUMBER}" * ("maximum" in units)
    return re.compile(pattern, re.I) if units else None


class FeatureExtractor:
    """Looks at one service's pages and passages with a query in mind."""

    def __init__(
        self, query: Query, finder: ConceptFinder, shares: Sequence[float], glossed: Mapping[str, Held]
    ) -> None:
        self._query = query
        self._finder = finder
        self._shares = shares
        self._glossed = glossed
        self._asked = query.wanted_stems
        self._triples = set(zip(query.stems, query.stems[1:], query.stems[2:], strict=False))
        self._measured = measurement(query)
        self._asks_of_a_call = query.identifiers or {"list", "return", "call", "page"} & set(query.stems)

    def page(self, operation: Operation) -> Features:
        verb, *things = _words(operation.name) or [""]
        return {
            "name_coverage": self._cover(self._finder.held_in(operation.name)),
            "page_gloss": self._cover(self._glossed.get(operation.name, {})),
            "operation_named": operation.name.lower() in self._query.identifiers,
            "unasked_words": min(4, sum(word not in self._asked for word in things)),
            "undoes_unasked": verb not in self._asked and bool(_UNDOING.match(operation.name)),
            "reads_unasked": verb not in self._asked and bool(_READING.match(operation.name)),
            "overview": not operation.name,
            "has_example": operation.has_example,
        }

    def passage(self, passage: IndexedPassage, operation: Operation, summary: str) -> Features:
        text, held_in = passage.text, self._finder.held_in
        words = words_of(text)
        in_text: Held = {}
        opening: Held = {}
        repeated: Held = {}
        for position, concept, closeness in self._finder.mentions(words):
            if concept in in_text:
                repeated[concept] = closeness
            in_text[concept] = max(closeness, in_text.get(concept, 0))
            if position < _OPENING_WORDS:
                opening[concept] = in_text[concept]
        whole = together(in_text, held_in(passage.field))
        with_name = together(whole, held_in(operation.name))
        field = defined[1] if passage.field and (defined := DEFINITION.match(text)) else passage.field
        subjects = (f"{operation.name}.{field}", field) if field else [operation.name]
        gloss = next((self._glossed[name] for name in subjects if name in self._glossed), {})
        mentioned = [self._glossed[name] for name in _names_in(text) if name in self._glossed]
        best_gloss = max((gloss, *mentioned), key=self._cover)
        # How many of a thing one call lists is not how many there may be, nor is the length of another list.
        is_paging = operation.name.startswith("List") and not self._asks_of_a_call
        counted = text if held_in(field) or gloss else _LIST_LENGTH.sub("", text)
        figure = not is_paging and bool(
            (self._measured or "default" in self._asked) and _FIGURE.search(counted)
        )
        triples = self._triples.intersection(zip(words, words[1:], words[2:], strict=False))
        name = _words(field)
        return {
            "coverage": self._cover(whole),
            "opening": self._cover(opening),
            "repeated": self._cover(repeated),
            "with_summary": self._cover(together(with_name, held_in(summary))),
            "with_gloss": self._cover(together(with_name, best_gloss)),
            "gloss": self._cover(best_gloss),
            "opening_gloss": self._cover({} if passage.position else gloss),
            "gloss_concepts": math.log1p(len(best_gloss)),
            "same_wording": math.log1p(len(triples)),
            "field_asked": sum(word in self._asked for word in name) / len(name) if name else 0,
            "summary_for_task": self._query.asks_how and passage.id == operation.summary,
            "response": passage.part == "Response",
            "far_down": math.log1p(passage.position),
            "length": math.log1p(len(text)) / 2,
            "identifies": bool(_IDENTIFYING.search(field)),
            "switch": passage.type == "boolean",
            "structure": passage.type in ("structure", "list"),
            "figure": figure,
            "measured": bool(figure and self._measured and self._measured.search(counted)),
        }

    def _cover(self, concepts: Held) -> float:
        covered = 0.0
        for concept, closeness in concepts.items():
            covered += self._shares[concept] * closeness
        return covered


@lru_cache(maxsize=20_000)
def _words(name: str) -> tuple[str, ...]:
    return stems(split_name(name))


@lru_cache(maxsize=5_000)
def _names_in(text: str) -> list[str]:
    return _NAME.findall(text)
