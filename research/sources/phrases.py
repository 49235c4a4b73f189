"""Finds the phrases of a list in a text, whether they are English or Japanese."""

import re
from collections.abc import Sequence
from functools import cache

from research.text.word_lists import any_of, word_lists


class PhraseList:
    """The phrases are plain text, and an English one matches only as whole words, in any letter case.

    A Japanese one matches anywhere, since Japanese has no spaces between its words.
    """

    def __init__(self, phrases: Sequence[str]) -> None:
        choices = []
        if english := [phrase for phrase in phrases if phrase.isascii()]:
            choices.append(rf"\b{any_of(english)}\b")
        if japanese := [phrase for phrase in phrases if not phrase.isascii()]:
            choices.append(any_of(japanese))
        self._pattern = re.compile("|".join(choices), re.IGNORECASE | re.ASCII)

    def found_in(self, text: str) -> bool:
        return bool(self._pattern.search(text))

    def opens(self, text: str) -> bool:
        """Whether the text begins with one of the phrases, after any punctuation."""
        start = next((place for place, character in enumerate(text) if character.isalnum()), 0)
        return bool(self._pattern.match(text[start:]))

    def removed_from(self, text: str) -> str:
        """The text with a space in place of each phrase."""
        return self._pattern.sub(" ", text)


@cache
def phrase_list(module_file: str, name: str) -> PhraseList:
    """The list of this name in the TOML file beside a module."""
    return PhraseList(word_lists(module_file)[name])
