"""Reports where an invocation begins and ends, and makes it the parent of whatever runs in between."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

from . import facts
from .exceptions import describe_error
from .reuse import edited_task
from .scope import SCOPE, TICKS, Invocation, Scope, guarded
from .sessions import open_session
from .subjects import describe, given_to, kind_of, note_messages, structured_output, task_text

_RESULTS = ("AgentResult", "SwarmResult", "GraphResult")


@guarded
def begin(invocation: Invocation, task: Any) -> None:
    parent, subject = invocation.parent, invocation.subject
    node = parent.admit(subject, task) if parent and not parent.over else None
    if task is None:  # An agent may be called with its question already among its messages.
        task = getattr(subject, "messages", [])[-1:]
    began: facts.Began | facts.NodeBegan
    if parent and node is not None:
        began = {
            "fact": "began",
            "id": invocation.id,
            "parent": parent.id,
            "task": task_text(task),
            "node": node,
        }
    else:
        began = {
            "fact": "began",
            "id": invocation.id,
            "parent": parent.id if parent else None,
            "task": task_text(task),
            "subject": describe(subject),
            "tool": invocation.tool,
            "direct": False,
        }
        if kind_of(subject) == "agent":
            began["given"] = given_to(subject, began["task"])
    if isinstance(task, dict) and "checkpointResume" in task:
        began["resumed"] = True
    invocation.add_to_beginning(began)
    invocation.report(began)


@guarded
def end(invocation: Invocation, result: Any, error: BaseException | None) -> None:
    if invocation.over:
        return
    invocation.over = True
    if invocation.probe.stopped:
        invocation.probe.hang_up()
    stopped = isinstance(error, asyncio.CancelledError | GeneratorExit)
    ended: facts.Ended = {
        "fact": "ended",
        "id": invocation.id,
        "outcome": "done" if result is not None else "stopped" if stopped else "failed",
        "error": describe_error(error) if error and not stopped else None,
        "text": "",
        "stop_reason": None,
        "interrupts": [],
        "team": None,
        "tick": next(TICKS),
    }
    if kind_of(invocation.subject) == "agent":
        note_messages(invocation.subject)
        ended["structured"] = structured_output(result)
    invocation.add_to_ending(ended, result)
    invocation.report(ended)


def is_cancelling() -> bool:
    """Always false on Python 3.10, whose tasks do not tell."""
    return bool(getattr(asyncio.current_task(), "cancelling", int)())


async def observed(invocation: Invocation, task: Any, start: Callable[[Any], Any]) -> AsyncIterator[Any]:
    """The events, unchanged, of the stream that `start` makes for the task."""
    probe = invocation.probe
    inside: Scope | None = Scope(probe, invocation)
    begin(invocation, task)
    try:
        await invocation.ask_limit()
        await open_session(invocation, invocation.subject)
        answer = await invocation.replacement({"fact": "began", "id": invocation.id})
        if answer and answer["kind"] == "text_edits":
            for edit in answer["edits"]:
                task = edited_task(invocation.subject, task, edit)
        async with aclosing(start(task)) as stream:
            while True:
                # A Graph reads its nodes through wait_for, which on Python 3.11 can swallow a cancel.
                if probe.stopped or (probe.shares_loop and invocation.loses_cancels and is_cancelling()):
                    raise asyncio.CancelledError
                # A generator shares its reader's context, so the scope is swapped around each step.
                token = SCOPE.set(inside)
                try:
                    event = await anext(stream)
                except StopAsyncIteration:
                    return
                finally:
                    inside = SCOPE.get()
                    try:  # noqa: SIM105 (`suppress` is too slow for every chunk)
                        SCOPE.reset(token)
                    except ValueError:  # The garbage collector closes it in some other context.
                        pass
                # The reader may never ask for more once it has the result.
                if type(event.get("result")).__name__ in _RESULTS:
                    end(invocation, event["result"], None)
                yield event
    except BaseException as error:
        if isinstance(error, SystemExit) and probe.shares_loop:
            # In a task of its own, such as a Graph's node, this would end the listener's event loop.
            failure = RuntimeError(f"The team's code called sys.exit({error.code!r})")
            end(invocation, None, failure)
            raise failure from error
        end(invocation, None, error)
        raise
    finally:
        # A thread that it started keeps its scope. With the agent, that would keep the program's files open.
        invocation.subject = None
