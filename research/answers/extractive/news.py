"""What a request for news is about, and which announcements are new enough for it."""

import re
from datetime import date, timedelta

_NEWS_WORDS = re.compile(
    r"\b(new|news|features?|announce\w*|latest|recent(ly)?|lately|updates?|changed|added|roadmap|eta|soon"
    r"|launch(e[sd])?|release[sd]?|ship(ped)?|today|(this|last) (week|month|year))\b"
    r"|最新|情報|新機能|新着|発表|アップデート|最近|今週|今月|今年",
    re.I,
)
_USUAL_DAYS = 90
_DAYS = {r"today|yesterday|week|今日|[今先]週": 14, r"month|[今先]月": 62, r"year|[今去昨]年": 366}


def subject_of(question: str) -> str:
    return _NEWS_WORDS.sub(" ", question)


def is_recent(published: str, question: str, today: date) -> bool:
    """`published` is an ISO date, or only its year and month."""
    days = next((days for period, days in _DAYS.items() if re.search(period, question, re.I)), _USUAL_DAYS)
    return published >= (today - timedelta(days)).isoformat()[: len(published)]
