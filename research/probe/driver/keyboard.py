"""What a team's own code reads in place of stdin, while research-tui has the terminal."""

import asyncio
import io
import os
import threading
from collections.abc import Callable

from ..descriptors import Descriptor
from ..scope import Fact

_GIVE_UP = b"\x04"


class Keyboard(io.TextIOBase):
    """It says when it is read. A pipe lies behind it, since strands_tools reads the descriptor."""

    encoding = "utf-8"

    def __init__(self, send: Callable[[Fact], object]) -> None:
        self._send = send
        self._ends: tuple[Descriptor, ...] = ()
        self._waiting = self._hidden = False

    def type(self, text: str) -> None:
        """An empty text is the end of the input, for the read that is waiting."""
        self._write(text.encode(errors="replace") or b"\0")

    def give_up(self) -> None:
        """Cancels whatever is waiting."""
        if self._waiting:
            self._write(_GIVE_UP)

    def read_password(self, prompt: str) -> str:
        self._hidden = True
        try:
            return input(prompt)
        finally:
            self._hidden = False

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        reading, _ = self._pipe()
        self._set_waiting(True)
        return reading

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        line, pipe = bytearray(), self.fileno()
        while line[-1:] not in (b"\n", b"\0", _GIVE_UP):
            line += os.read(pipe, 1)
        self._set_waiting(False)
        if line.endswith(_GIVE_UP):
            raise asyncio.CancelledError
        return line.removesuffix(b"\0").decode(errors="replace")

    def read(self, size: int | None = -1) -> str:
        return self.readline()

    def _pipe(self) -> list[int]:
        """A new one, if the team has closed the descriptors of the last."""
        if not (self._ends and all(end.is_ours for end in self._ends)):
            self._ends = tuple(map(Descriptor, os.pipe()))
        return [end.number for end in self._ends]

    def _write(self, data: bytes) -> None:
        self._set_waiting(False)
        # The pipe may be too small for it.
        threading.Thread(target=os.write, args=(self._pipe()[1], data), daemon=True).start()

    def _set_waiting(self, waiting: bool) -> None:
        if waiting != self._waiting:
            self._waiting = waiting
            self._send({"fact": "waiting", "for_input": waiting, "hidden": self._hidden})
