"""Decides which of a server's tools agents are offered, and under which names."""

import re
from typing import TYPE_CHECKING

from research.run import events as ev
from research.sources.passages import RSS_TOOL
from research.text.display import counted, one_line
from research.text.words import name_words

if TYPE_CHECKING:
    from mcp.types import Tool

_SEARCHING = {"search", "websearch"}
_PHRASE_PARAMETERS = {"search", "query", "queries", "q", "phrase", "keyword", "keywords", "term", "question"}
_READING = {"read", "fetch", "get", "retrieve", "list"}
_PAGES = {
    *("doc", "docs", "documentation", "page", "pages"),
    *("article", "articles", "sections", "html", "markdown"),
}
# Tools of well-known servers for documentation, knowledge bases and web pages, whose names say less.
_KNOWN_READERS = {
    *("aws___list_regions", "aws___get_regional_availability", "aws___retrieve_skill"),
    *("recommend", "get_available_services", "fetch", "fetch_url", "read_url", "resolve-library-id"),
    *("ListKnowledgeBases", "QueryKnowledgeBases", "retrieve_from_aws_kb"),
}
# These take back what the rule allows, as in `search_and_replace` or `delete_saved_search`.
_JOINING = {"and", "or", "then"}
_ACTING = """
    abort accept add append apply approve assign assume attach book build buy call cancel change clean clear
    click clone close commit configure copy create delete deploy deregister destroy detach disable drop edit
    empty enable erase eval exec execute flush forget generate grant import ingest insert install invoke
    kill launch manage mark merge migrate modify move patch pay post provision prune publish purge push put
    reboot rebuild refresh register reindex remove rename replace reply reset restart restore revoke
    rollback rotate run save scale send set share start stop store submit sync terminate transfer trigger
    truncate uninstall update upload upsert use wipe write
"""
# Reading these changes nothing, but would put a credential in front of a model and into the run file.
_CREDENTIALS = {"secret", "secrets", "credential", "credentials", "password", "token", "presigned"}
_PROGRAMS = {"sql", "statement", "command", "cmd", "script", "method", "body"}
_LONGEST_NAME = 64


def offered(listed: list["Tool"], allowed: tuple[str, ...]) -> tuple[list["Tool"], str]:
    """The tools that agents get, and sentences that name them and those withheld."""
    tools = [tool for tool in listed if is_read_only(tool) or tool.name in allowed]
    detail, names = f"{counted(len(tools), 'tool')}{_names(tools)}.", {tool.name for tool in tools}
    if withheld := _names([tool for tool in listed if tool.name not in names]):
        detail += f" Withheld as not read-only{withheld}. To offer one, add it to sources.allow_tools."
    return tools, detail


def is_read_only(tool: "Tool") -> bool:
    """The server's own word, if it gives one. Without that, only a tool that searches or reads pages is."""
    if hints := tool.annotations:
        if hints.read_only_hint is not None:
            return hints.read_only_hint
        if hints.destructive_hint:
            return False
    words = name_words(tool.name)
    parameters = set(name_words(" ".join(tool.input_schema.get("properties") or ())))
    if {*_JOINING, *_ACTING.split(), *_CREDENTIALS, *_PROGRAMS}.intersection(words) or parameters & _PROGRAMS:
        return False
    return tool.name in _KNOWN_READERS or _searches(words, parameters) or _reads_pages(words)


def _searches(words: list[str], parameters: set[str]) -> bool:
    """`optimize_search_index` has the word too, but takes nothing to search for."""
    if _SEARCHING.isdisjoint(words):
        return False
    return bool(parameters & _PHRASE_PARAMETERS) or {*_SEARCHING, *_PAGES}.issuperset(words)


def _reads_pages(words: list[str]) -> bool:
    """The last word is what is read: `get_page` reads a page, and `get_page_permissions` does not."""
    return not _READING.isdisjoint(words) and words[-1] in _PAGES


def distinct_names(tools: list[tuple[str, str]]) -> list[str]:
    """For each server and tool, a name that model providers accept. The first to claim a name keeps it."""
    taken = {ev.FEED_TOOL, RSS_TOOL, ev.HANDOFF_TOOL, ev.REVIEW_TOOL, ev.RESEARCH_TOOL}
    names = []
    for server, tool in tools:
        name, attempt = _accepted(tool), 1
        # Strands takes names that differ only in `-` and `_` for the same tool.
        while name.replace("-", "_") in taken:
            suffix = f"_{attempt}" if attempt > 1 else ""
            name = _accepted(f"{server}_{tool}")[: _LONGEST_NAME - len(suffix)] + suffix
            attempt += 1
        taken.add(name.replace("-", "_"))
        names.append(name)
    return names


def _accepted(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME] or "tool"


def _names(tools: list["Tool"]) -> str:
    return ": " + one_line(", ".join(tool.name for tool in tools), 1000) if tools else ""
