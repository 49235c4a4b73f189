"""Puts a phrase to a search tool that is known only by its name and schema."""

from collections.abc import Callable
from typing import Any

from research.text.display import one_line
from research.text.word_lists import word_lists

HITS_WANTED = 4
_PHRASE_CHARACTERS = 1_000

Spec = tuple[str, str, dict[str, Any]]
"""A tool's name, description and schema."""


def as_phrase(question: str) -> str:
    """The question on one line. A long one loses its middle: the service comes first and the asking last."""
    line = " ".join(question.split())
    half = _PHRASE_CHARACTERS // 2
    return one_line(line if len(line) <= 2 * half else f"{line[: half - 1]} {line[-half:]}", 2 * half)


def searching(tools: list[Spec]) -> list[str]:
    """The names of the tools that search for a phrase, and need no other argument to be guessed."""
    usable = [(name, about) for name, about, schema in tools if phrase_arguments(name, schema, "")]
    named = [name for name, _ in usable if "search" in name.lower()]
    return named or [name for name, about in usable if _mentions_search(f"{name} {about}")]


def phrase_arguments(tool: str, schema: dict[str, Any], phrase: str) -> dict[str, Any]:
    """The arguments that search for the phrase. It is empty if the tool needs more than a phrase."""
    given = schema.get("properties")
    listed = schema.get("required")
    fields = (
        {name: it for name, it in given.items() if isinstance(it, dict)} if isinstance(given, dict) else {}
    )
    required = [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []
    arguments: dict[str, Any] = {}
    texts: dict[str, Any] = {}
    for name, field in fields.items():
        if isinstance(choices := field.get("enum"), list) and choices:
            if name in required:
                to_search = (choice for choice in choices if _mentions_search(str(choice)))
                arguments[name] = field.get("default", next(to_search, choices[0]))
        elif _is_limit(name, field):
            bounds = {key: value for key, value in field.items() if isinstance(value, int | float)}
            arguments[name] = max(
                bounds.get("minimum", 1), min(bounds.get("maximum", HITS_WANTED), HITS_WANTED)
            )
        elif name in required and "default" in field and not _may_take_phrase(name):
            arguments[name] = field["default"]
        elif _takes(field, "string"):
            texts[name] = phrase
        elif _takes(field, "array") and _takes(field.get("items"), "string"):
            texts[name] = [phrase]
        elif name in required and (inner := phrase_arguments(tool, field, phrase)):
            texts[name] = inner
    needed = [name for name in required if name not in arguments]
    # An exact name is tried first, so that `query` wins over `search_mode`, and `text` over `context`.
    for name in needed or sorted(texts, key=lambda name: not _is_named_for_phrase(name)):
        is_phrase = _may_take_phrase(name) or (needed and "search" in tool.lower())
        if name in texts and len(needed) <= 1 and (is_phrase or isinstance(texts[name], dict)):
            return {name: texts[name]} | arguments
    return {}


def with_phrase_changed(arguments: Any, blank: Any, change: Callable[[str], str]) -> Any:
    """The arguments, with `change` applied to the phrase in them.

    `blank` is what `phrase_arguments` gives for an empty phrase, which shows where the phrase is.
    """
    if isinstance(arguments, dict) and isinstance(blank, dict):
        return {name: with_phrase_changed(each, blank.get(name), change) for name, each in arguments.items()}
    if isinstance(arguments, list) and blank == [""]:
        return [change(str(each)) for each in arguments]
    return change(str(arguments)) if blank == "" else arguments


def _mentions_search(text: str) -> bool:
    return any(word in text.lower() for word in word_lists(__file__)["searching"])


def _is_named_for_phrase(argument: str) -> bool:
    return argument.lower() in ("q", *word_lists(__file__)["phrase_arguments"])


def _may_take_phrase(argument: str) -> bool:
    has_word = any(word in argument.lower() for word in word_lists(__file__)["phrase_arguments"])
    return has_word or _is_named_for_phrase(argument)


def _is_limit(argument: str, field: dict[str, Any]) -> bool:
    takes_number = _takes(field, "integer") or _takes(field, "number")
    return takes_number and argument.lower() in word_lists(__file__)["limit_arguments"]


def _takes(field: object, kind: str) -> bool:
    """Whether the argument takes this JSON type. One with no type takes a string, as Strands assumes."""
    if not isinstance(field, dict):
        return False
    options = field.get("anyOf") or field.get("oneOf")
    if isinstance(options, list):
        return any(_takes(option, kind) for option in options)
    return kind in str(field.get("type") or ("" if "$ref" in field else "string"))
