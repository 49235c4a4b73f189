"""The process's own settings, streams and exit."""

import gc
import io
import logging
import os
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn, TextIO

from research.text.display import printable


class _Terminal(io.FileIO):
    """Once the terminal has closed, an error would end Textual's writing thread and hang the application."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def claim(descriptor: int, others_to: int, kind: type[io.FileIO] | None = None) -> TextIO:
    """Takes a standard stream for ourselves. Whatever else writes to it, a child too, goes elsewhere."""
    copy = os.dup(descriptor)
    # A Windows console would read a plain file's bytes in its own code page. `open` knows a console.
    raw = kind(copy, "w") if kind else open(copy, "wb", buffering=0)  # noqa: SIM115
    ours = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "replace", line_buffering=raw.isatty())
    os.dup2(others_to, descriptor)
    return ours


def prepare_for_dashboard() -> None:
    # Some terminals drop IME text under the Kitty keyboard protocol. Textual reads this as it is imported.
    os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")
    # After a paint, Textual skips up to two of its frames, which a key would wait for. FrameTimer paces ours.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    # Full collections walk all of Strands and botocore, and were most of the longest stalls.
    gc.set_threshold(20_000, 10, 100)
    gc.disable()  # Until the first frame, since nearly all that is made on the way to it stays.
    # The screen's thread waits this long for the engine's each time that it wants to run.
    sys.setswitchinterval(0.001)
    # Windows gives a terminal's size only for the descriptors 1 and 2, so there they must stay the terminal.
    if sys.platform != "win32":
        _keep_strays_off_the_screen()


def _keep_strays_off_the_screen() -> None:
    def log_strays() -> None:
        with open(reading, errors="replace") as strays:
            for line in strays:
                logging.getLogger("research.printed").info(line.rstrip())

    reading, writing = os.pipe()
    threading.Thread(target=log_strays, daemon=True).start()
    # Textual draws through these two names.
    sys.stdout = sys.__stdout__ = claim(1, writing, _Terminal)  # type: ignore[misc, assignment]
    sys.stderr = sys.__stderr__ = claim(2, writing, _Terminal)  # type: ignore[misc, assignment]


def tell(text: str) -> None:
    """On stderr, if anyone still reads that."""
    with suppress(OSError, ValueError):
        print(printable(text), file=sys.stderr, flush=True)


def exit_now(code: int) -> NoReturn:
    """Python would wait for every worker thread, and one may be stuck in a stalled read or a user's tool."""
    for stream in (sys.__stdout__, sys.__stderr__):
        with suppress(OSError, ValueError):
            if stream:
                stream.flush()
    os._exit(code)
