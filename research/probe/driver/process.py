"""The team's process as a whole: its streams, and an exit that loses nothing."""

import _thread
import asyncio
import atexit
import codecs
import gc
import getpass
import io
import json
import logging
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from typing import Any

from .. import facts
from ..attach import is_too_old
from ..booting import watch_imports
from ..channel import Descriptor
from ..folder import VARIABLE
from ..patches import install, install_optional
from ..reporter import Reporter
from ..scope import Probe, listen_until_exit
from .questions import Driver

_THREAD_SECONDS = 10
"""How long the exit waits for the team's threads. Python alone would wait for ever."""
_THREAD_SECONDS_AFTER_A_STOP = 1
_CUT_OFF = f"The team's threads were still working after {_THREAD_SECONDS} seconds, and were ended.\n"
_POLL_SECONDS = 0.05
_SIGNAL_SECONDS = 3
_END_CHILDREN = f"trap '' TERM; kill -TERM 0; sleep {_SIGNAL_SECONDS}; kill -KILL 0"
"""This shell script's `kill 0` reaches only this process's group, which holds the team's children."""
_GIVE_UP = b"\x04"
"""Written to the keyboard's pipe to cancel a read. A zero byte stands for the end of the input."""


def main(folder: str, name: str, options: str) -> None:
    sys.argv[:] = [name.rpartition(":")[0]]
    given = json.loads(options)
    if is_too_old(found := version("strands-agents")):
        sys.exit(f"Strands {found} in {sys.prefix} is too old. Upgrade strands-agents to 1.20 or later.")
    process = _Process(folder, name, given["has_user"], given["output"], given["children"])
    if given["exports_spans"]:
        from ..spans import forward_spans

        forward_spans(lambda span: process.send({"fact": "span", "span": span}))
    install()
    install_optional(watch_imports())
    _pass_probe_on(given["children"])
    _silence_default_handler()
    process.run()


class _Process(Driver):
    def __init__(self, folder: str, name: str, has_user: bool, output: int, children: str) -> None:
        """`output` is the reading end of the pipe that stdout and stderr lead to.

        `children` is the folder of the listener to which the team's child processes report.
        """
        self._children = children
        self._forked: _ForkedChild | None = None
        self._pid = os.getpid()
        os.set_blocking(output, False)
        self._output: Descriptor | None = Descriptor(output)
        self._deadline = float("inf")
        self._exiting = self._is_over = False
        self._supervised = threading.Event()
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        super().__init__(folder, name, has_user)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace")
        self._keyboard = _Keyboard(self.send) if has_user else None
        sys.stdin = self._keyboard or sys.stdin
        getpass.getpass = self._read_password

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._exit_at_once)
        _thread.start_new_thread(self._supervise, ())
        atexit.register(self._after_exit_handlers)
        try:
            self.serve()
        finally:
            signal.signal(signal.SIGTERM, self._exit_at_once)  # The team may have set a handler of its own.
            atexit.register(self._note_exit)  # The last one to be registered runs first.

    def start_afresh(self) -> None:
        super().start_afresh()
        if os.getpid() != self._pid and signal.getsignal(signal.SIGTERM) == self._exit_at_once:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A pool ends its workers with this signal.
        if os.getpid() != self._pid and not self._forked:
            self._forked = _ForkedChild(self._children)

    def send(self, fact: facts.Fact) -> bool:
        """Output goes the way of the facts, so that it keeps its place and follows any new secret."""
        if os.getpid() != self._pid:
            return False
        if fact["fact"] == "text":
            return super().send(fact)
        with self._sending:
            self._send_output()
            return super().send(fact)

    def on_command(self, command: facts.Command) -> None:
        if command["do"] == "input":
            if self._keyboard:
                self._keyboard.type(command["text"])
            return
        super().on_command(command)
        if self.stopped:  # This logger would print a traceback for each generator that a stop leaves behind.
            logging.getLogger("opentelemetry.context").disabled = True
        if command["do"] in ("stop", "leave") and self._keyboard:
            self._keyboard.give_up()
        if command["do"] == "leave":
            seconds = _THREAD_SECONDS_AFTER_A_STOP if self.stopped else _THREAD_SECONDS
            self._deadline = min(self._deadline, time.monotonic() + seconds)

    def _send_output(self) -> None:
        if self._output and not self._output.is_ours:
            self._output = None
            super().send({"fact": "output_closed"})
        with suppress(OSError):
            if self._output and (text := self._decode(os.read(self._output.number, 1 << 16))):
                super().send({"fact": "output", "text": text, "hidden": False})

    def _supervise(self) -> None:
        """Passes output on, and limits the wait for threads and tools, but not that for `atexit` handlers."""
        signalled = False
        while not self._is_over:
            with suppress(OSError, ValueError):  # The team has just closed the descriptor.
                select.select([output.number] if (output := self._output) else [], [], [], _POLL_SECONDS)
            with self._sending:
                self._send_output()
            time.sleep(0.002)  # So that many small writes make one fact.
            overdue = 0 if self._exiting else time.monotonic() - self._deadline
            if overdue > _SIGNAL_SECONDS:
                os.killpg(0, signal.SIGKILL)
            elif overdue > 0 and not signalled:
                signalled = True
                if not self.stopped:
                    self.send({"fact": "output", "text": _CUT_OFF, "hidden": False})
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        self._supervised.set()

    def _read_password(self, prompt: str = "Password: ", stream: object = None, **_: object) -> str:
        """The real one would look for a terminal, and this process has none."""
        password = self._keyboard.read_password(prompt) if self._keyboard else input(prompt)
        self.send({"fact": "password", "text": password})
        return password

    def _note_exit(self) -> None:
        self._exiting = True
        self.send({"fact": "exiting"})

    def _exit_at_once(self, *_: object) -> None:
        """Python's own exit would wait for a tool's thread, and a tool could catch SystemExit."""
        if os.getpid() != self._pid:  # The signal has reached a forked child before `start_afresh` has.
            os._exit(128 + signal.SIGTERM)
        if self._exiting:
            return
        self._note_exit()
        if workers := sys.modules.get("multiprocessing.util"):
            atexit.unregister(workers._exit_function)  # It would wait for the very processes that must stop.
        atexit._run_exitfuncs()
        # The children come last, or a tool that waits for one would go on to its next step.
        os.posix_spawn("/bin/sh", ["sh", "-c", _END_CHILDREN], {"PATH": os.defpath})
        os._exit(128 + signal.SIGTERM)

    def _after_exit_handlers(self) -> None:
        """Python does not close a file that a running thread can reach, and ours can reach nearly all."""
        files: list[Any] = [each for each in gc.get_objects() if issubclass(type(each), io.IOBase)]
        for file in files:
            with suppress(Exception):
                file.flush()
        if os.getpid() == self._pid:
            # Any new secret is sent before a fact, so this empty one tells the listener of the last.
            self.send({"fact": "output", "text": "", "hidden": False})
            self._is_over = True
            self.close()
            self._supervised.wait(1)


