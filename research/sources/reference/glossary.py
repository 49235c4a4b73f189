"""The everyday words for the API's best-known operations, settings and errors, and which a query uses.

Each file in `glossaries/` has a table for each service. A key lists names from the API: an operation, a
field, an `Operation.Field`, or a name that only the prose has. Its value is the words of people who need
them and don't know the name. It is read as a bag of words. Editing it needs no new index.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from research.sources.reference.query import SYNONYM, Held, Query, words_of
from research.text.stems import stems
from research.text.word_lists import word_lists

# A word that this many entries hold is no help in choosing among them.
_COMMONPLACE = 400


@dataclass(frozen=True, eq=False)
class Entry:
    service: str
    name: str
    stems: str


@cache
def rows() -> list[tuple[str, str, str]]:
    """A service, a name from its API, and the everyday words for that."""
    return [
        (service, name, words)
        for file in sorted(Path(__file__).with_name("glossaries").glob("*.toml"))
        for service, table in word_lists(file).items()
        for key, words in table.items()
        for name in key.split()
    ]


@cache
def entries() -> list[Entry]:
    return [
        Entry(service, name, f" {' '.join(words_of(name) + words_of(words))} ")
        for service, name, words in rows()
    ]


@cache
def _by_stem() -> dict[str, list[Entry]]:
    found = defaultdict(list)
    for entry in entries():
        for word in set(entry.stems.split()):
            found[word].append(entry)
    return dict(found)


class GlossaryMatches:
    def __init__(self, query: Query) -> None:
        found: dict[Entry, Held] = defaultdict(dict)
        for place, concept in enumerate(query.concepts):
            for forms, closeness in ((concept.others, SYNONYM), (concept.own, 1.0)):
                for phrase in filter(None, map(stems, forms)):
                    sequence = f" {' '.join(phrase)} "
                    for entry in _by_stem().get(phrase[0], ()):
                        if sequence in entry.stems:
                            found[entry][place] = closeness
        holding = Counter(place for concepts in found.values() for place in concepts)
        rarity = [
            max(0.1, math.log(_COMMONPLACE / (holding[place] + 2))) if concept.kind == "word" else 0
            for place, concept in enumerate(query.concepts)
        ]
        weights = {entry: sum(rarity[at] * by for at, by in held.items()) for entry, held in found.items()}
        total = sum(rarity) or 1
        self.shares: dict[str, float] = {}
        """How much of the query each service's best entry holds, the largest share first."""
        self.names: dict[str, dict[str, Held]] = defaultdict(dict)
        """For each service, what each name's entry holds of the query, the best first."""
        for entry in sorted(found, key=lambda entry: -weights[entry]):
            self.shares.setdefault(entry.service, weights[entry] / total)
            self.names[entry.service].setdefault(entry.name, found[entry])
