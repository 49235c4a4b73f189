"""Starts a program in a terminal of its own. Like `record`, `watch` does that before any slow import."""

import os
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import research
from research.observe.watching.launch import Launch

if TYPE_CHECKING:
    from research.observe.reuse_plan import ReusePlan

# Isolated, so that it loads neither the probe nor a module of the user's that is named like ours.
_RELAY = (
    "import sys; root, folder, *numbers = sys.argv[1:]; sys.path.append(root); "
    "from research.observe.watching.relay import main; main(folder, *map(int, numbers))"
)
_CANNOT_RUN = 126


class ProgramTerminal:
    def __init__(self, command: Sequence[str], plan: "ReusePlan | None" = None) -> None:
        """Raises UsageError."""
        self.launch = Launch(command, plan)
        self.relay = os.fork()
        """The id of the process that holds the terminal, and is the program's parent."""
        if not self.relay:
            try:
                self._become_relay()
            finally:
                os._exit(_CANNOT_RUN)

    def _become_relay(self) -> None:
        """The program starts first, so that it does not wait for the relay's interpreter."""
        ours, theirs = os.openpty()
        os.login_tty(theirs)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # The dashboard holds some back while it loads.
        if not (program := os.fork()):
            self._become_program()
            return
        os.set_inheritable(ours, True)
        given = os.path.dirname(research.__path__[0]), self.launch.folder, str(ours), str(program)
        os.execv(sys.executable, [sys.executable, "-I", "-S", "-c", _RELAY, *given])

    def _become_program(self) -> None:
        import termios

        termios.tcsetwinsize(0, (24, 80))
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):  # Each may be ignored here.
            signal.signal(number, signal.SIG_DFL)
        command = self.launch.command
        try:
            os.execvpe(command[0], command, self.launch.environment | {"TERM": "dumb"})
        except OSError as error:
            os.write(2, os.fsencode(f"{command[0]} cannot be run: {error.strerror}. Check its #! line.\n"))
