"""Groups the agents that a program calls into runs, as a person would count them.

Two calls belong together when the nearest function call that led to both is the program's own, or serves
one request or test. A run is over when no such function is still running, or the program waits for input.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from time import monotonic

from .callers import TICKS, Caller, Mark, callers
from .scope import Fact

_TURN_SECONDS = 2.0
_QUOTED = 40


@dataclass
class _Call:
    """Of an agent or team, by the program itself."""

    id: int
    after: list[int]
    ended: float = float("inf")
    """A tick."""


@dataclass(eq=False)
class _Run:
    number: int
    opening: object
    """Where its first call was made, and of whom."""
    callers: list[Caller] = field(default_factory=list)
    """Those of its last call."""
    running: int = 0
    said: str = ""
    ended: tuple[int, float] = (0, 0.0)
    """The tick and the time at which an agent last ended."""
    asks: bool = False
    """Its last call ended at an interrupt, so what the user says next is an answer."""
    closed: bool = False
    deserted: bool = False


class Runs:
    """A sink. It adds `run` and `after` to the `began` of each outermost call, and sends `run_ended`."""

    def __init__(self, send: Callable[[Fact], object]) -> None:
        self._send = send
        self._numbers = count(1)
        self._open: set[_Run] = set()
        self._running: dict[int, tuple[_Run, _Call | None]] = {}
        self._lock = threading.RLock()

    def __call__(self, fact: Fact) -> None:
        with self._lock:
            if fact["fact"] == "began":
                self._began(fact)
            self._send(fact)
            if fact["fact"] == "ended" and fact["id"] in self._running:
                self._ended(fact)

    def end_turn(self) -> None:
        """The calling code is about to wait for its user."""
        with self._lock:
            if self._open and (run := self._nearest([*map(_mark, callers())])[1]) and not run.asks:
                self._close(run)

    def end_deserted(self) -> None:
        """Call it now and then. It takes two looks, so that a library's decorator has time to return."""
        with self._lock:
            for run in [run for run in self._open if not run.running]:
                marks = [mark for mark in map(_mark, run.callers) if mark and mark.running]
                was_deserted, run.deserted = run.deserted, not (marks and _joins(marks[0], marks))
                if was_deserted and run.deserted:
                    self._close(run)

    def end_all(self, error: list[Fact] | None) -> None:
        """The process is exiting. With `error`, that is what its script died of."""
        with self._lock:
            for run in list(self._open):
                self._close(run, error if _is_script([*map(_mark, run.callers)]) else None)

    def _began(self, fact: Fact) -> None:
        call = None
        if parent := self._running.get(fact["parent"]):
            run = parent[0]
        else:
            run, call = self._place(fact)
            fact |= {"parent": None, "tool": None, "run": run.number, "after": call.after}
        self._running[fact["id"]] = run, call
        run.running, run.deserted = run.running + 1, False

    def _place(self, fact: Fact) -> tuple[_Run, _Call]:
        chain, subject = callers(), fact["subject"]
        marks = [*map(_mark, chain)]
        lines = [
            each.line for each, mark in zip(chain, marks, strict=True) if mark and mark.kind == "program"
        ]
        # After its serial number, the key of an agent with no name stands for its system prompt.
        opening = lines, subject.get("name") or [*subject["nodes"]], subject.get("key", "").partition(" ")[2]
        at, run = self._nearest(marks)
        if run and opening == run.opening and _is_new_turn(run, chain[at].tick, marks[at:], fact["task"]):
            self._close(run)
        if run and not run.closed and (common := marks[at]):
            done = [call for call in common.calls if call.ended < chain[at].tick]
            followed = {earlier for call in done for earlier in call.after}
            call = _Call(fact["id"], [call.id for call in done if call.id not in followed])
        else:
            self._open.add(run := _Run(next(self._numbers), opening))
            call = _Call(fact["id"], [])
        for mark in filter(None, marks):
            if mark.run is not run:
                mark.run, mark.calls = run, []
            mark.calls.append(call)
        run.callers = chain
        return run, call

    def _nearest(self, marks: list[Mark | None]) -> tuple[int, _Run | None]:
        """The nearest of these that an earlier call also came through, and its run if that can be joined."""
        for at, mark in enumerate(marks):
            if mark and mark.run:
                return at, mark.run if mark.run in self._open and _joins(mark, marks) else None
        return 0, None

    def _ended(self, fact: Fact) -> None:
        run, call = self._running.pop(fact["id"])
        run.running, run.ended = run.running - 1, (next(TICKS), monotonic())
        if call:
            call.ended, run.said = run.ended[0], (fact.get("text") or "")[-_QUOTED:]
            run.asks = fact.get("stop_reason") == "interrupt" or fact.get("status") == "interrupted"
        if run.closed:
            self._close(run)

    def _close(self, run: _Run, error: list[Fact] | None = None) -> None:
        """Nothing joins it any more, and it ends when its agents have."""
        run.closed = True
        if not run.running and run in self._open:
            self._open.remove(run)
            self._send({"fact": "run_ended", "run": run.number, "error": error})


def _mark(caller: Caller) -> Mark | None:
    return caller.mark()


def _joins(mark: Mark, chain: "list[Mark | None] | list[Mark]") -> bool:
    return mark.kind == "program" or any(each and each.kind == "unit" for each in chain)


def _is_script(marks: list[Mark | None]) -> bool:
    living = [mark for mark in marks if mark]
    return bool(living) and living[-1].is_main and all(mark.kind == "program" for mark in living)


def _is_new_turn(run: _Run, tick: int, outer: list[Mark | None], task: str) -> bool:
    """For a call that repeats the run's first one, as in a loop over questions or a socket's messages.

    It is no new turn if it was started beside the others, or builds on the last reply. Neither is it within
    a request or a test, unless the loop stood still for a while.
    """
    if run.running or run.asks or tick < run.ended[0] or (len(run.said) > _QUOTED // 2 and run.said in task):
        return False
    return _is_script(outer) or monotonic() - run.ended[1] > _TURN_SECONDS
