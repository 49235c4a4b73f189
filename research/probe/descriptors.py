"""Keeps a file descriptor inside a program that may close it, or put something else in its place."""

import os
import sys
from contextlib import suppress

if sys.platform != "win32":
    import fcntl

_SELECT_LIMIT = 1024


class Descriptor:
    """Ask `is_ours` before each use of the `number`."""

    def __init__(self, number: int) -> None:
        """Moves it to a high number.

        New files get the lowest free one. So the program's files are numbered as they would be without us,
        and one that it opens between our asking and our writing does not take the number that we held.
        """
        limit = os.sysconf("SC_OPEN_MAX")
        lowest = (limit if 0 < limit < _SELECT_LIMIT else _SELECT_LIMIT) * 3 // 4
        self.number = number
        with suppress(OSError):  # No high number is free.
            self.number = fcntl.fcntl(number, fcntl.F_DUPFD_CLOEXEC, lowest)
            os.close(number)
        self._identity = _identity(self.number)

    @property
    def is_ours(self) -> bool:
        return self._identity is not None and _identity(self.number) == self._identity

    def close(self) -> None:
        if self.is_ours:
            with suppress(OSError):
                os.close(self.number)
        self._identity = None


def _identity(number: int) -> tuple[int, int] | None:
    try:
        status = os.fstat(number)
    except OSError:
        return None
    return status.st_dev, status.st_ino
