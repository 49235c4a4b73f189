"""Decides what to search for, and with which tools."""

from collections.abc import Sequence
from typing import Any

from strands.types.tools import ToolSpec

from research.answers.extractive.kinds import kind_of
from research.sources.phrase_search import as_phrase, phrase_arguments, searching
from research.sources.reference.query import read_query


def search_phrase(question: str, again: bool) -> str:
    """First the question as it stands. After a review, its subject in the documentation's words.

    No rewording finds a price in a reference, and a search that finds nothing new ends the run.
    """
    if not again or kind_of(question):
        return as_phrase(question)
    concepts = read_query(question).concepts
    names = [concept.own[0] for concept in concepts if concept.services]
    words = [(*concept.others, concept.own[0])[0] for concept in concepts if not concept.services]
    return as_phrase(" ".join(dict.fromkeys([*names, *words])) or question)


def search_calls(tools: Sequence[ToolSpec], phrases: Sequence[str]) -> list[tuple[str, dict[str, Any]]]:
    """Each phrase, put to every tool that searches."""
    schemas = {tool["name"]: tool["inputSchema"]["json"] for tool in tools}
    chosen = searching([(tool["name"], tool["description"], schemas[tool["name"]]) for tool in tools])
    return [(name, _arguments(name, schemas[name], phrase)) for name in chosen for phrase in phrases]


def _arguments(tool: str, schema: dict[str, Any], phrase: str) -> dict[str, Any]:
    """The Knowledge server searches its announcements only when it is asked to."""
    has_news = tool.startswith("aws___") and "topics" in schema.get("properties", {})
    topics = {"topics": ["current_awareness"]} if has_news and kind_of(phrase) == "news" else {}
    return phrase_arguments(tool, schema, phrase) | topics
