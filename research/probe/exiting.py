"""Finds out the code with which this process exits, which Python does not tell an `atexit` handler."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from opcode import opname
from types import FrameType
from typing import Any

from .disguise import disguised

ON_EXIT_AT_ONCE: list[Callable[[int], None]] = []
"""Told the code of an `os._exit`, which skips the `atexit` handlers."""


class _Script:
    def __init__(self) -> None:
        self.frame: FrameType | None = None
        self.asked: tuple[int, int] | None = None
        """The instruction that it stood at during the last `sys.exit`, and the code."""


_SCRIPT = _Script()


def find_script() -> FrameType | None:
    """Call it while the script runs. Its frame later shows whether it came to its end."""
    if _SCRIPT.frame is None:
        frame = sys._current_frames().get(threading.main_thread().ident or 0)
        while frame:
            if is_script(frame):
                _SCRIPT.frame = frame
            frame = frame.f_back
    return _SCRIPT.frame


def is_script(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__"


def take_exit_code() -> int | None:
    """None if an exception ended the script, even a `raise SystemExit`. It lets go of the script's frame."""
    frame, _SCRIPT.frame = _SCRIPT.frame, None
    if frame is None:
        return None
    if opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_"):
        return 0
    # A script that has moved on since its `sys.exit` may have caught it.
    return _SCRIPT.asked[1] if _SCRIPT.asked and _SCRIPT.asked[0] == frame.f_lasti else None


def follow_exits() -> None:
    exit_by_raising, exit_at_once = sys.exit, os._exit

    def raising(*args: Any, **kwargs: Any) -> Any:
        with suppress(Exception):
            if threading.current_thread() is threading.main_thread() and (frame := find_script()):
                _SCRIPT.asked = frame.f_lasti, _as_exit_code(*args)
        return exit_by_raising(*args, **kwargs)

    def at_once(status: Any) -> Any:
        for tell in ON_EXIT_AT_ONCE if isinstance(status, int) else ():
            with suppress(BaseException):  # Nothing may keep the process from ending.
                tell(_as_exit_code(status))
        return exit_at_once(status)

    sys.exit = disguised(exit_by_raising, raising)
    # `pickle` looks it up in the module that it comes from.
    vars(sys.modules["posix"])["_exit"] = os._exit = disguised(exit_at_once, at_once)


def _as_exit_code(status: object = None) -> int:
    return 0 if status is None else status % 256 if isinstance(status, int) else 1
