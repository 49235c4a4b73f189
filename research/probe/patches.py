"""Wraps Strands' classes, not instances, so that an agent is seen wherever it is made."""

import sys
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from .agents import AgentInvocation, observing_direct_calls
from .credentials import follow_credentials
from .lifecycle import end, observed
from .scope import CARRIED_SCOPE, SCOPE, Invocation, current_scope
from .subjects import note_creation
from .teams import GraphInvocation, SwarmInvocation
from .wrapping import AfterImport, wrap


def install(after_import: AfterImport = lambda name, patch: patch(import_module(name))) -> None:
    """Call it before the program's agents are made. Calling it again does nothing."""
    agent = import_module("strands").Agent
    wrap(agent, "__init__", _noting_creation)
    wrap(agent, "stream_async", _OBSERVING_AGENT)
    wrap(agent, "structured_output_async", _observing_structured_output)
    wrap(import_module("strands.hooks").HookRegistry, "invoke_callbacks_async", _around_hooks)
    wrap(import_module("strands.tools.decorator").DecoratedFunctionTool, "_wrap_tool_result", _noting_error)
    wrap(import_module("strands.tools._caller")._ToolCaller, "__getattr__", observing_direct_calls)
    wrap(threading.Thread, "start", CARRIED_SCOPE.to_thread)
    wrap(ThreadPoolExecutor, "submit", CARRIED_SCOPE.to_pool)
    after_import("strands.multiagent.swarm", lambda it: wrap(it.Swarm, "stream_async", _OBSERVING_SWARM))
    after_import("strands.multiagent.graph", lambda it: wrap(it.Graph, "stream_async", _OBSERVING_GRAPH))
    follow_credentials(after_import)


def _noting_creation(original: Any) -> Any:
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        with suppress(Exception):
            note_creation(self)

    return __init__


def _noting_error(original: Any) -> Any:
    """An older Strands turns a tool's exception into text here, and tells no hook of it."""

    def _wrap_tool_result(self: Any, *args: Any, **kwargs: Any) -> Any:
        scope, error = SCOPE.get(), sys.exc_info()[1]
        if error and scope and (direct := scope.direct) and direct.host:
            direct.host.errors[direct.use] = error
        elif error and scope and scope.tool and isinstance(scope.invocation, AgentInvocation):
            scope.invocation.errors[scope.tool] = error
        return original(self, *args, **kwargs)

    return _wrap_tool_result


def _observing(kind: type[Invocation], task_parameter: str, original: Any) -> Any:
    """`task_parameter` is the name of the parameter that takes the task."""

    def stream_async(self: Any, *args: Any, **kwargs: Any) -> Any:
        def start(task: Any) -> Any:
            if args:
                return original(self, task, *args[1:], **kwargs)
            return original(self, **kwargs | ({task_parameter: task} if task_parameter in kwargs else {}))

        task, scope = args[0] if args else kwargs.get(task_parameter), current_scope()
        if scope and scope.direct:
            scope.direct.note_agent()
        return observed(kind(scope, self), task, start) if scope else start(task)

    return stream_async


_OBSERVING_AGENT = partial(_observing, AgentInvocation, "prompt")
_OBSERVING_SWARM = partial(_observing, SwarmInvocation, "task")
_OBSERVING_GRAPH = partial(_observing, GraphInvocation, "task")


def _observing_structured_output(original: Any) -> Any:
    """`Agent.structured_output` calls the model with no stream of events and no hook that we could read."""

    async def structured_output_async(self: Any, output_model: Any, prompt: Any = None) -> Any:
        if not (scope := current_scope()):
            return await original(self, output_model, prompt)
        if scope.direct:
            scope.direct.note_agent()
        invocation = AgentInvocation(scope, self)
        invocation.awaits_model = True
        _wrap_models(self)

        async def call(task: Any) -> AsyncIterator[dict[str, Any]]:
            end(invocation, value := await original(self, output_model, task), None)
            yield {"value": value}

        (event,) = [event async for event in observed(invocation, prompt, call)]
        return event["value"]

    return structured_output_async


def _around_hooks(original: Any) -> Any:
    async def invoke_callbacks_async(self: Any, event: Any) -> Any:
        scope, owner = SCOPE.get(), getattr(event, "agent", None) or getattr(event, "source", None)
        invocation, name = scope.invocation if scope else None, type(event).__name__
        while invocation and invocation.subject is not owner:
            invocation = invocation.parent
        if scope and scope.direct:
            invocation = scope.direct.host_of(name, event) or invocation
        if not invocation:
            return await original(self, event)
        invocation.before_hooks(name, event)
        result = await original(self, event)
        if name == "BeforeModelCallEvent":
            _wrap_models(owner)
        if held := invocation.after_hooks(name, event):
            await held
        return result

    return invoke_callbacks_async


def _wrap_models(agent: Any) -> None:
    """Wraps every model class, since middleware may swap the model and a program may define more later."""

    def family(kind: type[Any]) -> Iterator[type]:
        yield kind
        for child in type.__subclasses__(kind):
            yield from family(child)

    for kind in {*type(agent.model).__mro__, *family(import_module("strands.models").Model)}:
        wrap(kind, "stream", _observing_model)


def _observing_model(original: Any) -> Any:
    def stream(self: Any, *args: Any, **kwargs: Any) -> Any:
        invocation = scope.invocation if (scope := SCOPE.get()) else None
        if isinstance(invocation, AgentInvocation):
            given = dict(zip(("messages", "tool_specs", "system_prompt"), args, strict=False)) | kwargs
            if reply := invocation.request(self, given):
                return invocation.observed_stream(partial(original, self, *args, **kwargs), reply)
        return original(self, *args, **kwargs)

    return stream
