"""One MCP server's session: opened with a deadline, kept for the life of the app, reopened after it dies."""

import asyncio
import logging
import math
import re
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any, TypeVar

import anyio
from mcp import MCPError, types
from msgspec import structs

from research.config.settings import SourceSettings
from research.probe.exceptions import causes
from research.probe.plain import plain_data
from research.sources.mcp.http import THROTTLED_CODE, SessionExpired, remote_server
from research.sources.mcp.results import McpCall, failure, read_result
from research.sources.mcp.servers import Server
from research.sources.mcp.session import LenientSession
from research.sources.mcp.stdio import can_isolate, child_process
from research.sources.mcp.throttling import PATIENCE, Backoff, Throttle
from research.sources.mcp.tool_filter import offered
from research.sources.outages import TOO_LARGE, TOO_LARGE_CODE, explain
from research.sources.passages import Found, Health, HealthState
from research.sources.phrase_search import searching
from research.text import secrets
from research.text.display import as_json, one_line
from research.text.word_lists import word_lists

log = logging.getLogger(__name__)

T = TypeVar("T")
_DISCONNECT_SECONDS = 0.2
_CLOSE_SECONDS = 0.6
_PING_SECONDS = 2.0
_NOT_ISOLATED = "This system allows no network namespace, so --offline stops it only if it honours proxies."
_RETRY_AFTER = re.compile(r"(?:retry|try again)[ _-]?(?:after|in)\W{0,3}(\d{1,6}(?:\.\d+)?) ?(ms|milli|min)?")
_SECONDS_PER_UNIT = {None: 1, "min": 60, "ms": 0.001, "milli": 0.001}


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
        self.timed_out = False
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
        self._session: LenientSession | None = None
        self._calls: set[asyncio.Task[Any]] = set()
        self._throttle = Throttle(server.name, server.url or server.name, self._extend_deadlines)
        self._answered_at = -math.inf
        self._has_succeeded = False
        """Whether a call has worked since the last `open`, which each question begins with."""
        self._session_expired = False
        """Whether it last went down because the server had forgotten the session."""
        self._tools_summary = ""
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
        with self._throttle.reporting_waits():
            # A process or an event stream may have ended or hung unnoticed. Plain HTTP holds nothing open.
            is_idle = all(call.cancelling() for call in self._calls)
            if is_idle and self.server.transport != "http":
                await self._request(lambda session: session.list_tools(), _PING_SECONDS)
            if self._owner and self._leaving.is_set():
                await asyncio.wait([self._owner])
            if not self._closed and (self._owner is None or self._owner.done()):
                self._settled = asyncio.Event()
                self._leaving = asyncio.Event()
                self._owner = asyncio.create_task(self._own(), name=f"MCP server {self.name}")
                settled = self._settled
                self._owner.add_done_callback(lambda _: settled.set())
                if self.health is None:
                    self._report("connecting")
            if self._owner:
                await self._settled.wait()
        self._set_succeeded(False)

    async def call(self, tool: str, arguments: dict[str, Any]) -> Found:
        with self._throttle.reporting_waits():
            result, found = await self._call_queued(tool, arguments)
            if found.outages and self._session_expired:
                await self.open()
                result, found = await self._call_queued(tool, arguments)
        if not found.failed:
            self._set_succeeded(True)
        elif not self._has_succeeded and _is_servers_fault(result, found, tool, self.tools):
            await self._throttle.all_returned()
            if not self._has_succeeded:
                # The session stays open, since another of its tools may yet work.
                reason = one_line(secrets.redact(found.error), 400).rstrip(".")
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
            self.timed_out = not self._leaving.is_set()
            setting = "its timeout" if self.server.connect_seconds else "sources.connect_seconds"
            self._fail(f"It did not answer within {seconds:g} s. Check it, or raise {setting}.")
        except Exception as error:
            self.timed_out = False
            log.debug("MCP server %s failed", self.name, exc_info=True)
            expired = any(isinstance(cause, SessionExpired) for cause in causes(error))
            self._fail(explain(error), session_expired=expired)
        finally:
            self._scope = self._session = None

    async def _hold_session(self, scope: anyio.CancelScope) -> None:
        if self.server.transport == "stdio":
            transport = child_process(self.server, self._offline)
        else:
            transport = remote_server(self.server, self._settings, self._throttle)
        async with transport as streams, LenientSession(streams) as session:
            await session.handshake()
            tools = await session.all_tools()
            if not self._leaving.is_set():
                scope.deadline = math.inf
                self._session = session
                self.timed_out = False
                wanted = [tool for tool in tools if tool.name not in self.server.disabled_tools]
                self.tools, self._tools_summary = offered(wanted, self._settings.allow_tools)
                if self._offline and self.server.transport == "stdio" and not can_isolate():
                    self._tools_summary += f" {_NOT_ISOLATED}"
                self._report("up", self._tools_summary)
                self._settled.set()
                await self._leaving.wait()

    def _set_succeeded(self, has_succeeded: bool) -> None:
        self._has_succeeded = has_succeeded
        if self.is_up and self.outage:
            self._report("up", self._tools_summary)

    async def _call_queued(self, tool: str, arguments: dict[str, Any]) -> tuple[object, Found]:
        """Makes the call, and repeats it while it is throttled. Returns the raw reply and what it holds."""
        arguments = plain_data(arguments)
        seconds = self._settings.call_seconds
        backoff = Backoff(seconds * PATIENCE)
        while True:
            async with self._throttle.slot():
                while True:
                    result = await self._request(
                        lambda session: session.finished_call(tool, arguments), seconds
                    )
                    found = self._read(result, McpCall(self.name, tool, arguments))
                    if (asked := _asked_wait(result, found, arguments)) is None:
                        return result, found
                    self._throttle.slow_down()
                    if self._throttle.in_flight > 1:
                        break  # Queue again, so that the next attempt is the only call in flight.
                    if (wait := backoff.next(asked)) is None:
                        self._fail("It is limiting requests; wait a minute and ask again.")
                    else:
                        await self._throttle.wait(wait)

    def _read(self, result: types.CallToolResult | BaseException | None, call: McpCall) -> Found:
        if isinstance(result, types.CallToolResult):
            return read_result(result, call)
        if result is None:
            return Found.unavailable(self.name, self.outage)
        if isinstance(result, MCPError) and result.code == TOO_LARGE_CODE:
            return Found(remark=TOO_LARGE, failed=True)
        return failure(one_line(str(result) or type(result).__name__, 1000))

    def _extend_deadlines(self, seconds: float) -> None:
        """A wait that the server asked for does not count against its deadlines."""
        self._answered_at = anyio.current_time() + seconds
        if self._scope and not self._leaving.is_set():
            self._scope.deadline += seconds

    async def _request(
        self, send: Callable[[LenientSession], Coroutine[Any, Any, T]], seconds: float
    ) -> T | BaseException | None:
        """The reply, or the error of this one request, or None if the server is down."""
        if self._session is None or self._owner is None:
            return None
        session = self._session
        owner = self._owner
        # It runs in a task of its own, because a cancelled request waits up to 5 s to tell the server so.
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

    def _fail(self, detail: str, session_expired: bool = False) -> None:
        """Only the first reason is kept, since whatever goes wrong while disconnecting follows from it."""
        if not self._leaving.is_set():
            log.warning("MCP server %s is down. %s", self.name, detail)
            self._session_expired = session_expired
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
    """Reads the SDK's wording, because servers use its code for this, -32000, for their own errors too."""
    return isinstance(error, MCPError) and error.message.startswith(("Connection closed", "SSE stream ended"))