def _pass_probe_on(listener: str) -> None:
    """Any Python that the team starts then loads the probe, as a watched program does."""
    boot = os.path.join(os.path.dirname(os.path.dirname(__file__)), "boot")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (boot, os.environ.get("PYTHONPATH"))))
    os.environ[VARIABLE] = listener


class _ForkedChild(Reporter):
    """A forked child has the probe already, and needs only a channel of its own."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        probe = Probe(self.send)
        probe.hold = self.hold
        probe.reusing = True
        probe.limit = self.limit
        listen_until_exit(probe)


def _silence_default_handler() -> None:
    """All that it would print, the text and the tools' names, is reported as facts already."""
    handler = import_module("strands.handlers").PrintingCallbackHandler
    printing = handler.__call__

    def print_if_subclassed(self: Any, **kwargs: Any) -> None:
        if type(self) is not handler:
            printing(self, **kwargs)

    handler.__call__ = print_if_subclassed


class _Keyboard(io.TextIOBase):
    """Stands in for stdin while research-tui has the terminal, and reports when the team's code reads it.

    A pipe lies behind it, since strands_tools reads the descriptor.
    """

    encoding = "utf-8"

    def __init__(self, send: Callable[[facts.Waiting], object]) -> None:
        self._send = send
        self._ends: tuple[Descriptor, ...] = ()
        self._waiting = self._hidden = False

    def type(self, text: str) -> None:
        """An empty text is the end of the input, for the read that is waiting."""
        self._write(text.encode(errors="replace") or b"\0")

    def give_up(self) -> None:
        """Cancels whatever is waiting."""
        if self._waiting:
            self._write(_GIVE_UP)

    def read_password(self, prompt: str) -> str:
        self._hidden = True
        try:
            return input(prompt)
        finally:
            self._hidden = False

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        reading, _ = self._pipe()
        self._set_waiting(True)
        return reading

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        line, pipe = bytearray(), self.fileno()
        while line[-1:] not in (b"\n", b"\0", _GIVE_UP):
            line += os.read(pipe, 1)
        self._set_waiting(False)
        if line.endswith(_GIVE_UP):
            raise asyncio.CancelledError
        return line.removesuffix(b"\0").decode(errors="replace")

    def read(self, size: int | None = -1) -> str:
        return self.readline()

    def _pipe(self) -> list[int]:
        """A new one, if the team has closed the descriptors of the last."""
        if not (self._ends and all(end.is_ours for end in self._ends)):
            self._ends = tuple(map(Descriptor, os.pipe()))
        return [end.number for end in self._ends]

    def _write(self, data: bytes) -> None:
        self._set_waiting(False)
        # On a thread, since a write blocks while the pipe is too full for it.
        threading.Thread(target=os.write, args=(self._pipe()[1], data), daemon=True).start()

    def _set_waiting(self, waiting: bool) -> None:
        if waiting != self._waiting:
            self._waiting = waiting
            self._send({"fact": "waiting", "for_input": waiting, "hidden": self._hidden})
