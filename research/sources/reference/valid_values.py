"""Says whether a list of valid values bears on "does it support…?", so that the search can lead with it."""

import re
from dataclasses import dataclass, replace

from research.sources.reference.query import ConceptFinder, asking_part, cleaned, read_query
from research.sources.reference.service_models import VALID_VALUES
from research.text.word_lists import has_phrase, without_phrases, word_lists
from research.text.words import terms

_VERSIONED = re.compile(r"\b([a-z][a-z.]*?[a-z])[ -]?v?(\d+(?:\.\d+)*)(?:\.x)?\b", re.I | re.A)


@dataclass(frozen=True)
class Verdict:
    field: str
    value: str
    """As the list spells it or, if it is not there, as the question does."""
    listed: bool
    settles: bool = True
    """False when the question asks about more than the list can tell."""


def asks_for_support(question: str) -> bool:
    return has_phrase(asking_part(cleaned(question)), word_lists(__file__)["asks_for_support"])


def verdict(question: str, page: str, passage: str) -> Verdict | None:
    """None unless the passage ends in a whole list, of the kind of thing that the question asks about."""
    field = passage.partition(": ")[0]
    values = _values_at_end(passage)
    if not (field.isidentifier() and values and asks_for_support(question)):
        return None
    subject = without_phrases(asking_part(cleaned(question)), word_lists(__file__)["asks_for_support"])
    asked = " ".join(subject.split())
    judged = _by_version(asked, field, values) or _by_name(asked, field, values)
    if not judged:
        return None
    rest = [c for c in read_query(asked.replace(judged[0], " ")).concepts if c.kind != "measure"]
    service = next((concept for concept in rest if concept.services), None)
    rest = [concept for concept in rest if concept is not service]
    held = len(ConceptFinder(rest).held_in(f"{page} {passage}"))
    return replace(judged[1], settles=held == len(rest)) if 2 * held >= len(rest) else None


def _values_at_end(passage: str) -> list[str]:
    """It is empty unless the passage ends in a list of several values, each of one word."""
    _, has_list, listed = passage.rpartition(VALID_VALUES)
    values = listed.removesuffix(".").split(", ")
    is_whole = has_list and listed.endswith(".") and not any(" " in value for value in values)
    return values if is_whole and len(values) > 1 else []


def _by_version(asked: str, field: str, values: list[str]) -> tuple[str, Verdict] | None:
    """If the list has any version of the thing asked about, it shows whether this version is supported."""
    known = [(value, *_versioned(found)) for value in values if (found := _VERSIONED.fullmatch(value))]
    for found in _VERSIONED.finditer(asked):
        name, version = _versioned(found)
        versions = [(value, number) for value, family, number in known if _is_name_of(name, family)]
        if versions and not any(concept.kind == "service" for concept in read_query(found[0]).concepts):
            same = [value for value, number in versions if f"{number}.".startswith(f"{version}.")]
            return found[0], Verdict(field, same[-1] if same else found[0], bool(same))
    return None


def _is_name_of(name: str, family: str) -> bool:
    """People write Node for nodejs, and .NET for dotnet."""
    return name == family or (len(name) > 2 and (family.startswith(name) or family.endswith(name)))


def _by_name(asked: str, field: str, values: list[str]) -> tuple[str, Verdict] | None:
    known = {"".join(terms(value)): value for value in values}
    known |= {_versioned(found)[0]: value for value in values if (found := _VERSIONED.fullmatch(value))}
    words = list(re.finditer(r"[A-Za-z0-9]+", asked))
    concepts = read_query(asked).of_kind("word")
    subjects = {term for concept in concepts for term in terms(concept.own[0])}
    for length in (3, 2, 1):
        for first, last in zip(words, words[length - 1 :], strict=False):
            written = asked[first.start() : last.end()]
            if (value := known.get("".join(terms(written)))) and subjects.intersection(terms(written)):
                return written, Verdict(field, value, True)
    # That a word is missing means something only if the question names the field too.
    in_name = ConceptFinder(concepts).held_in(field)
    others = [concept.written for place, concept in enumerate(concepts) if in_name.get(place) != 1]
    if len(others) == 1 < len(concepts) and not others[0].islower() and others[0].isascii():
        return others[0], Verdict(field, others[0], False)
    return None


def _versioned(found: re.Match[str]) -> tuple[str, str]:
    return found[1].lower().replace(".", ""), found[2]
