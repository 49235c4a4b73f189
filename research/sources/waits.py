"""Tells a run when a server that limits requests is making it wait."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str], None]
# A context variable, because a pool and its tools outlive the run that is to be told.
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def told_to(tell: Listener) -> Iterator[None]:
    token = listener.set(tell)
    try:
        yield
    finally:
        listener.reset(token)
