"""The tools that servers and feeds offer, and what a call to one of them found."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from research.run.events import Span

HealthState = Literal["connecting", "up", "down"]
RSS_TOOL = "rss"


@dataclass(frozen=True)
class Passage:
    title: str
    url: str | None
    """None if it is not a web page. Its title then credits the server, and the file or the tool."""
    text: str
    published: str | None = None
    """An ISO date."""
    shares_url: bool = False
    """It is one of several items with this address, as on a status page, so it gets its own number."""
    tool: str | None = None
    """For the whole result of a call, the part of its title before the arguments."""
    read: tuple[Span, ...] = ()
    """Which part of its page it is, if the page was read or the server says that it cut the text."""


@dataclass(frozen=True)
class Health:
    name: str
    """A server's name or a feed's address, with no credentials in it."""
    kind: Literal["docs", "feeds"]
    state: HealthState
    detail: str = ""
    """While it is down, what went wrong and the next step, as whole sentences."""
    progress: float | None = None
    """From 0 to 1 while the built-in reference builds its index."""


@dataclass(frozen=True)
class Found:
    passages: tuple[Passage, ...] = ()
    outages: tuple[Health, ...] = ()
    remark: str = ""
    """What the model should know but may not cite, such as how to page on or why the call failed."""
    failed: bool = False
    error: str = ""
    """The reason that the server gave for a failure. It is empty if the server is down or we refused it."""

    @classmethod
    def unavailable(cls, server: str, outage: Health | None) -> "Found":
        outage = outage or Health(server, "docs", "down", "It is not connected. Ask again to reconnect.")
        remark = f"{server} is unavailable, so do not call it again for this question. {outage.detail}"
        return cls(outages=(outage,), remark=remark, failed=True)


@dataclass(frozen=True)
class SourceTool:
    name: str
    description: str
    schema: dict[str, Any]
    call: Callable[[dict[str, Any]], Awaitable[Found]]
    """Reports every failure in its result. Only cancellation is raised. Calls may be made at once."""
    server: str = ""
    """The name of the MCP server that offers it, if one does."""
    is_local: bool = False
    """It searches in this process, so no one else sees its arguments."""
