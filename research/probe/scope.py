"""Which probe is listening to the code that runs now, and which invocation that code is part of."""

import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from itertools import count
from typing import Any, NamedTuple

from .carrying import Carried
from .exceptions import describe_error
from .plain import plain_data

Fact = dict[str, Any]


class Probe:
    """One listener's view of Strands. It only reports, unless it is given a `hold` or told to stop."""

    def __init__(self, sink: Callable[[Fact], object] | None, shares_loop: bool = False) -> None:
        self.sink = sink
        """Called from whichever thread the fact arose on. None once the listener has left."""
        self.shares_loop = shares_loop
        """The team runs on the listener's event loop, so it must heed a cancel and may not exit."""
        self.hold: Callable[[Fact], Awaitable[Fact | None]] | None = None
        """Awaited before each handoff of a Swarm. It may return an edit."""
        self.reusing = False
        """`hold` is then also awaited after a began, request, tool_call or tool_result, to replace it."""
        self.stopped = False
        self.streaming: dict[int, Any] = {}
        """The agents whose model has not finished its reply, by invocation."""

    @contextmanager
    def listening(self, everywhere: bool = False) -> Iterator[None]:
        """Hears what this block starts and, with `everywhere`, whatever else runs meanwhile."""
        scope = Scope(self)
        token = SCOPE.set(scope)
        _EVERYWHERE.extend([scope] * everywhere)
        try:
            yield
        finally:
            self.sink = self.hold = None
            _EVERYWHERE[:] = [other for other in _EVERYWHERE if other is not scope]
            SCOPE.reset(token)

    def stop(self) -> None:
        """Ends its agents at their next step. Those on other threads do not feel a task's cancellation."""
        self.stopped = True
        self.hang_up()

    def hang_up(self) -> None:
        """A cancelled BedrockModel reads its reply to the end, billed, unless its agent's signal is set.

        Strands clears the signal as the agent unwinds, so this must come after.
        """
        for agent in list(self.streaming.values()):
            agent.cancel_signal.set()


def guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    """An error in the probe, or in its sink, never reaches the program."""

    @wraps(method)
    def attempt(invocation: "Invocation", *args: Any) -> Any:
        try:
            return method(invocation, *args)
        except Exception as error:
            with suppress(Exception):
                invocation.report("unobserved", error=describe_error(error))

    return attempt


class Invocation:
    """One call of an agent, a team or a graph's custom node."""

    loses_cancels = False

    def __init__(self, scope: "Scope", subject: Any) -> None:
        self.id = next(_IDS)
        self.probe, self.parent, self.tool = scope[:3]
        self.subject = subject
        self.over = False

    def fact(self, kind: str, **fields: Any) -> Fact:
        return {"fact": kind, "id": self.id} | {name: plain_data(value) for name, value in fields.items()}

    def report(self, kind: str, **fields: Any) -> None:
        if sink := self.probe.sink:
            sink(self.fact(kind, **fields))

    async def replacement(self, kind: str, **fields: Any) -> Fact | None:
        """For the fact of this kind that was just reported."""
        hold = self.probe.hold
        return await hold(self.fact(kind, **fields)) if hold and self.probe.reusing else None

    def admit(self, member: Any, task: Any) -> str | None:
        """The node that this member is, if it is one of this team's."""
        return None

    def before_hooks(self, name: str, event: Any) -> None:
        """Called with each hook event's class name, before the program's own hooks see it."""

    def after_hooks(self, name: str, event: Any) -> Awaitable[None] | None:
        """Called once they have had their say. What it returns is awaited."""

    def opening(self) -> Fact:
        return {}

    def closing(self, result: Any) -> Fact:
        return {"text": str(result or "").strip()}


class Scope(NamedTuple):
    probe: Probe
    invocation: Invocation | None = None
    tool: str | None = None
    """The tool use of that invocation that is running."""
    direct: Any = None
    """The `DirectCall` that is running, if the code in that place has called a tool by itself."""


SCOPE: ContextVar[Scope | None] = ContextVar("research_tui_scope", default=None)
_EVERYWHERE: list[Scope] = []
_IDS = count(1)


def current_scope() -> Scope | None:
    """Work that a stopped probe began stays with it. A thread that outlives its probe may serve the next."""
    for scope in (SCOPE.get(), CARRIED_SCOPE.of_job()):
        if scope and (scope.probe.sink or scope.probe.stopped):
            return scope
    candidates = (CARRIED_SCOPE.of(threading.current_thread()), *_EVERYWHERE[::-1])
    return next((scope for scope in candidates if scope and scope.probe.sink), None)


def listen_for_good(probe: Probe) -> None:
    """It hears all that this process runs from now on."""
    _EVERYWHERE.append(Scope(probe))


CARRIED_SCOPE = Carried(current_scope)
