"""Runs the probe inside a watched program, and reports to the listener whose folder it is given."""

import _thread
import asyncio
import atexit
import os
import re
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from importlib.metadata import version
from itertools import count
from time import CLOCK_REALTIME, clock_gettime

from .callers import follow_callers
from .channel import Channel
from .exceptions import describe_error
from .patches import AfterImport, install
from .runs import Runs
from .scope import Fact, Probe, current_scope, listen_for_good
from .turns import follow_turns

OLDEST_STRANDS = (1, 20)
PAUSE = "pause"
"""While the folder holds a file of this name, each handoff of a Swarm waits for the listener's word."""
REUSE = "reuse"
"""If it holds this one, so does each call of a model or a tool."""
_POLL_SECONDS = 0.05
_TICKETS = count(1)


def attach(folder: str, after_import: AfterImport, note: Callable[[str, str], None]) -> None:
    found = version("strands-agents")
    if tuple(map(int, re.findall(r"\d+", found)[:2])) < OLDEST_STRANDS:
        note("old", found)
        return
    note("strands", found)
    install(after_import)
    follow_callers(after_import)
    reporter = _Reporter(folder, note)
    os.register_at_fork(after_in_child=reporter.start_afresh)
    atexit.register(reporter.exit)
    follow_turns(reporter.end_turn, after_import)


class _Reporter:
    """It connects at the first fact, since a server may fork or close its descriptors before that."""

    def __init__(self, folder: str, note: Callable[[str, str], None]) -> None:
        self._folder, self._note = folder, note
        self._channel: Channel | None = None
        self._probe = Probe(None)
        self.start_afresh()

    def start_afresh(self) -> None:
        """A forked child must not write into its parent's channel, or keep it open."""
        if self._channel:
            self._channel.close(forked=True)
        self._channel = self._probe.sink = None
        self._variables: object = None
        self._held: dict[int, Future[Fact | None]] = {}
        self._chunks: dict[int, list[str]] = {}
        self._sending = threading.RLock()
        self._runs = Runs(self._send)
        self._probe = Probe(self._runs)
        self._probe.hold, self._probe.reusing = self._hold, self._is_set(REUSE)
        listen_for_good(self._probe)

    def end_turn(self) -> None:
        with suppress(Exception):
            if not ((scope := current_scope()) and scope.invocation):
                self._runs.end_turn()

    def exit(self) -> None:
        with suppress(Exception):
            error = getattr(sys, "last_value", None)
            self._runs.end_all(error and describe_error(error))
        if self._channel:
            self._channel.close()

    def _send(self, fact: Fact) -> bool:
        """Text waits for the next poll or other fact, as a write for each chunk would slow a fast model."""
        with self._sending:
            if fact["fact"] == "text":
                self._chunks.setdefault(fact["id"], []).append(fact["text"])
                return True
            self._send_text()
            return self._write(fact)

    def _send_text(self) -> None:
        with self._sending:
            waiting, self._chunks = self._chunks, {}
            for invocation, chunks in waiting.items():
                self._write({"fact": "text", "id": invocation, "text": "".join(chunks)})

    def _write(self, fact: Fact) -> bool:
        if self._channel is None:
            self._note("agents", "")
            self._channel = Channel(self._folder)
            # Not one of `threading`'s, which the program could list or wait for.
            _thread.start_new_thread(self._listen, (self._channel,))
        # The program may load a .env file at any time, and its secrets must be known before they are used.
        if (variables := getattr(os.environ, "_data", os.environ)) != self._variables:  # Not decoded.
            sent = self._channel.send({"fact": "environment", "variables": dict(os.environ)})
            self._variables = dict(variables) if sent else None
        # Tests often freeze `time.time`.
        return self._channel.send(fact | {"time": clock_gettime(CLOCK_REALTIME)})

    def _listen(self, channel: Channel) -> None:
        while channel.open:
            channel.wait(_POLL_SECONDS)
            with suppress(Exception):
                self._send_text()
                for command in channel.commands():
                    with suppress(InvalidStateError):  # Its task was cancelled.
                        self._held.pop(command["ticket"]).set_result(command["answer"])
                self._runs.end_deserted()
        self._probe.sink = self._probe.hold = None
        while self._held:
            with suppress(Exception):
                self._held.popitem()[1].set_result(None)

    def _is_set(self, name: str) -> bool:
        return os.path.exists(os.path.join(self._folder, name))

    async def _hold(self, step: Fact) -> Fact | None:
        if not (self._probe.reusing or self._is_set(PAUSE)):
            return None
        answer = self._held[ticket := next(_TICKETS)] = Future()
        if self._send({"fact": "held", "id": step["id"], "ticket": ticket, "step": step}):
            return await asyncio.wrap_future(answer)
        self._held.pop(ticket, None)
        return None
