"""Carries facts from a watched process to its listener, and a few commands back.

Facts are lines of JSON in a nameless file that the two share. Writing there never waits for the listener,
and what was written outlives a `kill -9`. A socket in the listener's private folder passes that file, says
when there is more to read, and tells each side when the other has gone.
"""

import json
import os
import select
import socket
import struct
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import repeat
from typing import Any

SOCKET = "socket"
DROPPED = {"fact": "dropped"}
FILE_BYTES = 4 * 1024 * 1024
"""Past this the writer changes to a new file, so that the space of the old one is freed."""
BEHIND_BYTES = 64 * 1024 * 1024
"""It cannot while the listener lags. Past this, facts are dropped until the listener has caught up."""
_READ_BYTES = 256 * 1024


def _line(message: dict[str, Any]) -> bytes:
    return f"{json.dumps(message)}\n".encode()


class Channel:
    """The watched process's end. Once the listener has gone, it is closed and does nothing."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._file, self._size, self._dropping = -1, 0, False
        self._received = b""
        self._lock = threading.RLock()
        # The base class, since test plugins and gevent replace `socket.socket`.
        self._socket = socket.SocketType(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            if os.lstat(folder).st_uid != os.geteuid():
                raise PermissionError
            self._socket.setblocking(False)
            # Room for a few messages only, which bounds the files that wait to be read.
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
            self._socket.connect(os.path.join(folder, SOCKET))
            self._change_file()
        except OSError:
            self.close()

    @property
    def open(self) -> bool:
        return self._file >= 0

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, fact: dict[str, Any]) -> bool:
        """Whether the fact is on its way."""
        line = _line(fact)
        with self._lock:
            if not self.open:
                return False
            try:
                with suppress(BlockingIOError):
                    if self._size > FILE_BYTES:
                        self._change_file()
                was_dropping, self._dropping = self._dropping, self._size > BEHIND_BYTES
                if self._dropping:
                    line = b"" if was_dropping else _line(DROPPED)
                self._size += os.write(self._file, line)
                with suppress(BlockingIOError):
                    self._signal([])
            except OSError:
                self.close()
            return self.open and not self._dropping

    def wait(self, seconds: float) -> None:
        """For a command, or for so long."""
        try:
            select.select([self._socket], [], [], seconds)
        except (OSError, ValueError):  # It is closed, or its number is too high for `select`.
            time.sleep(seconds)

    def commands(self) -> list[dict[str, Any]]:
        """Those that have arrived. It never waits."""
        try:
            while data := self._socket.recv(_READ_BYTES):
                self._received += data
            self.close()
        except BlockingIOError:
            pass
        except OSError:
            self.close()
        *lines, self._received = self._received.split(b"\n")
        return [json.loads(line) for line in lines]

    def close(self, forked: bool = False) -> None:
        if forked:  # Another thread may have held the lock, and is not there to release it.
            self._lock = threading.RLock()
        with self._lock:
            self._socket.close()
            file, self._file = self._file, -1
            if file >= 0:
                os.close(file)

    def _signal(self, rights: list[tuple[int, int, bytes]]) -> None:
        # The program may have asked for SIGPIPE to end it.
        self._socket.sendmsg([b"."], rights, getattr(socket, "MSG_NOSIGNAL", 0))

    def _change_file(self) -> None:
        file, path = tempfile.mkstemp(dir=self._folder)
        try:
            os.unlink(path)
            self._signal([(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", file))])
            self._file, self._size, file = file, 0, self._file
        finally:
            if file >= 0:
                os.close(file)


def receive_facts(connection: socket.socket) -> Iterator[dict[str, Any]]:
    """The listener's end. It finishes when the writer has gone, and all that it wrote has been read."""
    with ExitStack() as open_file:
        lines: Iterator[bytes | None] = repeat(None)
        while True:
            try:
                signals, files, *_ = socket.recv_fds(connection, 4096, 1)
            except ConnectionError:
                signals, files = b"", []
            yield from map(_parsed, iter(lines.__next__, None))
            if not signals:
                return
            if files:
                open_file.close()
                open_file.callback(os.close, files[0])
                # At once, since the signal for its first lines may have found the socket full.
                lines = _lines_of(files[0])
                yield from map(_parsed, iter(lines.__next__, None))


def _lines_of(file: int) -> Iterator[bytes | None]:
    """Gives None whenever it has reached the end for now."""
    offset = 0
    parts: list[bytes] = []
    while True:
        offset += len(data := os.pread(file, _READ_BYTES, offset))
        *ends, rest = data.split(b"\n")
        for end in ends:
            yield b"".join([*parts, end])
            parts = []
        if data:
            parts.append(rest)
        else:
            yield None


def send_command(connection: socket.socket, command: dict[str, Any]) -> None:
    with suppress(OSError):  # The process has ended.
        connection.sendall(_line(command))


def _parsed(line: Any) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(fact := json.loads(line), dict) and "fact" in fact:
            return fact
    return DROPPED
