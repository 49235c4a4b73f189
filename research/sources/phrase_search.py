"""Puts a phrase to a search tool that is known only by its name and schema."""

import re
from typing import Any

from research.run.text import one_line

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
        is_phrase = _PHRASE_ARGUMENT.search(name) or (needed and "search" in tool.lower())
        if is_phrase and name in texts and len(needed) <= 1:
            return {name: texts[name]} | arguments
    return {}


def _takes(field: object, kind: str) -> bool:
    if not isinstance(field, dict):
        return False
    return kind in field.get("type", ()) or any(_takes(option, kind) for option in field.get("anyOf", ()))
