"""Follows jobs to their results. A job is a call of the program's code by a thread, a task or a library.

A job may have begun before Strands was imported, so nothing can be wrapped around it. Two facts tell how it
ended instead. If it returned, Python frees its frame there and then, while its caller still stands at the
call. If it raised, its frame is in the traceback of an exception that a library stores or prints.

With neither fact, a library has dropped an exception in silence, or something has kept the frame of a job
that did return. Unless the frame can still be found, that counts as a success only under a runner that is
known to report every error.
"""

import asyncio
import gc
import os
import sys
import threading
import traceback
import weakref
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from functools import partial
from itertools import takewhile
from traceback import walk_tb
from types import FrameType
from typing import Any

from .disguise import disguised, has_purpose
from .exceptions import class_names
from .exits import as_exit_code, has_returned
from .markers import JOB_RUNNERS, CallMarker, Task, place_in
from .units import Unit, raised
from .wrapping import AfterImport, wrap

# In a forked process, the frames beyond these are copies of the parent's.
_STARTING_PROCESSES = ("multiprocessing.process", "billiard.process")
# Nearly all that prints or logs an exception makes a `TracebackException`. These hear of the rest.
_REPORTING_FUNCTIONS = {
    "traceback": "extract_tb",
    "gradio.queueing": "error_payload",
    "streamlit.error_util": "_log_uncaught_app_exception",
}
# These steer a program and are no errors. The last two are Streamlit's `rerun` and `stop`, and Celery's.
_CONTROL_FLOW = {"CancelledError", "GeneratorExit", "ScriptControlException", "Ignore"}
# Python 3.11.0 leaves a frame on the stack while it frees it, and may crash if that frame is looked at.
_CAN_SEE_RETURNS = sys.version_info[:3] != (3, 11, 0)
_BY_FRAME: "dict[int, Job]" = {}
"""Each job whose frame has not been freed, by the id of that frame."""


class Job(Unit):
    def __init__(self, marker: CallMarker, outer: list[CallMarker]) -> None:
        """`outer` are its callers, innermost first."""
        super().__init__()
        self.code = marker.code
        is_file = self.code.co_name == "<module>"
        self.name = f"The job {os.path.basename(self.code.co_filename) if is_file else self.code.co_name}"
        self.last_call: int | None = None
        """The id of the last invocation that it made."""
        self.last_call_failed = False
        """The last agent that it called raised an error, which the run has recorded already."""
        self.last_call_ended = 0
        """The value of `TICKS` when that agent ended."""
        called_from = marker.returns_to[0].co_filename if marker.returns_to else None
        self.is_whole_thread = called_from == threading.__file__
        """Its exception is only printed, so the program cannot know that it should try again."""
        self.is_open = True
        self.thread = marker.thread
        self._frame_id = marker.frame_id
        self.task = marker.task
        self._returns_to = marker.returns_to
        self._is_generator = marker.is_generator
        runner = [*takewhile(lambda each: each.kind != "program", outer)]
        self._runner = [weakref.ref(each) for each in runner]
        self._is_whole_task = bool(marker.is_root and marker.task)
        if marker.is_root:  # Nothing hears of an error in a call that is made from C, as `atexit` makes one.
            self._errors_are_reported = self._is_whole_task or marker.returns_to is not None
        else:
            self._errors_are_reported = outer[0].package in JOB_RUNNERS
        self._returns_to_program = len(runner) < len(outer) or any(each.is_script for each in runner)
        self._seemed_over = False
        self._is_freed = False
        self._marker = weakref.ref(marker, self._on_freed)
        _BY_FRAME[self._frame_id] = self

    @property
    def is_running(self) -> bool:
        return bool(self.is_open and (marker := self._marker()) and marker.running)

    def poll(self) -> None:
        """It must seem over twice, since a frame leaves the stack a moment before it is freed."""
        seems_over = self.is_open and self._is_over()
        if seems_over and self._seemed_over:
            self._end_unreported()
        self._seemed_over = seems_over

    def end_if_over(self) -> None:
        if self.is_open and self._is_over():
            self._end_unreported()

    def end(self, failure: str | None = None) -> None:
        if self.is_open:
            if failure:
                self.failures.append(failure)
            self.is_open = False
            self.changed()

    def end_with(self, error: BaseException) -> None:
        if self.is_open:
            self.end(raised(self.name, error) if _is_failure(error) else None)

    def _on_freed(self, reference: object) -> None:
        """The garbage collector may call this in the middle of any code, where no lock may be taken."""
        with suppress(Exception):
            _BY_FRAME.pop(self._frame_id)
            place = _CAN_SEE_RETURNS and place_in(sys._getframe().f_back, self.code)
            # The event loop stands at the same place whether a task returns or raises.
            if place and place == self._returns_to and not self._is_whole_task:
                self.end()
        self._is_freed = True

    def _is_over(self) -> bool:
        if self._is_freed:
            return True
        marker = self._marker()
        # A generator that is not running may yet be resumed.
        if not marker or marker.running or self._is_generator:
            return False
        # Its exception may still be on the way to whatever reports it.
        if self.task:
            error = getattr(self.task(), "_exception", None)
        else:
            handled: Any = sys._current_exceptions().get(self.thread)
            error = handled[1] if isinstance(handled, tuple) else handled
        frames = walk_tb(error and error.__traceback__)
        return all(id(frame) != self._frame_id for frame, _ in frames)

    def _end_unreported(self) -> None:
        # A library that has itself come back to the program has left the result to the program.
        has_come_back = self._returns_to_program and not any(
            (marker := each()) and marker.running for each in self._runner
        )
        unseen = f"{self.name} was not seen to return. Whatever called it may have hidden an error."
        self.end(None if self._errors_are_reported or has_come_back or self._stands_at_return() else unseen)

    def _stands_at_return(self) -> bool:
        """Whether its frame is still kept, and had come to its end. Finding it reads the whole heap."""
        holders = gc.get_referrers(marker) if (marker := self._marker()) else []
        return any(
            type(each) is FrameType and each.f_trace is marker and has_returned(each) for each in holders
        )