def _asked_wait(reply: object, found: Found, arguments: dict[str, Any]) -> float | None:
    """If the server is limiting requests, the seconds that it asks us to wait, or 0 if it names none."""
    if isinstance(reply, MCPError) and reply.code == THROTTLED_CODE and isinstance(reply.data, int | float):
        return reply.data
    # MCP has no code for throttling, so any other server says it only in words.
    error = found.error.lower()
    sent = as_json(arguments).lower()
    # An error may repeat the question, which may itself be about throttling.
    if not any(phrase in error and phrase not in sent for phrase in word_lists(__file__)["limiting"]):
        return None
    named = _RETRY_AFTER.search(error)
    return float(named[1]) * _SECONDS_PER_UNIT[named[2]] if named else 0


def _is_servers_fault(reply: object, found: Found, tool: str, tools: list[types.Tool]) -> bool:
    error = found.error.lower()
    if not error or any(phrase in error for phrase in word_lists(__file__)["wrongly_asked"]):
        return False
    if isinstance(reply, BaseException):
        return not (isinstance(reply, MCPError) and reply.code == types.INVALID_PARAMS)
    # A healthy tool that reads a thing by name fails when there is no such thing. A healthy search does not.
    return tool in searching([(each.name, each.description or "", each.input_schema) for each in tools])
