"""Reads a question as the services it is about and the ideas that an answer should hold."""

import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from research.sources.reference.stems import searchable, split_name, stem, stems
from research.sources.reference.vocabulary import Phrase, Services, squashed, vocabulary
from research.words import terms

MAX_CHARACTERS = 2_000
MAX_IDEAS = 16
_LONGEST_PHRASE = 4
_BRANDS = ("aws", "amazon")
_LATIN_WORD = re.compile(r"[A-Za-z0-9]+")


@dataclass(frozen=True)
class Idea:
    """A word or phrase of the question, and the ways that a passage may put it."""

    written: str
    own: tuple[str, ...]
    others: tuple[str, ...] = ()
    kind: Literal["word", "measure", "service"] = "word"
    services: Services = ()
    """The services that it names, whole or by one of their products."""


@dataclass(frozen=True)
class Query:
    ideas: tuple[Idea, ...]
    hinted: tuple[Services, ...]
    says_aws: bool

    @property
    def named(self) -> list[Services]:
        return [idea.services for idea in self.ideas if idea.services]

    @property
    def wants_figure(self) -> bool:
        return any(idea.kind == "measure" for idea in self.ideas)


class Wording:
    """A text, ready to be asked which phrases it holds."""

    def __init__(self, text: str) -> None:
        self._stems = f" {' '.join(stems(searchable(text)))} "

    def holds(self, phrases: Sequence[str]) -> bool:
        return any(f" {' '.join(stems(phrase))} " in self._stems for phrase in phrases)


def read_query(text: str) -> Query:
    text = unicodedata.normalize("NFKC", text[:MAX_CHARACTERS])
    words = terms(text)
    # The first word's capital letter says nothing, unless the question is no sentence.
    spelled = {word.lower(): word for word in _LATIN_WORD.findall(text) if not word.islower()}
    ideas = {idea.own: idea for idea in _ideas(words, spelled)}
    hints = vocabulary().hints | {name: vocabulary().names[name] for name in _everyday_names()}
    hinted = [hints[name] for start in range(len(words)) for name in _runs(words, start) if name in hints]
    says_aws = any(word in _BRANDS for word in words)
    return Query(tuple(ideas.values())[:MAX_IDEAS], tuple(dict.fromkeys(hinted)), says_aws)


def _everyday_names() -> frozenset[str]:
    return vocabulary().everyday & vocabulary().names.keys()


def _ideas(words: list[str], spelled: dict[str, str]) -> Iterator[Idea]:
    start = 0
    while start < len(words):
        idea, length = max(
            _name_at(words, start, spelled), _wording_at(words, start, spelled), key=lambda found: found[1]
        )
        if idea:
            yield idea
        start += length


def _runs(words: list[str], start: int) -> list[str]:
    """The next word, the next two as one, and so on."""
    ends = range(start + 1, min(start + _LONGEST_PHRASE, len(words)) + 1)
    return [squashed("".join(words[start:end])) for end in ends]


def _name_at(words: list[str], start: int, spelled: dict[str, str]) -> tuple[Idea | None, int]:
    known = vocabulary()
    for length, name in reversed(list(enumerate(_runs(words, start), 1))):
        run = words[start : start + length]
        # "a MP" and "e c s" are no names, though their letters run together into one.
        if length > 1 and (len(name) <= 3 or run[-1] in known.filler):
            continue
        written = " ".join(spelled.get(word, word) for word in run)
        if name in known.products:
            others = known.synonyms.get(stems(written), ())
            return Idea(written, (written,), others, "word", known.products[name]), length
        branded = start > 0 and words[start - 1] in _BRANDS
        if name in known.names and (name not in known.everyday or branded or written.istitle()):
            return Idea(written, (written,), (), "service", known.names[name]), length
    return None, 0


def _wording_at(words: list[str], start: int, spelled: dict[str, str]) -> tuple[Idea | None, int]:
    known = vocabulary()
    ahead = tuple(map(stem, words[start : start + _LONGEST_PHRASE]))
    if length := _longest(ahead, known.measures):
        written = " ".join(words[start : start + length])
        return Idea(written, known.measures[ahead[:length]], (), "measure"), length
    length = _longest(ahead, known.synonyms) or 1
    if length == 1 and words[start] in known.filler:
        return None, 1
    written = " ".join(spelled.get(word, word) for word in words[start : start + length])
    own = tuple(dict.fromkeys((written, split_name(written))))
    return Idea(written, own, known.synonyms.get(ahead[:length], ())), length


def _longest(ahead: Phrase, phrases: Container[Phrase]) -> int:
    return next((length for length in range(len(ahead), 0, -1) if ahead[:length] in phrases), 0)
