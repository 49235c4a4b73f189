"""Carries a value from the code that starts a thread, a pool's job or a task to the code that runs in it."""

import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")


class Carried(Generic[T]):
    """Threads inherit no context, and copying all of it would change the program. Its `to_…` methods wrap."""

    def __init__(self, capture: Callable[[], T | None]) -> None:
        self._capture = capture
        self._job = threading.local()
        self._values: WeakKeyDictionary[Any, T] = WeakKeyDictionary()

    def of_job(self) -> T | None:
        return getattr(self._job, "value", None)

    def of(self, thread_or_task: object) -> T | None:
        return self._values.get(thread_or_task)

    def to_thread(self, start: Any) -> Any:
        def start_carrying(thread: Any) -> Any:
            if (value := self._capture()) is not None:
                self._values[thread] = value
            return start(thread)

        return start_carrying

    def to_task(self, create_task: Any) -> Any:
        def create_task_carrying(loop: Any, /, *args: Any, **kwargs: Any) -> Any:
            task = create_task(loop, *args, **kwargs)
            if (value := self._capture()) is not None:
                self._values[task] = value
            return task

        return create_task_carrying

    def to_pool(self, submit: Any) -> Any:
        def submit_carrying(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
            # This subclass sends its jobs to another interpreter, where none of our objects can follow.
            elsewhere = getattr(
                sys.modules.get("concurrent.futures.interpreter"), "InterpreterPoolExecutor", ()
            )
            return submit(
                pool, function if isinstance(pool, elsewhere) else self.to_job(function), *args, **kwargs
            )

        return submit_carrying

    def to_job(self, function: Any) -> Any:
        return function if (value := self._capture()) is None else partial(self.run_job, value, function)

    def run_job(self, value: T, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._job.value = value
        try:
            return function(*args, **kwargs)
        finally:
            self._job.value = None
