"""Reads a question as the services it is about and the concepts that an answer should hold."""

import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from research.run.text import terms
from research.sources.full_text import searchable, split_name, stem, stems
from research.sources.reference.vocabulary import Phrase, Services, name_key, vocabulary

Kind = Literal["word", "measure", "service"]

MAX_CHARACTERS = 2_000
MAX_CONCEPTS = 12
_LONGEST_NAME = 5
_LONGEST_PHRASE = 9
_BRANDS = ("aws", "amazon")
_PARTICLES = ("out", "off", "back", "up", "from")
_FARTHEST_PARTICLE = 5
_ASKS_HOW = re.compile(r"\bhow (do|can|to|would|should)\b|\bway to\b|方法", re.I)
_ASKS_PRICE = re.compile(r"\bhow much (?:does|do|will|would)( .{1,80}? )cost\b", re.I)
_ASKS_TO_COMPARE = re.compile(r"^compare\b|\bdifferences? between\b|\b(vs|versus)\b", re.I)
_LATIN_WORD = re.compile(r"[A-Za-z0-9]+")
_API_NAME = re.compile(r"\b(?:[A-Z][a-z0-9]{2,20}){2,9}\b")
_NEGATION = re.compile(r"\w+n['’]t\b")
# Hiragana mostly spells grammar, and a change between katakana and kanji ends a word.
_JAPANESE_BREAK = re.compile(r"[ぁ-ゟ]+|(?<=[ァ-ー])(?=[一-鿿])|(?<=[一-鿿])(?=[ァ-ー])")


@dataclass(frozen=True)
class Concept:
    """A word or phrase of the question, and the ways that a passage may put it."""

    written: str
    own: tuple[str, ...]
    others: tuple[str, ...] = ()
    kind: Kind = "word"
    services: Services = ()
    """The services that it names, whole or by one of their products."""


@dataclass(frozen=True)
class Query:
    concepts: tuple[Concept, ...]
    hinted: tuple[Services, ...]
    asks_how: bool
    about_aws: int
    """How surely: 3 or more for a name that only AWS uses, 0 when no word suggests it."""

    @property
    def named(self) -> list[Services]:
        return [concept.services for concept in self.concepts if concept.services]

    def of_kind(self, kind: Kind) -> list[Concept]:
        return [concept for concept in self.concepts if concept.kind == kind]


class StemmedText:
    """A text, ready to be asked which phrases it holds."""

    def __init__(self, text: str) -> None:
        self._stems = f" {' '.join(stems(searchable(text)))} "

    def holds(self, phrases: Sequence[str]) -> bool:
        return any(f" {' '.join(stems(phrase))} " in self._stems for phrase in phrases)


def read_query(text: str) -> Query:
    text = unicodedata.normalize("NFKC", text[:MAX_CHARACTERS])
    text = _ASKS_PRICE.sub(r"how much money\1cost", _ASKS_TO_COMPARE.sub("", text))
    words = _with_phrasal_verbs_joined(terms(_JAPANESE_BREAK.sub(" ", _NEGATION.sub("", text))))
    spelled = {word.lower(): word for word in _LATIN_WORD.findall(text) if not word.islower()}
    concepts = tuple({concept.own: concept for concept in _concepts(words, spelled)}.values())
    if len(concepts) > MAX_CONCEPTS:
        kept = sorted(concepts, key=lambda concept: not concept.services)[:MAX_CONCEPTS]
        concepts = tuple(concept for concept in concepts if concept in kept)
    runs = list(dict.fromkeys(run for start in range(len(words)) for run in _runs(words, start)))
    hinted = tuple(vocabulary().hints[run] for run in runs if run in vocabulary().hints)
    return Query(concepts, hinted, bool(_ASKS_HOW.search(text)), _about_aws(text, concepts, runs))


def _about_aws(text: str, concepts: Sequence[Concept], runs: Sequence[str]) -> int:
    known = vocabulary()
    names = {name_key(concept.written): concept.written for concept in concepts if concept.services}
    if "aws" in runs or not all(_is_homonym(name, written) for name, written in names.items()):
        return 3
    if known.elsewhere.intersection(runs):
        return 0
    signs = sum(1 if written.islower() else 2 for written in names.values())
    signs += 2 * any(name_key(word) not in names for word in _API_NAME.findall(text))
    for run in set(runs) - names.keys():
        if run in known.hints:
            signs += 1 if run in known.homonyms else 2
        elif run in known.jargon:
            signs += 1
    return signs


def _is_homonym(name: str, written: str) -> bool:
    known = vocabulary()
    return name in known.namesakes or name in known.everyday or (name in known.homonyms and written.islower())


def _with_phrasal_verbs_joined(words: list[str]) -> list[str]:
    """ "Log a user out" becomes "log out a user"."""
    for place, particle in enumerate(words):
        if particle in _PARTICLES:
            for start in range(place - 1, max(-1, place - 1 - _FARTHEST_PARTICLE), -1):
                if (stem(words[start]), stem(particle)) in vocabulary().synonyms:
                    words.insert(start + 1, words.pop(place))
                    break
    return words


def _concepts(words: list[str], spelled: dict[str, str]) -> Iterator[Concept]:
    start = 0
    while start < len(words):
        readings = _name_at(words, start, spelled), _phrase_at(words, start, spelled)
        concept, length = max(readings, key=lambda reading: reading[1])
        if concept:
            yield concept
        start += length


def _runs(words: list[str], start: int) -> list[str]:
    """The next word, the next two as one, and so on."""
    ends = range(start + 1, min(start + _LONGEST_NAME, len(words)) + 1)
    return [name_key("".join(words[start:end])) for end in ends]


def _name_at(words: list[str], start: int, spelled: dict[str, str]) -> tuple[Concept | None, int]:
    known = vocabulary()
    for length, name in reversed(list(enumerate(_runs(words, start), 1))):
        run = words[start : start + length]
        # "a MP" and "lambda's" are no names, though their letters run together into one.
        if length > 1 and (len(name) <= 3 or (len(run[-1]) == 1 and run[-1] in known.filler)):
            continue
        written = _written(run, spelled)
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
    if length == 1 and words[start] in known.filler:
        return None, 1
    written = _written(words[start : start + length], spelled)
    own = tuple(dict.fromkeys((written, split_name(written))))
    return Concept(written, own, known.synonyms.get(ahead[:length], ())), length


def _written(run: Sequence[str], spelled: dict[str, str]) -> str:
    """The words as the question had them. Japanese comes as overlapping pairs of characters."""
    text = spelled.get(run[0], run[0])
    for word in run[1:]:
        text += word[1:] if not word.isascii() and text.endswith(word[0]) else f" {spelled.get(word, word)}"
    return text


def _longest(ahead: Phrase, phrases: Container[Phrase]) -> int:
    return next((length for length in range(len(ahead), 0, -1) if ahead[:length] in phrases), 0)
