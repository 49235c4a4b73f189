"""A unit is one test or one request. The runs made within it are no better than its own result."""

from collections.abc import Callable
from contextlib import suppress

ON_CHANGE: list[Callable[["Unit"], None]] = []
"""Told when a unit fails, succeeds or ends, from whichever thread that happens on."""


class Unit:
    def __init__(self) -> None:
        self.failures: list[str] = []
        """Each is a whole sentence."""
        self.is_open = False
        """It is under way, and we will hear of its end."""

    def fail(self, sentence: str) -> None:
        if sentence not in self.failures:
            self.failures.append(sentence)
            self.changed()

    def changed(self) -> None:
        for tell in ON_CHANGE:
            with suppress(Exception):
                tell(self)
