"""Wraps a method of a class that is not ours."""

import inspect
import os
import threading
from collections.abc import Callable
from typing import Any

from .disguise import disguised, has_purpose

AfterImport = Callable[[str, Callable[[Any], None]], None]
"""Takes a module's name, and a function to call with the module once that has been imported."""

_patching = threading.Lock()


def wrap(kind: type, name: str, wrapping: Callable[[Any], Any]) -> None:
    """Wraps a method, unless it has this wrapping already. A class that has none of its own is left alone."""
    if has_purpose(vars(kind).get(name), wrapping):  # Every model class is looked at before each request.
        return

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        # It may be a wrapper of OpenTelemetry's, which works only once it is bound.
        return original.__get__(self, type(self))(*args, **kwargs)

    with _patching:
        found: Any = vars(kind).get(name)
        original = found.__func__ if (is_static := isinstance(found, staticmethod)) else found
        if inspect.isfunction(original) and not has_purpose(original, wrapping):
            wrapper = disguised(original, wrapping(original if is_static else call), wrapping)
            setattr(kind, name, staticmethod(wrapper) if is_static else wrapper)


def _forget_lock() -> None:
    """In a forked child, the thread that held it is not there to release it."""
    global _patching
    _patching = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_lock)
