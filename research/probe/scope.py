"""Which probe is listening to the code that runs now, and which invocation that code is part of."""

import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from itertools import count
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, Protocol, TypeVar
from weakref import WeakKeyDictionary

from . import facts
from .exceptions import describe_error
from .limit import Limit
from .plain import plain_data

T = TypeVar("T")
Sink = Callable[[facts.InvocationFact], object]
_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Self = TypeVar("_Self", bound="_Reporting")


class Carried(Generic[T]):
    """Carries a value from the code that starts a thread, a pool's job or a task to the code that runs in it.

    Threads inherit no context variables, and copying them all would change how the program behaves. Each
    `to_…` method wraps a function that starts such work, and `of` and `of_job` read the value from inside it.
    """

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


class Probe:
    """One listener's view of Strands. It only reports, unless it is given a `hold` or told to stop."""

    def __init__(self, sink: Sink | None, shares_loop: bool = False) -> None:
        self.sink = sink
        """Called from whichever thread the fact arose on. None once the listener has left."""
        self.shares_loop = shares_loop
        """The team runs on the listener's event loop, so it must heed a cancel and may not exit."""
        self.hold: Callable[[facts.Step], Awaitable[facts.Answer | None]] | None = None
        """Awaited before each handoff of a Swarm. It may return an edit."""
        self.reusing = False
        """`hold` is then also awaited after a began, request, tool_call or tool_result, to replace it."""
        self.limit: Limit | None = None
        self.stopped = False
        self.streaming: dict[int, Any] = {}
        """The agents whose model has not finished its reply, by invocation."""

    @contextmanager
    def listening(self, everywhere: bool = False) -> Iterator[None]:
        """Hears what this block starts and, with `everywhere`, whatever else runs meanwhile."""
        scope = Scope(self)
        token = SCOPE.set(scope)
        if everywhere:
            _EVERYWHERE.append(scope)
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
        """Ends the streams of the models that are still replying.

        A cancelled BedrockModel reads its reply to the end, and is billed for it, unless its agent's signal
        is set. Strands clears that signal as the agent unwinds, so call this once the agent has.
        """
        for agent in list(self.streaming.values()):
            agent.cancel_signal.set()


class _Reporting(Protocol):
    @property
    def id(self) -> int: ...

    def report(self, fact: facts.InvocationFact) -> None: ...


def guarded(
    method: Callable[Concatenate[_Self, _Parameters], _Result],
) -> Callable[Concatenate[_Self, _Parameters], _Result | None]:
    """An error in the probe, or in its sink, is reported as `unobserved` and never reaches the program."""

    def attempt(
        invocation: _Self, /, *args: _Parameters.args, **kwargs: _Parameters.kwargs
    ) -> _Result | None:
        try:
            return method(invocation, *args, **kwargs)
        except Exception as error:
            with suppress(Exception):
                invocation.report({"fact": "unobserved", "id": invocation.id, "error": describe_error(error)})
            return None

    return attempt


class Invocation:
    """One call of an agent, a team or a graph's custom node."""

    loses_cancels = False
    """Strands may swallow the cancellation of its task, so the probe has to raise it again."""
    is_team = False
    call: Any = None
    """The `ModelCall` for an agent's next reply, until that has been reported."""

    def __init__(self, scope: "Scope", subject: Any) -> None:
        self.id = next(_IDS)
        self.probe = scope.probe
        self.parent = scope.invocation
        self.tool = scope.tool
        self.subject = subject
        self.over = False

    def report(self, fact: facts.InvocationFact) -> None:
        """The sink gets a copy that is plain data, whatever objects the program has put into the fields."""
        if sink := self.probe.sink:
            sink(plain_data(fact, depth=-1))  # The fact itself does not count towards a field's depth.

    async def replacement(self, step: facts.Step) -> facts.Answer | None:
        """Under reuse, waits for what the listener puts in the place of the step that was just reported."""
        return await self.answer_to(step) if self.probe.reusing else None

    async def answer_to(self, step: facts.Step) -> facts.Answer | None:
        """The wait does not count against the timeouts of the teams that the step is part of."""
        if not (hold := self.probe.hold):
            return None
        with ExitStack() as stack:
            each: Invocation | None = self
            while each and not each.over:
                stack.enter_context(each.waiting())
                each = each.parent
            return await hold(plain_data(step, depth=-1))

    async def ask_limit(self) -> None:
        """Raises CostLimitError, for an invocation whose model calls cannot be asked about one by one."""

    def waiting(self) -> AbstractContextManager[None]:
        """Entered while a step of it, or of anything that it runs, is held."""
        return nullcontext()

    def admit(self, member: Any, task: Any) -> str | None:
        """The node that this member is, if it is one of this team's."""
        return None

    def before_hooks(self, name: str, event: Any) -> None:
        """Called with each hook event's class name, before the program's own hooks see it."""

    def after_hooks(self, name: str, event: Any) -> Awaitable[None] | None:
        """Called once the program's own hooks have run. What it returns is awaited."""

    def add_to_beginning(self, began: facts.Began | facts.NodeBegan) -> None:
        """Fills in what only this kind of invocation knows."""

    def add_to_ending(self, ended: facts.Ended, result: Any) -> None:
        ended["text"] = str(result or "").strip()


class Scope(NamedTuple):
    probe: Probe
    invocation: Invocation | None = None
    tool: str | None = None
    """The tool use of that invocation that is running."""
    direct: Any = None
    """The `DirectCall` that is running, if the code in that place has called a tool by itself."""
    call: Any = None
    """The side or inner `ModelCall` whose code is running."""
    purpose: str | None = None
    """What Strands is calling models for, if not for an agent's conversation."""


SCOPE: ContextVar[Scope | None] = ContextVar("research_tui_scope", default=None)
_EVERYWHERE: list[Scope] = []
_IDS = count(1)
TICKS = count(1)
"""Numbers what happens in this process, so that two moments can be put in order."""


def current_scope() -> Scope | None:
    """Work that a stopped probe began stays with it. A thread that outlives its probe may serve the next."""
    for scope in (SCOPE.get(), CARRIED_SCOPE.of_job()):
        if scope and (scope.probe.sink or scope.probe.stopped):
            return scope
    candidates = (CARRIED_SCOPE.of(threading.current_thread()), *_EVERYWHERE[::-1])
    return next((scope for scope in candidates if scope and scope.probe.sink), None)


def listen_until_exit(probe: Probe) -> None:
    """The probe hears all that this process runs from now on."""
    _EVERYWHERE.append(Scope(probe))


CARRIED_SCOPE = Carried(current_scope)
