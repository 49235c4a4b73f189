"""Carries facts from a watched process to its listener, and a few commands back.

Facts are lines of JSON in a nameless file that the two share. Writing there never waits for the listener,
and what was written outlives a `kill -9`. A socket in the listener's private folder passes that file, says
when there is more to read, and tells each side when the other has gone.

The program may close both behind our back. So when a socket ends while its process lives on, the listener
waits a moment at a second address, where the writer carries on with a new socket and a new file.
"""

import errno
import json
import os
import select
import socket
import stat
import struct
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import cast
from weakref import WeakKeyDictionary

from . import facts
from .folder import FAILED, SOCKET

_CLOCK_JUMP_SECONDS = 0.5
_SELECT_LIMIT = 1024
if sys.platform != "win32":
    import fcntl

DROPPED: facts.Dropped = {"fact": "dropped"}
FILE_BYTES = 4 * 1024 * 1024
"""Past this the writer changes to a new file, so that the space of the old one is freed."""
BEHIND_BYTES = 64 * 1024 * 1024
"""A listener that lags keeps the file from changing. Past this, facts are dropped until it catches up."""
RETURN_SECONDS = 2.0
"""How long each side waits for the other, once the program has closed the writer's descriptors."""
_RETURN_POLL_SECONDS = 0.002
_READ_BYTES = 256 * 1024
_COMMANDS_KEPT = 1000
# The writer keeps its state in the file's permissions, which it can change even when the disk is full.
_WRITING, _FINISHED, _STUCK = 0o600, 0o400, 0o200
# A full socket gives EMSGSIZE or ENOBUFS on macOS. The others say that descriptors or space have run out.
_TEMPORARY = {errno.EAGAIN, errno.EMSGSIZE, errno.ENOBUFS, errno.ENOMEM, errno.ETOOMANYREFS}
_TEMPORARY |= {errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.EDQUOT}
# Another thread has closed a descriptor since we last looked at it. The next look mends that.
_TEMPORARY |= {errno.EBADF, errno.ENOTSOCK}


def steady() -> float:
    """Seconds on the machine's monotonic clock, which all of its processes share.

    Between them freezegun and time-machine replace `time.time`, `time.monotonic` and the real-time clock of
    `clock_gettime`, but neither touches this one.
    """
    return time.clock_gettime(time.CLOCK_MONOTONIC)


class _WallClock:
    """Turns another process's `steady` times into dates, by the clock of this one."""

    def __init__(self) -> None:
        self._offset = time.time() - steady()

    def at(self, moment: float) -> float:
        # The two clocks part when the machine sleeps. A smaller difference comes from reading one after the
        # other, and following it would put facts out of order.
        if abs((offset := time.time() - steady()) - self._offset) > _CLOCK_JUMP_SECONDS:
            self._offset = offset
        return moment + self._offset


class Descriptor:
    """A descriptor inside a program that may close or replace it. Ask `is_ours` before using the `number`."""

    def __init__(self, number: int) -> None:
        """Moves it to a high number.

        New files get the lowest free one. So the program's files are numbered as they would be without us,
        and one that it opens between our asking and our writing does not take the number that we held.
        """
        limit = os.sysconf("SC_OPEN_MAX")
        lowest = (limit if 0 < limit < _SELECT_LIMIT else _SELECT_LIMIT) * 3 // 4
        self.number = number
        with suppress(OSError):  # No high number is free.
            self.number = fcntl.fcntl(number, fcntl.F_DUPFD_CLOEXEC, lowest)
            os.close(number)
        self._identity = _identity(self.number)

    @property
    def is_ours(self) -> bool:
        return self._identity is not None and _identity(self.number) == self._identity

    def close(self) -> None:
        if self.is_ours:
            with suppress(OSError):
                os.close(self.number)
        self._identity = None


def _identity(number: int) -> tuple[int, int] | None:
    try:
        status = os.fstat(number)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _line(message: facts.Fact | facts.Command) -> bytes:
    return f"{json.dumps(message)}\n".encode()


def _return_address(folder: str, pid: int) -> str:
    return os.path.join(folder, f"r{pid}")


