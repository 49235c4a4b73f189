"""Catches what a team's own code prints."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _Catcher(io.TextIOBase):
    """One for the life of the process, since a logging handler may keep the stream that it was given."""

    def __init__(self) -> None:
        self.take: Callable[[str], None] | None = None
        self._line: list[str] = []

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        whole, newline, rest = text.rpartition("\n")
        if newline:
            self._line.append(whole)
            self.pass_on()
        self._line.append(rest)
        return len(text)

    def pass_on(self) -> None:
        line, self._line = "".join(self._line), []
        if line.strip() and self.take:
            self.take(line)


_CATCHER = _Catcher()


@contextmanager
def catching_prints(take: Callable[[str], None]) -> Iterator[None]:
    out, err = sys.stdout, sys.stderr
    _CATCHER.take = take
    sys.stdout = sys.stderr = _CATCHER
    try:
        yield
    finally:
        _CATCHER.pass_on()
        _CATCHER.take = None
        # Textual swaps the streams too, and may have put back the real ones by now.
        if sys.stdout is _CATCHER:
            sys.stdout, sys.stderr = out, err
