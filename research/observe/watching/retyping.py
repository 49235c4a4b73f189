"""Types a program's questions again after a restart, each when the same prompt has come round."""

import time
from collections import defaultdict
from typing import NamedTuple

from research.run.events import RunStarted


class _Line(NamedTuple):
    text: str
    prompt: str
    runs: int
    """How many had begun before it."""
    time: float


class TypedLines:
    def __init__(self) -> None:
        self._typed: dict[str, list[_Line]] = defaultdict(list)
        self.waiting: list[_Line] = []

    def note(self, recording: str, text: str, prompt: str, runs: int) -> None:
        self._typed[recording].append(_Line(text, prompt, runs, time.time()))

    def lead_up_to(self, run: RunStarted) -> None:
        self.waiting = [line for line in self._typed.get(run.recording or "", ()) if line.time <= run.time]

    def due(self, prompt: str, runs: int) -> str | None:
        is_due = self.waiting and self.waiting[0].prompt == prompt and self.waiting[0].runs <= runs
        return self.waiting.pop(0).text if is_due else None
