"""Reads a question as the services that it is about and the concepts that an answer should hold.

`ConceptFinder` then finds those concepts in a passage.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Literal

from research.sources.full_text import singular_acronyms, split_name, unversioned, word_stems
from research.sources.reference.vocabulary import Phrase, Services, in_english, name_key, vocabulary
from research.text.sentences import sentences
from research.text.stems import stem, stems
from research.text.word_lists import has_phrase, opens_with, word_lists
from research.text.words import is_japanese, terms

Kind = Literal["word", "measure", "service"]

SYNONYM = 0.7
"""How much another word for a concept counts, beside the asker's own."""

Held = dict[int, float]
"""How closely each concept is held, by its place in the query."""


MAX_CONCEPTS = 22
# A question with this many concepts is taken to tell a story.
_STORY_CONCEPTS = 7
_LONGEST_BARE_NAME = 20
_LONGEST_NAME = 5
_LONGEST_PHRASE = 9
_BRANDS = ("aws", "amazon")
_FARTHEST_PARTICLE = 5
_WORD = re.compile(r"[^\W_]+")
# A word that is surely written in camel case or as a constant, and so suggests a question about an API.
_API_NAME = re.compile(r"\b[A-Za-z][a-z0-9]{2,20}(?:[A-Z][a-z0-9]{2,20}){1,8}\b|\b[A-Z]{2,20}_[A-Z_]+", re.A)
# A name from the API, as the API itself, the SDKs or the CLI would spell it.
_IDENTIFIER = re.compile(
    r"[A-Za-z][a-z0-9]+[A-Z]\w*|[A-Z]{2,}[a-z]{2}\w*|[A-Za-z]+(?:[-_][A-Za-z0-9]+)+", re.A
)
# A capitalised word that ends a clause, such as the Go of "does it support Go?".
_PROPER_NAME = re.compile(r"(?<=[a-z] )(?!Amazon)[A-Z][a-z]+(?=[?,.]|$)", re.A)
_MOST_CHARACTERS = 2_000
# What no documentation could hold: masked values, ids, addresses, dates and regions.
_NOISE = re.compile(
    r"""
      \[(?:account|key|email|phone|ip)\]
    | \barn:[\w-]*:[^\s"',]* | \b[a-z][a-z0-9]{1,9}://[^\s"',]* | \b[\w.+-]{1,64}@[\w-]+\.[\w.]+
    | \b(?:extended\ )?(?:request|host)\ ?-?id\W{1,3}[\w/+=-]{8,}
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b | \b[a-z]{1,12}-[0-9a-f]{8,17}\b
    | \b\d{4}-?\d{4}-?\d{4}\b | \b(?=[a-z]*\d[a-z]*\d[a-z]*\d)[a-z\d]{16,}\b
    | \b\d{1,3}(?:\.\d{1,3}){3}\b | \b\d{4}-\d\d-\d\d(?:T[\d:.]+Z?)? | \b[a-z]{2}-[a-z]{4,9}-\d[a-z]?\b
    # What the SDKs wrap around every error.
    | \bbotocore\.\w+\.(?:ClientError)? | \ban\ error\ occurred\b | \bwhen\ calling\ the\b
    | (?<=\w)\ operation(?=:|\ \()
    | \(reached\ max\ retries:\ \d+\) | \b(?:status\ ?code:\ \d+|error\ code:|service:|proxy:\ null)
    | \btraceback\ \(most\ recent\ call\ last\) | \bresource\ handler\ returned\ message\b
    """,
    re.I | re.X | re.A,
)


@dataclass(frozen=True)
class Concept:
    """A word or phrase of the question, and the ways that a passage may put it."""

    written: str
    own: tuple[str, ...]
    """The asker's own spellings of it."""
    others: tuple[str, ...] = ()
    """Its synonyms."""
    kind: Kind = "word"
    services: Services = ()
    """The services that it names, whole or by one of their products."""
    asked: bool = True
    """False when it is only in what leads up to the question."""

    @property
    def forms(self) -> tuple[str, ...]:
        return self.own + self.others


@dataclass(frozen=True)
class Query:
    concepts: tuple[Concept, ...]
    hints: tuple[str, ...]
    """Its words that suggest a service, as keys of the vocabulary's hints."""
    identifiers: frozenset[str]
    """What may be names from the API, in lower case and without separators."""
    stems: tuple[str, ...]
    """The stems of all its words in order, by which a pasted message is recognised in a passage."""
    asks_how: bool
    asks_what: bool
    about_aws: int
    """How surely it is about AWS: 3 or more for a name that only AWS uses, and 0 if no word suggests it."""

    @property
    def named(self) -> list[Services]:
        return [concept.services for concept in self.concepts if concept.services]

    @property
    def hinted(self) -> list[Services]:
        return [vocabulary().hints[hint] for hint in self.hints]

    @property
    def is_brief(self) -> bool:
        """Whether it only asks, with no story that leads up to the question."""
        return all(concept.asked for concept in self.concepts)

    @cached_property
    def wanted_stems(self) -> frozenset[str]:
        """The stems of every form of its concepts."""
        return frozenset(stems(" ".join(form for concept in self.concepts for form in concept.forms)))

    def names_error(self, name: str) -> bool:
        """A message and the reference often differ in the ending of an error's name."""
        return _without_error_ending(name.lower()) in map(_without_error_ending, self.identifiers)

    def of_kind(self, kind: Kind) -> list[Concept]:
        return [concept for concept in self.concepts if concept.kind == kind]


