"""Decides which of a server's tools agents are offered, and under which names."""

import re
from typing import TYPE_CHECKING

from research.run import events as ev
from research.run.text import counted, name_words, one_line

if TYPE_CHECKING:
    from mcp.types import Tool

_READING = """
    search read get list find fetch look lookup retrieve query describe recommend show view browse resolve
    grep docs documentation
"""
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
_PROGRAMS = {"sql", "statement", "command", "cmd", "script"}
_LONGEST_NAME = 64


def offered(listed: list["Tool"], allowed: tuple[str, ...]) -> tuple[list["Tool"], str]:
    """The tools that agents get, and sentences that name them and those withheld."""
    tools = [tool for tool in listed if is_read_only(tool) or tool.name in allowed]
    detail, names = f"{counted(len(tools), 'tool')}{_names(tools)}.", {tool.name for tool in tools}
    if withheld := _names([tool for tool in listed if tool.name not in names]):
        detail += f" Withheld as not read-only{withheld}. To offer one, add it to sources.allow_tools."
    return tools, detail


def is_read_only(tool: "Tool") -> bool:
    """The server's own word, if it gives one. Else the name must say that it reads, and not that it acts."""
    if hints := tool.annotations:
        if hints.read_only_hint is not None:
            return hints.read_only_hint
        if hints.destructive_hint:
            return False
    words = set(name_words(tool.name))
    parameters = name_words(" ".join(tool.input_schema.get("properties") or ()))
    if words & {*_ACTING.split(), *_CREDENTIALS} or words.union(parameters) & _PROGRAMS:
        return False
    return not words.isdisjoint(_READING.split()) or any(word.endswith("search") for word in words)


def distinct_names(tools: list[tuple[str, str]]) -> list[str]:
    """For each server and tool, a name that model providers accept. The first to claim a name keeps it."""
    taken = {ev.FEED_TOOL, ev.HANDOFF_TOOL, ev.REVIEW_TOOL, ev.RESEARCH_TOOL}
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
