"""Says where in a program each call of an agent was made, and how the code that made it fared.

Two calls belong together when the nearest function call that led to both is the program's own, or serves one
request or test. Such calls form a *part*, until one comes from a place that has called before, as in a loop.
A part is over when no such function is still running, or the program waits for input. It then waits for the
results of its test, request and jobs. A script's last part waits for the exit code.

Only the listener can tell whether a loop asks new questions or works on its earlier answers. It makes runs of
the parts of one *batch*, which is all the calls that have any caller in common.
"""

import threading
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count, takewhile

from . import facts
from .callers import Caller, callers
from .exits import ON_OS_EXIT, find_script, take_exit_code
from .jobs import Job, jobs_among
from .markers import OWN_PACKAGES, CallMarker
from .serving import Request, served_requests
from .testing import Test, current_test
from .units import ON_CHANGE, Unit

# These modules do one thing after another, so their exit code says nothing of any one of those.
_WORKERS = ("multiprocessing.pool", "socketserver", "_pytest.", "unittest.")
_PAUSES = ("interrupt", "checkpoint")
_UNSEEN_RESPONSE = (
    "The response to its request could not be seen. Import Strands before the first request, and use one "
    "of the servers or frameworks that docs/reference/watching.md lists."
)
_UNSEEN_EXIT_CODE = "The program then exited with a code that could not be seen."


@dataclass(eq=False)
class _Batch:
    number: int
    root: "weakref.ref[CallMarker] | None" = None
    """Its outermost caller, for as long as that may make further calls."""
    open_parts: int = 0


@dataclass(eq=False)
class _Part:
    number: int
    batch: _Batch
    callers: list[Caller] = field(default_factory=list)
    """Those of its last call."""
    running: int = 0
    """How many of its invocations have yet to end."""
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
    """Those that are open or have failed, each with the first task that it gave an agent in this part."""
    in_script: bool = False
    """Its last call was the script's own, and no test's or request's."""
    awaited: bool = False
    """The listener has been told that the part is cut short if the process ends now."""
    failures: set[tuple[str, int | None]] = field(default_factory=set)
    """Those that the listener has been told of."""
    heard: set[Unit] = field(default_factory=set)
    """The units that list it among their parts."""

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
        """These calls go on to other work. Like a script, a job answers only for its last part."""
        for job in [marker.job for marker in markers]:
            if job and job.is_open:
                self.jobs.pop(job, None)


