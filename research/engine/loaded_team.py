"""A user's Python team in its process: what it is asked to do, and where each of its facts goes."""

import asyncio
import logging
import threading
from concurrent.futures import Future
from typing import Any

from research.engine.team_process import TeamProcess
from research.observe.observation import ObservedRun
from research.observe.telemetry import export_span
from research.observe.watching.exits import how_it_ended
from research.probe.exceptions import describe_error
from research.probe.scope import Fact
from research.run import events as ev
from research.teams.status import Console
from research.text import secrets
from research.text.display import one_line

_log = logging.getLogger(__name__)
_PROMPT_CHARACTERS = 10_000
_LINE_CHARACTERS = 100_000
_FACTS_KEPT = 10_000


class LoadedTeam:
    def __init__(self, name: str, console: Console, loop: asyncio.AbstractEventLoop) -> None:
        """Starts the process. Held steps are answered on `loop`. Raises UsageError."""
        self.name = name
        self.runs: list[str] = []
        """The ids of the conversation's runs since this process started."""
        self.is_spent = False
        """It can take no further question."""
        self.carried: Fact | None = None
        """The `carries` fact of the last question, if it had one."""
        self._console, self._loop = console, loop
        self._lock = threading.RLock()
        self._done: Future[Fact] = Future()
        self._ending: Fact | None = None
        self._run: ObservedRun | None = None
        self._is_rehearsal = False
        self._answering: set[Future[Any]] = set()
        self._between_runs: list[Fact | ev.Printed] = []
        """What it printed, and what its agents did. The next run begins with these."""
        self._unprinted = self._last_printed = ""
        self._waiting: Fact | None = None
        self.process = TeamProcess(name, console.has_user, self._take)

    def build(self, sources: dict[str, str], rehearsal: ObservedRun | None) -> Future[Fact]:
        """`rehearsal` answers the calls that its code makes meanwhile, for the run that will show them."""
        with self._lock:
            self._run, self._is_rehearsal = rehearsal, True
        return self._command({"do": "build", "sources": sources, "reusing": rehearsal is not None})

    def open_run(self, run: ObservedRun) -> None:
        with self._lock:
            self._run, self._is_rehearsal, self.carried = run, False, None
            earlier, self._between_runs = self._between_runs, []
            for each in earlier:
                self._deliver(each)

    def ask(self, fields: Fact) -> Future[Fact]:
        return self._command({"do": "ask"} | fields)

    def type(self, text: str) -> None:
        with self._lock:
            self._last_printed = ""
            self._set_waiting(None)
        self.process.send({"do": "input", "text": text})

    def _command(self, command: Fact) -> Future[Fact]:
        """Its result is the `done` fact, or has the `ending` of a process that never sent one."""
        with self._lock:
            done = self._done = Future[Fact]()
            done.set_running_or_notify_cancel()  # A waiter that is cancelled leaves it for the next.
            if self._ending:
                self._finish(self._ending)
        self.process.send(command)
        return done

    def _take(self, fact: Fact) -> None:
        with self._lock:
            match fact["fact"]:
                case "environment":
                    secrets.remember_named(fact["variables"])
                case "password":
                    secrets.remember_typed(fact["text"])
                case "span":
                    export_span(fact["span"])
                case "output":
                    self._take_output(fact["text"])
                case "waiting":
                    self._set_waiting(fact if fact["for_input"] else None)
                case "carries":
                    self.carried = fact
                case "held":
                    self._answer(fact["ticket"], fact["step"])
                case "done":
                    self._finish(fact)
                case "dropped":
                    self._give_up("research-tui fell too far behind the team, so some steps were dropped.")
                    threading.Thread(target=self.process.end, daemon=True).start()
                case "exited":
                    self._exited(fact["code"])
                case "ready" | "exiting":
                    pass
                case _:
                    self._deliver(fact)

    def _deliver(self, item: Fact | ev.Printed) -> None:
        if not self._run or self._is_rehearsal:
            if len(self._between_runs) < _FACTS_KEPT or not isinstance(item, ev.Printed):
                self._between_runs.append(item)
            else:
                self._console.show(secrets.redact(item.text))
        if self._run and isinstance(item, ev.Printed):
            self._run.journal.emit(item)
        elif self._run and not isinstance(item, ev.Printed):
            try:
                self._run.translator(item)
            except Exception as error:  # A Strands that we have never seen may report anything.
                _log.exception("A fact could not be followed")
                self._run.translator({"fact": "unobserved", "error": describe_error(error)})

    def _answer(self, ticket: int, step: Fact) -> None:
        def release(answering: Future[Fact | None]) -> None:
            self._answering.discard(answering)
            if not answering.cancelled():
                if error := answering.exception():
                    _log.error("A step that the team waits at could not be answered", exc_info=error)
                self.process.send({"ticket": ticket, "answer": None if error else answering.result()})

        async def answer(run: ObservedRun | None) -> Fact | None:
            return await run.answer(step) if run else None

        self._answering.add(answering := asyncio.run_coroutine_threadsafe(answer(self._run), self._loop))
        answering.add_done_callback(release)

    def _take_output(self, text: str) -> None:
        """Whole lines are passed on, but never the start of a secret whose end has yet to come."""
        self._last_printed = (self._last_printed + text)[-_PROMPT_CHARACTERS:]
        self._unprinted += text
        if self._waiting and len(self._unprinted) < _PROMPT_CHARACTERS:
            self._print()  # Nothing more will come until this prompt has been answered.
        else:
            ready, _ = secrets.split_unfinished(self._unprinted)
            if len(ready) < _LINE_CHARACTERS:
                ready, _ = secrets.split_unfinished(ready[: ready.rfind("\n") + 1])
            self._print(len(ready))
        if self._waiting:
            self._console.show_prompt(self._last_line, self._waiting["hidden"])

    @property
    def _last_line(self) -> str:
        return secrets.redact(self._last_printed).strip().rpartition("\n")[2]

    def _print(self, characters: int | None = None) -> None:
        text = self._unprinted[:characters]
        self._unprinted = self._unprinted[len(text) :]
        if text.strip():
            self._deliver(ev.Printed(text.removesuffix("\n")))

    def _set_waiting(self, waiting: Fact | None) -> None:
        was_waiting, self._waiting = self._waiting, waiting
        if waiting:
            self._take_output("")
        elif was_waiting:
            self._print()
            self._console.show_prompt(None, False)

    def _finish(self, done: Fact) -> None:
        self._set_waiting(None)
        self._print()
        self._run = None
        for answering in list(self._answering):
            answering.cancel()
        if not self._done.done():
            self._done.set_result(done)

    def _give_up(self, reason: str) -> None:
        self.is_spent, self._ending = True, self._ending or {"ending": reason}
        self._finish(self._ending)

    def _exited(self, code: int) -> None:
        said = f" It last printed: {one_line(self._last_line)}" if self._last_line else ""
        self._give_up(f"The team's process {how_it_ended(code)}.{said}")
        for each in self._between_runs:
            if isinstance(each, ev.Printed):
                self._console.show(secrets.redact(each.text))
