"""Finds the function calls that led to an agent, across threads and tasks, and whether they have returned."""

import asyncio
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import count
from types import FrameType
from typing import Any, Literal, NamedTuple

from .carrying import Carried
from .disguise import disguised
from .exiting import follow_exits, is_script
from .patches import AfterImport, wrap
from .scope import current_scope
from .serving import follow_requests, key_of_request, request_known_by
from .testing import follow_tests

Kind = Literal["program", "library", "unit"]
"""Whose code a frame runs. A unit is a library's frame that serves one request or runs one test."""

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# These only pass a call on, so they tell neither a script from a server nor one request from another.
_PASSING_ON = {"asyncio", "concurrent", "threading", "contextlib", "runpy", "importlib", "_frozen_importlib"}
_PASSING_ON |= {"strands", "strands_tools", "opentelemetry", "uvloop", "click", "typer"}
_TESTS = ("_pytest.runner.runtestprotocol", "unittest.case.run")
_IN_ANYIO = "run_sync_in_worker_thread"
TICKS = count(1)
"""Orders what happens in this process."""


class Mark:
    """Stands for one call of a function, and lives as long as its frame does.

    Frames cannot be weakly referenced, and holding one would keep the program's variables alive. So the mark
    hangs in the frame's `f_trace`, which only a debugger uses, and passes on whatever that one asks.
    """

    def __init__(self, frame: FrameType, kind: Kind, task: "asyncio.Task[Any] | None") -> None:
        self.kind = kind
        self.is_main = is_script(frame)
        self.module = str(frame.f_globals.get("__name__"))
        self.request = None if (key := key_of_request(frame)) is None else request_known_by(key)
        self.run: Any = None
        """The last run that began or went on under this call."""
        self.calls: list[Any] = []
        """Those of that run's calls."""
        self._task, self._thread = task and weakref.ref(task), threading.get_ident()
        self._trace, frame.f_trace = frame.f_trace, self

    def __call__(self, frame: FrameType, event: str, argument: Any) -> "Mark":
        if self._trace:
            self._trace = self._trace(frame, event, argument) or self._trace
        return self

    @property
    def running(self) -> bool:
        """A traceback can keep a frame long after it has returned."""
        if self._task:
            return bool((task := self._task()) and not task.done())
        return any(frame.f_trace is self for frame in _outwards(sys._current_frames().get(self._thread)))


class Caller(NamedTuple):
    mark: "weakref.ref[Mark]"
    line: tuple[str, int]
    tick: int
    """When it made the call, or started the thread or task that did."""


def callers() -> list[Caller]:
    """Innermost first, up to the request or test if there is one."""
    task = None
    if asyncio._get_running_loop() and not (task := asyncio.current_task()):
        return []  # A callback of the event loop, such as a server's for a new connection.
    found, tick, top = [], next(TICKS), getattr(task and task.get_coro(), "cr_frame", None)
    for frame in _outwards(sys._getframe(1)):
        if kind := _kind(frame):
            found.append(_caller(frame, kind, task, tick))
        # Beyond these lie an event loop or a pool's thread, which serve other callers too.
        if frame is top or frame.f_code is Carried.run_job.__code__:
            break
    inherited = _TASKS.of(task) if task else _TASKS.of_job()
    if inherited is None and not task:
        inherited = _THREADS.of(threading.current_thread()) or _awaiting_this_thread(tick)
    living = [(caller, each) for caller in (*found, *(inherited or ())) if (each := caller.mark())]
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
        if frames and frames[0].f_code.co_name == _IN_ANYIO and frames[0].f_locals.get("worker") is thread:
            return [_caller(frame, kind, task, tick) for frame in frames if (kind := _kind(frame))]
    return []


def _caller(frame: FrameType, kind: Kind, task: "asyncio.Task[Any] | None", tick: int) -> Caller:
    return Caller(weakref.ref(_mark_of(frame, kind, task)), (frame.f_code.co_filename, frame.f_lineno), tick)


def _mark_of(frame: FrameType, kind: Kind, task: "asyncio.Task[Any] | None") -> Mark:
    if isinstance(frame.f_trace, Mark):
        return frame.f_trace
    if not (task and sys.gettrace()):
        return Mark(frame, kind, task)
    # Coverage takes `f_trace` back each time that a coroutine resumes, so its task has to keep the mark.
    kept, key = _KEPT.setdefault(task, {}), (id(frame), frame.f_code)
    return kept.get(key) or kept.setdefault(key, Mark(frame, kind, task))


def _for_task() -> list[Caller] | None:
    """What an agent starts is part of its invocation, so there is no need to look."""
    with suppress(Exception):
        if not ((scope := current_scope()) and scope.invocation):
            return callers()
    return None


def _for_thread() -> list[Caller] | None:
    """A thread that a library starts may go on to serve other requests, so it inherits none."""
    found = _for_task()
    return found if found and (mark := found[0].mark()) and mark.kind == "program" else []


_TASKS, _THREADS = Carried(_for_task), Carried(_for_thread)
_KEPT: weakref.WeakKeyDictionary[Any, dict[object, Mark]] = weakref.WeakKeyDictionary()


def follow_callers(after_import: AfterImport) -> None:
    """And the tests, the requests and the script that they are part of, to their ends."""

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
    if f"{module}.{code.co_name}" in _TESTS:  # Wherever its runner is installed.
        return "unit"
    if not _is_library(code.co_filename):
        return "program"
    if module.partition(".")[0] in _PASSING_ON:
        return None
    return "library" if key_of_request(frame) is None else "unit"


@lru_cache(maxsize=4096)
def _is_library(file: str) -> bool:
    return file.startswith((_STANDARD_LIBRARY, "<frozen")) or bool(
        {"site-packages", "dist-packages"} & {*file.split(os.sep)}
    )
