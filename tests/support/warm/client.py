"""Asks the server for a process. As a script, it passes signals on to that process and exits as it does."""

import marshal
import os
import select
import signal
import socket
import sys
import threading
from contextlib import suppress


class WarmProcess:
    """It has the parts of `subprocess.Popen` that the product uses."""

    def __init__(self, address, arguments, descriptors):
        """`descriptors` maps each number in the new process to a descriptor of this one."""
        self._connection = socket.socket(socket.AF_UNIX)
        self._connection.connect(address)
        socket.send_fds(self._connection, [b"."], list(descriptors.values()))
        self._connection.sendall(marshal.dumps((arguments, list(descriptors), os.getcwd(), dict(os.environ))))
        self._connection.shutdown(socket.SHUT_WR)
        self._lock = threading.Lock()
        self.returncode = None
        self.pid = self._read_number()

    def poll(self, seconds=0):
        with self._lock:
            if self.returncode is None and select.select([self._connection], [], [], seconds)[0]:
                self.returncode = self._read_number()
                self._connection.close()
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def _read_number(self):
        return int(self._connection.recv(10, socket.MSG_WAITALL))


def main(address, *arguments):
    process = WarmProcess(address, arguments, {0: 0, 1: 1, 2: 2})
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: process.send_signal(number))
    code = process.poll(None)
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
