"""One MCP server's session: opened with a deadline, kept for the life of the app, reopened after it dies."""

import asyncio
import logging
import math
import re
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any, TypeVar

import anyio
from mcp import ClientSession, MCPError, types
from msgspec import structs

from research.config.settings import SourceSettings
from research.probe.plain import plain_data
from research.sources.mcp.http import SESSION_EXPIRED, remote_server
from research.sources.mcp.results import FAILED, McpCall, read_result
from research.sources.mcp.servers import Server
from research.sources.mcp.session import LenientSession
from research.sources.mcp.stdio import child_process
from research.sources.mcp.throttling import PATIENCE, Backoff, Turns
from research.sources.mcp.tool_filter import offered
from research.sources.outages import TOO_LARGE, explain
from research.sources.passages import Found, Health, HealthState
from research.sources.phrase_search import searching
from research.text import secrets
from research.text.display import as_json, one_line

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


log = logging.getLogger(__name__)

T = TypeVar("T")
_DISCONNECT_SECONDS = 0.2
_CLOSE_SECONDS = 0.6
_PING_SECONDS = 2.0


class Connection:
    """One task owns the session, because the SDK's contexts must be left by the task that entered them."""

    def __init__(
        self, server: Server, settings: SourceSettings, on_change: Callable[[], None], offline: bool = False
    ) -> None:
        self.server = server
        self.name = server.name
        self.tools: list[types.Tool] = []
        self.health: Health | None = None
        """None until it is first opened. While it is reopened, it stays down."""
        self.is_silent = False
        """Whether the last attempt to open it ran into the deadline."""
        self._settings = structs.replace(
            settings,
            connect_seconds=server.connect_seconds or settings.connect_seconds,
            call_seconds=server.call_seconds or settings.call_seconds,
        )
        self._on_change = on_change
        self._offline = offline
        self._owner: asyncio.Task[None] | None = None
        self._scope: anyio.CancelScope | None = None
        self._session: ClientSession | None = None
        self._calls: set[asyncio.Task[Any]] = set()
        self._turns = Turns(server.name, server.url or server.name, self._extend_deadlines)
        self._answered_at = -math.inf
        self._has_served = False
        """Whether a call has worked since it was last opened, as it is for each question."""
        self._offered = ""
        self._settled = asyncio.Event()
        self._leaving = asyncio.Event()
        self._closed = False

    @property
    def is_up(self) -> bool:
        return self._session is not None

    @property
    def outage(self) -> Health | None:
        return self.health if self.health and self.health.state == "down" else None

    async def open(self) -> None:
        """Returns when it is up or down. Cancelling this leaves the attempt running."""
        with self._turns.telling_the_caller():
            # A process or an event stream may have ended or hung unnoticed. Plain HTTP holds nothing open.
            is_idle = all(call.cancelling() for call in self._calls)
            if is_idle and self.server.transport != "http":
                await self._request(lambda session: session.list_tools(), _PING_SECONDS)
            if self._owner and self._leaving.is_set():
                await asyncio.wait([self._owner])
            if not self._closed and (self._owner is None or self._owner.done()):
                self._settled, self._leaving = asyncio.Event(), asyncio.Event()
                self._owner = asyncio.create_task(self._own(), name=f"MCP server {self.name}")
                settled = self._settled
                self._owner.add_done_callback(lambda _: settled.set())
                if self.health is None:
                    self._report("connecting")
            if self._owner:
                await self._settled.wait()
        self._set_served(False)

    async def call(self, tool: str, arguments: dict[str, Any]) -> Found:
        with self._turns.telling_the_caller():
            result, found = await self._call_in_turn(tool, arguments)
            if any(outage.detail == SESSION_EXPIRED for outage in found.outages):
                await self.open()
                result, found = await self._call_in_turn(tool, arguments)
        if not found.failed:
            self._set_served(True)
        elif not self._has_served and is_servers_fault(result, found, tool, self.tools):
            await self._turns.all_returned()
            if not self._has_served:
                # The session stays open, since another of its tools may yet work.
                reason = one_line(secrets.redact(found.remark.removeprefix(FAILED)), 400).rstrip(".")
                if self.is_up:
                    self._report(
                        "down", f"It has answered only with errors: {reason}. Check it and ask again."
                    )
                return replace(found, outages=Found.unavailable(self.name, self.outage).outages)
        return found

    async def close(self) -> None:
        self._closed = True
        self._leave()
        tasks = [*self._calls, *([self._owner] if self._owner else [])]
        for task in tasks:
            if task is not self._owner or self._scope is None:
                task.cancel()
        if tasks:
            _, stuck = await asyncio.wait(tasks, timeout=_CLOSE_SECONDS)
            for task in stuck:
                task.cancel()

    async def _own(self) -> None:
        seconds = self._settings.connect_seconds
        try:
            with anyio.move_on_after(seconds) as self._scope:
                await self._hold_session(self._scope)
            self.is_silent = not self._leaving.is_set()
            setting = "its timeout" if self.server.connect_seconds else "sources.connect_seconds"
            self._fail(f"It did not answer within {seconds:g} s. Check it, or raise {setting}.")
        except Exception as error:
            self.is_silent = False
            log.debug("MCP server %s failed", self.name, exc_info=True)
            self._fail(explain(error))
        finally:
            self._scope = self._session = None

    async def _hold_session(self, scope: anyio.CancelScope) -> None:
        if self.server.transport == "stdio":
            transport = child_process(self.server, self._offline)
        else:
            transport = remote_server(self.server, self._settings, self._turns)
        async with transport as streams, LenientSession(streams) as session:
            await session.handshake()
            tools = await session.all_tools()
            if not self._leaving.is_set():
                scope.deadline = math.inf
                self._session, self.is_silent = session, False
                wanted = [tool for tool in tools if tool.name not in self.server.disabled_tools]
                self.tools, self._offered = offered(wanted, self._settings.allow_tools)
                self._report("up", self._offered)
                self._settled.set()
                await self._leaving.wait()

    def _set_served(self, has_served: bool) -> None:
        self._has_served = has_served
        if self.is_up and self.outage:
            self._report("up", self._offered)

    async def _call_in_turn(self, tool: str, arguments: dict[str, Any]) -> tuple[object, Found]:
        """The reply or error, and what it holds."""
        arguments, seconds = plain_data(arguments), self._settings.call_seconds
        backoff = Backoff(seconds * PATIENCE)
        while True:
            async with self._turns.take():
                while True:
                    result = await self._request(lambda session: session.call_tool(tool, arguments), seconds)
                    found = self._read(result, McpCall(self.name, tool, arguments))
                    if (asked := asked_wait(found, arguments)) is None:
                        return result, found
                    self._turns.slow_down()
                    if self._turns.taken > 1:
                        break  # To queue again, and be alone next time.
                    if (wait := backoff.next(asked)) is None:
                        self._fail("It is limiting requests; wait a minute and ask again.")
                    else:
                        await self._turns.wait(wait)

    def _read(self, result: types.CallToolResult | BaseException | None, call: McpCall) -> Found:
        if isinstance(result, types.CallToolResult):
            return read_result(result, call)
        if result is None:
            return Found.unavailable(self.name, self.outage)
        return Found(remark=FAILED + one_line(str(result) or type(result).__name__, 1000), failed=True)

    def _extend_deadlines(self, seconds: float) -> None:
        """A wait that the server asked for is not silence."""
        self._answered_at = anyio.current_time() + seconds
        if self._scope and not self._leaving.is_set():
            self._scope.deadline += seconds

    async def _request(
        self, send: Callable[[ClientSession], Coroutine[Any, Any, T]], seconds: float
    ) -> T | BaseException | None:
        """The reply, or the error of this one request, or None if the server is down."""
        if self._session is None or self._owner is None:
            return None
        session, owner = self._session, self._owner
        # In a task of its own, because a cancelled request waits up to 5 s to tell the server so.
        call = asyncio.create_task(send(session))
        self._calls.add(call)
        call.add_done_callback(self._forget)
        try:
            left = seconds
            while left > 0 and not (call.done() or owner.done()):
                await asyncio.wait([call, owner], timeout=left, return_when=asyncio.FIRST_COMPLETED)
                # A server may answer one request at a time, so each answer starts the deadline again.
                left = self._answered_at + seconds - anyio.current_time()
        finally:
            call.cancel()
        if not call.done() or call.cancelled():
            setting = "its timeout" if self.server.call_seconds else "sources.call_seconds"
            detail = f"It did not answer within {seconds:g} s. Ask again, or raise {setting}."
        elif (error := call.exception()) and _is_disconnection(error):
            # The owner may be on its way out with the real reason.
            await asyncio.wait([owner], timeout=_CLOSE_SECONDS)
            detail = "The connection was lost. Ask again to reconnect."
        else:
            return error or call.result()
        if self._session is session:
            self._fail(detail)
        return None

    def _forget(self, call: asyncio.Task[Any]) -> None:
        self._calls.discard(call)
        if not call.cancelled():
            self._answered_at = max(self._answered_at, call.get_loop().time())
            if call.exception():
                log.info("A call to %s failed: %s", self.name, call.exception())

    def _fail(self, detail: str) -> None:
        """The first reason stands: what goes wrong while leaving only follows from it."""
        if not self._leaving.is_set():
            log.warning("MCP server %s is down. %s", self.name, detail)
            self._leave()
            self._report("down", detail)

    def _leave(self) -> None:
        self._leaving.set()
        if self._scope:
            self._scope.deadline = anyio.current_time() + (_DISCONNECT_SECONDS if self.is_up else 0)
        self._session = None

    def _report(self, state: HealthState, detail: str = "") -> None:
        self.health = Health(self.name, "docs", state, detail)
        self._on_change()


def _is_disconnection(error: BaseException) -> bool:
    """Servers use the SDK's code for a closed connection, -32000, for their own errors too."""
    return isinstance(error, MCPError) and error.message.startswith(("Connection closed", "SSE stream ended"))
