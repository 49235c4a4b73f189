"""Paces drawing: however fast events come, there is at most one frame every so often, and none when idle."""

import math
import time
from collections import deque
from collections.abc import Callable

from textual.message_pump import MessagePump
from textual.timer import Timer

URGENT = 0.02
"""Seconds between frames when an agent takes over."""
STEADY = 0.1
"""Seconds between frames while text streams or a spinner turns."""
_BURST = 5
"""So many agents in a row may each get an urgent frame."""


class FrameTimer:
    def __init__(self, owner: MessagePump, draw: Callable[[], None]) -> None:
        self._owner = owner
        self._draw = draw
        self._timer: Timer | None = None
        self._due = self._last = 0.0
        self._hurried = deque([-math.inf] * _BURST, maxlen=_BURST)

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

    def hurry(self) -> None:
        """A flood of handoffs gets the steady pace: no one can follow it, and drawing it slows the agents."""
        flood = time.monotonic() - self._hurried[0] < _BURST * STEADY
        self._hurried.append(time.monotonic())
        self.request(STEADY if flood else URGENT)

    def _cancel(self) -> None:
        if self._timer:
            self._timer.stop()
            self._timer = None
