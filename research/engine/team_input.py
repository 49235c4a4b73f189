"""What a team's own code reads in place of stdin, while the dashboard has the terminal."""

import asyncio
import getpass
import io
import os
import sys
import threading
from collections.abc import Callable

from research.run import secrets

_END = b"\x04"
_PROMPT_CHARACTERS = 10_000


class TeamInput(io.TextIOBase):
    """It is stdin until `restore`. A pipe lies behind it, since strands_tools reads the descriptor."""

    encoding = "utf-8"

    def __init__(self, on_prompt: Callable[[str | None, bool], None]) -> None:
        """`on_prompt` takes the last line printed, or None after the wait, and whether to hide the answer."""
        self._on_prompt = on_prompt
        self._reading, self._writing = os.pipe()
        self._printed, self._waiting, self._hidden = "", False, False
        self._replaced = sys.stdin, getpass.getpass
        # The real one would read the terminal itself.
        sys.stdin, getpass.getpass = self, self._read_password

    def restore(self) -> None:
        self.give_up()
        sys.stdin, getpass.getpass = self._replaced

    def printed(self, text: str) -> None:
        self._printed = (self._printed + text)[-_PROMPT_CHARACTERS:]
        if self._waiting:
            self._set_waiting(True)

    def answer(self, text: str) -> None:
        self._send(f"{text}\n".encode(errors="replace"))

    def give_up(self) -> None:
        """Cancels whatever is waiting."""
        if self._waiting:
            self._send(_END)

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        self._set_waiting(True)
        return self._reading

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        line, pipe = bytearray(), self.fileno()
        while line[-1:] not in (b"\n", _END):
            line += os.read(pipe, 1)
        self._set_waiting(False)
        print()  # It ends the prompt's line. The answer is not echoed, since it may be a secret.
        if line.endswith(_END):
            raise asyncio.CancelledError
        return line.decode(errors="replace")

    def read(self, size: int | None = -1) -> str:
        return self.readline()

    def _read_password(self, prompt: str = "Password: ", stream: object = None, **_: object) -> str:
        self._hidden = True
        try:
            secrets.remember(password := input(prompt))
        finally:
            self._hidden = False
        return password

    def _send(self, data: bytes) -> None:
        self._printed = ""
        self._set_waiting(False)
        # The pipe may be too small for it.
        threading.Thread(target=os.write, args=(self._writing, data), daemon=True).start()

    def _set_waiting(self, waiting: bool) -> None:
        self._waiting = waiting
        last_line = secrets.redact(self._printed).strip().rpartition("\n")[2]
        self._on_prompt(last_line if waiting else None, self._hidden)
