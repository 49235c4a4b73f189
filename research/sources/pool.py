"""Holds all that the app can search: its MCP sessions, the built-in reference and its feeds."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from research.config.addresses import is_loopback
from research.config.settings import Settings
from research.sources.feeds.fetching import Feed
from research.sources.mcp.json_hits import requests_in
from research.sources.mcp.schemas import with_accepted_names
from research.sources.mcp.servers import Server
from research.sources.mcp.tool_filter import distinct_names
from research.sources.passages import Found, Health, SourceTool
from research.sources.reference.local import LocalReference

if TYPE_CHECKING:
    from research.sources.mcp.connection import Connection

    Searchable = Connection | LocalReference

KNOWLEDGE = "AWS Knowledge"
REFERENCE = "Built-in API reference"
_FALLING_BACK = "The built-in API reference is used instead."
_OFFLINE = "It is not used, because of --offline. Leave that option out to reach it."
# How long a question waits for a server that was down, when something else can answer. The attempt to
# reconnect goes on in the background.
_RECONNECT_SECONDS = 1.0


class SourcePool:
    """Use it from one event loop. `servers=None` means the Knowledge server, with its fallback.

    Building one may import the MCP client, which is slow, so do that in a worker thread.
    """

    def __init__(
        self,
        settings: Settings,
        servers: tuple[Server, ...] | None,
        feeds: tuple[str, ...],
        on_change: Callable[[tuple[Health, ...]], None],
    ) -> None:
        self._on_change = on_change
        self._reported: tuple[Health, ...] = ()
        self.feeds = [Feed(u, settings.sources.feed_seconds, self._changed) for u in dict.fromkeys(feeds)]
        self._skipped = [
            Health(server.name, "docs", "down", reason)
            for server in servers or ()
            if (reason := _reason_to_skip(server, settings))
        ]

        def connection(server: Server) -> "Searchable":
            from research.sources.mcp.connection import Connection

            return Connection(server, settings.sources, self._changed, settings.offline)

        self._connections = [
            connection(each) for each in servers or () if not _reason_to_skip(each, settings)
        ]
        self._fallback: LocalReference | None = None
        if servers is None:
            reference = LocalReference(REFERENCE, self._changed)
            if settings.offline:
                self._connections = [reference]
            else:
                knowledge = Server(KNOWLEDGE, "http", url=settings.sources.knowledge_url)
                self._connections = [connection(knowledge)]
                self._fallback = reference

    async def connect(self) -> None:
        """Opens what is not open. A server that is down is reported, never raised."""
        self._changed()
        await asyncio.gather(*map(self._open, self._connections))
        if self._fallback and not self._connections[0].is_up:
            await self._fallback.open()

    def mcp_tools(self) -> list[SourceTool]:
        offered = [(each, tool) for each in self._in_use() if each.is_up for tool in each.tools]
        names = distinct_names([(connection.name, tool.name) for connection, tool in offered])
        return [self._tool(name, *each) for name, each in zip(names, offered, strict=True)]

    @property
    def is_local(self) -> bool:
        """Whether the built-in reference is all that it searches."""
        return all(isinstance(each, LocalReference) for each in self._connections)

    def outages(self) -> tuple[Health, ...]:
        """The MCP servers that are down now."""
        return tuple(each for each in self._server_health() if each.state == "down")

    async def check(self) -> tuple[Health, ...]:
        await asyncio.gather(self.connect(), *(feed.read(fresh=True) for feed in self.feeds))
        return self._health()

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in (*self._connections, self._fallback) if each))

    async def _open(self, connection: "Searchable") -> None:
        if self._fallback:
            can_do_without = connection.outage is not None
        else:
            can_do_without = connection.timed_out and any(other.is_up for other in self._connections)
        with suppress(TimeoutError):
            async with asyncio.timeout(_RECONNECT_SECONDS if can_do_without else None):
                await connection.open()

    def _in_use(self) -> list["Searchable"]:
        if self._fallback and self._connections[0].outage:
            return [*self._connections, self._fallback]
        return self._connections

    def _tool(self, name: str, connection: "Searchable", tool: Any) -> SourceTool:
        # Bedrock refuses a tool with no description.
        about = (tool.description or "").strip() or f"{tool.name}, from {connection.name}."
        schema, own_names = with_accepted_names(tool.input_schema)
        call = partial(self._call, connection, tool.name, own_names)
        return SourceTool(name, about, schema, call, connection.name, isinstance(connection, LocalReference))

    async def _call(
        self, connection: "Searchable", tool: str, own_names: dict[str, str], arguments: dict[str, Any]
    ) -> Found:
        found = await connection.call(tool, {own_names.get(name, name): it for name, it in arguments.items()})
        if found.outages and self._fallback and connection is not self._fallback:
            return await self._fall_back(self._fallback, tool, arguments) or found
        return found

    async def _fall_back(
        self, reference: LocalReference, tool: str, arguments: dict[str, Any]
    ) -> Found | None:
        """Answers in the Knowledge server's place, so that the question during which it dies has sources."""
        if tool.endswith("search_documentation"):
            calls = [("search_documentation", {"search_phrase": arguments.get("search_phrase", "")})]
        else:
            kept = ("url", "start_index", "max_length")
            calls = [
                ("read_documentation", {key: each[key] for key in kept if key in each})
                for each in requests_in(arguments)
            ]
        if not calls:
            return None
        await reference.open()
        results = [await reference.call(*call) for call in calls]
        passages = tuple(passage for result in results for passage in result.passages)
        remark = "\n".join([f"{KNOWLEDGE} is unavailable. {_FALLING_BACK}", *(r.remark for r in results)])
        return Found(passages, self.outages(), remark.strip(), all(result.failed for result in results))

    def _server_health(self) -> list[Health]:
        health = [connection.health for connection in self._in_use() if connection.health]
        if self._fallback and self._connections[0].outage and not self._fallback.outage:
            health[0] = replace(health[0], detail=f"{health[0].detail} {_FALLING_BACK}")
        return health + self._skipped

    def _health(self) -> tuple[Health, ...]:
        return (*self._server_health(), *(feed.health for feed in self.feeds if feed.health))

    def _changed(self) -> None:
        if (health := self._health()) != self._reported:
            self._reported = health
            self._on_change(health)


def _reason_to_skip(server: Server, settings: Settings) -> str:
    if server.problem:
        return server.problem
    is_remote = server.transport != "stdio" and not is_loopback(server.url)
    return _OFFLINE if settings.offline and is_remote else ""