@lru_cache(maxsize=256)
def read_query(question: str) -> Query:
    text = cleaned(question)
    words, found = _read(text)
    asked = {concept.own[0] for concept in _read(asking_part(text))[1]}
    concepts = tuple(replace(concept, asked=concept.own[0] in asked) for concept in found)
    if len(concepts) > MAX_CONCEPTS:
        kept = sorted(concepts, key=_precedence)[:MAX_CONCEPTS]
        concepts = tuple(concept for concept in concepts if concept in kept)
    sequences = list(
        dict.fromkeys(sequence for start in range(len(words)) for sequence in _sequences(words, start))
    )
    names = _IDENTIFIER.findall(text) + _operations_called(question)
    return Query(
        concepts,
        tuple(sequence for sequence in sequences if sequence in vocabulary().hints),
        frozenset("".join(terms(name)) for name in names),
        stems(text),
        has_phrase(text, word_lists(__file__)["asks_how"]),
        _asks_what(text),
        _about_aws(text, concepts, sequences),
    )


def cleaned(text: str) -> str:
    """The text without its noise. A long one keeps only its start and its end, which is where people ask."""
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]}\n{text[-_MOST_CHARACTERS // 2 :]}"
    return _NOISE.sub(" ", unicodedata.normalize("NFKC", text).replace("’", "'"))


def asking_part(text: str) -> str:
    """The sentences that ask for something, or the whole text if none does."""
    return " ".join(filter(_asks, sentences(text, in_quotes=True))) or text


def _asks(sentence: str) -> bool:
    lists = word_lists(__file__)
    return (
        "?" in sentence
        or opens_with(sentence, lists["question_openings"])
        or has_phrase(sentence, lists["requests"])
    )


def _asks_what(text: str) -> bool:
    """Whether it asks what something is, as a name on its own does too."""
    name = text.removesuffix("?")
    if name.isascii() and len(name) <= _LONGEST_BARE_NAME and name.replace(" ", "").isalnum():
        return True
    lists = word_lists(__file__)
    return opens_with(text, lists["asks_what_openings"]) or has_phrase(text, lists["asks_what"])


def _operations_called(question: str) -> list[str]:
    """The operations that a pasted error names. Elsewhere, a name such as Query looks like any word."""
    named = (rest.partition(" operation")[0] for rest in question.split("calling the ")[1:])
    return [name for name in named if name.isalnum()]


def _without_error_ending(name: str) -> str:
    endings = (ending for ending in ("exception", "fault", "error") if name.endswith(ending))
    return name.removesuffix(next(endings, ""))


def _read(text: str) -> tuple[list[str], list[Concept]]:
    # Cut at its apostrophe, a word such as "doesn't" would be searched for as "doesn".
    text = " ".join(word for word in text.split() if "n't" not in word)
    text, japanese = in_english(singular_acronyms(text))
    words = _with_phrasal_verbs_joined(_WORD.findall(text.casefold()))
    spelled = {word.lower(): word for word in _WORD.findall(text) if not word.islower()}
    concepts: dict[Phrase, Concept] = {}
    # In "support Go", a capital makes a name of a word that is otherwise filler.
    proper = {word.lower() for word in _PROPER_NAME.findall(text)}
    for concept in _concepts(words, spelled, proper):
        if original := japanese.get(concept.written.lower()):
            concept = replace(concept, written=original, own=tuple(dict.fromkeys((*concept.own, original))))
        concepts.setdefault(stems(" ".join(concept.own)), concept)
    return words, list(concepts.values())


def _precedence(concept: Concept) -> tuple[bool, ...]:
    """Sorts first the concepts that are kept when a question has too many."""
    word = concept.own[0]
    return not concept.services, not word.isascii(), not concept.asked, word.isdecimal(), word.islower()


def _about_aws(text: str, concepts: Sequence[Concept], sequences: Sequence[str]) -> int:
    known = vocabulary()
    names = {name_key(concept.own[0]): concept.own[0] for concept in concepts if concept.services}
    if "aws" in sequences or not all(_is_homonym(name, written) for name, written in names.items()):
        return 3
    if known.elsewhere.intersection(sequences):
        return 0
    if names and is_japanese(text):
        return 3
    signs = sum(1 if written.islower() and " " not in written else 2 for written in names.values())
    if any(name_key(word) not in names for word in _API_NAME.findall(text)):
        signs += 2
    for sequence in set(sequences) - names.keys():
        if sequence in known.hints:
            signs += 1 if sequence in known.homonyms else 2
        elif sequence in known.jargon:
            signs += 1
    # One word of the trade may be chance in a short question, but a long story that has one is about AWS.
    return signs + 2 if signs and len(concepts) >= _STORY_CONCEPTS else signs


def _is_homonym(name: str, written: str) -> bool:
    known = vocabulary()
    return name in known.namesakes or name in known.everyday or (name in known.homonyms and written.islower())


def _with_phrasal_verbs_joined(words: list[str]) -> list[str]:
    """ "Log a user out" becomes "log out a user"."""
    for place, particle in enumerate(words):
        if particle in word_lists(__file__)["particles"]:
            for start in range(place - 1, max(-1, place - 1 - _FARTHEST_PARTICLE), -1):
                if (stem(words[start]), stem(particle)) in vocabulary().synonyms:
                    words.insert(start + 1, words.pop(place))
                    break
    return words


def _concepts(words: list[str], spelled: dict[str, str], proper: set[str]) -> Iterator[Concept]:
    start = 0
    while start < len(words):
        readings = _name_at(words, start, spelled), _phrase_at(words, start, spelled)
        concept, length = max(readings, key=lambda reading: reading[1])
        if concept:
            yield concept
        elif words[start] in proper:
            name = words[start].title()
            yield Concept(name, (name,))
        start += length


def _sequences(words: list[str], start: int) -> list[str]:
    """The word at `start`, that word and the next joined, and so on, each as a key of the vocabulary."""
    ends = range(start + 1, min(start + _LONGEST_NAME, len(words)) + 1)
    return [name_key("".join(words[start:end])) for end in ends]


def _name_at(words: list[str], start: int, spelled: dict[str, str]) -> tuple[Concept | None, int]:
    known = vocabulary()
    for length, name in reversed(list(enumerate(_sequences(words, start), 1))):
        sequence = words[start : start + length]
        # "a MP" and "lambda's" are no names, though their letters spell one.
        if length > 1 and (len(name) <= 3 or (len(sequence[-1]) == 1 and sequence[-1] in known.filler)):
            continue
        written = _written(sequence, spelled)
        if name in known.products:
            others = known.synonyms.get(stems(written), ())
            return Concept(written, (written,), others, "word", known.products[name]), length
        marked = start > 0 and (words[start - 1] in _BRANDS or not written.islower())
        if name in known.names and (marked or name not in known.everyday):
            return Concept(written, (written,), (), "service", known.names[name]), length
    return None, 0


def _phrase_at(words: list[str], start: int, spelled: dict[str, str]) -> tuple[Concept | None, int]:
    known = vocabulary()
    ahead = tuple(map(stem, words[start : start + _LONGEST_PHRASE]))
    if length := _longest(ahead, known.measures):
        written = _written(words[start : start + length], {})
        return Concept(written, known.measures[ahead[:length]], (), "measure"), length
    if length := _longest(ahead, known.filler_phrases):
        return None, length
    length = _longest(ahead, known.synonyms) or 1
    if length == 1 and (words[start] in known.filler or len(words[start]) == 1):
        return None, 1
    written = _written(words[start : start + length], spelled)
    # Lists of valid values are found by the "gp" of "gp4", whether they have that one or not.
    family = tuple(unversioned(written).split())
    own = tuple(dict.fromkeys((written, split_name(written))))
    return Concept(written, own, known.synonyms.get(ahead[:length], family)), length


def _written(sequence: Sequence[str], spelled: dict[str, str]) -> str:
    return " ".join(spelled.get(word, word) for word in sequence)


def _longest(ahead: Phrase, phrases: Container[Phrase]) -> int:
    return next((length for length in range(len(ahead), 0, -1) if ahead[:length] in phrases), 0)


class ConceptFinder:
    def __init__(self, concepts: Sequence[Concept]) -> None:
        self._by_first: dict[str, list[tuple[Phrase, int, float]]] = defaultdict(list)
        self._held: dict[str, Held] = {}
        for place, concept in enumerate(concepts):
            forms = dict.fromkeys(map(stems, concept.others), SYNONYM)
            forms |= dict.fromkeys(map(stems, concept.own), 1)
            for phrase in filter(None, forms):
                self._by_first[phrase[0]].append((phrase, place, forms[phrase]))

    def mentions(self, words: Phrase) -> list[tuple[int, int, float]]:
        """For each mention in these stems: its position, the concept's place and its closeness."""
        by_first = self._by_first
        return [
            (position, concept, closeness)
            for position, word in enumerate(words)
            if word in by_first
            for phrase, concept, closeness in by_first[word]
            if words[position : position + len(phrase)] == phrase
        ]

    def held_in(self, text: str) -> Held:
        if text not in self._held:
            found = self._held[text] = {}
            for _, concept, closeness in self.mentions(words_of(text)):
                found[concept] = max(closeness, found.get(concept, 0))
        return self._held[text]


@lru_cache(maxsize=5_000)
def words_of(text: str) -> Phrase:
    return tuple(chain.from_iterable(map(word_stems, text.split())))


def together(first: Held, second: Held) -> Held:
    """The concepts that either holds, each as closely as the better of the two does."""
    found = dict(first)
    for concept, closeness in second.items():
        if closeness > found.get(concept, 0):
            found[concept] = closeness
    return found
