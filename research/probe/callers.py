"""Finds the function calls that led to an agent, across threads and tasks, and whether they have returned.

The outermost of them may be the script itself, whose frame also shows how the process is exiting.
"""

import asyncio
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import count
from opcode import opname
from types import FrameType
from typing import Any, Literal, NamedTuple

from .disguise import disguised
from .scope import Carried, current_scope
from .units import follow_requests, follow_tests, key_of_request, request_known_by
from .wrapping import AfterImport, wrap

Kind = Literal["program", "library", "unit"]
"""Whose code a frame runs. A unit is a library's frame that serves one request or runs one test."""

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# These only pass a call on, so they tell neither a script from a server nor one request from another.
_TRANSPARENT_PACKAGES = {
    *("asyncio", "concurrent", "threading", "contextlib", "runpy", "importlib", "_frozen_importlib"),
    *("strands", "strands_tools", "opentelemetry", "uvloop", "click", "typer"),
}
_TEST_RUNNERS = ("_pytest.runner.runtestprotocol", "unittest.case.run")
_ANYIO_AWAITS_THREAD = "run_sync_in_worker_thread"
TICKS = count(1)
"""Numbers what happens in this process, so that two moments can be put in order."""
ON_OS_EXIT: list[Callable[[int], None]] = []
"""Told the code of an `os._exit`, which skips the `atexit` handlers."""


class CallMarker:
    """Stands for one call of a function, and lives as long as its frame does.

    Frames cannot be weakly referenced, and holding one would keep the program's variables alive. So the
    marker is kept in the frame's `f_trace`, which only a debugger uses, and passes a debugger's calls on.
    """

    def __init__(self, frame: FrameType, kind: Kind, task: "asyncio.Task[Any] | None") -> None:
        self.kind = kind
        self.is_main = is_script(frame)
        self.module = str(frame.f_globals.get("__name__"))
        self.request = None if (key := key_of_request(frame)) is None else request_known_by(key)
        self.run: Any = None
        """The last run that began or went on under this call."""
        self.calls: list[Any] = []
        """The calls of agents that the run made under this call."""
        self._task = task and weakref.ref(task)
        self._thread = threading.get_ident()
        self._trace = frame.f_trace
        frame.f_trace = self

    def __call__(self, frame: FrameType, event: str, argument: Any) -> "CallMarker":
        if self._trace:
            self._trace = self._trace(frame, event, argument) or self._trace
        return self

    @property
    def running(self) -> bool:
        """Whether the call has yet to return. A traceback can keep its frame, and so the marker, longer."""
        if self._task:
            return bool((task := self._task()) and not task.done())
        return any(frame.f_trace is self for frame in _outwards(sys._current_frames().get(self._thread)))


class Caller(NamedTuple):
    marker: "weakref.ref[CallMarker]"
    line: tuple[str, int]
    tick: int
    """When it made the call, or started the thread or task that did."""


def callers() -> list[Caller]:
    """Innermost first, up to the request or test if there is one."""
    task = None
    if asyncio._get_running_loop() and not (task := asyncio.current_task()):
        return []  # A callback of the event loop, such as a server's for a new connection.
    found = []
    tick = next(TICKS)
    top = getattr(task and task.get_coro(), "cr_frame", None)
    for frame in _outwards(sys._getframe(1)):
        if kind := _kind(frame):
            found.append(_caller(frame, kind, task, tick))
        # Beyond these lie an event loop or a pool's thread, which serve other callers too.
        if frame is top or frame.f_code is Carried.run_job.__code__:
            break
    inherited = _TASKS.of(task) if task else _TASKS.of_job()
    if inherited is None and not task:
        inherited = _THREADS.of(threading.current_thread()) or _awaiting_this_thread(tick)
    living = [(caller, each) for caller in (*found, *(inherited or ())) if (each := caller.marker())]
    if units := [at for at, (_, each) in enumerate(living) if each.kind == "unit"]:
        del living[units[-1] + 1 :]
    return [caller for caller, _ in living]


def _awaiting_this_thread(tick: int) -> list[Caller]:
    """An endpoint may import Strands on a thread of anyio's, too late for its callers to be carried there."""
    thread = threading.current_thread()
    if not isinstance(loop := getattr(thread, "loop", None), asyncio.AbstractEventLoop):
        return []
    for task in asyncio.all_tasks(loop):
        frames: list[FrameType] = []
        awaited: object = task.get_coro()
        while frame := getattr(awaited, "cr_frame", None):
            frames.insert(0, frame)
            awaited = getattr(awaited, "cr_await", None)
        if not frames or frames[0].f_code.co_name != _ANYIO_AWAITS_THREAD:
            continue
        if frames[0].f_locals.get("worker") is thread:
            return [_caller(frame, kind, task, tick) for frame in frames if (kind := _kind(frame))]
    return []


def _caller(frame: FrameType, kind: Kind, task: "asyncio.Task[Any] | None", tick: int) -> Caller:
    line = frame.f_code.co_filename, frame.f_lineno
    return Caller(weakref.ref(_marker_of(frame, kind, task)), line, tick)


