"""Decides what to search for, and how to put that to a tool known only by its schema."""

import re
from collections.abc import Sequence
from typing import Any

from strands.types.tools import ToolSpec

from research.run.text import one_line
from research.sources.reference.query import Query, read_query

HITS_WANTED = 5
_PHRASE_CHARACTERS = 400
_PHRASE_ARGUMENT = re.compile(r"query|phrase|search|question|keyword|term|text|^q$", re.I)
_LIMIT_ARGUMENT = re.compile(r"limit|max_?results|num_?results|top_?k|count|k", re.I)
_SEARCH_TOOL = re.compile(r"search|find|query|lookup|retrieve", re.I)
_CARRIES_ON = re.compile(
    r"^\W*(and|also|but|or|what about|how about|what if|same)\b|^では|^じゃあ|の場合", re.I
)
_REFERS_BACK = re.compile(r"\b(it|its|that|this|they|them|their|those|these|one)\b|それ|その", re.I)
_FRAGMENT_WORDS = 3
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


def standalone(question: str, earlier: Sequence[str]) -> str:
    """The question, with what it leaves unsaid taken from the questions before it."""
    topic = query = ""
    for asked in (*earlier, question):
        before, now = read_query(topic), read_query(asked)
        names = [concept.written for concept in before.concepts if concept.services]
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
    if _CARRIES_ON.search(asked):
        return words <= (1 if query.named else 2)
    return len(asked.split()) <= _FRAGMENT_WORDS and len(query.concepts) == words == 1 and query.about_aws > 0


def _stays_with(before: Query, asked: str, now: Query) -> bool:
    services = {service for named in before.named for service in named}
    hints_at_them = any(services.intersection(hinted) for hinted in now.hinted)
    return hints_at_them or bool(_CARRIES_ON.search(asked) or _REFERS_BACK.search(asked))


def _without(names: Sequence[str], text: str) -> str:
    for name in names:
        text = re.sub(r"\W*".join(map(re.escape, name.split())) + " ?", "", text, flags=re.I)
    return text


def search_phrases(query: str, missing: Sequence[str]) -> list[str]:
    """First the query as it stands. After a review, what was missing, and the query in other words."""
    if not missing:
        return [one_line(query, _PHRASE_CHARACTERS)]
    read = read_query(query)
    names = [concept.written for concept in read.concepts if concept.services]
    reworded = [(*concept.others, concept.written)[0] for concept in read.concepts if not concept.services]
    phrases = (" ".join(dict.fromkeys([*names, *words])) for words in (missing, reworded))
    return [one_line(phrase, _PHRASE_CHARACTERS) for phrase in dict.fromkeys(phrases) if phrase]


def search_calls(tools: Sequence[ToolSpec], phrases: Sequence[str]) -> list[tuple[str, dict[str, Any]]]:
    """Each phrase, put to every tool that searches and needs nothing else that would have to be guessed."""
    usable = [tool for tool in tools if _arguments(tool, "")]
    named = [tool for tool in usable if "search" in tool["name"].lower()]
    chosen = named or [t for t in usable if _SEARCH_TOOL.search(f"{t['name']} {t['description']}")]
    return [(tool["name"], _arguments(tool, phrase)) for tool in chosen for phrase in phrases]


def _arguments(tool: ToolSpec, phrase: str) -> dict[str, Any]:
    """Empty when the tool cannot be called with a phrase alone."""
    schema = tool["inputSchema"]["json"]
    fields = {name: field for name, field in schema.get("properties", {}).items() if isinstance(field, dict)}
    required = schema.get("required", [])
    arguments: dict[str, Any] = {}
    texts: dict[str, Any] = {}
    for name, field in fields.items():
        if field.get("enum"):
            if name in required:
                arguments[name] = field.get("default", field["enum"][0])
        elif _LIMIT_ARGUMENT.fullmatch(name) and (_takes(field, "integer") or _takes(field, "number")):
            most = min(field.get("maximum", HITS_WANTED), HITS_WANTED)
            arguments[name] = max(field.get("minimum", 1), most)
        elif _takes(field, "string"):
            texts[name] = phrase
        elif _takes(field, "array") and _takes(field.get("items"), "string"):
            texts[name] = [phrase]
    needed = [name for name in required if name not in arguments]
    for name in needed or texts:
        is_phrase = _PHRASE_ARGUMENT.search(name) or (needed and "search" in tool["name"].lower())
        if is_phrase and name in texts and len(needed) <= 1:
            return {name: texts[name]} | arguments
    return {}


def _takes(field: object, kind: str) -> bool:
    if not isinstance(field, dict):
        return False
    return kind in field.get("type", ()) or any(_takes(option, kind) for option in field.get("anyOf", ()))


def news_subject(question: str) -> str | None:
    """What the question wants announcements about, or None if it wants something else."""
    return _NEWS_WORDS.sub(" ", question) if _ASKS_FOR_NEWS.search(question) else None
