"""What a test, a request and a job have in common: each has a result, on which its runs depend."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .exceptions import describe_error

ON_CHANGE: list[Callable[["Unit"], None]] = []
"""Told when a unit fails, succeeds or ends, from whichever thread that happens on."""


class Unit:
    """A run that is made within it can complete only if the unit succeeds."""

    def __init__(self) -> None:
        self.failures: list[str] = []
        """Each is a whole sentence."""
        self.is_open = False
        """It is under way, and we will hear of its end."""
        self.parts: dict[Any, None] = {}
        """The open parts of runs that were made within it, in order."""

    def fail(self, sentence: str) -> None:
        if sentence not in self.failures:
            self.failures.append(sentence)
            self.changed()

    def changed(self) -> None:
        for tell in ON_CHANGE:
            with suppress(Exception):
                tell(self)


def raised(name: str, error: BaseException) -> str:
    """The sentence for a unit of this name that ended in an exception."""
    described = describe_error(error)[0]
    return f"{name} raised {described['type']}: {described['text']}"
