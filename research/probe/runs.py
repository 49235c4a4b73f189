"""Groups the agents that a program calls into runs, as a person would count them.

Two calls belong together when the nearest function call that led to both is the program's own, or serves
one request or test. A run is over when no such function is still running, or the program waits for input.
It then waits for the results of its test, request and jobs. A script's last run waits for the exit code.
"""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count

from . import facts
from .callers import TICKS, Caller, callers
from .channel import steady
from .exits import ON_OS_EXIT, find_script, take_exit_code
from .jobs import Job, jobs_among
from .markers import OWN_PACKAGES, CallMarker
from .serving import Request, served_requests
from .testing import Test, current_test
from .units import ON_CHANGE, Unit

_GAP_BETWEEN_TURNS_SECONDS = 2.0
_LAST_WORDS_CHARACTERS = 40
# The listener has a file open for each run that waits for a test or request, so further calls join the last.
_MOST_WAITING = 100
# These modules do one thing after another, so their exit code says nothing of any one of those.
_WORKERS = ("multiprocessing.pool", "socketserver", "_pytest.", "unittest.")
_UNSEEN_RESPONSE = (
    "The response to its request could not be seen. Import Strands before the first request, and use one "
    "of the servers or frameworks that docs/reference/watching.md lists."
)
_UNSEEN_EXIT_CODE = "The program then exited with a code that could not be seen."


