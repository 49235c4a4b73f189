"""Turns Ctrl+C, SIGTERM and a terminal that closes into one orderly stop."""

import os
import select
import signal
import sys
import threading
from collections.abc import Callable


def on_stop(stop: Callable[[], object]) -> None:
    """Calls `stop` at the first signal only: a closing terminal, or `timeout`, sends more than one."""
    numbers = [signal.SIGINT, *_endings()]

    def handle(*_: object) -> None:
        for number in numbers:
            signal.signal(number, lambda *_: None)
        stop()

    for number in numbers:
        signal.signal(number, handle)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)


def hold() -> None:
    """Defers signals until `on_stop`, so that one cannot orphan a program while the dashboard loads."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, *_endings()])


def hang_up_with_terminal() -> None:
    """Only a controlling terminal sends SIGHUP. Textual would read any other's end of input for ever."""
    if sys.platform != "linux":
        return

    def wait() -> None:
        poll = select.poll()
        poll.register(0, select.POLLHUP)
        if poll.poll()[0][1] & select.POLLHUP:
            os.kill(os.getpid(), signal.SIGHUP)

    threading.Thread(target=wait, name="terminal", daemon=True).start()


def _endings() -> list[signal.Signals]:
    """The signals that end a command. One that is being ignored, as under nohup, is left out."""
    numbers = (number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK"))
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
