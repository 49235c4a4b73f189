"""Runs the command in a pseudo-terminal."""

import os
import select
import subprocess
import termios
from contextlib import contextmanager, suppress

from tests.support.programs import until
from tests.support.scripted import COMMAND, environment


class Terminal:
    """Nothing reads it in the background, so closing it really hangs it up."""

    def __init__(self):
        self.ours, self.theirs = os.openpty()
        termios.tcsetwinsize(self.theirs, (30, 100))
        self.shown = b""

    def until(self, condition):
        def read_and_check():
            while select.select([self.ours], [], [], 0)[0]:
                self.shown += os.read(self.ours, 65536)
            return condition()

        until(read_and_check)

    def close(self):
        with suppress(OSError):
            os.close(self.ours)
        self.ours = -1


@contextmanager
def in_terminal(*arguments):
    terminal = Terminal()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.theirs)
    env = environment(TERM="xterm-256color")
    with subprocess.Popen([COMMAND, *arguments], env=env, start_new_session=True, **streams) as process:
        try:
            yield terminal, process
        finally:
            process.kill()
            terminal.close()
            os.close(terminal.theirs)
