"""Loads the names, the wording and the Japanese that questions are read with, from the TOML files beside it.

Editing those files needs no new index.
"""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from research.text.stems import stems
from research.text.word_lists import word_lists
from research.text.words import terms

Phrase = tuple[str, ...]
Services = tuple[str, ...]

_FOLDER = Path(__file__).parent
# Hiragana mostly spells grammar, and a kanji that is left on its own says too little.
_NOT_A_WORD = re.compile("[ぁ-ゟ・]+|(?<![一-鿿])[一-鿿](?![一-鿿])")


class Vocabulary:
    """The TOML files explain each table. Names are keyed by `name_key`, and phrases by their stems."""

    def __init__(self, services: dict[str, Any], phrases: dict[str, Any]) -> None:
        self.products = _by_name(services["products"])
        hints = _by_name(services["hints"])
        folders = [path.name for path in files("botocore").joinpath("data").iterdir() if path.is_dir()]
        shipped = _by_name({name: name for name in folders})
        self.names = {key: shipped[key] for key in shipped.keys() - hints} | _by_name(services["names"])
        self.everyday = _names(services["everyday"])
        self.hints = {name: self.names[name] for name in self.everyday & self.names.keys()} | hints
        self.homonyms = self.everyday | _names(services["homonyms"])
        self.namesakes = _names(services["namesakes"])
        self.jargon = _names(services["jargon"])
        self.elsewhere = _names(services["elsewhere"])
        self.spellings = {key.split()[0]: _listed(written) for key, written in services["names"].items()}
        self.common = {name for named in (*self.products.values(), *hints.values()) for name in named}
        self.superseded = set(_listed(services["superseded"]))
        self.filler = set(phrases["filler"].split())
        self.filler_phrases = set(map(stems, _listed(phrases["filler_phrases"])))
        self.measures = _by_phrase(phrases["measures"])
        self.synonyms = _by_phrase(phrases["synonyms"])
        tables = (phrases["measures"], phrases["synonyms"], services["products"], services["hints"])
        self.wording = [phrases["filler"], phrases["filler_phrases"], services["jargon"]]
        """Its everyday words and phrases, as they are written."""
        self.wording += [text for table in tables for row in table.items() for text in row]


def name_key(name: str) -> str:
    """One spelling for "Step Functions", "step-function" and "stepfunctions"."""
    joined = "".join(terms(name))
    return joined.removesuffix("s") if len(joined) > 3 else joined


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary(word_lists(_FOLDER / "services.toml"), word_lists(_FOLDER / "phrases.toml"))


def _names(text: str) -> frozenset[str]:
    return frozenset(map(name_key, _listed(text)))


def _listed(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(","))


def _by_name(table: dict[str, str]) -> dict[str, Services]:
    return {name_key(name): tuple(key.split()) for key, names in table.items() for name in _listed(names)}


def _by_phrase(table: dict[str, str]) -> dict[Phrase, tuple[str, ...]]:
    found: dict[Phrase, tuple[str, ...]] = {}
    for written, meant in table.items():
        for phrase in map(stems, _listed(written)):
            found[phrase] = found.get(phrase, ()) + _listed(meant)
    return found


def in_english(text: str) -> tuple[str, dict[str, str]]:
    """Puts a question's Japanese words into English, which is all that the reference is written in.

    Returns the text, in which an unknown word stays with spaces around it, and the Japanese for each English
    word.
    """
    if text.isascii():
        return text, {}
    english, words = _japanese_dictionary()
    originals: dict[str, str] = {}

    def replaced(found: re.Match[str]) -> str:
        word = english.get(found[0], found[0])
        originals.setdefault(word.lower(), found[0])
        return f" {word} "

    return _NOT_A_WORD.sub(" ", words.sub(replaced, text)), originals


def japanese_meanings() -> set[str]:
    """The English that `in_english` can give."""
    return set(_japanese_dictionary()[0].values())


@cache
def _japanese_dictionary() -> tuple[dict[str, str], re.Pattern[str]]:
    table = word_lists(_FOLDER / "japanese.toml")
    listed = {"": table["filler"], **table["words"]}
    english = {word.strip(): meaning for meaning, words in listed.items() for word in words.split(",")}
    longer = sorted((word for word in english if len(word) > 1), key=len, reverse=True)
    single = "".join(word for word in english if len(word) == 1)
    # An unknown word is matched whole, so that ログ (log) is not found inside ブログ (blog).
    unknown = "[ァ-ヺー]+|[一-鿿]{2}"
    return english, re.compile(
        f"{'|'.join(longer)}|(?:[{single}](?={'|'.join(longer)}))|{unknown}|[{single}]"
    )
