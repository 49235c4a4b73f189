"""Runs the probe inside a watched program."""

import atexit
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

from .callers import follow_callers
from .exceptions import describe_error
from .patches import AfterImport, install
from .reporter import Reporter
from .runs import Runs
from .scope import Fact, Probe, current_scope, listen_for_good
from .turns import follow_turns

OLDEST_STRANDS = (1, 20)
PAUSE = "pause"
"""While the folder holds a file of this name, each handoff of a Swarm waits for the listener's word."""
REUSE = "reuse"
"""If it holds this one, so does each call of a model or a tool."""
GUARD = "guard"
"""If it holds this one too, tools are being reused, and none may run without the listener's word."""


def is_too_old(strands_version: str) -> bool:
    return tuple(map(int, re.findall(r"\d+", strands_version)[:2])) < OLDEST_STRANDS


def attach(folder: str, after_import: AfterImport, note: Callable[[str, str], None]) -> None:
    if is_too_old(found := version("strands-agents")):
        note("old", found)
        return
    note("strands", found)
    install(after_import)
    follow_callers(after_import)
    reporter = _ProgramReporter(folder, note)
    atexit.register(reporter.exit)
    follow_turns(reporter.end_turn, after_import)


class _ProgramReporter(Reporter):
    def __init__(self, folder: str, note: Callable[[str, str], None]) -> None:
        self._note = note
        self._probe = Probe(None)
        super().__init__(folder)

    def start_afresh(self) -> None:
        self._probe.sink = None
        super().start_afresh()
        self._runs = Runs(self.send)
        self._probe = Probe(self._runs)
        self._probe.hold, self._probe.reusing = self._hold_if_asked, self._is_set(REUSE)
        self.guards_tools = self._is_set(GUARD)
        listen_for_good(self._probe)

    def on_connect(self) -> None:
        self._note("agents", "")

    def on_poll(self) -> None:
        self._runs.end_deserted()

    def on_disconnect(self) -> None:
        if not self.guards_tools:
            self._probe.sink = self._probe.hold = None

    def end_turn(self) -> None:
        with suppress(Exception):
            if not ((scope := current_scope()) and scope.invocation):
                self._runs.end_turn()

    def exit(self) -> None:
        with suppress(Exception):
            error = getattr(sys, "last_value", None)
            self._runs.end_all(error and describe_error(error))
        self.close()

    def _is_set(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.folder, name))

    async def _hold_if_asked(self, step: Fact) -> Fact | None:
        return await self.hold(step) if self._probe.reusing or self._is_set(PAUSE) else None
