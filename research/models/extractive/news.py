"""Tells a request for announcements, which documentation cannot meet, from other questions."""

import re

_ASKS_FOR_NEWS = re.compile(
    r"""
      \b(what['’]?s|what\ is|anything)\ new\b | \b(news|new\ features?|announce\w*|latest\ (on|in|from))\b
    | \b(latest|recent|any)\ (\w+\ ){0,3}(updates|launches|releases|features)\b
    | \b(aws|amazon)\ (just\ )?(launch|release|ship)(e?d|ped)?\ (for|in|at|this|last|today|recently|lately)\b
    | \b(what|anything)('s|\ has|\ was)?\ (changed|launched|released|shipped|added)
      \ (\w+\ ){0,4}(recently|lately|this)\b
    | 最新情報 | 新機能 | 新着 | 発表 | アップデート(?!す|方法)
    """,
    re.I | re.X,
)
_NEWS_WORDS = re.compile(
    r"\b(new|news|features?|announce\w*|latest|recent(ly)?|lately|updates|changed|added"
    r"|launch(e[sd])?|release[sd]?|ship(ped)?|today|(this|last) (week|month|year))\b"
    r"|最新|情報|新機能|新着|発表|アップデート|最近|今週|今月",
    re.I,
)


def news_subject(question: str) -> str | None:
    """What the question wants announcements about, or None if it wants something else."""
    return _NEWS_WORDS.sub(" ", question) if _ASKS_FOR_NEWS.search(question) else None
