"""Recognises the kinds of question that an API reference cannot answer, and what a request for news wants."""

import re
from datetime import date, timedelta
from typing import Literal

from research.sources.reference.query import asking_part, cleaned
from research.text.word_lists import has_phrase, without_phrases, word_lists

Kind = Literal["news", "price", "comparison", "design"]

_QUOTED = re.compile(r'"[^"\n]{20,}"|「[^」]{20,}」')
_USUAL_DAYS = 90


def kind_of(question: str) -> Kind | None:
    """Only the sentences that ask count, since a bill may be no more than how a problem came to light."""
    asked = asking_part(_QUOTED.sub(" ", cleaned(question)))
    cues: dict[Kind, list[str]] = word_lists(__file__)["cues"]
    return next((kind for kind, phrases in cues.items() if has_phrase(asked, phrases)), None)


def news_subject(question: str) -> str:
    return without_phrases(question, word_lists(__file__)["news_words"])


def is_recent(published: str, question: str, today: date) -> bool:
    """Whether an announcement is new enough for the question. `published` is YYYY-MM-DD or YYYY-MM."""
    periods = word_lists(__file__)["periods"]
    named = (
        period["days"] for period in periods if any(word in question.lower() for word in period["words"])
    )
    earliest = today - timedelta(next(named, _USUAL_DAYS))
    return published >= earliest.isoformat()[: len(published)]
