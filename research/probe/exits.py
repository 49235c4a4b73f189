"""Finds the code with which this process exits, which Python does not tell an `atexit` handler."""

import gc
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from opcode import opname
from types import FrameType
from typing import Any

from .disguise import disguised

ON_OS_EXIT: list[Callable[[int], None]] = []
"""Told the code of an `os._exit`, which skips the `atexit` handlers."""
_CODE_SLOT = vars(SystemExit)["code"]


class _Script:
    frame: FrameType | None = None
    """It later shows whether the script came to its end."""
    exit_code: int | None = None
    """That of the `SystemExit` which ended it."""


_SCRIPT = _Script()


def find_script() -> FrameType | None:
    """The frame that Python began with. Call it while the script runs."""
    if _SCRIPT.frame is None:
        frame = sys._current_frames().get(threading.main_thread().ident or 0)
        script = None
        while frame:
            if _is_main_module(frame):
                script = frame
            frame = frame.f_back
        _SCRIPT.frame = script
    return _SCRIPT.frame


def is_script(frame: FrameType) -> bool:
    """A runner such as Streamlit also gives the name `__main__` to the files that it runs."""
    return _is_main_module(frame) and frame is find_script()


def _is_main_module(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__"


def take_exit_code() -> int | None:
    """None if the script died of some other exception than `SystemExit`. It lets go of the script's frame."""
    _set_code_attribute(_CODE_SLOT)
    frame, _SCRIPT.frame = _SCRIPT.frame, None
    return 0 if frame and has_returned(frame) else _SCRIPT.exit_code


def has_returned(frame: FrameType) -> bool:
    """For a frame that is no longer running. If not, an exception ended it."""
    return opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_")


class _NotedCode:
    """Takes the place of `SystemExit.code`, which Python reads as the last thing that it does for a script.

    No hook is called for a `SystemExit`, and the exception is gone before any handler runs. The value stays
    in the original slot, so a program sees no difference.
    """

    __set__ = _CODE_SLOT.__set__
    __delete__ = _CODE_SLOT.__delete__

    def __get__(self, error: SystemExit | None, kind: type | None = None) -> Any:
        code = _CODE_SLOT.__get__(error, kind)
        if sys._getframe().f_back is None:  # Python itself is asking, and no code of the program's.
            _SCRIPT.exit_code = as_exit_code(code)
        return code


_NOTED_CODE = _NotedCode()


def _set_code_attribute(descriptor: object) -> None:
    """A built-in class refuses `setattr`. If this way fails too, the exit code counts as unseen."""
    with suppress(Exception):
        clear_caches = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache
        (attributes,) = gc.get_referents(vars(SystemExit))
        attributes["code"] = descriptor
        clear_caches()


def follow_exits() -> None:
    exit_at_once = os._exit

    def at_once(status: Any) -> Any:
        for tell in ON_OS_EXIT if isinstance(status, int) else ():
            with suppress(BaseException):  # Nothing may keep the process from ending.
                tell(as_exit_code(status))
        return exit_at_once(status)

    # `pickle` looks it up in the module that it comes from.
    vars(sys.modules["posix"])["_exit"] = os._exit = disguised(exit_at_once, at_once)
    _set_code_attribute(_NOTED_CODE)


def as_exit_code(status: object) -> int:
    if status is None:
        return 0
    return status % 256 if isinstance(status, int) else 1
