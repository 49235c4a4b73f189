"""Reads a query as a list of questions that each stand alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from research.answers import mail
from research.sources.masking import masked
from research.sources.reference.query import Query, read_query
from research.sources.reference.vocabulary import vocabulary

_CARRIES_ON = re.compile(
    r"^\W*(and|also|but|or|what about|how about|what if|same)\b|^では|^じゃあ|の場合", re.I
)
_REFERS_BACK = re.compile(r"\b(it|its|that|this|they|them|their|those|these|one)\b|それ|その", re.I)
_WHOLE_QUESTION = re.compile(r"\b(can|could|do|does|is|are|will)\b", re.I)
_FRAGMENT_WORDS = 3
# What can be asked of any setting, and so names none.
_ASPECT = re.compile(r"default|max(imum)?|min(imum)?|limits?|range|units?|values?", re.I)


@dataclass(frozen=True)
class Question:
    text: str
    """With what leads up to it, and what it leaves unsaid. Private data is masked."""
    asked: mail.Asked | None = None
    """As a mail put it. None for a question on its own."""


def questions_of(query: str) -> list[Question]:
    """Masking comes first, because a key or a number that has been cut into words can't be recognised."""
    hidden = masked(query)
    every, written = mail.questions_in(hidden), mail.questions_in(query)
    texts: list[str] = []
    for asked in every:
        own, around = _services(asked.text), _services(asked.context)
        # The mail's opening comes with each question that has no lead-in, and tells only their service.
        is_opening = sum(other.context == asked.context for other in every) > 1
        is_about_another = bool(own and around and not own & around)
        is_whole = bool(own) and not _REFERS_BACK.search(asked.text) and _has_subject(read_query(asked.text))
        stands_alone = (is_opening and bool(own or around or texts)) or is_about_another or is_whole
        text = asked.text if stands_alone else f"{asked.context} {asked.text}".strip()
        texts.append(text if _services(text) else _in_context(text, texts or [asked.context]))
    shown = written if len(written) == len(every) else every
    return [Question(text, asked) for text, asked in zip(texts, shown, strict=True)] or [Question(hidden)]


def _has_subject(query: Query) -> bool:
    return not all(_ASPECT.fullmatch(word.own[0]) for word in query.of_kind("word"))


def _services(text: str) -> set[str]:
    return {services[0] for services in read_query(text).named}


def _in_context(question: str, earlier: Sequence[str]) -> str:
    """Within one mail, a question that points to no service is about the last one that was named."""
    whole = standalone(question, earlier)
    named = (names for text in reversed(earlier) if (names := _names(read_query(text))))
    if whole != question or set(read_query(question).hints) - vocabulary().homonyms:
        return whole
    return f"{' '.join(last)}: {question}" if (last := next(named, [])) else question


def _names(query: Query) -> list[str]:
    return [concept.written for concept in query.concepts if concept.services]


def in_conversation(question: str, earlier: Sequence[str]) -> str:
    """A mail stands alone as it is."""
    return question if mail.questions_in(question) else standalone(question, earlier)


def standalone(question: str, earlier: Sequence[str]) -> str:
    """The question, with what it leaves unsaid taken from the questions before it."""
    topic = query = ""
    for asked in map(masked, (*earlier, question)):
        before, now = read_query(topic), read_query(asked)
        names = _names(before)
        if topic and _is_fragment(asked, now):
            changes_service = any(concept.kind == "service" for concept in now.concepts)
            query = f"{_without(names if changes_service else [], topic)} {asked}"
        elif names and not now.named and _stays_with(before, asked, now):
            topic = query = f"{' '.join(names)}: {asked}"
        else:
            topic = query = asked
    return query


def _is_fragment(asked: str, query: Query) -> bool:
    """ "And for FIFO?" or just "FIFO?": the last question again, with one thing changed."""
    words = sum(concept.kind != "service" for concept in query.concepts)
    if words and not query.named and not _has_subject(query):
        return True
    if _CARRIES_ON.search(asked):
        return words <= (1 if query.named else 2) and not _WHOLE_QUESTION.search(asked)
    is_brief = len(asked.split()) <= _FRAGMENT_WORDS and "すか" not in asked
    return is_brief and len(query.concepts) == words == 1 and query.about_aws > 0


def _stays_with(before: Query, asked: str, now: Query) -> bool:
    services = {service for named in before.named for service in named}
    hints_at_them = any(services.intersection(hinted) for hinted in now.hinted)
    return hints_at_them or bool(_CARRIES_ON.search(asked) or _REFERS_BACK.search(asked))


def _without(names: Sequence[str], text: str) -> str:
    for name in names:
        text = re.sub(r"\W*".join(map(re.escape, name.split())) + " ?", "", text, flags=re.I)
    return text
