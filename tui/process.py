"""The process's own streams and its exit."""

import gc
import os
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn, TextIO

if TYPE_CHECKING:
    from research.engine.session import Session
    from research.run.files import Run


def claim(descriptor: int, others_to: int) -> TextIO:
    """Takes a standard stream for ourselves. Whatever else writes to it, a child too, goes elsewhere."""
    ours = open(os.dup(descriptor), "w", encoding="utf-8", errors="replace")  # noqa: SIM115
    os.dup2(others_to, descriptor)
    return ours


def run_dashboard(session: "Session", run: "Run | None") -> int:
    # Some terminals drop IME text under the Kitty keyboard protocol. Textual reads this as it is imported.
    os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")
    # Full collections walk all of Strands and botocore, and were most of the longest stalls.
    gc.set_threshold(20_000, 10, 100)
    # The screen's thread waits this long for the engine's each time that it wants to run.
    sys.setswitchinterval(0.001)
    import asyncio
    import logging

    from research.run.logs import log_to_file
    from tui.app import ResearchApp

    def log_strays() -> None:
        with open(reading, errors="replace") as strays:
            for line in strays:
                logging.getLogger("research.printed").info(line.rstrip())

    log_to_file()
    reading, writing = os.pipe()
    threading.Thread(target=log_strays, daemon=True).start()
    # Textual draws through these two names.
    sys.stdout = sys.__stdout__ = claim(1, writing)  # type: ignore[misc, assignment]
    sys.stderr = sys.__stderr__ = claim(2, writing)  # type: ignore[misc, assignment]
    app = ResearchApp(session, run)
    try:
        app.run(loop=asyncio.new_event_loop())
    finally:
        session.close()
    return app.return_code or 0


def leave(code: int) -> NoReturn:
    """Python would wait for every worker thread, and one may be stuck in a stalled read or a user's tool."""
    for stream in (sys.__stdout__, sys.__stderr__):
        with suppress(OSError, ValueError):
            if stream:
                stream.flush()
    os._exit(code)
