"""What a team's own code reads in place of stdin, while the dashboard has the terminal."""

import io
import os
import threading
from collections.abc import Callable

from research.run import secrets

_END = b"\x04"
_PROMPT_CHARACTERS = 10_000


class TeamInput(io.TextIOBase):
    """A pipe lies behind it, since the consent prompts of strands_tools read the descriptor."""

    encoding = "utf-8"

    def __init__(self, on_prompt: Callable[[str | None], None]) -> None:
        """`on_prompt` takes the last line printed when the team begins to wait, and None when it stops."""
        self._on_prompt = on_prompt
        self._reading, self._writing = os.pipe()
        self._printed, self._waiting = "", False

    def printed(self, text: str) -> None:
        self._printed = (self._printed + text)[-_PROMPT_CHARACTERS:]
        if self._waiting:
            self._set_waiting(True)

    def answer(self, text: str) -> None:
        self._send(f"{text}\n".encode(errors="replace"))

    def give_up(self) -> None:
        """Whatever is waiting gets the end of its input."""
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
        return line.removesuffix(_END).decode(errors="replace")

    def read(self, size: int | None = -1) -> str:
        return self.readline()

    def _send(self, data: bytes) -> None:
        self._printed = ""
        self._set_waiting(False)
        # The pipe may be too small for it.
        threading.Thread(target=os.write, args=(self._writing, data), daemon=True).start()

    def _set_waiting(self, waiting: bool) -> None:
        self._waiting = waiting
        last_line = secrets.redact(self._printed).strip().rpartition("\n")[2]
        self._on_prompt(last_line if waiting else None)
