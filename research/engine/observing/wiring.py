"""Connects Strands' hooks to the observer of whichever run is current.

Strands cannot remove a hook, and a user's objects may serve many runs. So each object is wired once, and the
hooks find their run through a context variable, which Strands carries into its tasks and threads.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from functools import cache, wraps
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from strands import Agent, hooks
from strands.handlers import PrintingCallbackHandler, null_callback_handler
from strands.middleware import InvokeModelContext, InvokeModelStage, TypedEvent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from research.engine.observing.agents import Seat
from research.engine.observing.shapes import Runnable

if TYPE_CHECKING:
    from research.engine.observing.observer import Observer

# After the team's own hooks, so that we report what they decided.
_LAST = hooks.HookOrder.SDK_LAST + 1

_OBSERVER: ContextVar["Observer | None"] = ContextVar("observer", default=None)
_CALLER: ContextVar[tuple[Seat, str] | None] = ContextVar("caller", default=None)
_WIRED: WeakSet[Any] = WeakSet()


def observe_with(observer: "Observer") -> None:
    """For the rest of the current task."""
    _announce_teams()
    _OBSERVER.set(observer)


def wire_agent(agent: Agent) -> None:
    if agent in _WIRED:
        return
    _WIRED.add(agent)
    # All that it would print, the text and the tools' names, is in Activity already.
    if type(agent.callback_handler) is PrintingCallbackHandler:
        agent.callback_handler = null_callback_handler
    agent.add_middleware(InvokeModelStage, _model_call)
    for kind, report in (
        (hooks.BeforeInvocationEvent, Seat.before_invocation),
        (hooks.AfterInvocationEvent, Seat.after_invocation),
        (hooks.AfterModelCallEvent, Seat.after_model_call),
        (hooks.BeforeToolCallEvent, _before_tool_call),
        (hooks.AfterToolCallEvent, _after_tool_call),
    ):
        agent.hooks.add_callback(kind, _for_seat(report), order=_LAST)


def wire_team(team: Swarm | Graph) -> None:
    if team not in _WIRED:
        _WIRED.add(team)
        team.hooks.add_callback(hooks.BeforeNodeCallEvent, _before_node, order=_LAST)
        team.hooks.add_callback(hooks.AfterNodeCallEvent, _after_node, order=_LAST)


@cache
def _announce_teams() -> None:
    """A team built inside a tool is out of reach, and its stream leaves out context and model inputs.

    So every Agent, Swarm and Graph tells the current observer when it starts. Outside a run nothing changes.
    """

    def announcing(original: Any, first: str) -> Any:
        @wraps(original)
        def stream_async(team: Runnable, *args: Any, **kwargs: Any) -> Any:
            stream, observer = original(team, *args, **kwargs), _OBSERVER.get()
            task = args[0] if args else kwargs.get(first)
            return _announced(observer, team, task, stream) if observer else stream

        return stream_async

    for kind, first in ((Agent, "prompt"), (Swarm, "task"), (Graph, "task")):
        kind.stream_async = announcing(kind.stream_async, first)  # type: ignore[method-assign]


async def _announced(
    observer: "Observer", team: Runnable, task: Any, stream: Any
) -> AsyncGenerator[Any, None]:
    observer.begins(team, task, _CALLER.get())
    try:
        async with aclosing(stream):
            async for event in stream:
                # A Graph reads its nodes through wait_for, which on Python 3.11 can swallow a cancel.
                if isinstance(team, Graph) and (running := asyncio.current_task()) and running.cancelling():
                    raise asyncio.CancelledError
                yield event
    except SystemExit as ending:
        # In a task of its own, such as a Graph's node, this would end the engine's event loop.
        raise RuntimeError(f"The team's code called sys.exit({ending.code!r})") from ending
    finally:
        observer.ends(team)


def _seat_of(agent: object) -> Seat | None:
    observer = _OBSERVER.get()
    return observer.seats.get(id(agent)) if observer else None


def _for_seat(report: Callable[[Seat, Any], None]) -> Any:
    def hook(event: Any) -> None:
        if seat := _seat_of(event.agent):
            report(seat, event)

    return hook


async def _model_call(context: InvokeModelContext, proceed: Any) -> AsyncGenerator[TypedEvent, None]:
    observer, seat = _OBSERVER.get(), _seat_of(context.agent)
    _stop_if_over(observer)
    async for event in seat.model_call(context, proceed) if seat else proceed(context):
        _stop_if_over(observer)
        yield event


def _stop_if_over(observer: "Observer | None") -> None:
    """A team that a plain function runs on its own thread does not feel the run's cancellation."""
    if observer and observer.journal.state.finished:
        raise asyncio.CancelledError


def _before_tool_call(seat: Seat, event: hooks.BeforeToolCallEvent) -> None:
    seat.before_tool_call(event)
    _CALLER.set((seat, event.tool_use["toolUseId"]))


def _after_tool_call(seat: Seat, event: hooks.AfterToolCallEvent) -> None:
    seat.after_tool_call(event)
    _CALLER.set(None)
    if observer := _OBSERVER.get():
        observer.tool_ends(seat, event.tool_use["toolUseId"], event.result)


def _before_node(event: hooks.BeforeNodeCallEvent) -> None:
    if (observer := _OBSERVER.get()) and (team := observer.teams.get(id(event.source))):
        team.before_node(event.node_id, event.cancel_node)


async def _after_node(event: hooks.AfterNodeCallEvent) -> None:
    if (observer := _OBSERVER.get()) and (team := observer.teams.get(id(event.source))):
        await team.after_node(event.node_id)
