"""The commands that run the engine with no dashboard: `ask` and `doctor`."""

import asyncio
import errno
import getpass
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TextIO

from research.config import limits
from research.config.errors import UsageError
from research.config.settings import Settings
from research.engine.session import Session
from research.observe.reuse_plan import ReusePlan
from research.observe.telemetry import flush_telemetry, start_telemetry
from research.run import events as ev
from research.run.jsonl import to_line
from research.store.logs import log_to_file
from research.teams.status import TeamStatus
from research.text import secrets
from research.text.display import printable
from tui.commands import process, signals
from tui.rendering import wording

_EXIT_CODES = {"completed": 0, "failed": 1, "partial": 3, "cancelled": 130}
_STOPPING_SECONDS = 2


class TerminalInput:
    """Passes the lines that are typed in the terminal to a Python team that is waiting for one."""

    def __init__(self, answer: Callable[[str], object]) -> None:
        self._answer = answer
        self._is_reading = False
        self._restore: Callable[[], object] | None = None

    def follow(self, team: TeamStatus) -> None:
        if team.prompt is not None and not self._is_reading:
            self._is_reading = True
            threading.Thread(target=self._pass_on, args=(team.wants_password,), daemon=True).start()

    def close(self) -> None:
        """A stop at a password's prompt must not leave the terminal without its echo."""
        if self._restore:
            with suppress(Exception):
                self._restore()

    def _pass_on(self, hidden: bool) -> None:
        line = ""
        with suppress(EOFError, OSError, ValueError):
            line = self._read_hidden() if hidden else sys.stdin.readline()
        self._answer(line)
        self._is_reading = False

    def _read_hidden(self) -> str:
        import termios  # Windows has none, but no Python team runs there.

        modes = termios.tcgetattr(0)
        self._restore = lambda: termios.tcsetattr(0, termios.TCSANOW, modes)
        return f"{getpass.getpass('')}\n"


def ask(settings: Settings, plan: ReusePlan | None, question: str, as_json: bool) -> int:
    question = _read(question)
    with closing(Session(settings, plan)) as session, closing(TerminalInput(session.answer)) as keyboard:
        log_to_file()
        session.console.has_user, session.console.show = os.isatty(0), process.tell
        code = asyncio.run(_follow(session, keyboard, question, as_json, process.claim(1, others_to=2)))
    if code != _EXIT_CODES["cancelled"]:
        flush_telemetry()
    return code


def _read(question: str) -> str:
    try:
        if question == "-":
            with open(0, encoding="utf-8-sig", closefd=False) as stdin:
                return stdin.read(limits.QUESTION_CHARACTERS + 1)
        # Under LC_ALL=C, Python keeps the bytes of a Japanese argument as surrogates.
        return question.encode(errors="surrogateescape").decode()
    except UnicodeError as error:
        raise UsageError("The question is not UTF-8 text. Convert it to UTF-8.") from error


async def _follow(
    session: Session, keyboard: TerminalInput, question: str, as_json: bool, out: TextIO
) -> int:
    def write(text: str, stream: TextIO) -> None:
        try:
            print(text, file=stream, flush=True)
        except OSError as error:
            if stream is not out:
                return
            if error.errno != errno.EPIPE and not (to_terminal and error.errno == errno.EIO):
                raise
            run.cancel()  # Nobody is reading any more, as after `| head` or when the terminal has closed.

    def stop() -> None:
        """This runs on a thread, as a tool may block the engine's loop and a full pipe may block ours."""
        run.cancel()
        time.sleep(_STOPPING_SECONDS)
        threading.Thread(target=session.close, daemon=True).start()  # It may wait for a team's exit.
        time.sleep(_STOPPING_SECONDS)
        os._exit(_EXIT_CODES["cancelled"])

    err = sys.stderr
    to_terminal = out.isatty()
    told = False

    def follow_team(team: TeamStatus) -> None:
        nonlocal told
        keyboard.follow(team)
        if not told and any(source.progress is not None for source in team.sources):
            told = True
            write("Indexing the built-in API reference. This happens once for each botocore version.", err)

    session.listener = follow_team
    run = session.ask(question)
    signals.on_stop(threading.Thread(target=stop, daemon=True).start)
    async for event in run:
        if as_json:
            write(to_line(event), out)
        elif line := wording.progress(event):
            write(printable(line), err)
    assert isinstance(event, ev.RunFinished)
    if event.answer and not as_json:
        write(printable(event.answer), out)
    return _EXIT_CODES[event.status]


def doctor(settings: Settings) -> int:
    secrets.remember_environment()
    log_to_file()
    if notice := start_telemetry(settings.offline):
        print(printable(secrets.redact(notice)), file=sys.stderr)
    from research.engine.doctor import diagnose

    async def report() -> int:
        failed = 0
        async for check in diagnose(settings):
            failed += not check.ok
            line = f"{'✓' if check.ok else '✗'} {check.name}: {check.detail}"
            print(printable(line), flush=True)
        return min(failed, 1)

    # Not `asyncio.run`, which would wait for the thread of a model that does not answer.
    loop = asyncio.new_event_loop()
    checking = loop.create_task(report())
    signals.on_stop(lambda: loop.call_soon_threadsafe(checking.cancel))
    try:
        return loop.run_until_complete(checking)
    except asyncio.CancelledError:
        return _EXIT_CODES["cancelled"]