class _Socket(socket.SocketType):
    """It extends the base class, since test plugins and gevent replace `socket.socket`."""

    def __init__(self, path: str) -> None:
        self.descriptor = Descriptor(socket.SocketType(socket.AF_UNIX, socket.SOCK_STREAM).detach())
        try:
            super().__init__(socket.AF_UNIX, socket.SOCK_STREAM, 0, self.descriptor.number)
            self.setblocking(False)
            # Room for a few messages only, which bounds the files that wait to be read.
            self.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
            self.connect(path)
        except OSError:
            self.descriptor.close()
            raise

    def __del__(self) -> None:
        """Does nothing. The inherited one would close the descriptor, which may be the program's by then."""

    def signal(self, file: Descriptor | None = None) -> None:
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", file.number))] if file else []
        # The program may have asked for SIGPIPE to end it.
        self.sendmsg([b"."], rights, getattr(socket, "MSG_NOSIGNAL", 0))


class Channel:
    """The watched process's end. Once the listener has gone, it is closed and does nothing.

    While descriptors or disk space have run out, facts wait in memory.
    """

    def __init__(self, folder: str) -> None:
        self.open = True
        self.restarts = 0
        """How often it came back too late, and had to begin as a new process would."""
        self._folder = folder
        self._socket: _Socket | None = None
        self._file: Descriptor | None = None
        self._unwritten = bytearray()
        self._size = 0
        self._dropping = False
        self._stuck = False
        """Some facts could not be written, as when the disk is full."""
        self._owes_signal = False
        """The listener has not been told of the latest facts, because the socket was full."""
        self._was_cut_off = False
        """The program has closed our descriptors, and the listener may be waiting for us to come back."""
        self._received = b""
        self._commands_read = 0
        self._lock = threading.RLock()
        self._connect_if_needed()

    @property
    def is_up_to_date(self) -> bool:
        """Whether the listener can read all that was sent."""
        return self.open and not self._unwritten

    def fileno(self) -> int:
        return self._socket.fileno() if self._socket else -1

    def send(self, fact: facts.Fact) -> bool:
        """Whether the fact is on its way."""
        line = _line(fact)
        with self._lock:
            self._connect_if_needed()
            if self._socket and self._size > FILE_BYTES and not self._unwritten:
                with suppress(OSError):  # The old one serves until a later try succeeds.
                    self._change_file(self._socket, self._new_file())
            if not self.open:
                return False
            was_dropping, self._dropping = self._dropping, self._size > BEHIND_BYTES
            if self._dropping:
                line = b"" if was_dropping else _line(DROPPED)
            self._unwritten += line
            self._size += len(line)
            self._flush()
            return self.open and not self._dropping

    def wait(self, seconds: float) -> None:
        """Returns when a command has arrived, or after this long."""
        try:
            select.select([self.fileno()], [], [], seconds)
        except (OSError, ValueError):  # It is closed, or its number is too high for `select`.
            time.sleep(seconds)

    def commands(self) -> list[facts.Command]:
        """Those that have arrived. It does not wait for any."""
        with self._lock:
            self._connect_if_needed()
            if self._unwritten or self._owes_signal:
                self._flush()
            if self._socket:
                try:
                    while data := self._socket.recv(_READ_BYTES):
                        self._received += data
                    self._finish()
                except OSError as error:
                    self._close_unless_temporary(error)
            *lines, self._received = self._received.split(b"\n")
            self._commands_read += len(lines)
        return [json.loads(line) for line in lines]

    def close(self) -> None:
        with self._lock:
            self._connect_if_needed()
            self._flush()
            if self.open and self._unwritten and not self._file:
                with suppress(OSError):  # A link is a note that can be left with no descriptor to spare.
                    os.symlink(os.curdir, os.path.join(self._folder, FAILED))
            self._finish()

    def abandon(self) -> None:
        """For a forked child, whose parent goes on with the channel. It takes no lock, which may be held."""
        self.open, self._lock = False, threading.RLock()
        self._close_descriptors()

    def _connect_if_needed(self) -> None:
        if self._socket and self._file:
            if self._socket.descriptor.is_ours and self._file.is_ours:
                return
            self._hang_up()
            self._was_cut_off = True
        if not self.open:
            return
        file = None
        try:
            if os.lstat(self._folder).st_uid != os.geteuid():
                raise PermissionError
            file = self._new_file()
            self._socket = self._reconnect() or _Socket(os.path.join(self._folder, SOCKET))
            self._change_file(self._socket, file)
        except OSError as error:
            if file:
                file.close()
            self._hang_up()
            self._close_unless_temporary(error)
            return
        self._unwritten[:0] = _line(
            {"fact": "connected", "pid": os.getpid(), "commands_read": self._commands_read}
        )
        self._flush()

    def _reconnect(self) -> _Socket | None:
        """After a cut, connects to the listener's second address. If that is gone, it reports a gap."""
        if not self._was_cut_off:
            return None
        deadline, self._received = steady() + RETURN_SECONDS, b""
        while steady() < deadline and os.path.isdir(self._folder):
            with suppress(FileNotFoundError, ConnectionRefusedError):
                found, self._was_cut_off = _Socket(_return_address(self._folder, os.getpid())), False
                return found
            time.sleep(_RETURN_POLL_SECONDS)
        self._unwritten[:0] = _line(DROPPED)
        self._was_cut_off, self._commands_read = False, 0
        self.restarts += 1
        return None

    def _new_file(self) -> Descriptor:
        if sys.platform == "linux":  # This one needs no disk, which may be full.
            with suppress(AttributeError, OSError):
                return Descriptor(os.memfd_create("research-tui"))
        number, path = tempfile.mkstemp(dir=self._folder)
        _remove(path)
        return Descriptor(number)

    def _change_file(self, connection: _Socket, file: Descriptor) -> None:
        try:
            connection.signal(file)
        except OSError:
            file.close()
            raise
        if self._file:
            self._file.close()
        self._file, self._size, self._stuck = file, len(self._unwritten), False

    def _flush(self) -> None:
        if not (self._socket and self._file):
            return
        while self._unwritten:
            # It is taken out first, since a signal's handler may send a fact in the middle of this.
            data, self._unwritten = self._unwritten, bytearray()
            try:
                del data[: os.write(self._file.number, data)]
            except OSError:  # The disk is full.
                self._unwritten[:0] = data
                break
            self._unwritten[:0] = data
        if self._stuck != bool(self._unwritten):
            self._stuck = not self._stuck
            self._set_state(_STUCK if self._stuck else _WRITING)
        try:
            self._socket.signal()
            self._owes_signal = False
        except OSError as error:
            self._owes_signal = True
            self._close_unless_temporary(error)

    def _set_state(self, state: int) -> None:
        if self._file and self._file.is_ours:
            with suppress(OSError):
                os.fchmod(self._file.number, state)

    def _close_unless_temporary(self, error: OSError) -> None:
        if error.errno not in _TEMPORARY:
            self._finish()

    def _finish(self) -> None:
        self.open = False
        if not self._stuck:
            self._set_state(_FINISHED)
        self._hang_up()

    def _hang_up(self) -> None:
        if self._socket and self._socket.descriptor.is_ours:
            with suppress(OSError):  # Unlike closing it, this wakes a thread that is in `wait`.
                self._socket.shutdown(socket.SHUT_RDWR)
        self._close_descriptors()

    def _close_descriptors(self) -> None:
        for descriptor in filter(None, (self._socket and self._socket.descriptor, self._file)):
            descriptor.close()
        self._socket = self._file = None