@dataclass
class _Call:
    """A call of an agent or a team that the program itself made."""

    id: int
    task: str
    after: list[int]
    ended: float = float("inf")
    """The value of `TICKS` at its end."""
    jobs: list[Job] = field(default_factory=list)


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
    unanswered: str | None = None
    """The task of its last call, if that failed or was stopped. A call that repeats it is a retry."""
    ended: tuple[int, float] = (0, 0.0)
    """The tick and the time at which an agent last ended."""
    is_interrupted: bool = False
    """Its last call ended at an interrupt, so what the user says next is an answer."""
    closed: bool = False
    """No further call may join it. It ends when its agents, its request, its test and its jobs have."""
    seemed_over: bool = False
    """At the last poll, none of the functions that had made its calls was still running."""
    test: Test | None = None
    requests: list[Request] = field(default_factory=list)
    """Those that its last call served, innermost first, and then any earlier one that was still open."""
    jobs: dict[Job, str] = field(default_factory=dict)
    """Those that are open or have failed, each with the first task that it gave an agent in this run."""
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
        return self.in_script or self.awaits_response or self.awaits_test_or_job

    @property
    def awaits_test_or_job(self) -> bool:
        return any(unit and unit.is_open for unit in (self.test, *self.jobs))

    @property
    def is_being_served(self) -> bool:
        """A socket lasts for many turns, and the earlier ones do not wait for its end."""
        return any(request.is_open and not request.is_socket for request in self.requests)

    def retried_by(self, jobs: list[Job], task: str, tick: int) -> list[Job]:
        """Its failed jobs whose function one of these is now running again, for the same task.

        These were started at `tick`. A job that was started before another had failed is no answer to that.
        """
        again = {(job.code, task) for job in jobs if job not in self.jobs}
        return [
            job
            for job, first in self.jobs.items()
            if job.failures
            and (job.code, first) in again
            and job.last_call_ended < tick
            and not job.is_whole_thread
        ]

    def leave_jobs(self, markers: Iterable[CallMarker]) -> None:
        """These calls go on to other work. Like a script, a job answers only for its last run."""
        for job in [marker.job for marker in markers]:
            if job and job.is_open:
                self.jobs.pop(job, None)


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
            markers = _living(callers())
            _, run = self._nearest(markers)
            if run and not run.is_interrupted:
                run.leave_jobs(markers)
                run.closed = True
                self._update(run)

    def end_finished_runs(self) -> None:
        """Call it at each poll. A run must seem over twice, so that a decorator has time to return."""
        with self._lock:
            for run in [run for run in self._open if not run.running]:
                for job in list(run.jobs):
                    job.poll()
                seems_over = not run.closed and _has_no_running_caller(run)
                if seems_over and run.seemed_over:
                    run.closed = True
                    run.leave_jobs(marker for marker in _living(run.callers) if marker.running)
                run.seemed_over = seems_over
                self._update(run)

    def end_all(self, error: list[facts.Error] | None) -> None:
        """The process is exiting. `error` is the last one that Python printed, which may have ended it."""
        code = take_exit_code()
        self._exit(code, error if code is None else None)

    def _exit(self, code: int | None, error: list[facts.Error] | None = None) -> None:
        with self._lock:
            for job in [job for run in self._open for job in run.jobs]:
                job.end_if_over()
            for run in list(self._open):
                run.closed = True
                for job in run.jobs:
                    if job.is_open and not run.in_script:
                        self._tell_failure(run, f"{job.name} was still running at the program's end.")
                if run.request and not run.request.is_answered:
                    self._tell_failure(
                        run, f"{run.request.name} was still being served at the program's end."
                    )
                if run.test and run.test.is_open and not run.test.failures:
                    self._tell_failure(run, f"The test {run.test.name} was interrupted.")
                if run.awaited and code:
                    self._tell_failure(run, f"The program then exited with code {code}.")
                if run.awaited and code is None and not error:
                    self._tell_failure(run, _UNSEEN_EXIT_CODE)
                if not run.running:
                    self._end(run, error if run.awaited else None)

    def _hear_from(self, unit: Unit) -> None:
        with self._lock:
            for run in [run for run in self._open if unit in run.units or unit in run.jobs]:
                if isinstance(unit, Request) and not unit.is_socket:
                    # The response shows what came of these. Only a job that outlasts it is judged by itself.
                    run.jobs = {job: task for job, task in run.jobs.items() if job.is_running}
                elif isinstance(unit, Job) and not unit.failures:
                    del run.jobs[unit]
                self._update(run)

    def _began(self, fact: facts.Began | facts.NodeBegan) -> _Run:
        call = None
        if "node" in fact or fact["parent"] in self._running:
            assert fact["parent"] is not None
            run, _ = self._running[fact["parent"]]
        else:
            run, call = self._place(fact)
            find_script()  # Its exit code counts too if the process ends while the run is awaited.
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
        found = [(caller, marker) for caller in callers() if (marker := caller.marker())]
        chain, markers = [caller for caller, _ in found], [marker for _, marker in found]
        OWN_PACKAGES.note_caller_of_agent(markers)
        test, requests = current_test(), _requests_of(markers)
        # A test's verdict covers all of its jobs, and a response covers those that a library calls for it.
        jobs = [] if test else jobs_among(markers, only_roots=bool(requests))
        lines = [caller.line for caller, marker in found if marker.kind == "program"]
        subject = fact["subject"]
        called = [*subject["nodes"]] if "nodes" in subject else (subject["name"], subject["prompt_hash"])
        opening = lines, called
        at, run = self._nearest(markers)
        if run and (retried := run.retried_by(jobs, fact["task"], chain[at].tick)):
            for job in retried:
                del run.jobs[job]
        elif run and run.has_question and opening in run.opening_calls:
            run.closed = _is_new_turn(run, chain[at].tick, markers[at:], fact["task"])
        if run and not run.closed:
            done = [call for call in markers[at].calls if call.ended < chain[at].tick]
            followed = {earlier for call in done for earlier in call.after}
            after = [call.id for call in done if call.id not in followed]
            call = _Call(fact["id"], fact["task"], after, jobs=jobs)
        else:
            for earlier in {marker.run for marker in markers} & self._open.keys():
                earlier.leave_jobs(markers)
                self._update(earlier)
            run = self._run_for([*requests, *filter(None, [test])])
            call = _Call(fact["id"], fact["task"], [], jobs=jobs)
        for marker in markers:
            if marker.run is not run:
                marker.run, marker.calls = run, []
            if not fact["direct"]:
                marker.calls.append(call)
        if not run.has_question and opening not in run.opening_calls:
            run.opening_calls.append(opening)
        run.callers = chain
        run.has_question |= not fact["direct"]
        run.test = test
        run.requests = [*dict.fromkeys([*requests, *(each for each in run.requests if each.is_open)])]
        for request in requests:
            if request.is_open:  # Its work goes on, as in a stream or a background task.
                request.is_answered = False
        for job in jobs:
            run.jobs.setdefault(job, fact["task"])
        in_worker = any(marker.module.startswith(_WORKERS) for marker in markers)
        run.in_script = bool(markers) and markers[-1].is_script and not (in_worker or run.units)
        # A direct tool call is no link in the chain of agents, and does not change what was last said.
        return run, None if fact["direct"] else call

    def _run_for(self, units: list[Unit]) -> _Run:
        """A new run, unless too many wait for the results of these units already."""
        waiting = [run for run in self._open if any(unit in units for unit in run.units)]
        if len(waiting) >= _MOST_WAITING:
            waiting[-1].closed = False
            return waiting[-1]
        run = _Run(next(self._numbers))
        self._open[run] = None
        return run

    def _nearest(self, markers: list[CallMarker]) -> tuple[int, _Run | None]:
        """The nearest of these that an earlier call also came through, and its run if that can be joined."""
        for at, marker in enumerate(markers):
            if marker.run:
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
            for job in call.jobs:
                job.last_call_failed = fact["outcome"] == "failed"
                job.last_call_ended = run.ended[0]
            run.unanswered = None if fact["outcome"] == "done" else call.task
            run.last_words = fact["text"][-_LAST_WORDS_CHARACTERS:]
            team_status = fact["team"]["status"] if fact["team"] else None
            run.is_interrupted = fact["stop_reason"] == "interrupt" or team_status == "interrupted"
        self._update(run)

    def _update(self, run: _Run) -> None:
        if run not in self._open:
            return
        for failure in [failure for unit in run.units for failure in unit.failures]:
            self._tell_failure(run, failure)
        if run.closed and not (run.running or run.is_being_served or run.awaits_test_or_job):
            self._end(run)
        elif run.awaited and not run.awaits_caller:
            run.awaited = False
            self._tell_failures_of_jobs(run)
            self._send({"fact": "caller_done", "run": run.number})

    def _tell_failures_of_jobs(self, run: _Run) -> None:
        """Call it once no job can be retried. An agent's error is judged as it would be outside a job."""
        for failure in [each for job in run.jobs if not job.last_call_failed for each in job.failures]:
            self._tell_failure(run, failure)

    def _tell_failure(self, run: _Run, sentence: str) -> None:
        if sentence not in run.failures:
            run.failures.add(sentence)
            self._send({"fact": "caller_failed", "run": run.number, "reason": sentence})

    def _end(self, run: _Run, error: list[facts.Error] | None = None) -> None:
        # A test that calls an application by itself has seen the response, and its verdict will do.
        if not (run.request or run.test) and any(not request.is_socket for request in run.requests):
            self._tell_failure(run, _UNSEEN_RESPONSE)
        self._tell_failures_of_jobs(run)
        del self._open[run]
        # A frame's marker may keep the run for as long as the program lives, and these must not stay with it.
        run.test = None
        run.requests = []
        run.jobs = {}
        self._send({"fact": "run_ended", "run": run.number, "error": error})


