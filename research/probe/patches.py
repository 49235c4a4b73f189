"""Wraps Strands' classes, not instances, so that an agent is seen wherever it is made."""

import inspect
import pkgutil
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any
from weakref import WeakSet

from .agents import AgentInvocation, observing_direct_calls
from .calls import ModelCall, going_call
from .clients import follow_clients
from .credentials import follow_credentials
from .lifecycle import end, observed
from .scope import CARRIED_SCOPE, SCOPE, Invocation, Scope, current_scope
from .subjects import note_creation
from .teams import GraphInvocation, RemoteInvocation, SwarmInvocation
from .wrapping import AfterImport, wrap

_MET_MODELS: WeakSet[type] = WeakSet()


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


def install_optional(after_import: AfterImport) -> None:
    """Adds what only other people's code may use. `after_import` must not import these modules itself."""

    def later(module: str, owner: str, name: str, wrapping: Callable[[Any], Any]) -> None:
        after_import(f"strands.{module}", lambda it: wrap(vars(it).get(owner, it), name, wrapping))

    manager = "agent.conversation_manager.summarizing_conversation_manager"
    later(manager, "SummarizingConversationManager", "_generate_summary", _marking_summary)
    later("_context_manager.modes.agentic.agentic_context", "", "generate_summary", _marking_awaited_summary)
    later("models.anthropic", "AnthropicModel", "_compact", _observing_result)
    later("decisions.decision_model", "DecisionModel", "ask", _observing_result)
    later("agent.a2a_agent", "A2AAgent", "stream_async", _OBSERVING_REMOTE)
    _wrap_models()
    for provider in pkgutil.iter_modules(import_module("strands.models").__path__):
        if f"strands.models.{provider.name}" not in sys.modules:
            after_import(f"strands.models.{provider.name}", lambda module: _wrap_models())
    follow_clients(after_import)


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
        if not scope or _summarises_itself(scope, self):
            return start(task)
        if scope.direct:
            scope.direct.note_agent()
        _wrap_models()
        return observed(kind(scope, self), task, start)

    return stream_async


def _summarises_itself(scope: Scope, agent: object) -> bool:
    """An older Strands has the agent itself write its summary, with other messages and another prompt."""
    return bool(scope.purpose and scope.invocation and scope.invocation.subject is agent)


_OBSERVING_REMOTE = partial(_observing, RemoteInvocation, "prompt")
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
        invocation.awaits_model = invocation.is_typed = True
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
        if not invocation or (scope and _summarises_itself(scope, owner)):
            return await original(self, event)
        invocation.before_hooks(name, event)
        result = await original(self, event)
        if name == "BeforeModelCallEvent":
            _wrap_models(owner)
        if held := invocation.after_hooks(name, event):
            await held
        return result

    return invoke_callbacks_async


def _wrap_models(agent: Any = None) -> None:
    """Wraps every model class, since middleware may swap the model and a program may define more later."""

    def family(kind: type[Any]) -> Iterator[type]:
        yield kind
        for child in type.__subclasses__(kind):
            yield from family(child)

    held = type(agent.model).__mro__ if agent else ()
    for kind in {*held, *family(import_module("strands.models").Model)}:
        wrap(kind, "stream", _observing_model)
        if kind not in _MET_MODELS:
            _MET_MODELS.add(kind)
            # A class of the program's own may use these names for methods of another kind.
            if inspect.isasyncgenfunction(vars(kind).get("structured_output")):
                wrap(kind, "structured_output", _observing_typed_reply)
            if inspect.iscoroutinefunction(vars(kind).get("summarize")):
                wrap(kind, "summarize", _marking_awaited_summary)


def _observing_model(original: Any) -> Any:
    def stream(self: Any, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(("messages", "tool_specs", "system_prompt"), args, strict=False)) | kwargs
        return _observed_call(self, given, original, partial(original, self, *args, **kwargs))

    return stream


def _observing_typed_reply(original: Any) -> Any:
    """Most models answer this without calling their `stream`."""

    def structured_output(self: Any, *args: Any, **kwargs: Any) -> Any:
        named = dict(zip(("output_model", "prompt", "system_prompt"), args, strict=False)) | kwargs
        given = {"messages": named.get("prompt") or [], "system_prompt": named.get("system_prompt")}
        return _observed_call(self, given, None, partial(original, self, *args, **kwargs))

    return structured_output


def _observed_call(model: Any, given: dict[str, Any], method: object, start: Callable[[], Any]) -> Any:
    if not (scope := current_scope()):
        return start()
    outer = going_call(scope)
    if outer and outer.model is model and method and outer.method not in (None, method):
        return start()  # It passes the call on to its base class.
    if isinstance(scope.invocation, AgentInvocation):
        return scope.invocation.model_call(scope, model, given, method).streamed(start)
    return ModelCall(scope, model, given, method).streamed(start)


def _observing_result(original: Any) -> Any:
    """For a coroutine that calls a model by some way of its own, and returns what that used."""

    async def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        start, scope = partial(original, self, *args, **kwargs), current_scope()
        return await (ModelCall(scope, self, {}).awaited(start) if scope else start())

    return call


@contextmanager
def _summarising() -> Iterator[None]:
    scope = current_scope()
    token = SCOPE.set(scope._replace(purpose="summary") if scope else SCOPE.get())
    try:
        yield
    finally:
        SCOPE.reset(token)


def _marking_summary(original: Any) -> Any:
    return _summarising()(original)


def _marking_awaited_summary(original: Any) -> Any:
    async def summarize(*args: Any, **kwargs: Any) -> Any:
        with _summarising():
            return await original(*args, **kwargs)

    return summarize
