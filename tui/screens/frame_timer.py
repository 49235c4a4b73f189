"""Paces drawing: however fast events come, there is at most one frame every so often, and none when idle."""

import time
from collections.abc import Callable

from textual.message_pump import MessagePump
from textual.timer import Timer

URGENT = 0.02
"""Seconds between frames when an agent takes over."""
STEADY = 0.1
"""Seconds between frames while text streams or a spinner turns."""


class FrameTimer:
    def __init__(self, owner: MessagePump, draw: Callable[[], None]) -> None:
        self._owner = owner
        self._draw = draw
        self._timer: Timer | None = None
        self._due = self._last = 0.0

    def begin(self) -> float:
        """Call as a frame is drawn. Returns the seconds since the one before."""
        self._cancel()
        before, self._last = self._last, time.monotonic()
        return self._last - before

    def request(self, pace: float) -> None:
        due = self._last + pace
        if self._timer is None or due < self._due:
            self._cancel()
            self._due = due
            self._timer = self._owner.set_timer(max(due - time.monotonic(), 0.001), self._draw)

    def _cancel(self) -> None:
        if self._timer:
            self._timer.stop()
            self._timer = None
