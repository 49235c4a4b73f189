"""How many calls one MCP server is sent at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

AT_ONCE = 4
# By address, because a change of team replaces the connections.
_throttled: set[str] = set()


class Turns:
    def __init__(self, url: str) -> None:
        self.taken = 0
        self._url = url
        self._freed = asyncio.Event()

    def slow_down(self) -> None:
        """One at a time, for as long as the app runs."""
        _throttled.add(self._url)

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        while self.taken >= (1 if self._url in _throttled else AT_ONCE):
            self._freed.clear()
            await self._freed.wait()
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1
            self._freed.set()
