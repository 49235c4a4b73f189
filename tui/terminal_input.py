"""Under `ask`, passes the lines typed in the terminal to a Python team that is waiting for one."""

import getpass
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from research.teams.status import TeamStatus


class TerminalInput:
    def __init__(self, answer: Callable[[str], object]) -> None:
        self._answer = answer
        self._is_reading = False
        self._restore: Callable[[], object] | None = None

    def follow(self, team: TeamStatus) -> None:
        if team.prompt is not None and not self._is_reading:
            self._is_reading = True
            threading.Thread(target=self._pass_on, args=(team.wants_password,), daemon=True).start()

    def close(self) -> None:
        """A stop at a password's prompt must not leave the terminal without its echo."""
        if self._restore:
            with suppress(Exception):
                self._restore()

    def _pass_on(self, hidden: bool) -> None:
        line = ""
        with suppress(EOFError, OSError, ValueError):
            line = self._read_hidden() if hidden else sys.stdin.readline()
        self._answer(line)
        self._is_reading = False

    def _read_hidden(self) -> str:
        import termios  # Windows has none, but no Python team runs there.

        modes = termios.tcgetattr(0)
        self._restore = lambda: termios.tcsetattr(0, termios.TCSANOW, modes)
        return f"{getpass.getpass('')}\n"
