"""Puts a phrase to a search tool that is known only by its name and schema."""

import re
from collections.abc import Callable
from typing import Any

from research.text.display import one_line

HITS_WANTED = 4
_PHRASE_CHARACTERS = 1_000
_PHRASE_ARGUMENT = re.compile(r"query|phrase|search|question|keyword|term|text|^q$", re.I)
_LIMIT_ARGUMENT = re.compile(r"limit|max_?results|num_?results|top_?k|count|k", re.I)
_SEARCH_TOOL = re.compile(r"search|find|query|lookup|retrieve", re.I)

Spec = tuple[str, str, dict[str, Any]]
"""A tool's name, description and schema."""


def as_phrase(question: str) -> str:
    """A long one loses its middle: people ask at the end, and name the service at the start."""
    line, half = " ".join(question.split()), _PHRASE_CHARACTERS // 2
    return one_line(line if len(line) <= 2 * half else f"{line[: half - 1]} {line[-half:]}", 2 * half)


def searching(tools: list[Spec]) -> list[str]:
    """The names of those that search, and need nothing else that would have to be guessed."""
    usable = [(name, about) for name, about, schema in tools if phrase_arguments(name, schema, "")]
    named = [name for name, _ in usable if "search" in name.lower()]
    return named or [name for name, about in usable if _SEARCH_TOOL.search(f"{name} {about}")]


def phrase_arguments(tool: str, schema: dict[str, Any], phrase: str) -> dict[str, Any]:
    """Empty when the tool cannot be called with a phrase alone."""
    given, listed = schema.get("properties"), schema.get("required")
    fields = (
        {name: it for name, it in given.items() if isinstance(it, dict)} if isinstance(given, dict) else {}
    )
    required = [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []
    arguments: dict[str, Any] = {}
    texts: dict[str, Any] = {}
    for name, field in fields.items():
        if isinstance(choices := field.get("enum"), list) and choices:
            if name in required:
                to_search = (choice for choice in choices if _SEARCH_TOOL.search(str(choice)))
                arguments[name] = field.get("default", next(to_search, choices[0]))
        elif _LIMIT_ARGUMENT.fullmatch(name) and (_takes(field, "integer") or _takes(field, "number")):
            bounds = {key: value for key, value in field.items() if isinstance(value, int | float)}
            arguments[name] = max(
                bounds.get("minimum", 1), min(bounds.get("maximum", HITS_WANTED), HITS_WANTED)
            )
        elif name in required and "default" in field and not _PHRASE_ARGUMENT.search(name):
            arguments[name] = field["default"]
        elif _takes(field, "string"):
            texts[name] = phrase
        elif _takes(field, "array") and _takes(field.get("items"), "string"):
            texts[name] = [phrase]
        elif name in required and (inner := phrase_arguments(tool, field, phrase)):
            texts[name] = inner
    needed = [name for name in required if name not in arguments]
    # `query` comes before `search_mode`, and `text` before `context`.
    for name in needed or sorted(texts, key=lambda name: not _PHRASE_ARGUMENT.fullmatch(name)):
        is_phrase = _PHRASE_ARGUMENT.search(name) or (needed and "search" in tool.lower())
        if name in texts and len(needed) <= 1 and (is_phrase or isinstance(texts[name], dict)):
            return {name: texts[name]} | arguments
    return {}


def with_phrase_changed(arguments: Any, blank: Any, change: Callable[[str], str]) -> Any:
    """`blank` is what `phrase_arguments` gives for an empty phrase, which shows where the phrase goes."""
    if isinstance(arguments, dict) and isinstance(blank, dict):
        return {name: with_phrase_changed(each, blank.get(name), change) for name, each in arguments.items()}
    if isinstance(arguments, list) and blank == [""]:
        return [change(str(each)) for each in arguments]
    return change(str(arguments)) if blank == "" else arguments


def _takes(field: object, kind: str) -> bool:
    """Strands offers an argument of no type as a string."""
    if not isinstance(field, dict):
        return False
    options = field.get("anyOf") or field.get("oneOf")
    if isinstance(options, list):
        return any(_takes(option, kind) for option in options)
    return kind in str(field.get("type") or ("" if "$ref" in field else "string"))
