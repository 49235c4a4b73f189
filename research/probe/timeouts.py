"""Stops a team's timeouts while one of its steps waits for the user, who may take any time to decide."""

import asyncio
import heapq
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .scope import SCOPE, Invocation

_YEAR_SECONDS = 365 * 24 * 3600
_TIMEOUT_CALLBACKS = ("_release_waiter", "_on_timeout")
"""What the timers of `asyncio.wait_for` and `asyncio.timeout` call."""


@contextmanager
def timeouts_stopped(team: Invocation, loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """`loop` is the team's own, which is another than the step's if a tool's thread lies between them.

    Strands keeps no handle of the timer for `node_timeout`, so that is looked for among the loop's. A loop
    that is not asyncio's own does not show them, and there `node_timeout` goes on.
    """
    timers: list[Any] = []
    state, stopped_at = team.subject.state, time.monotonic()

    def postpone(seconds: float) -> None:
        for timer in timers:
            timer._when += seconds
        heapq.heapify(getattr(loop, "_scheduled", []))

    def stop() -> None:
        timers.extend(timer for timer in getattr(loop, "_scheduled", ()) if _is_timeout_of(team, timer))
        postpone(_YEAR_SECONDS)

    _call_in(loop, stop)
    wall_time = time.time()
    try:
        yield
    finally:
        state.start_time += time.time() - wall_time  # Strands measures `execution_timeout` from this.
        waited = time.monotonic() - stopped_at
        _call_in(loop, lambda: postpone(waited - _YEAR_SECONDS))


def _is_timeout_of(team: Invocation, timer: Any) -> bool:
    scope = timer._context.get(SCOPE)
    is_timeout = getattr(timer._callback, "__name__", "") in _TIMEOUT_CALLBACKS
    return is_timeout and bool(scope) and scope.invocation is team


def _call_in(loop: asyncio.AbstractEventLoop, function: Callable[[], None]) -> None:
    with suppress(RuntimeError):  # The loop has closed, or the garbage collector is ending the step.
        if loop is asyncio.get_running_loop():
            function()
        else:
            loop.call_soon_threadsafe(function)
