"""Catches what a team's own code prints."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from strands.handlers import PrintingCallbackHandler

from research.engine.team_input import TeamInput


class _Lines(io.RawIOBase):
    def __init__(self) -> None:
        self.take: Callable[[str], None] | None = None
        self._pending: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        # Not at every newline: a secret of several lines must stay in one piece to be redacted.
        self._pending.append(chunk := bytes(data))
        if isinstance(sys.stdin, TeamInput):
            sys.stdin.printed(chunk.decode(errors="replace"))
        if chunk.endswith(b"\n"):
            self.pass_on()
        return len(data)

    def pass_on(self) -> None:
        pending, self._pending = self._pending, []
        text = b"".join(pending).decode(errors="replace").removesuffix("\n")
        if text.strip() and self.take:
            self.take(text)

    def fileno(self) -> int:
        """For `subprocess.run(stdout=sys.stdout)`. The program keeps that descriptor off its own output."""
        return 1

    def close(self) -> None:
        """A team that wraps `sys.stdout.buffer` closes it when its wrapper is collected."""


# One for the life of the process, since a logging handler may keep the stream that it was given.
_LINES = _Lines()
_STREAM = io.TextIOWrapper(_LINES, encoding="utf-8", errors="replace", newline="", write_through=True)  # type: ignore[type-var]
_PRINT = PrintingCallbackHandler.__call__


def _print_if_subclassed(self: PrintingCallbackHandler, **kwargs: Any) -> None:
    if type(self) is not PrintingCallbackHandler:
        _PRINT(self, **kwargs)


@contextmanager
def catching_prints(take: Callable[[str], None]) -> Iterator[None]:
    out, err = sys.stdout, sys.stderr
    _LINES.take = take
    sys.stdout = sys.stderr = _STREAM
    # All that the default handler would print, the text and the tools' names, is in Activity already.
    PrintingCallbackHandler.__call__ = _print_if_subclassed  # type: ignore[method-assign]
    try:
        yield
    finally:
        PrintingCallbackHandler.__call__ = _PRINT  # type: ignore[method-assign]
        _LINES.pass_on()
        _LINES.take = None
        # Textual swaps the streams too, and may have put back the real ones by now.
        if getattr(sys.stdout, "buffer", None) is _LINES:
            sys.stdout.flush()
            sys.stdout, sys.stderr = out, err
