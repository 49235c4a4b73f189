"""Groups the agents that a program calls into runs, as a person would count them.

Two calls belong together when the nearest function call that led to both is the program's own, or serves
one request or test. A run is over when no such function is still running, or the program waits for input.
It then waits for the result of its test or request. A script's last run waits for the exit code.
"""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from . import facts
from .callers import ON_OS_EXIT, TICKS, Caller, CallMarker, callers, find_script, take_exit_code
from .channel import steady
from .units import ON_CHANGE, Request, Test, Unit, current_test, served_requests

_GAP_BETWEEN_TURNS_SECONDS = 2.0
_LAST_WORDS_CHARACTERS = 40
# The listener has a file open for each run that waits for its test, so past this the oldest waits no longer.
_MOST_WAITING = 100
# These modules run one job after another, so their exit code says nothing of any one of them.
_JOB_RUNNERS = ("multiprocessing.pool", "socketserver", "_pytest.", "unittest.")
_UNSEEN_RESPONSE = (
    "The response to its request could not be seen. Import Strands before the first request, and use one "
    "of the servers or frameworks that docs/reference/watching.md lists."
)


@dataclass
class _Call:
    """A call of an agent or a team that the program itself made."""

    id: int
    after: list[int]
    ended: float = float("inf")
    """The value of `TICKS` at its end."""


@dataclass(eq=False)
class _Run:
    number: int
    opening_calls: list[object] = field(default_factory=list)
    """Where each call was made, and of whom, up to the first that was not a direct tool call."""
    has_question: bool = False
    """It holds more than direct tool calls."""
    callers: list[Caller] = field(default_factory=list)
    """Those of its last call."""
    running: int = 0
    """How many of its invocations have yet to end."""
    last_words: str = ""
    """The end of the last reply. A call whose task quotes it builds on that reply."""
    ended: tuple[int, float] = (0, 0.0)
    """The tick and the time at which an agent last ended."""
    is_interrupted: bool = False
    """Its last call ended at an interrupt, so what the user says next is an answer."""
    closed: bool = False
    """No further call may join it."""
    seemed_over: bool = False
    """At the last poll, none of the functions that had made its calls was still running."""
    test: Test | None = None
    requests: list[Request] = field(default_factory=list)
    """Those that its last call served, innermost first."""
    in_script: bool = False
    """Its last call was the script's own, and no test's or request's."""
    awaited: bool = False
    """The listener has been told that the run is cut short if the process ends now."""
    failures: set[str] = field(default_factory=set)
    """Those that the listener has been told of."""

    @property
    def units(self) -> list[Unit]:
        return [*self.requests, *filter(None, [self.test])]

    @property
    def request(self) -> Request | None:
        """The one whose response counts."""
        return next((each for each in self.requests if each.is_followed), None)

    @property
    def awaits_response(self) -> bool:
        return not self.request.is_answered if self.request else bool(self.requests)

    @property
    def awaits_caller(self) -> bool:
        return self.in_script or self.awaits_response or bool(self.test and self.test.is_open)

    @property
    def is_being_served(self) -> bool:
        """A socket lasts for many turns, and the earlier ones do not wait for its end."""
        return any(request.is_open and not request.is_socket for request in self.requests)


