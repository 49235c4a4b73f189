"""Reads a query as a list of questions that each stand alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from research.answers import mail
from research.sources.masking import masked
from research.sources.reference.query import Query, read_query
from research.sources.reference.vocabulary import vocabulary
from research.text.word_lists import has_phrase, opens_with, word_lists

MOST_SEARCHED = 8
"""A rule searches for no more of a mail's questions than this."""
_FRAGMENT_WORDS = 3


@dataclass(frozen=True)
class Question:
    text: str
    """The question with what leads up to it and what it leaves unsaid, and with private data masked."""
    asked: mail.Asked | None = None
    """The question as the mail put it, or None if it did not come from a mail."""

    @property
    def assumed(self) -> list[str]:
        """The services that a mail's question was taken to be about, if it names none itself."""
        return _names(read_query(self.text)) if self.asked and not _services(self.asked.text) else []


def questions_of(query: str) -> list[Question]:
    """Masking comes first, because a key or a number that has been cut into words can't be recognised."""
    hidden = masked(query)
    every = mail.questions_in(hidden)
    written = mail.questions_in(query)
    texts: list[str] = []
    for asked in every:
        own, around = _services(asked.text), _services(asked.context)
        # Questions with no lead-in of their own share the mail's opening, which says only what service
        # they are about.
        is_opening = sum(other.context == asked.context for other in every) > 1
        is_about_another = bool(own and around and not own & around)
        is_whole = bool(own) and not _refers_back(asked.text) and _has_subject(read_query(asked.text))
        stands_alone = (is_opening and bool(own or around or texts)) or is_about_another or is_whole
        text = asked.text if stands_alone else f"{asked.context} {asked.text}".strip()
        texts.append(text if _services(text) else _in_context(text, texts or [asked.context]))
    shown = written if len(written) == len(every) else every
    return [Question(text, asked) for text, asked in zip(texts, shown, strict=True)] or [Question(hidden)]


def _carries_on(text: str) -> bool:
    lists = word_lists(__file__)
    return opens_with(text, lists["carrying_on_openings"]) or has_phrase(text, lists["carrying_on"])


def _refers_back(text: str) -> bool:
    return has_phrase(text, word_lists(__file__)["referring_back"])


def _has_subject(query: Query) -> bool:
    return not all(word.own[0].lower() in word_lists(__file__)["aspects"] for word in query.of_kind("word"))


def _services(text: str) -> set[str]:
    return {services[0] for services in read_query(text).named}


def _in_context(question: str, earlier: Sequence[str]) -> str:
    """Within one mail, a question that points to no service is about the last one that was named."""
    whole = standalone(question, earlier)
    named = (names for text in reversed(earlier) if (names := _names(read_query(text))))
    if whole != question or set(read_query(question).hints) - vocabulary().homonyms:
        return whole
    last = next(named, [])
    return f"{' '.join(last)}: {question}" if last else question


def _names(query: Query) -> list[str]:
    return [concept.written for concept in query.concepts if concept.services]


def in_conversation(question: str, earlier: Sequence[str]) -> str:
    """The question, completed from the earlier turns' questions unless it is a mail, which stands alone."""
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
    if _carries_on(asked):
        has_a_verb = has_phrase(asked, word_lists(__file__)["auxiliaries"])
        return words <= (1 if query.named else 2) and not has_a_verb
    is_brief = len(asked.split()) <= _FRAGMENT_WORDS and "すか" not in asked
    return is_brief and len(query.concepts) == words == 1 and query.about_aws > 0


def _stays_with(before: Query, asked: str, now: Query) -> bool:
    services = {service for named in before.named for service in named}
    hints_at_them = any(services.intersection(hinted) for hinted in now.hinted)
    return hints_at_them or _carries_on(asked) or _refers_back(asked)


def _without(names: Sequence[str], text: str) -> str:
    for name in names:
        text = re.sub(r"\W*".join(map(re.escape, name.split())) + " ?", "", text, flags=re.I)
    return text
