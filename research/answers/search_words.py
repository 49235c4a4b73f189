"""Decides which words of a conversation a rule may send to a search server.

No list of masks can hold every name, so a pasted text gives only the words that the built-in reference knows.
Nor can a list of phrases recognise every mail, so a text counts as pasted unless it is plainly a typed
question. That one is sent as it is: it may ask about a product or a project that the reference never names.
"""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from research.answers.mail import begins_with_greeting, mail_sentences
from research.sources.masking import masked
from research.sources.reference.known_words import KnownWords, is_capitalised, tokens
from research.sources.reference.query import read_query
from research.sources.reference.vocabulary import in_english, name_key, vocabulary
from research.text.word_lists import word_lists
from research.text.words import terms

_TYPED_CHARACTERS = 300
_LONGEST_NAME = 4


def is_typed(question: str) -> bool:
    """One short sentence, with no greeting, address or private data, is the user's own search phrase."""
    text = question.strip()
    if len(text) > _TYPED_CHARACTERS or len(text.splitlines()) > 1 or "://" in text:
        return False
    # The splitter reads on past "Acme Inc." and "Kim J.", but there a sentence about the sender may end.
    stopped = {word.lstrip("(") for word in text.lower().split()[:-1] if word.endswith(".")}
    if not stopped.issubset(word_lists(__file__)["abbreviations"]):
        return False
    return len(mail_sentences(text)) <= 1 and not begins_with_greeting(text) and masked(text) == text


class SearchWords:
    def __init__(self, asked: Sequence[str]) -> None:
        """`asked` has the questions of the conversation, the latest first."""
        self._pasted = [text for text in asked if not is_typed(text)]
        self._typed = {token for text in asked if text not in self._pasted for token in tokens(text)}

    @property
    def applies(self) -> bool:
        return bool(self._pasted)

    def kept(self, phrase: str) -> str:
        """What may be sent of the phrase, or nothing if that is not worth a search.

        It reads the reference's index, so call it from a worker thread.
        """
        if not self._pasted:
            return phrase
        known = KnownWords([phrase, *self._pasted])
        pieces = self._pieces_of_names(known)
        sentences = []
        for sentence in mail_sentences(_readable(phrase)):
            words = [
                token
                for token, is_known in _with_known_marked(sentence, known)
                if token in self._typed or (is_known and token.lower() not in pieces)
            ]
            if words:
                stop = sentence[-1] if sentence[-1] in ".?" else ""
                sentences.append(" ".join(words) + stop)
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


def _readable(text: str) -> str:
    """Japanese words that the reference knows are put into English, as its own search does."""
    plain = masked(unicodedata.normalize("NFKC", text))
    for gap in word_lists(__file__)["gaps"]:
        plain = plain.replace(gap, " ")
    return in_english(plain)[0].replace("。", ". ")


def _with_known_marked(sentence: str, known: KnownWords) -> list[tuple[str, bool]]:
    """Each token, and whether it may be sent.

    A name such as Mark or Example is an ordinary word too. So a capitalised token is sent only if the
    reference knows it as a proper noun or within a name, or it opens a question.
    """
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
    if found and found[0] in word_lists(__file__)["question_openers"]:
        passes[0] = True
    for at, (first, second) in enumerate(pairwise(found)):
        # Kendra is a service, but Kendra Smith is not.
        if name_key(first) in vocabulary().namesakes and is_capitalised(second) and not passes[at + 1]:
            passes[at] = known.has(second.lower())
    return list(zip(found, passes, strict=True))