class Runs:
    """A sink. It places the `began` of each outermost call in a run, and says how that run's caller fared."""

    def __init__(self, send: Callable[[facts.Fact], object]) -> None:
        self._send = send
        self._numbers = count(1)
        self._open: dict[_Run, None] = {}
        """Oldest first."""
        self._running: dict[int, tuple[_Run, _Call | None]] = {}
        self._lock = threading.RLock()
        # In a forked child, these take the place of the parent's.
        ON_CHANGE[:] = [self._hear_from]
        ON_OS_EXIT[:] = [self._exit]

    def __call__(self, fact: facts.InvocationFact) -> None:
        with self._lock:
            run = self._began(fact) if fact["fact"] == "began" else None
            self._send(fact)
            if run:
                self._update(run)
            elif fact["fact"] == "ended" and fact["id"] in self._running:
                self._ended(fact)

    def end_turn(self) -> None:
        """The calling code is about to wait for its user."""
        with self._lock:
            if not self._open:
                return
            _, run = self._nearest([*map(_marker, callers())])
            if run and not run.is_interrupted:
                self._close(run)

    def end_finished_runs(self) -> None:
        """Call it at each poll. A run must seem over twice, so that a decorator has time to return."""
        with self._lock:
            for run in [run for run in self._open if not run.running]:
                seems_over = not run.closed and _has_no_running_caller(run)
                if seems_over and run.seemed_over:
                    run.closed = True
                run.seemed_over = seems_over
                self._update(run)

    def end_all(self, error: list[facts.Error] | None) -> None:
        """The process is exiting. `error` is the last one that Python printed, which may have ended it."""
        code = take_exit_code()
        self._exit(code, error if code is None else None)

    def _exit(self, code: int | None, error: list[facts.Error] | None = None) -> None:
        with self._lock:
            undecided = False
            for run in list(self._open):
                run.closed = True
                if run.request and not run.request.is_answered:
                    self._tell_failure(
                        run, f"{run.request.name} was still being served at the program's end."
                    )
                if run.test and run.test.is_open and not run.test.failures:
                    self._tell_failure(run, f"The test {run.test.name} was interrupted.")
                if run.awaited and code:
                    self._tell_failure(run, f"The program then exited with code {code}.")
                if run.awaited and code is None and not error:
                    undecided = True
                elif not run.running:
                    self._end(run, error if run.awaited else None)
            if undecided:
                self._send({"fact": "exiting", "pid": os.getpid()})

    def _hear_from(self, unit: Unit) -> None:
        with self._lock:
            for run in [run for run in self._open if unit in run.units]:
                self._update(run)

    def _began(self, fact: facts.Began | facts.NodeBegan) -> _Run:
        call = None
        if "node" in fact or fact["parent"] in self._running:
            assert fact["parent"] is not None
            run, _ = self._running[fact["parent"]]
        else:
            run, call = self._place(fact)
            _find_its_caller(run)
            run.awaited = run.awaits_caller
            fact["parent"] = fact["tool"] = None
            fact["run"] = run.number
            fact["after"] = call.after if call else []
            fact["awaited"] = run.awaited
            fact["served"] = bool(run.requests) and not run.test
        self._running[fact["id"]] = run, call
        run.running += 1
        run.seemed_over = False
        return run

    def _place(self, fact: facts.Began) -> tuple[_Run, _Call | None]:
        """Finds or begins the run of a call that the program itself made."""
        chain, subject = callers(), fact["subject"]
        markers = [*map(_marker, chain)]
        lines = [
            each.line
            for each, marker in zip(chain, markers, strict=True)
            if marker and marker.kind == "program"
        ]
        called = [*subject["nodes"]] if "nodes" in subject else (subject["name"], subject["prompt_hash"])
        opening = lines, called
        at, run = self._nearest(markers)
        repeats = run and run.has_question and opening in run.opening_calls
        if run and repeats and _is_new_turn(run, chain[at].tick, markers[at:], fact["task"]):
            self._close(run)
        if run and not run.closed and (common := markers[at]):
            done = [call for call in common.calls if call.ended < chain[at].tick]
            followed = {earlier for call in done for earlier in call.after}
            call = _Call(fact["id"], [call.id for call in done if call.id not in followed])
        else:
            for waiting in [each for each in self._open if each.closed and not each.running][:-_MOST_WAITING]:
                self._end(waiting)
            run = _Run(next(self._numbers))
            self._open[run] = None
            call = _Call(fact["id"], [])
        for marker in filter(None, markers):
            if marker.run is not run:
                marker.run, marker.calls = run, []
            if not fact["direct"]:
                marker.calls.append(call)
        if not run.has_question and opening not in run.opening_calls:
            run.opening_calls.append(opening)
        run.callers = chain
        run.has_question |= not fact["direct"]
        # A direct tool call is no link in the chain of agents, and does not change what was last said.
        return run, None if fact["direct"] else call

    def _nearest(self, markers: list[CallMarker | None]) -> tuple[int, _Run | None]:
        """The nearest of these that an earlier call also came through, and its run if that can be joined."""
        for at, marker in enumerate(markers):
            if marker and marker.run:
                joins = self._may_join(marker.run) and _groups_calls(marker, markers)
                return at, marker.run if joins else None
        return 0, None

    def _may_join(self, run: _Run) -> bool:
        """In a forked child, a marker may lead to a run of the parent's."""
        return run in self._open and not run.closed

    def _ended(self, fact: facts.Ended) -> None:
        run, call = self._running.pop(fact["id"])
        run.running -= 1
        run.ended = next(TICKS), steady()
        if call:
            call.ended = run.ended[0]
            run.last_words = fact["text"][-_LAST_WORDS_CHARACTERS:]
            team_status = fact["team"]["status"] if fact["team"] else None
            run.is_interrupted = fact["stop_reason"] == "interrupt" or team_status == "interrupted"
        self._update(run)

    def _close(self, run: _Run) -> None:
        """Nothing joins it any more, and it ends when its agents, its request and its test have."""
        run.closed = True
        self._update(run)

    def _update(self, run: _Run) -> None:
        if run not in self._open:
            return
        for failure in [failure for unit in run.units for failure in unit.failures]:
            self._tell_failure(run, failure)
        if run.closed and not (run.running or run.is_being_served or (run.test and run.test.is_open)):
            self._end(run)
        elif run.awaited and not run.awaits_caller:
            run.awaited = False
            self._send({"fact": "caller_done", "run": run.number})

    def _tell_failure(self, run: _Run, sentence: str) -> None:
        if sentence not in run.failures:
            run.failures.add(sentence)
            self._send({"fact": "caller_failed", "run": run.number, "reason": sentence})

    def _end(self, run: _Run, error: list[facts.Error] | None = None) -> None:
        # A test that calls an application by itself has seen the response, and its verdict will do.
        if not (run.request or run.test) and any(not request.is_socket for request in run.requests):
            self._tell_failure(run, _UNSEEN_RESPONSE)
        del self._open[run]
        # A frame's marker may keep the run for as long as the program lives, and these must not stay with it.
        run.test = None
        run.requests = []
        self._send({"fact": "run_ended", "run": run.number, "error": error})


