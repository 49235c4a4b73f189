"""Tells the time in a process whose tests may have moved or stopped the clock."""

import time

_STEP_SECONDS = 0.5


def steady() -> float:
    """Seconds on the machine's monotonic clock, which all of its processes share.

    Between them freezegun and time-machine replace `time.time`, `time.monotonic` and the real-time clock of
    `clock_gettime`, but neither touches this one.
    """
    return time.clock_gettime(time.CLOCK_MONOTONIC)


class WallClock:
    """Turns another process's `steady` times into dates, by the clock of this one."""

    def __init__(self) -> None:
        self._offset = time.time() - steady()

    def at(self, moment: float) -> float:
        # The two clocks part when the machine sleeps. A smaller difference comes from reading one after the
        # other, and following it would put facts out of order.
        if abs((offset := time.time() - steady()) - self._offset) > _STEP_SECONDS:
            self._offset = offset
        return moment + self._offset
