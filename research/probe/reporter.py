"""Sends a process's facts to the listener whose folder it is given, and waits for that one's answers."""

import _thread
import asyncio
import os
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import count
from time import CLOCK_REALTIME, clock_gettime

from .channel import Channel
from .scope import Fact

_POLL_SECONDS = 0.05
_TICKETS = count(1)


class Reporter:
    """It connects at the first fact, since a server may fork or close its descriptors before that.

    A subclass acts in the `on_…` methods. All but `on_connect` are called from the reporter's own thread.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._channel: Channel | None = None
        self.start_afresh()
        os.register_at_fork(after_in_child=self.start_afresh)

    def on_connect(self) -> None: ...

    def on_poll(self) -> None: ...

    def on_command(self, command: Fact) -> None:
        """For any command but the answer to a held step."""

    def on_disconnect(self) -> None: ...

    def start_afresh(self) -> None:
        """A forked child must not write into its parent's channel, or keep it open."""
        if self._channel:
            self._channel.close(forked=True)
        self._channel = None
        self._variables: object = None
        self._held: dict[int, Future[Fact | None]] = {}
        self._chunks: dict[int, list[str]] = {}
        self._sending = threading.RLock()

    def send(self, fact: Fact) -> bool:
        """Text waits for the next poll or other fact, as a write for each chunk would slow a fast model."""
        with self._sending:
            if fact["fact"] == "text":
                self._chunks.setdefault(fact["id"], []).append(fact["text"])
                return True
            self._send_text()
            return self._write(fact)

    async def hold(self, step: Fact) -> Fact | None:
        """Waits for the listener's answer to this step."""
        answer = self._held[ticket := next(_TICKETS)] = Future()
        if self.send({"fact": "held", "id": step["id"], "ticket": ticket, "step": step}):
            return await asyncio.wrap_future(answer)
        self._held.pop(ticket, None)
        return None

    def close(self) -> None:
        if self._channel:
            self._channel.close()

    def _send_text(self) -> None:
        with self._sending:
            waiting, self._chunks = self._chunks, {}
            for invocation, chunks in waiting.items():
                self._write({"fact": "text", "id": invocation, "text": "".join(chunks)})

    def _write(self, fact: Fact) -> bool:
        if self._channel is None:
            self.on_connect()
            self._channel = Channel(self.folder)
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
                    self._obey(command)
                self.on_poll()
        self.on_disconnect()
        while self._held:
            with suppress(Exception):
                self._held.popitem()[1].set_result(None)

    def _obey(self, command: Fact) -> None:
        if "ticket" not in command:
            self.on_command(command)
            return
        with suppress(InvalidStateError):  # Its task was cancelled.
            self._held.pop(command["ticket"]).set_result(command["answer"])