class Runs:
    """A sink. It places the `began` of each outermost call in a part, and says how its caller fared."""

    def __init__(self, send: Callable[[facts.Fact], object]) -> None:
        self._send = send
        self._numbers = count(1)
        self._open: dict[_Part, None] = {}
        """Oldest first."""
        self._displaced: list[_Part] = []
        self._batches: dict[_Batch, None] = {}
        self._running: dict[int, tuple[_Part, list[Job] | None]] = {}
        """The part of each invocation, and its jobs if it is the program's own call of an agent or a team."""
        self._lock = threading.RLock()
        # In a forked child, these take the place of the parent's.
        ON_CHANGE[:] = [self._hear_from]
        ON_OS_EXIT[:] = [self._exit]

    def __call__(self, fact: facts.InvocationFact) -> None:
        with self._lock:
            part = self._began(fact) if fact["fact"] == "began" else None
            self._send(fact)
            if part:
                # Only now, since the listener may find that this call goes on with the work of one of those.
                while self._displaced:
                    self._update(self._displaced.pop())
                self._update(part)
            elif fact["fact"] == "ended" and fact["id"] in self._running:
                self._ended(fact)
            elif fact["fact"] == "unfollowed" and fact["id"] is None:
                _, part = self._nearest(_living(callers()))
                if part and part in self._open:
                    self._tell_failure(part, fact["reason"])

    def end_turn(self) -> None:
        """The calling code is about to wait for its user. What it does next belongs to nothing earlier."""
        with self._lock:
            if not self._batches:
                return
            markers = _living(callers())
            at, part = self._nearest(markers)
            if part and not part.is_interrupted:
                own = [*takewhile(lambda marker: _groups_calls(marker, markers), markers[at:])]
                if own[-1] is markers[-1]:
                    part.batch.root = None
                for marker in own:
                    marker.start_afresh()
                part.leave_jobs(markers)
                part.closed = True
                self._update(part)
                self._end_batches_among([part.batch])

    def end_finished_runs(self) -> None:
        """Call it at each poll. A part must seem over twice, so that a decorator has time to return."""
        with self._lock:
            for part in [part for part in self._open if not part.running and (part.jobs or not part.closed)]:
                for job in list(part.jobs):
                    job.poll()
                seems_over = not part.closed and _has_no_running_caller(part)
                if seems_over and part.seemed_over:
                    part.closed = True
                    part.leave_jobs(marker for marker in _living(part.callers) if marker.running)
                part.seemed_over = seems_over
                self._update(part)
            self._end_batches_among(list(self._batches))

    def _end_batches_among(self, batches: list[_Batch]) -> None:
        for batch in batches:
            if not (batch.open_parts or (batch.root and (root := batch.root()) and root.running)):
                del self._batches[batch]
                self._send({"fact": "batch_ended", "batch": batch.number})

    def end_all(self, error: list[facts.Error] | None) -> None:
        """The process is exiting. `error` is the last one that Python printed, which may have ended it."""
        code = take_exit_code()
        self._exit(code, error if code is None else None)

    def _exit(self, code: int | None, error: list[facts.Error] | None = None) -> None:
        with self._lock:
            for job in [job for part in self._open for job in part.jobs]:
                job.end_if_over()
            for part in list(self._open):
                part.closed = True
                for job in part.jobs:
                    if job.is_open and not part.in_script:
                        self._tell_failure(part, f"{job.name} was still running at the program's end.")
                if part.request and not part.request.is_answered:
                    self._tell_failure(
                        part, f"{part.request.name} was still being served at the program's end."
                    )
                if part.test and part.test.is_open and not part.test.failures:
                    self._tell_failure(part, f"The test {part.test.name} was interrupted.")
                if part.awaited and code:
                    self._tell_failure(part, f"The program then exited with code {code}.")
                if part.awaited and code is None and not error:
                    self._tell_failure(part, _UNSEEN_EXIT_CODE)
                if not part.running:
                    self._end(part, error if part.awaited else None)
            for batch in self._batches:
                batch.root = None
            self._end_batches_among(list(self._batches))

    def _hear_from(self, unit: Unit) -> None:
        with self._lock:
            for part in [part for part in unit.parts if unit in part.units or unit in part.jobs]:
                if isinstance(unit, Request) and not unit.is_socket:
                    # The response shows what came of these. Only a job that outlasts it is judged by itself.
                    part.jobs = {job: task for job, task in part.jobs.items() if job.is_running}
                elif isinstance(unit, Job) and not unit.failures:
                    del part.jobs[unit]
                self._update(part)

    def _began(self, fact: facts.Began | facts.NodeBegan) -> _Part:
        jobs = None
        if "node" in fact or fact["parent"] in self._running:
            assert fact["parent"] is not None
            part, _ = self._running[fact["parent"]]
        else:
            part, own_jobs = self._place(fact)
            # A direct tool call is no link in the chain of agents, and does not change what was last said.
            jobs = None if fact["direct"] else own_jobs
            find_script()  # Its exit code counts too if the process ends while the part is awaited.
            part.awaited = part.awaits_caller
            fact["parent"] = fact["tool"] = None
        self._running[fact["id"]] = part, jobs
        part.running += 1
        part.seemed_over = False
        return part

    def _place(self, fact: facts.Began) -> tuple[_Part, list[Job]]:
        """Finds or begins the part of a call that the program itself made. The jobs are that call's."""
        found = [(caller, marker) for caller in callers() if (marker := caller.marker())]
        chain, markers = [caller for caller, _ in found], [marker for _, marker in found]
        OWN_PACKAGES.note_caller_of_agent(markers)
        test, requests = current_test(), _requests_of(markers)
        # A test's verdict covers all of its jobs, and a response covers those that a library calls for it.
        jobs = [] if test else jobs_among(markers, only_roots=bool(requests))
        subject = fact["subject"]
        called = (*subject["nodes"],) if "nodes" in subject else subject["name"]
        place = hash((called, *(caller.line for caller, marker in found if marker.kind == "program")))
        at, part = self._nearest(markers)
        retried = part.retried_by(jobs, fact["task"], chain[at].tick) if part else []
        continues = bool(part and (retried or part.is_interrupted or part.is_being_served))
        if part and part in self._open and not part.closed and (continues or place not in markers[at].places):
            for job in retried:
                del part.jobs[job]
        else:
            part = self._begin_part(markers)
        for marker in markers:
            marker.part = part
            marker.places.add(place)
        part.callers = chain
        part.test = test
        part.requests = [*dict.fromkeys([*requests, *(each for each in part.requests if each.is_open)])]
        for request in requests:
            if request.is_open:  # Its work goes on, as in a stream or a background task.
                request.is_answered = False
        for job in jobs:
            part.jobs.setdefault(job, fact["task"])
            job.last_call = fact["id"]
        for unit in (*part.units, *jobs):
            part.heard.add(unit)
            unit.parts[part] = None
        in_worker = any(marker.module.startswith(_WORKERS) for marker in markers)
        part.in_script = bool(markers) and markers[-1].is_script and not (in_worker or part.units)
        fact["position"] = {
            "part": part.number,
            "batch": part.batch.number,
            "place": place,
            "callers": [
                {"number": marker.number, "tick": caller.tick, "groups": _groups_calls(marker, markers)}
                for caller, marker in found
            ],
            "continues": continues,
            "awaited": part.awaits_caller,
            "served": bool(part.requests) and not part.test,
        }
        return part, jobs

    def _begin_part(self, markers: list[CallMarker]) -> _Part:
        """It takes the place of the earlier parts of these callers."""
        earlier = [*dict.fromkeys(marker.part for marker in markers if marker.part)]
        batches = (each.batch for each in earlier if each.batch in self._batches)
        batch = next(batches, None) or _Batch(next(self._numbers))
        self._batches[batch] = None
        batch.root = weakref.ref(markers[-1]) if markers else None
        batch.open_parts += 1
        for each in earlier:
            each.leave_jobs(markers)
            each.closed = True
        self._displaced += earlier
        part = _Part(next(self._numbers), batch)
        self._open[part] = None
        return part

    def _nearest(self, markers: list[CallMarker]) -> tuple[int, _Part | None]:
        """The nearest of these that an earlier call also came through, and its part if that is ours too."""
        for at, marker in enumerate(markers):
            if marker.part:
                # In a forked child, a marker may lead to a part of the parent's.
                is_ours = marker.part.batch in self._batches
                return at, marker.part if is_ours and _groups_calls(marker, markers) else None
        return 0, None

    def _ended(self, fact: facts.Ended) -> None:
        part, jobs = self._running.pop(fact["id"])
        part.running -= 1
        if jobs is not None:
            for job in jobs:
                job.last_call_failed = fact["outcome"] == "failed"
                job.last_call_ended = fact["tick"]
            team_status = fact["team"]["status"] if fact["team"] else None
            part.is_interrupted = fact["stop_reason"] in _PAUSES or team_status == "interrupted"
        self._update(part)

    def _update(self, part: _Part) -> None:
        if part not in self._open:
            return
        for failure in [failure for unit in part.units for failure in unit.failures]:
            self._tell_failure(part, failure)
        if part.closed and not (part.running or part.is_being_served or part.awaits_test_or_job):
            self._end(part)
        elif part.awaited and not part.awaits_caller:
            part.awaited = False
            self._tell_failures_of_jobs(part)
            self._send({"fact": "caller_done", "part": part.number})

    def _tell_failures_of_jobs(self, part: _Part) -> None:
        """Call it once no job can be retried. An agent's error is judged as it would be outside a job."""
        for job in [job for job in part.jobs if not job.last_call_failed]:
            for failure in job.failures:
                self._tell_failure(part, failure, job.last_call)

    def _tell_failure(self, part: _Part, sentence: str, call: int | None = None) -> None:
        if (sentence, call) not in part.failures:
            part.failures.add((sentence, call))
            self._send({"fact": "caller_failed", "part": part.number, "call": call, "reason": sentence})

    def _end(self, part: _Part, error: list[facts.Error] | None = None) -> None:
        # A test that calls an application by itself has seen the response, and its verdict will do.
        if not (part.request or part.test) and any(not request.is_socket for request in part.requests):
            self._tell_failure(part, _UNSEEN_RESPONSE)
        self._tell_failures_of_jobs(part)
        del self._open[part]
        part.batch.open_parts -= 1
        while part.heard:
            del part.heard.pop().parts[part]
        # A frame's marker may keep the part for as long as the program lives, and these must not stay too.
        part.test = None
        part.requests = []
        part.jobs = {}
        self._send({"fact": "part_ended", "part": part.number, "error": error})


def _requests_of(markers: list[CallMarker]) -> list[Request]:
    # A thread pool's job has no context, and a request that began before Strands was imported is in none.
    return [*dict.fromkeys([*served_requests(), *(marker.request for marker in markers if marker.request)])]


def _has_no_running_caller(part: _Part) -> bool:
    markers = [marker for marker in _living(part.callers) if marker.running]
    is_exiting = part.in_script and not (markers and markers[-1].is_script)
    return not (is_exiting or part.is_being_served or (markers and _groups_calls(markers[0], markers)))


def _living(chain: list[Caller]) -> list[CallMarker]:
    return [marker for caller in chain if (marker := caller.marker())]


def _groups_calls(marker: CallMarker, chain: list[CallMarker]) -> bool:
    """Whether two calls that both came through this function call belong to one part."""
    return marker.kind == "program" or any(each.kind == "unit" for each in chain)