class _SentCommands:
    """The latest that were sent on one connection, since a writer that was cut off may have missed some."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.latest: deque[facts.Command] = deque(maxlen=_COMMANDS_KEPT)
        self.count = 0
        self.held_back = False
        """It is not yet known which of them the writer has read."""


_COMMANDS: WeakKeyDictionary[socket.socket, _SentCommands] = WeakKeyDictionary()


def send_command(connection: socket.socket, command: facts.Command) -> None:
    commands = _COMMANDS.setdefault(connection, _SentCommands())
    with commands.lock, suppress(OSError):  # The process has ended.
        commands.latest.append(command)
        commands.count += 1
        if not commands.held_back:
            connection.sendall(_line(command))


def receive_facts(connection: socket.socket) -> Iterator[facts.Fact]:
    """The listener's end. It finishes when the writer has gone, and all that it wrote has been read.

    A fact's `steady` time becomes its `time`.
    """
    commands = _COMMANDS.setdefault(connection, _SentCommands())
    clock = _WallClock()
    pid = 0
    folder = os.path.dirname(connection.getsockname())
    with ExitStack() as open_file:
        file = _SharedFile(open_file)
        while True:
            for fact in file.read_all(connection):
                if fact["fact"] == "connected":
                    pid = fact["pid"]
                    _send_again(connection, commands, fact["commands_read"])
                    continue
                if isinstance(fact.get("steady"), float):
                    fact["time"] = clock.at(fact.pop("steady"))
                yield fact
            if not _has_returned(connection, commands, folder, pid, file):
                break
        if file.state == _STUCK:
            yield DROPPED


class _SharedFile:
    """The listener's view of the file that the writer passed last."""

    def __init__(self, closing: ExitStack) -> None:
        self._closing = closing
        self._number: int | None = None
        self._offset = 0
        self._parts: list[bytes] = []

    @property
    def state(self) -> int:
        return _FINISHED if self._number is None else stat.S_IMODE(os.fstat(self._number).st_mode)

    def read_all(self, connection: socket.socket) -> Iterator[facts.Fact]:
        """Yields facts until the socket ends."""
        while True:
            try:
                signals, files, *_ = socket.recv_fds(connection, 4096, 1)
            except ConnectionError:
                signals, files = b"", []
            yield from self._read()
            if not signals:
                return
            if files:
                self._closing.close()
                self._closing.callback(os.close, files[0])
                self._number, self._offset, self._parts = files[0], 0, []
                # At once, since the signal for its first lines may have found the socket full.
                yield from self._read()

    def _read(self) -> Iterator[facts.Fact]:
        while self._number is not None and (data := os.pread(self._number, _READ_BYTES, self._offset)):
            self._offset += len(data)
            *ends, rest = data.split(b"\n")
            for end in ends:
                line, self._parts = b"".join([*self._parts, end]), []
                yield _parsed(line)
            self._parts.append(rest)


