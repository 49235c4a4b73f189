"""The server, which imports the modules in its arguments once and then forks a process for each client.

It runs as a sitecustomize so that a forked process can return from it. Python then runs the script as it
runs any other, with no frame of the server's around it. The probe reads those frames.
"""

import fcntl
import gc
import importlib.util
import marshal
import os
import select
import socket
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader

_MOST_DESCRIPTORS = 8


def next_client():
    """Returns only in a forked process, one for each connection."""
    with socket.socket(fileno=int(sys.argv[1])) as listening:
        while sys.stdin not in select.select([listening, sys.stdin], [], [])[0]:
            connection, _ = listening.accept()
            if not os.fork():
                return connection
            connection.close()
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
    os._exit(0)


def fork_and_report(connection):
    """Returns in the child. The parent tells the client the child's id, and later its exit code."""
    if pid := os.fork():
        os.closerange(
            0, 3
        )  # The tests wait for these to close, which a script that is left must not hold up.
        with suppress(OSError):
            connection.sendall(b"%10d" % pid)
            connection.sendall(b"%10d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    os.setsid()


def read_request(connection):
    """Takes on the client's descriptors, folder and environment, and returns the script's arguments."""
    with connection, connection.makefile("rb") as request:
        _, received, *_ = socket.recv_fds(connection, 1, _MOST_DESCRIPTORS)
        arguments, numbers, folder, environment = marshal.load(request)
    # They are moved out of the way first, since one may have arrived at a number that another is to get.
    moved = [fcntl.fcntl(each, fcntl.F_DUPFD, max(numbers) + 1) for each in received]
    for each in received:
        os.close(each)
    for number, each in zip(numbers, moved, strict=True):
        os.dup2(each, number)
        os.close(each)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    return list(arguments)


class ScriptFinder:
    """Python was started with `-m requested_script`, and this makes that name mean the client's script."""

    def __init__(self, script):
        self._script = os.path.abspath(script)

    def find_spec(self, name, *_):
        if name != "requested_script":
            return None
        sys.meta_path.remove(self)
        sys.path[0] = os.path.dirname(self._script)
        return importlib.util.spec_from_loader(name, SourceFileLoader(name, self._script))


def serve():
    sys.path.remove(os.path.dirname(__file__))
    for module in sys.argv[2:]:
        importlib.import_module(module)
    gc.freeze()  # Otherwise each process would go through all of their objects as it exits.
    connection = next_client()
    fork_and_report(connection)
    sys.argv[:] = read_request(connection)
    sys.meta_path.append(ScriptFinder(sys.argv[0]))
    # The client's PYTHONPATH holds the sitecustomize of the probe, or that of the guard against other hosts.
    sys.path[:0] = os.environ["PYTHONPATH"].split(os.pathsep)
    del sys.modules["sitecustomize"]
    importlib.import_module("sitecustomize")


serve()
