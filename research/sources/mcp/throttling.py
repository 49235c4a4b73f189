"""Limits how many calls one MCP server is sent at once, and waits when the server limits requests."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from research.sources import waits

AT_ONCE = 4
# How long one request waits for a server that limits requests, as a multiple of sources.call_seconds.
PATIENCE = 2.0
_FIRST_WAIT_SECONDS = 0.5
# The addresses of servers that have limited requests. It outlives the connections, which a change of team
# replaces.
_throttled: set[str] = set()


class Backoff:
    """The waits between the attempts at one request, which add up to `seconds` at most."""

    def __init__(self, seconds: float) -> None:
        self._left = seconds
        self._usual = _FIRST_WAIT_SECONDS

    def next(self, asked: float) -> float | None:
        """The seconds to wait, or None to give up. `asked` is the wait that the server named, or 0."""
        if self._left <= 0 or asked > self._left:
            return None
        seconds = max(asked, min(self._usual, self._left))
        self._left -= seconds
        self._usual *= 2
        return seconds


class Throttle:
    """The queue of calls to one server."""

    def __init__(self, name: str, address: str, on_wait: Callable[[float], None]) -> None:
        self.in_flight = 0
        self._notice = f"{name} is limiting requests, so searches wait their turn. That may take a minute."
        self._address = address
        self._on_wait = on_wait
        self._freed = asyncio.Event()
        self._listeners: list[waits.Listener] = []
        self._waiting = 0

    def slow_down(self) -> None:
        """From now until the app ends, the server is sent one call at a time."""
        _throttled.add(self._address)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        await self._until(lambda: self.in_flight < (1 if self._address in _throttled else AT_ONCE))
        self.in_flight += 1
        try:
            yield
        finally:
            self.in_flight -= 1
            self._freed.set()

    async def all_returned(self) -> None:
        await self._until(lambda: not self.in_flight)

    async def wait(self, seconds: float) -> None:
        self._on_wait(seconds)
        for tell in self._listeners:
            tell(self._notice)
        self._waiting += 1
        try:
            await asyncio.sleep(seconds)
        finally:
            self._waiting -= 1

    @contextmanager
    def reporting_waits(self) -> Iterator[None]:
        """Tells the caller's listener of every wait in this block, since another task's may hold it up."""
        tell = waits.listener.get() or (lambda _: None)
        if self._waiting:
            tell(self._notice)
        self._listeners.append(tell)
        try:
            yield
        finally:
            self._listeners.remove(tell)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._freed.clear()
            await self._freed.wait()
