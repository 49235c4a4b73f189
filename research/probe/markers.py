"""Stands in for the frames of function calls, and tells the program's own code from that of libraries."""

import asyncio
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from functools import lru_cache
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType, FrameType
from typing import Any, Literal

from .exits import find_script, is_script
from .scope import TICKS
from .serving import key_of_request, request_known_by

Task = asyncio.Task[Any]
Kind = Literal["program", "library", "unit"]
"""Whose code a frame runs. A unit is a library's frame that serves one request or runs one test."""

JOB_RUNNERS = {"multiprocessing", "joblib", "streamlit", "gradio", "celery", "rq", "awslambdaric"}
"""Packages that are known to report each error of a job in one of the ways that `jobs.py` hears."""
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# These only pass a call on, so they tell neither a script from a server nor one request from another.
_TRANSPARENT_PACKAGES = {
    *("asyncio", "concurrent", "threading", "contextlib", "runpy", "importlib", "cProfile", "coverage"),
    *("strands", "strands_tools", "opentelemetry", "uvloop", "click", "typer", "tenacity", "backoff"),
    *("typing_extensions", "warnings", "_py_warnings"),  # Their `deprecated` wraps Strands' tools.
}
_TEST_RUNNERS = ("_pytest.runner.runtestprotocol", "unittest.case.run")


class CallMarker:
    """Stands for one call of a function, and lives as long as its frame does.

    Frames cannot be weakly referenced, and holding one would keep the program's variables alive. So the
    marker is kept in the frame's `f_trace`, which only a debugger uses, and passes a debugger's calls on.
    """

    def __init__(self, frame: FrameType, task: Task | None) -> None:
        self.code = frame.f_code
        self.frame_id = id(frame)
        self.module = str(frame.f_globals.get("__name__"))
        package = _package_of(self.code.co_filename)
        self.package = "" if package in _TRANSPARENT_PACKAGES else package
        """Empty for code that is not installed, and for a script that only passes a call on."""
        self.is_script = is_script(frame)
        self.is_root = False
        """It is the outermost call of its thread, its task or its job in a thread pool."""
        self.request = None if (key := key_of_request(frame)) is None else request_known_by(key)
        self.start_afresh()
        self.job: Any = None
        self.task = weakref.ref(task) if task else None
        self.thread = threading.get_ident()
        self.returns_to = place_in(frame.f_back, self.code)
        self._is_test = _runs_test(frame)
        self._trace = frame.f_trace
        frame.f_trace = self

    def start_afresh(self) -> None:
        """From now on it counts as another call of the function, as in each turn of a conversation."""
        self.number = next(TICKS)
        self.part: Any = None
        """The last part of a run that began or went on under this call."""
        self.places: set[int] = set()
        """Where in the code agents have been called under it."""

    def __call__(self, frame: FrameType, event: str, argument: Any) -> "CallMarker":
        if self._trace:
            self._trace = self._trace(frame, event, argument) or self._trace
        return self

    @property
    def kind(self) -> Kind:
        if self._is_test or (self.request and self.package):
            return "unit"
        return "program" if not self.package or self.package in OWN_PACKAGES.names else "library"

    @property
    def running(self) -> bool:
        """Whether the call has yet to return. A traceback can keep its frame, and so the marker, longer."""
        if self.task:
            return bool((task := self.task()) and not task.done())
        return any(frame.f_trace is self for frame in outwards(sys._current_frames().get(self.thread)))

    @property
    def is_generator(self) -> bool:
        return bool(self.code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR))


def place_in(caller: FrameType | None, called: CodeType) -> tuple[CodeType, int] | None:
    """Where a caller stands. If it resumes what it has called, only the line is the same each time."""
    is_resumed = called.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR | CO_COROUTINE)
    return (caller.f_code, caller.f_lineno if is_resumed else caller.f_lasti) if caller else None


_MARKERS_BY_TASK: weakref.WeakKeyDictionary[Task, dict[object, CallMarker]] = weakref.WeakKeyDictionary()


def marker_of(frame: FrameType, task: Task | None) -> CallMarker | None:
    """None for a frame that only passes a call on, as ours do."""
    if isinstance(frame.f_trace, CallMarker):
        return frame.f_trace
    if frame.f_globals.get("__package__") == __package__:
        return None
    if _package_of(frame.f_code.co_filename) in _TRANSPARENT_PACKAGES and not is_script(frame):
        return None
    if not (task and sys.gettrace()):
        return CallMarker(frame, task)
    # Coverage takes `f_trace` back each time that a coroutine resumes, so its task has to keep the marker.
    kept, key = _MARKERS_BY_TASK.setdefault(task, {}), (id(frame), frame.f_code)
    return kept.get(key) or kept.setdefault(key, CallMarker(frame, task))


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _runs_test(frame: FrameType) -> bool:
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}" in _TEST_RUNNERS


@lru_cache(maxsize=4096)
def _package_of(file: str) -> str:
    """The installed package, or the part of the standard library, that holds this file. Else it is empty."""
    for start in (f"site-packages{os.sep}", f"dist-packages{os.sep}", _STANDARD_LIBRARY, "<frozen "):
        if start in file:
            return file.rpartition(start)[2].partition(os.sep)[0].partition(".")[0].rstrip(">")
    return ""


class _OwnPackages:
    """The installed packages that count as the program's own code, because there is no other.

    They are the one whose command was run and the one that calls an agent. If code that is not installed
    turns up among the callers, the command was only a runner of that code.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        self._has_other_code = False

    def learn_from(self, markers: list[CallMarker]) -> None:
        """The markers are innermost first."""
        if self._has_other_code or any(_is_other_code(each.code, each.is_script) for each in markers):
            self._has_other_code = True
            self.names = set()
        elif markers and markers[-1].is_script:
            self._add_first(markers[::-1])

    def note_caller_of_agent(self, markers: list[CallMarker]) -> None:
        # A library's thread has no script among its callers.
        script = find_script()
        if script and not (self._has_other_code or _is_other_code(script.f_code, is_script=True)):
            self._add_first(markers)

    def _add_first(self, markers: list[CallMarker]) -> None:
        packages = (each.package for each in markers if each.package not in sys.stdlib_module_names)
        if (package := next(filter(None, packages), None)) and package not in JOB_RUNNERS:
            self.names.add(package)


def _is_other_code(code: CodeType, is_script: bool) -> bool:
    """Neither installed, nor the few lines that an installer writes for a command, nor generated."""
    is_launcher = is_script and not code.co_filename.endswith(".py")
    return not (is_launcher or _package_of(code.co_filename) or code.co_filename == "<string>")


OWN_PACKAGES = _OwnPackages()
