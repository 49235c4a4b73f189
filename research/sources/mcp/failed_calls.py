"""Tells from a failed call whether the server is limiting requests, is broken, or was asked wrongly."""

import re
from typing import Any

from mcp import MCPError, types

from research.sources.outages import TOO_LARGE
from research.sources.passages import Found
from research.sources.phrase_search import searching
from research.text.display import as_json

_LIMITING = re.compile(
    r"limiting requests|too many requests|rate[ _-]?limit(?:ed|[ _](?:exceeded|reached|hit))|rate exceeded"
    r"|exceeded (?:\w+ ){0,2}rate limit|throttled|throttlingexception"
)
_RETRY_AFTER = re.compile(r"(?:retry|try again)[ _-]?(?:after|in)\W{0,3}(\d{1,6}(?:\.\d+)?) ?(ms|milli|min)?")
_WRONGLY_ASKED = re.compile(
    r"validation|\bparam|\bargument|syntax|regex|invalid (?:input|query)|-32602", re.I
)


def asked_wait(found: Found, arguments: dict[str, Any]) -> float | None:
    """If the server is limiting requests, the seconds that it asks for, or 0."""
    said = found.remark.lower() if found.failed and not found.outages else ""
    # An error may repeat the question, which may be about throttling.
    if all(words in as_json(arguments).lower() for words in _LIMITING.findall(said)):
        return None
    named = _RETRY_AFTER.search(said)
    return float(named[1]) * {None: 1, "min": 60}.get(named[2], 0.001) if named else 0


def is_servers_fault(result: object, found: Found, tool: str, tools: list[types.Tool]) -> bool:
    """A tool that reads a thing by name fails when there is no such thing. A search has no such excuse."""
    if found.outages or TOO_LARGE in found.remark or _WRONGLY_ASKED.search(found.remark):
        return False
    if isinstance(result, BaseException):
        return not (isinstance(result, MCPError) and result.code == types.INVALID_PARAMS)
    return tool in searching([(each.name, each.description or "", each.input_schema) for each in tools])
