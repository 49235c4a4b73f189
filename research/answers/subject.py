"""What a run is about, as a title that makes sense alone and as a file's name."""

import re
import unicodedata
from itertools import groupby

from research.answers.mail import questions_in
from research.run.state import RunState
from research.text.personal import masked
from research.text.words import terms

_SUBJECT_LINE = re.compile(
    r"^[>* ]*(?:subject|件名)\**\s?[:：][* \u3000]*(?:(?:re|fwd?)[:：] *)*(.*)", re.I | re.M
)
_REFERS_BACK = re.compile(
    r"^\W*(?:and|also|but|or|so|same|(?:what|how) about|what if)\b"
    r"|\b(?:its?|that|this|they|them|those|these)\b|^では|^じゃあ|それ|その",
    re.I,
)
_FRAGMENT_TERMS = 4
_NAME_CHARACTERS = 70
_NAME_BYTES = 120
"""With a number and a suffix, within the 143 of eCryptfs. Most file systems allow 255."""


def title(state: RunState) -> str:
    assert state.started
    question, earlier = state.started.question, [turn.question for turn in state.started.history]
    if not earlier or questions_in(question):
        return _subject(question)
    first = state.handoffs[0].event if state.handoffs else None
    query = first.message.strip() if first and first.source == state.started.shape.orchestrator else ""
    # A model may pass the question on as it came, or search in English for one that is not.
    if query not in ("", question) and _is_latin(query) == _is_latin(question) and not questions_in(query):
        return query
    if not _leans_on_another(question):
        return question
    topic = next((each for each in reversed(earlier) if not _leans_on_another(each)), earlier[0])
    return f"{_subject(topic)} — {question}"


def file_stem(title: str) -> str:
    """Whole words, in any script, with nothing personal in them."""
    text = unicodedata.normalize("NFC", masked(title[:2000]).lower())
    text = re.sub("[\u200c\u200d\ufe0f'’]", "", text)
    # To a regular expression, the vowel signs of Hindi or Thai are no part of a word.
    runs = groupby(text, lambda each: each == "_" or unicodedata.category(each)[0] in "LMN")
    whole = "-".join("".join(letters) for is_word, letters in runs if is_word)
    stem = whole[:_NAME_CHARACTERS].encode()[:_NAME_BYTES].decode(errors="ignore")
    if whole[len(stem) : len(stem) + 1] not in ("", "-") and "-" in stem[len(stem) // 2 :]:
        stem = stem.rpartition("-")[0]
    return stem.strip("-") or "answer"


def _subject(question: str) -> str:
    if not (asked := questions_in(question)):
        return question
    line = _SUBJECT_LINE.search(question)
    return masked((line and line[1].strip()) or asked[0].text)


def _leans_on_another(question: str) -> bool:
    if questions_in(question):
        return False
    size = len(terms(question)) if question.isascii() else min(len(terms(question)), len(question) // 3)
    return size <= _FRAGMENT_TERMS or bool(_REFERS_BACK.search(question))


def _is_latin(text: str) -> bool:
    return all(unicodedata.name(each, "").startswith("LATIN") for each in text if each.isalpha())
