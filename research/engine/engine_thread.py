"""The engine's own thread and event loop.

Slow imports, clients and a user's blocking tool then never stall the screen, and a busy screen never counts
against an agent's time.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

T = TypeVar("T")
_CLOSING_SECONDS = 0.8
# Each Bedrock call holds a thread, and a stopped one keeps it until its next chunk or its timeout.
# asyncio's own pool has six on two cores: too few for a wide graph, or after a few stalled calls.
_THREADS = 100


class EngineThread:
    """It starts with its first piece of work."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(_THREADS, "engine"))
        self._thread = threading.Thread(target=self._serve, name="engine", daemon=True)
        self._tasks: set[asyncio.Task[Any]] = set()
        self.open = True

    def spawn(self, work: Coroutine[Any, Any, None]) -> Callable[[], object]:
        """Starts the work, and returns what cancels it."""
        started: list[asyncio.Task[None]] = []

        def start() -> None:
            started.append(self._loop.create_task(work))
            self._track(started[0])

        def cancel() -> None:
            # The task gets to take its first step, since one cancelled before that never runs its clean-up.
            if not started[0].cancelling():
                self._loop.call_soon(started[0].cancel)

        self._started_loop().call_soon_threadsafe(start)
        return lambda: self.open and self._loop.call_soon_threadsafe(cancel)

    async def call(self, work: Coroutine[Any, Any, T]) -> T:
        """Waits for its result on the caller's loop. Cancelling the caller cancels the work."""

        async def tracked() -> T:
            self._track(asyncio.current_task())
            return await work

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(tracked(), self._started_loop()))

    def close(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        async def end() -> None:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, clean_up(), return_exceptions=True)

        self.open = False
        if self._thread.is_alive():
            wait([asyncio.run_coroutine_threadsafe(end(), self._loop)], _CLOSING_SECONDS)
            self._loop.call_soon_threadsafe(self._loop.stop)
        else:
            self._loop.close()

    def _track(self, task: asyncio.Task[Any] | None) -> None:
        assert task
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _started_loop(self) -> asyncio.AbstractEventLoop:
        if self._thread.ident is None:
            self._thread.start()
        return self._loop

    def _serve(self) -> None:
        self._loop.run_forever()
        # Strands leaves the task of a stopped model call behind.
        if left := asyncio.all_tasks(self._loop):
            for task in left:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(left, timeout=_CLOSING_SECONDS))
        self._loop.close()