def _marker_of(frame: FrameType, kind: Kind, task: "asyncio.Task[Any] | None") -> CallMarker:
    if isinstance(frame.f_trace, CallMarker):
        return frame.f_trace
    if not (task and sys.gettrace()):
        return CallMarker(frame, kind, task)
    # Coverage takes `f_trace` back each time that a coroutine resumes, so its task has to keep the marker.
    kept, key = _MARKERS_BY_TASK.setdefault(task, {}), (id(frame), frame.f_code)
    return kept.get(key) or kept.setdefault(key, CallMarker(frame, kind, task))


def _callers_for_task() -> list[Caller] | None:
    """What an agent starts is part of its invocation, so there is no need to look."""
    with suppress(Exception):
        if not ((scope := current_scope()) and scope.invocation):
            return callers()
    return None


def _callers_for_thread() -> list[Caller] | None:
    """A thread that a library starts may go on to serve other requests, so it inherits none."""
    found = _callers_for_task()
    return found if found and (marker := found[0].marker()) and marker.kind == "program" else []


_TASKS = Carried(_callers_for_task)
_THREADS = Carried(_callers_for_thread)
_MARKERS_BY_TASK: weakref.WeakKeyDictionary[Any, dict[object, CallMarker]] = weakref.WeakKeyDictionary()


def follow_callers(after_import: AfterImport) -> None:
    """Carries callers into threads and tasks, and follows tests, requests and the script to their ends."""

    def in_uvloop(uvloop: Any) -> None:
        create_task = uvloop.Loop.create_task
        uvloop.Loop.create_task = disguised(create_task, _TASKS.to_task(create_task))

    def in_anyio(to_thread: Any) -> None:
        run_sync = to_thread.run_sync

        async def run_carrying(func: Any, *args: Any, **kwargs: Any) -> Any:
            return await run_sync(_TASKS.to_job(func), *args, **kwargs)

        to_thread.run_sync = disguised(run_sync, run_carrying)

    wrap(threading.Thread, "start", _THREADS.to_thread)
    wrap(ThreadPoolExecutor, "submit", _TASKS.to_pool)
    wrap(asyncio.BaseEventLoop, "create_task", _TASKS.to_task)
    after_import("uvloop", in_uvloop)
    after_import("anyio.to_thread", in_anyio)
    follow_tests(after_import)
    follow_requests(after_import)
    follow_exits()


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _kind(frame: FrameType) -> Kind | None:
    code, module = frame.f_code, str(frame.f_globals.get("__name__"))
    if frame.f_globals.get("__package__") == __package__:
        return None
    if f"{module}.{code.co_name}" in _TEST_RUNNERS:  # Wherever its runner is installed.
        return "unit"
    if not _is_library(code.co_filename):
        return "program"
    if module.partition(".")[0] in _TRANSPARENT_PACKAGES:
        return None
    return "library" if key_of_request(frame) is None else "unit"


@lru_cache(maxsize=4096)
def _is_library(file: str) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))
    return is_installed or file.startswith((_STANDARD_LIBRARY, "<frozen"))


class _Script:
    """What shows the code with which this process exits, which Python does not tell an `atexit` handler."""

    def __init__(self) -> None:
        self.frame: FrameType | None = None
        self.last_exit_call: tuple[int, int] | None = None
        """The instruction that it stood at during the last `sys.exit`, and the code."""


_SCRIPT = _Script()


def find_script() -> FrameType | None:
    """Call it while the script runs. Its frame later shows whether it came to its end."""
    if _SCRIPT.frame is None:
        frame = sys._current_frames().get(threading.main_thread().ident or 0)
        while frame:
            if is_script(frame):
                _SCRIPT.frame = frame
            frame = frame.f_back
    return _SCRIPT.frame


def is_script(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__"


def take_exit_code() -> int | None:
    """None if an exception ended the script, even a `raise SystemExit`. It lets go of the script's frame."""
    frame, _SCRIPT.frame = _SCRIPT.frame, None
    if frame is None:
        return None
    if opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_"):
        return 0
    if _SCRIPT.last_exit_call is None:
        return None
    instruction, code = _SCRIPT.last_exit_call
    # A script that has moved on since its `sys.exit` may have caught it.
    return code if instruction == frame.f_lasti else None


def follow_exits() -> None:
    exit_by_raising, exit_at_once = sys.exit, os._exit

    def raising(*args: Any, **kwargs: Any) -> Any:
        with suppress(Exception):
            if threading.current_thread() is threading.main_thread() and (frame := find_script()):
                _SCRIPT.last_exit_call = frame.f_lasti, _as_exit_code(*args)
        return exit_by_raising(*args, **kwargs)

    def at_once(status: Any) -> Any:
        for tell in ON_OS_EXIT if isinstance(status, int) else ():
            with suppress(BaseException):  # Nothing may keep the process from ending.
                tell(_as_exit_code(status))
        return exit_at_once(status)

    sys.exit = disguised(exit_by_raising, raising)
    # `pickle` looks it up in the module that it comes from.
    vars(sys.modules["posix"])["_exit"] = os._exit = disguised(exit_at_once, at_once)


def _as_exit_code(status: object = None) -> int:
    if status is None:
        return 0
    return status % 256 if isinstance(status, int) else 1
