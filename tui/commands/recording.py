"""The `record` command: it waits for the program, and says in one line what was stored."""

import os
import sys
import threading
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

from research.observe.watching.listener import Listener
from research.observe.watching.record import RecordedProgram
from research.run import events as ev
from research.store.logs import log_to_file
from research.text import secrets
from research.text.display import counted, one_line

if TYPE_CHECKING:
    from research.observe.reuse_plan import ReusePlan
    from research.observe.watching.watched_run import WatchedRun


class _Tally:
    def __init__(self) -> None:
        self._statuses: Counter[str] = Counter()
        self._faults = self._hints = self._calls = self._reused = 0
        self._notable = ""
        """The first run that had a fault or did not complete, or else the last."""
        self._saw_fault = False
        self._lock = threading.Lock()

    def follow(self, run: "WatchedRun") -> None:
        run_id = run.started.run_id

        def count(event: ev.Event | None) -> None:
            with self._lock:
                has_ended = event is None or isinstance(event, ev.RunFinished)
                status = getattr(event, "status", "interrupted") if has_ended else None
                if isinstance(event, ev.Finding):
                    is_fault = not event.is_hint
                    self._faults += is_fault
                    self._hints += event.is_hint
                else:
                    is_fault = status not in (None, "completed")
                if (is_fault or isinstance(event, ev.RunStarted)) and not self._saw_fault:
                    self._notable, self._saw_fault = run_id, is_fault
                self._calls += isinstance(event, ev.ModelStarted)
                self._reused += isinstance(event, ev.ModelFinished) and bool(event.reused)
                if status:
                    self._statuses[status] += 1

        run.review = count

    def line(self, listener: Listener) -> str:
        refusal = listener.allowance.refusal if listener.allowance else ""
        if not self._statuses:
            reason = refusal or listener.launch.why_no_agents() or listener.missed
            return f"no agent was seen, so nothing was stored. {reason}"
        runs = counted(self._statuses.total(), "run")
        findings = counted(self._faults, "finding")
        if self._hints:
            findings = f"{counted(self._faults, 'fault')} and {counted(self._hints, 'hint')}"
        others = [f"{number} {status}" for status, number in self._statuses.items() if status != "completed"]
        if others:
            runs += f" ({', '.join(others)})"
        if listener.unstored:
            return f"saw {runs} with {findings}, but could not store everything: {listener.unstored}."
        parts = [f"stored {runs} with {findings}.", listener.missed, refusal]
        if listener.plan:
            tools = "and equal tool calls too" if listener.plan.tools else "and tools ran again"
            parts.append(f"Reused {self._reused} of {counted(self._calls, 'model call')}, {tools}.")
            if clocks := " ".join(each.options for each in listener.plan.clocks):
                parts.append(f"To overlook the time of day in a system prompt, add {clocks} to --reuse.")
        return " ".join([*filter(None, parts), f"See: research-tui replay {self._notable}"])


def record(program: RecordedProgram, plan: "ReusePlan | None", keep_stdout: bool) -> int:
    """Returns the program's exit code, or minus the signal that ended it."""
    # A pipe's other end must see the program close it, unless we have more to write there.
    with open(os.devnull, "r+b") as nowhere:
        for descriptor in (0,) if keep_stdout else (0, 1):
            os.dup2(nowhere.fileno(), descriptor)
    log_to_file()
    tally = _Tally()
    listener = Listener(program.launch, tally.follow, plan)
    listener.start(program.recording)
    code = program.wait()
    listener.program_ended(code)
    if survivors := program.survivors():
        listener.missed = (
            f"The command left {', '.join(survivors[:5])} running, and what that does from now on is not "
            "recorded. Have the command stop it or wait for it."
        )
    listener.close()
    with suppress(OSError):
        print(
            f"research-tui: {one_line(secrets.redact(tally.line(listener)), 1000)}",
            file=sys.stderr,
            flush=True,
        )
    program.close()
    return code