def _find_its_caller(run: _Run) -> None:
    """Notes the test, the requests or the script that made the call which was just placed in the run."""
    markers = [*filter(None, map(_marker, run.callers))]
    run.test = current_test()
    # A thread pool's job has no context, and a request that began before Strands was imported is in none.
    requests = [*served_requests(), *(marker.request for marker in markers if marker.request)]
    run.requests = [*dict.fromkeys(requests)]
    for request in run.requests:
        if request.is_open:  # Its work goes on, as in a stream or a background task.
            request.is_answered = False
    in_job_runner = any(marker.module.startswith(_JOB_RUNNERS) for marker in markers)
    run.in_script = bool(markers) and markers[-1].is_main and not (in_job_runner or run.units)
    find_script()


def _has_no_running_caller(run: _Run) -> bool:
    markers = [marker for marker in map(_marker, run.callers) if marker and marker.running]
    is_exiting = run.in_script and not (markers and markers[-1].is_main)
    return not (is_exiting or run.is_being_served or (markers and _groups_calls(markers[0], markers)))


def _marker(caller: Caller) -> CallMarker | None:
    return caller.marker()


def _groups_calls(marker: CallMarker, chain: "list[CallMarker | None] | list[CallMarker]") -> bool:
    """Whether two calls that both came through this function call belong to one run."""
    return marker.kind == "program" or any(each and each.kind == "unit" for each in chain)


def _is_script(markers: list[CallMarker | None]) -> bool:
    living = [marker for marker in markers if marker]
    return bool(living) and living[-1].is_main and all(marker.kind == "program" for marker in living)


def _is_new_turn(run: _Run, tick: int, outer: list[CallMarker | None], task: str) -> bool:
    """For a call that repeats the run's first one, as in a loop over questions or a socket's messages.

    It is no new turn if it was started beside the others, or builds on the last reply. Neither is it within
    a request or a test, unless the loop stood still for a while.
    """
    builds_on_reply = len(run.last_words) > _LAST_WORDS_CHARACTERS // 2 and run.last_words in task
    if run.running or run.is_interrupted or tick < run.ended[0] or builds_on_reply:
        return False
    return _is_script(outer) or steady() - run.ended[1] > _GAP_BETWEEN_TURNS_SECONDS
