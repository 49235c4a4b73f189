"""Runs the probe inside a watched program."""

import atexit
import builtins
import inspect
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

from . import facts
from .bidi import follow_bidi_agents
from .callers import follow_callers
from .disguise import disguised
from .exceptions import describe_error
from .folder import ATTACHED, GUARD_TOOLS, PAUSE, REUSE, SAW_AGENT, TOO_OLD
from .patches import install, install_optional
from .reporter import Reporter
from .runs import Runs
from .scope import Probe, current_scope, listen_until_exit
from .wrapping import AfterImport

OLDEST_STRANDS = (1, 20)
_INPUT_METHODS = {
    "prompt_toolkit.shortcuts.prompt": ("PromptSession", "prompt", "prompt_async"),
    "aiohttp.web_ws": ("WebSocketResponse", "receive"),
    "starlette.websockets": ("WebSocket", "receive"),
}


def is_too_old(strands_version: str) -> bool:
    return tuple(map(int, re.findall(r"\d+", strands_version)[:2])) < OLDEST_STRANDS


def attach(folder: str, after_import: AfterImport, note: Callable[[str, str], None]) -> None:
    if is_too_old(found := version("strands-agents")):
        note(TOO_OLD, found)
        return
    note(ATTACHED, found)
    install(after_import)
    install_optional(after_import)
    follow_callers(after_import)
    follow_bidi_agents(after_import)
    reporter = _ProgramReporter(folder, note)
    atexit.register(reporter.exit)
    _follow_turns(reporter.end_turn, after_import)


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
        self._probe.hold = self._hold_if_asked
        self._probe.reusing = self._is_set(REUSE)
        self._probe.limit = self.limit
        self.guards_tools = self._is_set(GUARD_TOOLS)
        listen_until_exit(self._probe)

    def on_connect(self) -> None:
        self._note(SAW_AGENT, f"{os.getpid()}\n")

    def on_poll(self) -> None:
        self._runs.end_finished_runs()

    def on_disconnect(self) -> None:
        if not (self.guards_tools or self.limit):
            self._probe.sink = self._probe.hold = None

    def end_turn(self) -> None:
        with suppress(Exception):
            if not ((scope := current_scope()) and scope.invocation):
                self._runs.end_turn()

    def exit(self) -> None:
        with suppress(Exception):
            error = getattr(sys, "last_value", None)
            self._runs.end_all(describe_error(error) if error else None)
        self.close()

    def _is_set(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.folder, name))

    async def _hold_if_asked(self, step: facts.Step) -> facts.Answer | None:
        return await self.hold(step) if self._probe.reusing or self._is_set(PAUSE) else None


def _follow_turns(end_turn: Callable[[], None], after_import: AfterImport) -> None:
    """Calls `end_turn` when the program begins to wait for its user, which ends a turn of a conversation."""

    def after_turn(read: Any) -> Any:
        def reading(*args: Any, **kwargs: Any) -> Any:
            end_turn()
            return read(*args, **kwargs)

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await reading(*args, **kwargs)

        return disguised(read, awaiting if inspect.iscoroutinefunction(read) else reading)

    def patch(owner: Any, *names: str) -> None:
        for name in names:
            setattr(owner, name, after_turn(getattr(owner, name)))

    def patch_class(kind: str, names: list[str], module: Any) -> None:
        patch(getattr(module, kind), *names)

    patch(builtins, "input")
    with suppress(AttributeError):  # It may be closed, or some other kind of stream.
        patch(sys.stdin, "readline")
        patch(sys.stdin.buffer, "read1")  # A loop over its lines calls this, when it has to wait.
    for module, (kind, *names) in _INPUT_METHODS.items():
        after_import(module, partial(patch_class, kind, names))
