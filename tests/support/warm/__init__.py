"""Runs a script in a real process without the wait for Strands' import, which takes most of a test's time.

For each interpreter there is one server, `sitecustomize.py` in this folder, that has imported Strands and
forks a process for each script. That process takes on the caller's streams, environment and folder, loads the
probe if the environment says so, and exits as any script does.

It is not a child of the command that asked for it, and it had Strands before it had the probe. A test of
signals, descriptors, parent processes or the order of imports must therefore start a new interpreter.
"""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

STRANDS = ("strands.multiagent",)
OUR_COMMAND = (
    "tui.commands.cli",
    "tui.commands.recording",
    "research.observe.watching.watched_run",
    "genai_prices.data",
    "psutil",
)
"""What `research-tui record` imports."""
_HERE = Path(__file__).parent
_CLIENT = [sys.executable, "-I", "-S", str(_HERE / "client.py")]
# A test's own temporary folder is removed long before the server ends.
_TEMPORARY = tempfile.gettempdir()


@cache
def server_address(python, modules):
    """Starts a server that has imported these modules, at the first call. It ends when its stdin does."""
    folder = tempfile.TemporaryDirectory(dir=_TEMPORARY)
    address = os.path.join(folder.name, "socket")
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind(address)
        listening.listen(socket.SOMAXCONN)
        server = subprocess.Popen(
            [python, "-u", "-X", "utf8", "-m", "requested_script", str(listening.fileno()), *modules],
            env={"PYTHONPATH": str(_HERE)},
            stdin=subprocess.PIPE,
            # Python notes at its start whether a stream can seek, and a client's may be a pipe.
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[listening.fileno()],
            start_new_session=True,
        )
    atexit.register(folder.cleanup)
    atexit.register(lambda: sys.stderr.write(server.communicate()[0].decode()))
    return address


def warm_command(script, python=sys.executable, modules=STRANDS):
    """The command that stands for `python script`. Arguments may be added to it."""
    return [*_CLIENT, server_address(python, modules), str(script)]


def is_warm(command):
    return command[: len(_CLIENT)] == _CLIENT
