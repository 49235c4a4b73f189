"""Starts and ends the process that runs a `--team` file, and carries commands and facts to and from it."""

import codecs
import json
import logging
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from research.config.errors import UsageError
from research.observe.telemetry import is_exporting
from research.observe.watching.launch import BOOT_FOLDER, Launch
from research.probe.channel import receive_facts, send_command
from research.probe.scope import Fact

_log = logging.getLogger(__name__)
_HAS_STRANDS = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('strands'))"
_ASKING_SECONDS = 10
_SIGNAL_SECONDS = 3


def team_python() -> str:
    """That of the active environment if it has Strands, and otherwise ours."""
    folder = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    if folder and os.path.realpath(folder) != os.path.realpath(sys.prefix):
        python, nowhere = os.path.join(folder, "bin", "python"), subprocess.DEVNULL
        with suppress(OSError, subprocess.SubprocessError):
            asking = [python, "-I", "-c", _HAS_STRANDS]
            subprocess.run(asking, stdin=nowhere, capture_output=True, timeout=_ASKING_SECONDS, check=True)
            return python
    return sys.executable


class TeamProcess:
    """`take` is given each fact on a thread of this object's, and at last an `exited` with the `code`."""

    def __init__(self, name: str, has_user: bool, take: Callable[[Fact], None]) -> None:
        """Without `has_user` the team reads our stdin for itself. Raises UsageError."""
        self._take = take
        self._connection: socket.socket | None = None
        self._unsent: list[Fact] = []
        self._sending = threading.Lock()
        self._is_exiting = False
        self._launch = Launch([team_python(), "-u", os.path.join(BOOT_FOLDER, "team.py")])
        self._output, writing = os.pipe()
        try:
            self._child = self._start(name, has_user, writing)
        except OSError as error:
            self._launch.close()
            os.close(self._output)
            raise UsageError(f"{self._launch.command[0]} cannot be run: {error.strerror}.") from error
        finally:
            os.close(writing)
        self._reader = threading.Thread(target=self._read, name="team", daemon=True)
        self._reader.start()

    def send(self, command: Fact) -> None:
        with self._sending:
            send_command(self._connection, command) if self._connection else self._unsent.append(command)

    def leave(self) -> None:
        """Lets it exit as a script does. Until it has connected, none of the team's code has run."""
        self.send({"do": "leave"}) if self._connection else self._kill()

    def end(self) -> None:
        """Ends it and its children whatever they are doing, which may take a few seconds.

        Its `atexit` handlers still run, unless it is stuck where no signal handler can.
        """
        self._child.terminate()
        if not (self.has_exited(_SIGNAL_SECONDS) or self._is_exiting):
            self._kill()

    def has_exited(self, within_seconds: float | None = 0) -> bool:
        self._reader.join(within_seconds)
        return not self._reader.is_alive()

    def _command(self, name: str, has_user: bool) -> list[str]:
        options = {"has_user": has_user, "output": self._output, "exports_spans": is_exporting()}
        return [*self._launch.command, self._launch.folder, name, json.dumps(options)]

    def _start(self, name: str, has_user: bool, output: int) -> "subprocess.Popen[bytes]":
        """In a session of its own, so that Ctrl+C reaches only us, and one signal all of its children."""
        return subprocess.Popen(
            self._command(name, has_user),
            stdin=subprocess.DEVNULL if has_user else None,
            stdout=output,
            stderr=output,
            pass_fds=[self._output],
            start_new_session=True,
        )

    def _kill(self) -> None:
        if self._child.poll() is None:
            with suppress(OSError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def _read(self) -> None:
        server = self._launch.server
        while self._child.poll() is None or select.select([server], [], [], 0)[0]:
            if select.select([server], [], [], 0.01)[0]:
                self._serve(server.accept()[0])
        self._launch.close()
        # The process reports its own output while it can. This is what it wrote as it started or died.
        os.set_blocking(self._output, False)
        with open(self._output, "rb") as output:
            self._pass_on({"fact": "output", "text": (output.read() or b"").decode(errors="replace")})
        self._pass_on({"fact": "exited", "code": self._child.poll()})

    def _serve(self, connection: socket.socket) -> None:
        with connection:
            with self._sending:
                self._connection = connection
                while self._unsent:
                    send_command(connection, self._unsent.pop(0))
            for fact in receive_facts(connection):
                self._is_exiting |= fact["fact"] == "exiting"
                if fact["fact"] == "output_closed":
                    threading.Thread(
                        target=self._read_output, args=(os.dup(self._output),), daemon=True
                    ).start()
                else:
                    self._pass_on(fact)

    def _read_output(self, pipe: int) -> None:
        """The process has lost its own end of the pipe, and would block once that was full."""
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        with open(pipe, "rb", buffering=0) as output:
            while select.select([output], [], []) and (data := output.read(1 << 16)) != b"":
                self._pass_on({"fact": "output", "text": decode(data or b"")})

    def _pass_on(self, fact: Fact) -> None:
        try:
            self._take(fact)
        except Exception:  # Or this thread would end, and whoever waits for the process would wait for ever.
            _log.exception("A fact could not be read")