def jobs_among(markers: list[CallMarker], only_roots: bool) -> list[Job]:
    """The markers are those of the calls that led to an agent, innermost first."""
    jobs = []
    for at, marker in enumerate(markers):
        if marker.module in _STARTING_PROCESSES:
            break
        if marker.is_root or not only_roots:
            if not marker.job and _is_job(marker, markers[at + 1 :]) and marker.running:
                marker.job = Job(marker, markers[at + 1 :])
            if marker.job and marker.job.is_open:
                jobs.append(marker.job)
    return jobs


def _is_job(marker: CallMarker, outer: list[CallMarker]) -> bool:
    if marker.kind != "program" or marker.is_script:
        return False
    # The code that reads a generator, or waits for the main task of a loop, gets its exception.
    if marker.is_generator and any(each.kind == "program" for each in outer):
        return False
    if marker.is_root:
        return not (marker.task and marker.task() in MAIN_TASKS and outer and outer[0].kind == "program")
    return bool(outer) and outer[0].package not in ("", marker.package)


def _report(error: BaseException | None) -> None:
    """Ends the outermost job that this exception has left. A traceback begins where it was caught."""
    if not _BY_FRAME or error is None:
        return
    with suppress(Exception):
        for at, (frame, _) in enumerate(walk_tb(error.__traceback__)):
            if job := _job_of(frame):
                if at:
                    job.end_with(error)
                return
            if isinstance(frame.f_trace, CallMarker) and not frame.f_trace.package:
                return  # It has come back to the program's own code.


def _job_of(frame: FrameType) -> Job | None:
    """Under coverage a marker may outlive its frame, whose id is then given to another."""
    job = _BY_FRAME.get(id(frame))
    return job if job and job.code is frame.f_code else None


def _is_failure(error: BaseException) -> bool:
    if isinstance(error, SystemExit):
        return as_exit_code(error.code) != 0
    return _CONTROL_FLOW.isdisjoint(class_names(error))


MAIN_TASKS: weakref.WeakSet[Task] = weakref.WeakSet()
"""Those that `asyncio.run` or `run_until_complete` waits for."""


def follow_task_or_thread(task: Task | None) -> None:
    """Call it from within the task or the thread, to hear of an exception that ends it."""
    with suppress(Exception):
        if task:
            names = [getattr(each, "__qualname__", "") for each, _ in task._callbacks or ()]
            if any("run_until_complete" in name for name in names):
                MAIN_TASKS.add(task)
            task.remove_done_callback(_on_task_done)
            task.add_done_callback(_on_task_done, context=Context())
        else:
            # Unlike `threading.excepthook`, this is never replaced by the program.
            thread: Any = threading.current_thread()
            if not has_purpose(hook := thread._invoke_excepthook, _reporting):
                thread._invoke_excepthook = disguised(hook, _reporting(hook), _reporting)


def _on_task_done(task: Task) -> None:
    # Calling `exception()` would keep asyncio from logging an exception that nobody has retrieved.
    if (error := getattr(task, "_exception", None)) is None:
        return
    with suppress(Exception):
        # A task that awaited this one may have added its own frames to the traceback by now.
        for frame, _ in walk_tb(error.__traceback__):
            if (job := _job_of(frame)) and job.task and job.task() is task:
                job.end_with(error)
                return


def run_reporting(function: Any, /, *args: Any) -> Any:
    """For a thread that hands its exception to an asyncio future, whose methods cannot be wrapped."""
    try:
        return function(*args)
    except BaseException as error:
        _report(error)
        raise


def _reporting(original: Any) -> Any:
    """For a function that is given a caught exception, or is called while one is being handled."""

    def report_first(*args: Any, **kwargs: Any) -> Any:
        given = (each for each in args if issubclass(type(each), BaseException))
        _report(next(given, sys.exc_info()[1]))
        return original(*args, **kwargs)

    return report_first


def _sending_result(original: Any) -> Any:
    """The worker of a pool may be killed as soon as it has sent its result, which is before the next poll."""

    def send_bytes(*args: Any, **kwargs: Any) -> Any:
        with suppress(Exception):
            for job in [job for job in list(_BY_FRAME.values()) if job.thread == threading.get_ident()]:
                job.end_if_over()
        return original(*args, **kwargs)

    return send_bytes


def follow_jobs(after_import: AfterImport) -> None:
    def in_connection(module: Any) -> None:
        wrap(module._ConnectionBase, "send_bytes", _sending_result)

    def wrap_function(name: str, module: Any) -> None:
        if original := getattr(module, name, None):
            setattr(module, name, disguised(original, _reporting(original)))

    wrap(Future, "set_exception", _reporting)
    wrap(asyncio.BaseEventLoop, "call_exception_handler", _reporting)
    if sys.version_info >= (3, 11):  # noqa: UP036
        wrap(traceback.TracebackException, "__init__", _reporting)
    else:  # The package `exceptiongroup` may replace that method, but then calls this function too.
        wrap_function("walk_tb", traceback)
    after_import("multiprocessing.connection", in_connection)
    for module, name in _REPORTING_FUNCTIONS.items():
        after_import(module, partial(wrap_function, name))
