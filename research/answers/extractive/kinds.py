"""Recognises the kinds of question that an API reference cannot answer, and what a request for news wants."""

import re
from datetime import date, timedelta
from functools import cache
from typing import Literal

from research.sources.phrases import phrase_list
from research.sources.reference.query import asking_part, cleaned
from research.text.word_lists import word_lists

Kind = Literal["news", "price", "comparison", "design"]

_QUOTED = re.compile(r'"[^"\n]{20,}"|「[^」]{20,}」')
_USUAL_DAYS = 90


def kind_of(question: str) -> Kind | None:
    """Only the sentences that ask count, since a bill may be no more than how a problem came to light."""
    asked = asking_part(_QUOTED.sub(" ", cleaned(question)))
    cues: dict[Kind, list[str]] = word_lists(__file__)["cues"]
    for kind, wordings in cues.items():
        if any(_pattern(cue).search(asked) for cue in wordings):
            return kind
    return None


@cache
def _pattern(cue: str) -> re.Pattern[str]:
    boundary = r"\b" if cue.replace("…", "").isascii() else ""
    pattern = cue.replace("…", rf"[^?.。]{{0,80}}?{boundary}")
    return re.compile(f"{boundary}(?:{pattern}){boundary}", re.I)


def news_subject(question: str) -> str:
    return phrase_list(__file__, "news_words").removed_from(question)


def is_recent(published: str, question: str, today: date) -> bool:
    """Whether an announcement is new enough for the question. `published` is YYYY-MM-DD or YYYY-MM."""
    periods = word_lists(__file__)["periods"]
    named = (
        period["days"] for period in periods if any(word in question.lower() for word in period["words"])
    )
    earliest = today - timedelta(next(named, _USUAL_DAYS))
    return published >= earliest.isoformat()[: len(published)]
