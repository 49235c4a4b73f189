"""A small process that holds a watched program's terminal, and relays that to the dashboard.

Were the dashboard to hold the terminal itself, the program would block when the dashboard stalls, and be
hung up on when it dies. This sends the facts `output` and `exited`, and takes the command `input`.
"""

import codecs
import os
import select
import signal
import termios
from contextlib import suppress

from research.probe.channel import Channel

_END_OF_INPUT = b"\x04"
# A terminal cuts a longer line short, unless it is handed on in parts.
_LINE_BYTES = 1000


def main(folder: str, ours: int, program: int) -> None:
    """Our standard streams are the program's end of the terminal, and the program is our child."""
    channel = Channel(folder)
    os.set_blocking(ours, False)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def relay_output() -> bool:
        with suppress(BlockingIOError):
            text, modes = decode(os.read(ours, 65536)), termios.tcgetattr(0)[3]
            hidden = modes & (termios.ICANON | termios.ECHO) == termios.ICANON
            channel.send({"fact": "output", "text": text, "hidden": hidden})
            return True
        return False

    channel.send({"fact": "output", "text": "", "hidden": False})
    typed, running = b"", True
    while channel.open or running:
        select.select([ours, channel.fileno()] if channel.open else [ours], [ours] * bool(typed), [], 0.1)
        relay_output()
        for each in channel.commands():
            typed += _as_typed(each["input"])
        with suppress(BlockingIOError):
            typed = typed[os.write(ours, typed if channel.open else _END_OF_INPUT) :]
        if running and (ended := os.waitpid(program, os.WNOHANG))[0]:
            running = False
            # Its last words come first, but a child that it left may never stop writing.
            all(relay_output() for _ in range(100))
            channel.send({"fact": "exited", "code": os.waitstatus_to_exitcode(ended[1])})


def _as_typed(text: str) -> bytes:
    data = text.encode(errors="replace")
    if not termios.tcgetattr(0)[3] & termios.ICANON:
        return data
    lines = data.splitlines(keepends=True)
    parts = ([line[at : at + _LINE_BYTES] for at in range(0, len(line), _LINE_BYTES)] for line in lines)
    return b"".join(map(_END_OF_INPUT.join, parts))
