"""The sentences that we put around an answer, looked up by id in labels.toml.

gettext would need a build step for its compiled catalogues, and keeps each language in a file of its own.
Here the two wordings of a sentence stand side by side, so whoever changes one sees the other.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from research.text.word_lists import word_lists

Language = Literal["en", "ja"]


class Label(Struct, frozen=True):
    """One of our sentences with its values filled in. Events store it, so it can be translated later."""

    id: str
    english: str
    values: dict[str, str | int] = {}

    def __str__(self) -> str:
        return self.english

    def text(self, language: Language) -> str:
        if language == "en":
            return self.english
        try:
            return catalogue()[self.id][language].format_map(self.values)
        except KeyError:
            # Another version stored it, with an id or values that this version does not have.
            return self.english


Reason = Label | str
"""Why a run ended as it did. A plain string, such as a provider's error, has no translation."""


def label(label_id: str, /, **values: str | int) -> Label:
    wordings = catalogue()[label_id]
    form = "en_one" if values.get("count") == 1 else "en"
    return Label(label_id, wordings[form].format_map(values), values)


def joined(sentences: Iterable[Reason], language: Language) -> str:
    text = ""
    for sentence in sentences:
        # Japanese puts no space after its full stop.
        if text and not (language == "ja" and text.endswith("。")):
            text += " "
        text += sentence if isinstance(sentence, str) else sentence.text(language)
    return text


def language_of(*texts: str) -> Language:
    """Japanese if any of the texts is."""
    # Events import this module, and `record` should not wait for that module's patterns to compile.
    from research.text.words import is_japanese

    return "ja" if any(map(is_japanese, texts)) else "en"


def catalogue() -> dict[str, dict[str, str]]:
    """The wordings of each id, by language."""
    return word_lists(__file__)
