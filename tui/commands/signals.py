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
    """Until `on_stop`. For the time in which a watched program runs and the dashboard is still loading."""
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
    """One that is ignored, as under nohup, stays so."""
    numbers = (number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK"))
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
