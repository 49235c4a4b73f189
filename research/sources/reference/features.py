"""Measures the features by which passages are reranked. `weights.py` says what each counts for."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from research.sources.full_text import split_name
from research.sources.reference.query import ConceptFinder, Held, Query, together, words_of
from research.sources.reference.service_models import DEFINITION, MOST_ITEMS
from research.sources.reference.store import IndexedPassage, Operation
from research.sources.reference.weights import Features
from research.text.figures import figures_in
from research.text.stems import stems
from research.text.word_lists import word_lists

# A name from the API inside prose, or the first part of a dotted one such as `stickiness.enabled`.
_NAME = re.compile(r"\b(?:[A-Za-z][a-z]*[A-Z_]\w+|[a-z]+(?=\.[a-z]))")
_OPENING_WORDS = 14
# How many characters may stand between a word such as "maximum" and its figure.
_FIGURE_DISTANCE = 20


class Measurement:
    """The kind of figure that a query asks for, such as a number of seconds or a maximum."""

    def __init__(self, query: Query) -> None:
        words = (word for concept in query.of_kind("measure") for word in concept.own)
        self.units = tuple(word.lower().removesuffix("s") for word in words)
        """It is empty if the query asks for no figure."""

    def found_in(self, text: str) -> bool:
        return bool(self.units) and any(self._fits(*around) for around in _around_figures(text))

    def _fits(self, before: str, after: str) -> bool:
        if after.lstrip(" -()").startswith(self.units):
            return True
        if any(unit in before[-_FIGURE_DISTANCE - len(unit) :] for unit in self.units):
            return True
        # A range gives a maximum without using the word.
        is_range = before.endswith(("between ", "from ")) and after.startswith((" and ", " to "))
        return is_range and "maximum" in self.units


@lru_cache(maxsize=5_000)
def _around_figures(text: str) -> list[tuple[str, str]]:
    """The text before and after each figure, in lower case. Digits inside a name, as in SHA-256, are none."""
    return [
        (
            text[max(0, each.start - 2 * _FIGURE_DISTANCE) : each.start].lower(),
            text[each.end : each.end + _FIGURE_DISTANCE].lower(),
        )
        for each in figures_in(text, spelled=True)
        if not each.in_name and not text.endswith(("-", "_"), 0, each.start)
    ]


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
        self._measurement = Measurement(query)
        lists = word_lists(__file__)
        self._asks_of_a_call = query.identifiers or set(lists["about_a_call"]) & set(query.stems)
        self._undoing = tuple(lists["undoing"])
        self._reading = tuple(lists["reading"])
        self._identifying = tuple(lists["identifying"])

    def page(self, operation: Operation) -> Features:
        verb, *things = _words(operation.name) or [""]
        return {
            "name_coverage": self._cover(self._finder.held_in(operation.name)),
            "page_gloss": self._cover(self._glossed.get(operation.name, {})),
            "operation_named": operation.name.lower() in self._query.identifiers,
            "unasked_words": min(4, sum(word not in self._asked for word in things)),
            "undoes_unasked": verb not in self._asked and operation.name.startswith(self._undoing),
            "reads_unasked": verb not in self._asked and operation.name.startswith(self._reading),
            "overview": not operation.name,
            "has_example": operation.has_example,
        }

    def passage(self, passage: IndexedPassage, operation: Operation, summary: str) -> Features:
        text = passage.text
        held_in = self._finder.held_in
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
        defined = DEFINITION.match(text) if passage.field else None
        field = defined[1] if defined else passage.field
        subjects = (f"{operation.name}.{field}", field) if field else [operation.name]
        gloss = next((self._glossed[name] for name in subjects if name in self._glossed), {})
        mentioned = [self._glossed[name] for name in _names_in(text) if name in self._glossed]
        best_gloss = max((gloss, *mentioned), key=self._cover)
        # Two kinds of figure pass for a quota but are none: how many results one List call returns, and the
        # length of a list field that the question is not about.
        is_paging = operation.name.startswith("List") and not self._asks_of_a_call
        counted = text if held_in(field) or gloss else text.partition(MOST_ITEMS)[0]
        wants_figure = self._measurement.units or "default" in self._asked
        figure = bool(wants_figure and not is_paging and _around_figures(counted))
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
            "identifies": field.endswith(self._identifying),
            "switch": passage.type == "boolean",
            "structure": passage.type in ("structure", "list"),
            "figure": figure,
            "measured": figure and self._measurement.found_in(counted),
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
