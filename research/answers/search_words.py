"""Decides which words of a conversation a rule may send to a search server.

No list of masks can hold every name, so a pasted text gives only the words that the built-in reference knows.
Nor can a list of phrases recognise every mail, so a text counts as pasted unless it is plainly a typed
question. That one is sent as it is: it may ask about a product or a project that the reference never names.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from research.answers import mail_phrases
from research.sources.masking import masked
from research.sources.reference.known_words import KnownWords, is_capitalised, tokens
from research.sources.reference.query import read_query
from research.sources.reference.vocabulary import in_english, name_key, vocabulary
from research.text.words import terms

_TYPED_CHARACTERS = 300
_LONGEST_NAME = 4
_OPENERS = {"How", "What", "Why", "Which", "When", "Where", "Can", "Is", "Are", "Does", "Do"}
_GAPS = re.compile(r"\[(?:account|key|email|phone|ip)\]|[、「」『』【】]")


def is_typed(question: str) -> bool:
    """One short sentence, with no greeting, address or private data, is the user's own search phrase."""
    text = question.strip()
    if len(text) > _TYPED_CHARACTERS or len(text.splitlines()) > 1 or "://" in text:
        return False
    return len(_sentences(text)) <= 1 and not mail_phrases.GREETING.match(text) and masked(text) == text


class SearchWords:
    def __init__(self, asked: Sequence[str]) -> None:
        """`asked` has the questions of the conversation, the latest first."""
        self._pasted = [text for text in asked if not is_typed(text)]
        self._typed = {token for text in asked if text not in self._pasted for token in tokens(text)}

    @property
    def applies(self) -> bool:
        return bool(self._pasted)

    def kept(self, phrase: str) -> str:
        """What may be sent of the phrase, or nothing if that is not worth a search. It blocks."""
        if not self._pasted:
            return phrase
        known, sentences = KnownWords([phrase, *self._pasted]), []
        pieces = self._pieces_of_names(known)
        for sentence in _sentences(_readable(phrase)):
            words = [
                token
                for token, is_known in _judged(sentence, known)
                if token in self._typed or (is_known and token.lower() not in pieces)
            ]
            sentences += [" ".join(words) + (sentence[-1] if sentence[-1] in ".?" else "")] if words else []
        kept = " ".join(sentences)
        return kept if read_query(kept).concepts else ""

    def _pieces_of_names(self, known: KnownWords) -> set[str]:
        """Words that are only inside hosts, paths and the like, which a rewording may have cut up."""
        alone = {token.lower() for token in self._pasted_tokens}
        joined = (token for token in self._pasted_tokens if not (token.isalnum() or known.has(token)))
        pieces = {word for token in joined for word in terms(token)} - alone
        # A service that only an ARN names is still what the text is about.
        services = vocabulary().names.keys() - vocabulary().everyday - vocabulary().namesakes
        return {word for word in pieces if name_key(word) not in services}

    @cached_property
    def _pasted_tokens(self) -> set[str]:
        return {token for text in self._pasted for token in tokens(_readable(text))}


def _sentences(text: str) -> list[str]:
    parts = (each.strip() for line in text.splitlines() for each in mail_phrases.SENTENCE_END.split(line))
    return [each for each in parts if each]


def _readable(text: str) -> str:
    """Japanese words that the reference knows are put into English, as its own search does."""
    plain = _GAPS.sub(" ", masked(unicodedata.normalize("NFKC", text)))
    return in_english(plain)[0].replace("。", ". ")


def _judged(sentence: str, known: KnownWords) -> list[tuple[str, bool]]:
    """Each token, and whether it may be sent. Mark and Example are words too, so a capital needs a reason."""
    found = tokens(sentence)
    passes = [
        known.has_proper_noun(token) if is_capitalised(token) else token.isascii() and known.has(token)
        for token in found
    ]
    for start in range(len(found)):
        for end in range(start + 1, min(start + _LONGEST_NAME, len(found)) + 1):
            if known.has_name(found[start:end]):
                passes[start:end] = [True] * (end - start)
    for at, (first, second) in enumerate(pairwise(found)):
        is_feature = first[0].isupper() and is_capitalised(second) and known.has_pair(first, second)
        is_version = second[0].isdecimal() and first.isalpha() and known.has(first.lower() + second)
        if is_feature or is_version:
            passes[at : at + 2] = True, True
    if found and found[0] in _OPENERS:
        passes[0] = True
    for at, (first, second) in enumerate(pairwise(found)):
        # Kendra is a service, but Kendra Smith is not.
        if name_key(first) in vocabulary().namesakes and is_capitalised(second) and not passes[at + 1]:
            passes[at] = known.has(second.lower())
    return list(zip(found, passes, strict=True))