def _has_returned(
    connection: socket.socket, commands: _SentCommands, folder: str, pid: int, file: _SharedFile
) -> bool:
    """Waits for a writer that may have been cut off. Its new socket takes the number of the `connection`."""

    def may_return() -> bool:
        return file.state != _FINISHED and pid not in (0, os.getpid()) and _is_alive(pid)

    if not may_return():
        return False
    with commands.lock:
        commands.held_back = True
    deadline, address = steady() + RETURN_SECONDS, _return_address(folder, pid)
    with suppress(OSError), ExitStack() as stack:
        # Meanwhile a live socket stands in, so that we notice if the connection's owner shuts it down.
        stand_in, _, second_address = map(
            stack.enter_context, (*socket.socketpair(), socket.socket(socket.AF_UNIX))
        )
        os.dup2(stand_in.fileno(), connection.fileno(), inheritable=False)
        second_address.bind(address)
        second_address.listen(1)
        waiting = select.poll()
        waiting.register(second_address, select.POLLIN)
        waiting.register(connection, select.POLLIN)
        while may_return() and steady() < deadline and not waiting.poll(_RETURN_POLL_SECONDS * 1000):
            pass
        _remove(address)  # Before the last look, so that no writer arrives after it.
        if [number for number, _ in waiting.poll(0)] == [second_address.fileno()]:
            with second_address.accept()[0] as returned:
                os.dup2(returned.fileno(), connection.fileno(), inheritable=False)
            return True
    return False


def _send_again(connection: socket.socket, commands: _SentCommands, read: int) -> None:
    with commands.lock, suppress(OSError):
        was_cut_off, commands.held_back = commands.held_back, False
        if was_cut_off and (missed := commands.count - read):
            connection.sendall(b"".join(map(_line, [*commands.latest][-missed:])))


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def _is_alive(pid: int) -> bool:
    """A process that has ended stays listed until its parent has asked for its exit code."""
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as status:
        return status.read().rpartition(b")")[2].split()[:1] not in ([b"Z"], [b"X"])
    with suppress(OSError):
        return os.getpgid(pid) >= 0
    return False


def _parsed(line: bytes) -> facts.Fact:
    """The fields are not checked here. Each reader confines the error that a malformed fact raises."""
    with suppress(ValueError, RecursionError):
        if isinstance(fact := json.loads(line), dict) and "fact" in fact:
            return cast(facts.Fact, fact)
    return DROPPED
