"""Every event of a run passes through here, in order, from whichever thread."""

import threading
import time
from collections.abc import Callable
from typing import Any

from msgspec import structs

from research.probe.plain import encodable
from research.run import events as ev
from research.run import secrets
from research.run.files import Recorder
from research.run.jsonl import scrubbed
from research.run.pieces import Packer
from research.run.state import RunState

Check = Callable[[ev.Event], list[ev.Finding]]


def _safe(text: str) -> str:
    return secrets.redact(encodable(text))


class Journal:
    def __init__(
        self, deliver: Callable[[ev.Event], None], record: bool, checks: Callable[[RunState], Check]
    ) -> None:
        self.state = RunState()
        self._deliver = deliver
        self._recorder = Recorder() if record else None
        self._checks = checks(self.state)
        self._packer = Packer(_safe)
        self._held: dict[str, str] = {}
        self._warning: ev.Notice | None = None
        self.lock = threading.RLock()

    def emit(self, event: ev.Event) -> None:
        with self.lock:
            for finding in self._append(event):
                self._append(finding)
            self._warn()

    def open(self, events: list[ev.Event]) -> None:
        """Begins the run. A fork's opening holds its parent's events, findings included."""
        with self.lock:
            for event in events:
                self._append(event)
            self._packer.learn(self.state.pieces)

    def text(self, agent: str, chunk: str) -> None:
        with self.lock:
            safe, self._held[agent] = secrets.split_unfinished(self._held.get(agent, "") + chunk)
            if safe:
                self.emit(ev.Text(agent, safe))

    def model_started(
        self, agent: str, model: str, system: Any, messages: list[Any], tools: list[Any]
    ) -> None:
        with self.lock:
            self._held.pop(agent, None)  # From a call that was cut off.
            new: list[str] = []
            packed = [self._packer.pack(message, new) for message in messages]
            previous = self.state.last_call.get(agent)
            same = [a == b for a, b in zip(packed, previous.messages if previous else (), strict=False)]
            kept = [*same, False].index(False)
            given = self._packer.pack(system, new), self._packer.pack(tools, new)
            self.emit(ev.ModelStarted(agent, model, *given, kept, tuple(packed[kept:]), tuple(new)))

    def model_finished(self, agent: str, stop_reason: str, usage: ev.Usage, reply: Any = None) -> None:
        with self.lock:
            if held := self._held.pop(agent, ""):
                self.emit(ev.Text(agent, held))
            new: list[str] = []
            packed = self._packer.pack(reply, new) if reply else ()
            self.emit(ev.ModelFinished(agent, stop_reason, usage, packed, tuple(new)))

    def _append(self, event: ev.Event) -> list[ev.Finding]:
        if self.state.finished:
            return []  # A tool's thread can outlive its run.
        event = structs.replace(scrubbed(event, _safe), seq=self.state.seq + 1, time=round(time.time(), 3))
        self._record(event)
        if isinstance(event, ev.RunFinished) and self._warning:
            self._warn()  # Nothing may follow the last event.
            return self._append(event)
        self.state.apply(event)
        self._deliver(event)
        return self._checks(event)

    def _warn(self) -> None:
        warning, self._warning = self._warning, None
        if warning:
            self._append(warning)

    def _record(self, event: ev.Event) -> None:
        try:
            if self._recorder:
                self._recorder.write(event)
        except OSError as error:
            where = f" ({error.filename})" if error.filename else ""
            text = f"This run is not being recorded: {error.strerror}{where}. Save its answer to keep it."
            self._warning = ev.Notice(text, warning=True)
