"""Decides which of a server's tools agents are offered, and under which names."""

import re
from typing import TYPE_CHECKING

from research.run import events as ev
from research.sources.passages import RSS_TOOL
from research.text.display import counted, one_line
from research.text.word_lists import word_lists
from research.text.words import name_words

if TYPE_CHECKING:
    from mcp.types import Tool

_LONGEST_NAME = 64


def offered(listed: list["Tool"], allowed: tuple[str, ...]) -> tuple[list["Tool"], str]:
    """The tools that agents get, and sentences that name them and those withheld."""
    tools = [tool for tool in listed if is_read_only(tool) or tool.name in allowed]
    names = {tool.name for tool in tools}
    detail = f"{counted(len(tools), 'tool')}{_names(tools)}."
    if withheld := _names([tool for tool in listed if tool.name not in names]):
        detail += f" Withheld as not read-only{withheld}. To offer one, add it to sources.allow_tools."
    return tools, detail


def is_read_only(tool: "Tool") -> bool:
    """Trusts the server's hint. With no hint, only a tool that plainly searches or reads pages counts."""
    if hints := tool.annotations:
        if hints.read_only_hint is not None:
            return hints.read_only_hint
        if hints.destructive_hint:
            return False
    words = name_words(tool.name)
    parameters = set(name_words(" ".join(tool.input_schema.get("properties") or ())))
    withholding = _words("joining", "acting", "credentials", "programs")
    if withholding.intersection(words) or parameters & _words("programs"):
        return False
    return tool.name in _words("known_readers") or _searches(words, parameters) or _reads_pages(words)


def _searches(words: list[str], parameters: set[str]) -> bool:
    """The word "search" is not enough: `optimize_search_index` has it, but takes nothing to search for."""
    if _words("searching").isdisjoint(words):
        return False
    return bool(parameters & _words("phrase_parameters")) or _words("searching", "pages").issuperset(words)


def _reads_pages(words: list[str]) -> bool:
    """The last word is what is read: `get_page` reads a page, and `get_page_permissions` does not."""
    return not _words("reading").isdisjoint(words) and words[-1] in _words("pages")


def _words(*lists: str) -> set[str]:
    return {word for name in lists for word in word_lists(__file__)[name]}


def distinct_names(tools: list[tuple[str, str]]) -> list[str]:
    """For each server and tool, a name that model providers accept. The first to claim a name keeps it."""
    taken = {ev.FEED_TOOL, RSS_TOOL, *ev.NOT_SEARCHES}
    names = []
    for server, tool in tools:
        name = _accepted(tool)
        attempt = 1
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
