"""Accepts the processes of a watched program, and sorts the facts of each into runs."""

import gc
import logging
import select
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from research.config import paths
from research.engine.watching.env_files import remember_env_files, usual_env_files
from research.engine.watching.launch import Launch
from research.probe.channel import receive_facts, send_command
from research.probe.scope import Fact
from research.run import history, secrets

if TYPE_CHECKING:
    from research.engine.reuse_plan import ReusePlan
    from research.engine.watching.watched_run import WatchedRun

_log = logging.getLogger(__name__)
_RUNS_BETWEEN_COLLECTIONS = 200


class Listener:
    """Each process has a thread, and the callbacks are called from those."""

    def __init__(
        self, launch: Launch, on_run: Callable[["WatchedRun"], None], plan: "ReusePlan | None"
    ) -> None:
        self.launch, self.on_run, self.plan = launch, on_run, plan
        self.recording = ""
        self.begun = 0
        self.open_runs: set[WatchedRun] = set()
        self.store = True
        self.on_terminal: Callable[[Fact, socket.socket], None] = lambda fact, connection: None
        self.should_pause: Callable[[], bool] = lambda: False
        self.missed = ""
        """Why some of what the program did is in no run."""
        self.quit_by_user = False
        self._threads: dict[socket.socket, threading.Thread] = {}
        self._closing, self._close_signal = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._learning = threading.Lock()
        secrets.remember_environment()
        secrets.remember_arguments(launch.command)

    def start(self) -> None:
        self.recording = history.begin_recording(self.launch.time, self.store)
        self._acceptor.start()

    def close(self) -> None:
        """Reads all that has been reported so far, and ends every run."""
        self._close_signal.close()
        if self._acceptor.ident is None:
            self.start()
        self._acceptor.join()
        for connection, thread in list(self._threads.items()):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            thread.join()
        self._closing.close()

    def begin_run(self, began: Fact) -> "WatchedRun":
        # It takes a while to import, and many commands never get here.
        from research.engine.watching.watched_run import WatchedRun

        run = WatchedRun(self.launch.command, self.recording, self.store, began, self.plan)
        self.open_runs.add(run)
        self.begun += 1
        if not self.begun % _RUNS_BETWEEN_COLLECTIONS:  # Python is slow to free an ended run's cycles.
            gc.collect()
        self.on_run(run)
        return run

    def _accept(self) -> None:
        server = self.launch.server
        while server in select.select([server, self._closing], [], [])[0]:
            connection, _ = server.accept()
            thread = self._threads[connection] = threading.Thread(
                target=self._serve, args=(connection,), daemon=True
            )
            thread.start()

    def _serve(self, connection: socket.socket) -> None:
        process = _Process(self, connection)
        remember_env_files(usual_env_files(self.launch.command))
        with connection:
            for fact in receive_facts(connection):
                with self._learning:
                    remember_env_files(self.launch.take_env_files())
                process.take(fact)
            process.end()
        del self._threads[connection]


class _Process:
    def __init__(self, listener: Listener, connection: socket.socket) -> None:
        self._listener, self._connection = listener, connection
        self._runs: dict[int, WatchedRun] = {}
        self._by_invocation: dict[int, WatchedRun] = {}
        self._sending = threading.Lock()

    def take(self, fact: Fact) -> None:
        try:
            self._take(fact)
        except Exception:  # Or this thread would end, and the process's later runs go unseen.
            _log.exception("A fact could not be read")
            self._listener.missed = f"A step could not be followed. The error is in {paths.log_file()}."
            if fact["fact"] == "held":
                self._release(fact.get("ticket", 0), None)

    def _take(self, fact: Fact) -> None:
        match fact["fact"]:
            case "environment":
                secrets.remember_named(fact["variables"])
            case "output" | "exited":
                self._listener.on_terminal(fact, self._connection)
            case "dropped":
                self._listener.missed = "Some steps were dropped, because research-tui fell too far behind."
                for run in list(self._runs.values()):
                    self._end(run, run.end_short)
            case "run_ended" if ended := self._runs.get(fact["run"]):
                self._end(ended, partial(ended.end, fact["error"]))
            case "held":
                held, release = self._by_invocation.get(fact["id"]), partial(self._release, fact["ticket"])
                held.hold(fact["step"], self._listener.should_pause, release) if held else release(None)
            case _ if owner := self._run_of(fact):
                self._guarded(owner, partial(owner.take, fact))
            case "unobserved":
                self._listener.missed = "An agent could not be observed ({type}: {text}).".format_map(
                    fact["error"][0]
                )

    def end(self) -> None:
        for run in list(self._runs.values()):
            self._end(run, partial(run.end_with_process, self._listener.quit_by_user))

    def _run_of(self, fact: Fact) -> "WatchedRun | None":
        if fact["fact"] != "began":
            return self._by_invocation.get(fact.get("id", 0))
        invocation = int(fact["id"])  # First, so that no run begins for a fact that cannot open it.
        if "run" in fact and fact["run"] not in self._runs:
            self._runs[fact["run"]] = self._listener.begin_run(fact)
        if run := self._runs[fact["run"]] if "run" in fact else self._by_invocation.get(fact["parent"]):
            self._by_invocation[invocation] = run
        return run

    def _release(self, ticket: int, answer: Fact | None) -> None:
        with self._sending:
            send_command(self._connection, {"ticket": ticket, "answer": answer})

    def _end(self, run: "WatchedRun", ending: Callable[[], None]) -> None:
        self._runs = {number: each for number, each in self._runs.items() if each is not run}
        self._by_invocation = {key: each for key, each in self._by_invocation.items() if each is not run}
        self._guarded(run, ending)
        self._listener.open_runs.discard(run)

    def _guarded(self, run: "WatchedRun", step: Callable[[], None]) -> None:
        """A Strands that we have never seen may report anything. That costs only the run."""
        try:
            step()
        except Exception:
            _log.exception("A run could not be followed")
            run.end_short(f"The rest of this run could not be followed. The error is in {paths.log_file()}.")
