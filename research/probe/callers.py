"""Finds the function calls that led to an agent, across threads and tasks."""

import asyncio
import sys
import threading
import weakref
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

from .disguise import disguised
from .exits import follow_exits
from .jobs import MAIN_TASKS, follow_jobs, follow_task_or_thread, run_reporting
from .markers import OWN_PACKAGES, CallMarker, Task, marker_of, outwards
from .scope import TICKS, Carried, current_scope
from .serving import follow_requests
from .testing import follow_tests
from .wrapping import AfterImport, wrap

_RUNS_CALLBACK = asyncio.Handle._run.__code__


class Caller(NamedTuple):
    marker: "weakref.ref[CallMarker]"
    line: tuple[str, int]
    tick: int
    """When it made the call, or started the thread or task that did."""


def callers() -> list[Caller]:
    """Innermost first, up to the request or test if there is one."""
    loop = asyncio._get_running_loop()
    task = asyncio.current_task() if loop else None
    is_callback = bool(loop) and not task
    top = getattr(task and task.get_coro(), "cr_frame", None)
    frames = []
    for frame in outwards(sys._getframe(1)):
        frames.append(frame)
        # Beyond these lie an event loop or a pool's thread, which serve other callers too.
        if frame is top or frame.f_code is Carried.run_job.__code__:
            break
        if is_callback and frame.f_code is _RUNS_CALLBACK:
            break
    else:
        if is_callback:  # Under uvloop, no frame shows where the callback begins.
            return []
    tick = next(TICKS)
    found = _callers_in(frames, task, tick)
    if found and (outermost := found[-1].marker()) and not outermost.is_root:
        outermost.is_root = True
        follow_task_or_thread(task)
    inherited = [] if is_callback else _inherited(task, tick)
    living = [(caller, each) for caller in (*found, *inherited) if (each := caller.marker())]
    OWN_PACKAGES.learn_from([each for _, each in living])
    if units := [at for at, (_, each) in enumerate(living) if each.kind == "unit"]:
        del living[units[-1] + 1 :]
    return [caller for caller, _ in living]


def _inherited(task: Task | None, tick: int) -> list[Caller]:
    """The callers of the code that started this task, this job of a pool or this thread."""
    if task:
        return _TASKS.of(task) or _waiting_for_main_task(task, tick)
    if (of_job := _TASKS.of_job()) is not None:
        return of_job
    return _THREADS.of(threading.current_thread()) or _awaiting_this_thread(tick)


def _waiting_for_main_task(task: Task, tick: int) -> list[Caller]:
    """The task of `asyncio.run` may import Strands, too late for its callers to be carried there."""
    if task not in MAIN_TASKS:
        return []
    top = getattr(task.get_coro(), "cr_frame", None)
    return _callers_in([*outwards(top and top.f_back)], None, tick)


def _awaiting_this_thread(tick: int) -> list[Caller]:
    """An endpoint may import Strands on a thread of anyio's, too late for its callers to be carried there."""
    # anyio's functions differ between versions, but both sides hold the future that carries the result.
    for future in _futures_in_anyio(outwards(sys._getframe())):
        for task in asyncio.all_tasks(future.get_loop()):
            frames: list[FrameType] = []
            awaited: object = task.get_coro()
            while frame := getattr(awaited, "cr_frame", None):
                frames.insert(0, frame)
                awaited = getattr(awaited, "cr_await", None)
            if future in _futures_in_anyio(frames):
                return _callers_in(frames, task, tick)
    return []


def _futures_in_anyio(frames: Iterable[FrameType]) -> list[asyncio.Future[Any]]:
    own = (frame for frame in frames if frame.f_globals.get("__package__") == "anyio._backends")
    values = (value for frame in own for value in list(frame.f_locals.values()))
    return [value for value in values if isinstance(value, asyncio.Future)]


def _callers_in(frames: list[FrameType], task: Task | None, tick: int) -> list[Caller]:
    return [
        Caller(weakref.ref(marker), (frame.f_code.co_filename, frame.f_lineno), tick)
        for frame in frames
        if (marker := marker_of(frame, task))
    ]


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


def follow_callers(after_import: AfterImport) -> None:
    """Carries callers into threads and tasks, and follows each kind of caller to its end."""

    def in_uvloop(uvloop: Any) -> None:
        create_task = uvloop.Loop.create_task
        uvloop.Loop.create_task = disguised(create_task, _TASKS.to_task(create_task))

    def in_anyio(to_thread: Any) -> None:
        run_sync = to_thread.run_sync

        async def run_carrying(func: Any, *args: Any, **kwargs: Any) -> Any:
            return await run_sync(partial(run_reporting, _TASKS.to_job(func)), *args, **kwargs)

        to_thread.run_sync = disguised(run_sync, run_carrying)

    wrap(threading.Thread, "start", _THREADS.to_thread)
    wrap(ThreadPoolExecutor, "submit", _TASKS.to_pool)
    wrap(asyncio.BaseEventLoop, "create_task", _TASKS.to_task)
    after_import("uvloop", in_uvloop)
    after_import("anyio.to_thread", in_anyio)
    follow_tests(after_import)
    follow_requests(after_import)
    follow_jobs(after_import)
    follow_exits()