def _requests_of(markers: list[CallMarker]) -> list[Request]:
    # A thread pool's job has no context, and a request that began before Strands was imported is in none.
    return [*dict.fromkeys([*served_requests(), *(marker.request for marker in markers if marker.request)])]


def _has_no_running_caller(run: _Run) -> bool:
    markers = [marker for marker in _living(run.callers) if marker.running]
    is_exiting = run.in_script and not (markers and markers[-1].is_script)
    return not (is_exiting or run.is_being_served or (markers and _groups_calls(markers[0], markers)))


def _living(chain: list[Caller]) -> list[CallMarker]:
    return [marker for caller in chain if (marker := caller.marker())]


def _groups_calls(marker: CallMarker, chain: list[CallMarker]) -> bool:
    """Whether two calls that both came through this function call belong to one run."""
    return marker.kind == "program" or any(each.kind == "unit" for each in chain)


def _is_script(markers: list[CallMarker]) -> bool:
    return markers[-1].is_script and all(marker.kind == "program" for marker in markers)


def _is_new_turn(run: _Run, tick: int, outer: list[CallMarker], task: str) -> bool:
    """For a call that repeats the run's first one, as in a loop over questions or a socket's messages.

    It is no new turn if it was started beside the others, builds on the last reply or is a retry. Neither is
    it within a request or a test, unless the loop stood still for a while.
    """
    builds_on_reply = len(run.last_words) > _LAST_WORDS_CHARACTERS // 2 and run.last_words in task
    if run.running or run.is_interrupted or tick < run.ended[0] or builds_on_reply or task == run.unanswered:
        return False
    return _is_script(outer) or steady() - run.ended[1] > _GAP_BETWEEN_TURNS_SECONDS
