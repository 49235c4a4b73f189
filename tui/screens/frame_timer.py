"""Paces drawing. However fast events come there are only so many frames a second, and none when idle."""

import asyncio
import math
from collections import deque
from collections.abc import Callable

FRAME_SECONDS = 0.1
"""The time between frames while text streams or a spinner turns."""
_URGENT_FRAME_SECONDS = 0.02
"""The time between frames when another agent takes over."""
_FLOOD_FRAME_SECONDS = 0.3
"""The time between frames in a flood of handoffs, which nobody can follow and which drawing would slow."""
_FLOOD_HANDOFFS = 5
_FLOOD_SECONDS = 0.5
"""So many handoffs within so many seconds are a flood."""


class FrameTimer:
    """It uses the event loop's timers, because Textual drops a timer that is due before it has started.

    That happens whenever another thread takes the processor at that moment, and the screen would then freeze.
    """

    def __init__(self, on_due: Callable[[], object]) -> None:
        self._on_due = on_due
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._last = -math.inf
        self._hurried = deque([-math.inf] * _FLOOD_HANDOFFS, maxlen=_FLOOD_HANDOFFS)

    @property
    def is_requested(self) -> bool:
        return self._timer is not None

    def begin(self) -> float:
        """Call this as a frame is drawn. It returns the seconds since the frame before."""
        self._cancel()
        before, self._last = self._last, self._loop.time()
        return self._last - before

    def request(self, seconds: float = FRAME_SECONDS) -> None:
        """Asks for a frame no later than so many seconds after the last one, unless there is a flood."""
        now = self._loop.time()
        is_flood = now - self._hurried[0] < _FLOOD_SECONDS
        due = max(self._last + (_FLOOD_FRAME_SECONDS if is_flood else seconds), now)
        if self._timer is None or due < self._timer.when():
            self._cancel()
            self._timer = self._loop.call_at(due, self._on_due)

    def hurry(self) -> None:
        """Call this when another agent takes over."""
        self.request(_URGENT_FRAME_SECONDS)
        self._hurried.append(self._loop.time())

    def _cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
