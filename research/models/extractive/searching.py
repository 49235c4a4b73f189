"""Decides what to search for, and how to put that to a tool known only by its schema."""

import re
from collections.abc import Sequence
from typing import Any

from strands.types.tools import ToolSpec

from research.sources.reference.query import Query, read_query
from research.text import one_line

HITS_WANTED = 5
_PHRASE_CHARACTERS = 400
_PHRASE_ARGUMENT = re.compile(r"query|phrase|search|question|keyword|term|text|^q$", re.I)
_LIMIT_ARGUMENT = re.compile(r"limit|max_?results|num_?results|top_?k|count|k", re.I)
_SEARCH_TOOL = re.compile(r"search|find|query|lookup|retrieve", re.I)
_ELLIPTICAL = re.compile(
    r"\W*(and|also|but|or|what about|how about|what if|same|では|じゃあ)(\b|(?<=[はあ]))", re.I
)
_REFERS_BACK = re.compile(r"\b(it|its|that|this|they|them|their|those|these|one)\b|それ|その|場合", re.I)


def standalone(question: str, earlier: Sequence[str]) -> str:
    """The question, with what it leaves unsaid taken from the questions before it."""
    topic = query = ""
    for asked in (*earlier, question):
        asked = one_line(asked, _PHRASE_CHARACTERS)
        before, now = read_query(topic), read_query(asked)
        names = [idea.written for idea in before.ideas if idea.services]
        same_services = {service for services in before.named for service in services}
        hints_at_same = any(same_services.intersection(services) for services in now.hinted)
        if topic and _ELLIPTICAL.match(asked) and sum(idea.kind != "service" for idea in now.ideas) <= 2:
            changes_service = any(idea.kind == "service" for idea in now.ideas)
            query = f"{_without(names if changes_service else [], topic)} {asked}"
        elif (
            names
            and not now.named
            and (hints_at_same or _ELLIPTICAL.match(asked) or _REFERS_BACK.search(asked))
        ):
            topic = query = f"{' '.join(names)}: {asked}"
        else:
            topic = query = asked
    return query


def _without(names: Sequence[str], text: str) -> str:
    for name in names:
        text = re.sub(r"\W*".join(map(re.escape, name.split())) + " ?", "", text, flags=re.I)
    return text


def search_phrases(query: str, missing: Sequence[str]) -> list[str]:
    """First the query as it stands. After a review, its service with what was missing, then in other words."""
    if not missing:
        return [one_line(query, _PHRASE_CHARACTERS)]
    read: Query = read_query(query)
    names = [idea.written for idea in read.ideas if idea.services]
    reworded = [(*idea.others, idea.written)[0] for idea in read.ideas if not idea.services]
    phrases = (" ".join(dict.fromkeys([*names, *words])) for words in (missing, reworded))
    return [one_line(phrase, _PHRASE_CHARACTERS) for phrase in dict.fromkeys(phrases) if phrase]


def search_calls(tools: Sequence[ToolSpec], phrases: Sequence[str]) -> list[tuple[str, dict[str, Any]]]:
    """Each phrase, put to every tool that searches and needs nothing but a phrase."""
    usable = [tool for tool in tools if _phrase_argument(tool)]
    chosen = [tool for tool in usable if "search" in tool["name"].lower()] or [
        tool for tool in usable if _SEARCH_TOOL.search(f"{tool['name']} {tool['description']}")
    ]
    return [(tool["name"], _arguments(tool, phrase)) for tool in chosen for phrase in phrases]


def _schema(tool: ToolSpec) -> tuple[dict[str, dict[str, Any]], list[str]]:
    schema = tool["inputSchema"]["json"]
    fields = {name: field for name, field in schema.get("properties", {}).items() if isinstance(field, dict)}
    return fields, schema.get("required", [])


def _takes(field: dict[str, Any], kind: str) -> bool:
    return any(kind in option.get("type", ()) for option in (field, *field.get("anyOf", ())))


def _phrase_argument(tool: ToolSpec) -> str | None:
    fields, required = _schema(tool)
    texts = [name for name, field in fields.items() if _takes(field, "string") and "enum" not in field]
    needed = [name for name in required if not _LIMIT_ARGUMENT.fullmatch(name)]
    if not needed:
        return next(filter(_PHRASE_ARGUMENT.search, texts), None)
    is_phrase = _PHRASE_ARGUMENT.search(needed[0]) or "search" in tool["name"].lower()
    return needed[0] if len(needed) == 1 and needed[0] in texts and is_phrase else None


def _arguments(tool: ToolSpec, phrase: str) -> dict[str, Any]:
    arguments: dict[str, Any] = {str(_phrase_argument(tool)): phrase}
    for name, field in _schema(tool)[0].items():
        if _LIMIT_ARGUMENT.fullmatch(name) and (_takes(field, "integer") or _takes(field, "number")):
            arguments[name] = max(
                field.get("minimum", 1), min(field.get("maximum", HITS_WANTED), HITS_WANTED)
            )
    return arguments
