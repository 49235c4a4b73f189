"""Reports an agent's model calls and tool calls, including the tools that the program calls by itself."""

import asyncio
import json
import marshal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import facts
from .disguise import disguised
from .exceptions import traceback_of
from .lifecycle import end
from .models import describe_model, member_at, settings_of
from .plain import is_lossless, plain_data
from .reuse import WHOLE_REPLIES, StoredTool, say_the_same, stored_stream, streamed_reply
from .scope import SCOPE, Invocation, Scope, current_scope, guarded
from .sessions import close_session, open_session
from .subjects import describe_agent, kind_of

# Later versions of `marshal` also record which objects are shared or interned, so equal values can differ.
_MARSHAL_VERSION = 2
_TOOL_EVENTS = ("BeforeToolCallEvent", "AfterToolCallEvent")


class Comparison(NamedTuple):
    repeats: list[int | None]
    """For each part, its place among the earlier ones, or None if it is the next of `new`."""
    new: list[Any]
    places: dict[bytes, int]
    """What to compare the next parts with."""


def compare(parts: Iterable[Any], earlier: dict[bytes, int]) -> Comparison:
    """Finds what a model's request repeats of the one before, so that only the rest is copied and reported.

    All of it has to be read, since hooks edit earlier messages in place and Strands gives the model a new
    copy of them each time. `marshal` reads several times as fast as Python code could. Unlike `==`, it tells
    1 from 1.0 and True, and one order of keys from another. Unlike `pickle`, it calls no method of a value.
    A part that is not plain data is made plain each time, since its text may have changed.
    """
    repeats, new, places = found = Comparison([], [], {})
    for place, part in enumerate(parts):
        try:
            key = marshal.dumps(part, _MARSHAL_VERSION) if earlier else b""
        except ValueError:
            key = b""
        if (before := earlier.get(key)) is None:
            key = marshal.dumps(plain := plain_data(part), _MARSHAL_VERSION)
            if (before := earlier.get(key)) is None:
                new.append(plain)
        repeats.append(before)
        places[key] = place
    return found


@dataclass
class _Stream:
    """What is known of a model call while its reply is streamed."""

    flowing: bool = True
    reused: bool = False
    stop_reason: str = "error"
    usage: facts.Usage = field(default_factory=lambda: facts.Usage())
    stateful: bool = False
    chunks: list[dict[str, Any]] = field(default_factory=list)


class AgentInvocation(Invocation):
    def __init__(self, scope: Scope, subject: Any) -> None:
        super().__init__(scope, subject)
        self.tools: dict[str, str] = {}
        """The names of the tools that are running, by tool use."""
        self.direct: dict[str, bool] = {}
        """The tool uses that the program made by itself, and whether each has run an agent."""
        self.errors: dict[str, BaseException] = {}
        self._returned: dict[str, tuple[dict[str, Any], bool]] = {}
        """By tool use, a copy of the result before any hook, and whether that copy has lost something."""
        self.awaits_model = False
        """At any other time a model is called for something else, such as a summary of the history."""
        self._cycle: str | None = None
        self._stream: _Stream | None = None
        self._parts: dict[bytes, int] = {}
        """The place of each part of its last request, for `compare`."""

    @guarded
    def before_hooks(self, name: str, event: Any) -> None:
        if name == "AfterModelCallEvent":
            self.awaits_model = False
            if response := event.stop_response:
                self._replied(response.stop_reason, response.message["content"])
            else:
                self._replied("error")
        elif name == "AfterToolCallEvent":
            if event.tool_use["toolUseId"] not in self.direct:
                SCOPE.set(Scope(self.probe, self))
            self._returned[event.tool_use["toolUseId"]] = (
                plain_data(event.result),
                not is_lossless(event.result),
            )

    @guarded
    def after_hooks(self, name: str, event: Any) -> Awaitable[None] | None:
        if name == "BeforeModelCallEvent":
            self.awaits_model = True
            self._cycle = str(getattr(event, "invocation_state", {}).get("event_loop_cycle_id") or "") or None
        elif name == "AfterModelCallEvent" and getattr(event, "retry", False):
            error = type(event.exception).__name__ if event.exception else None
            self.report({"fact": "retry", "id": self.id, "error": error})
        elif name == "BeforeToolCallEvent":
            self._tool_started(event.tool_use)
            return self._before_tool(event)
        elif name == "AfterToolCallEvent":
            self._tool_finished(event)
            return self._edit_result(event) if self.probe.reusing else None
        return None

    def add_to_ending(self, ended: facts.Ended, result: Any) -> None:
        self._parts = {}  # A thread or task that it started may keep the invocation alive.
        if self._stream and result is not None:
            self._replied(self._stream.stop_reason)
        close_session(self.subject)
        super().add_to_ending(ended, result)
        ended["stop_reason"] = getattr(result, "stop_reason", None)
        for interrupt in getattr(result, "interrupts", None) or ():
            ended["interrupts"].append({"name": interrupt.name, "reason": interrupt.reason})

    @guarded
    def request(self, model: Any, given: dict[str, Any]) -> _Stream | None:
        """Reports a model call, unless it is one that a model passes on to another or to its base class."""
        if not self.awaits_model or (self._stream and self._stream.flowing):
            return None
        if self._stream:  # Middleware is trying again.
            self._replied(self._stream.stop_reason)
        stream = self._stream = _Stream()
        self.probe.streaming[self.id] = self.subject
        if sink := self.probe.sink:
            # Should this report fail, the listener may not have it, so the next must not refer to it.
            earlier, self._parts = self._parts, {}
            messages = [{"role": each["role"], "content": each["content"]} for each in given["messages"]]
            system = given.get("system_prompt_content") or given.get("system_prompt")
            repeats, new, parts = compare([*messages, system, given.get("tool_specs") or []], earlier)
            digest, stream.stateful = settings_of(model, given)
            # Not through `report`, which would copy the new parts a second time.
            sink(
                {
                    "fact": "request",
                    "id": self.id,
                    "model": plain_data(describe_model(model)),
                    "cycle": self._cycle,
                    "settings": digest,
                    "stateful": stream.stateful,
                    "repeats": repeats,
                    "new": new,
                }
            )
            self._parts = parts
        return stream

    async def observed_stream(self, start: Callable[[], Any], stream: _Stream) -> AsyncIterator[Any]:
        """The chunks, unchanged, of the model call that `start` makes, or else those of a stored reply."""
        try:
            if self.probe.stopped:
                raise asyncio.CancelledError
            # A server that keeps the conversation must hear every turn of it, even one that was asked before.
            answer = None if stream.stateful else await self.replacement({"fact": "request", "id": self.id})
            stored = answer if answer and answer["kind"] == "reply" else None
            stream.reused = stored is not None
            async for chunk in stored_stream(stored) if stored else start():
                self._read(chunk, stream)
                yield chunk
        finally:
            stream.flowing = False

    @guarded
    def _read(self, chunk: Any, stream: _Stream) -> None:
        stream.chunks.append(chunk)
        if "contentBlockDelta" in chunk:
            text = chunk["contentBlockDelta"]["delta"].get("text")
            if text and (sink := self.probe.sink):  # `report` is too slow for every chunk.
                sink({"fact": "text", "id": self.id, "text": plain_data(text)})
        elif "messageStop" in chunk:
            stream.stop_reason = chunk["messageStop"]["stopReason"]
        elif "metadata" in chunk:
            stream.usage = chunk["metadata"].get("usage") or facts.Usage()

    def _replied(self, stop_reason: str, content: Any = None) -> None:
        stream, self._stream = self._stream, None
        if stream:
            if stop_reason != "cancelled":
                self.probe.streaming.pop(self.id, None)
            if content and stop_reason in WHOLE_REPLIES:
                stop_reason, content = _as_streamed(stream, stop_reason, content)
            self.report(
                {
                    "fact": "reply",
                    "id": self.id,
                    "stop_reason": stop_reason,
                    "usage": stream.usage,
                    "content": content,
                    "altered": not is_lossless(content),
                    "reused": stream.reused,
                }
            )

    def _tool_started(self, tool_use: dict[str, Any]) -> None:
        use = tool_use["toolUseId"]
        self.tools[use] = tool_use["name"]
        if use not in self.direct:
            SCOPE.set(Scope(self.probe, self, use))
        self.report(
            {
                "fact": "tool_call",
                "id": self.id,
                "use": use,
                "tool": tool_use["name"],
                "input": tool_use.get("input"),
                "direct": use in self.direct,
            }
        )

    def _tool_finished(self, event: Any) -> None:
        use = event.tool_use["toolUseId"]
        self.tools.pop(use, None)
        ok = event.result.get("status") != "error"
        error = self.errors.pop(use, None) or event.exception
        returned, altered = self._returned.pop(use, ({}, True))
        returned.pop("toolUseId", None)
        self.report(
            {
                "fact": "tool_result",
                "id": self.id,
                "use": use,
                "tool": event.tool_use["name"],
                "ok": ok,
                "content": event.result.get("content", []),
                "returned": returned,
                "altered": altered,
                "traceback": traceback_of(error) if error and error.__traceback__ and not ok else None,
                "reused": isinstance(event.selected_tool, StoredTool),
                "ran_agent": self.direct.get(use, False),
                "refused": getattr(event, "cancel_message", None) is not None,
            }
        )

    async def _before_tool(self, event: Any) -> None:
        if event.agent is not self.subject or isinstance(self, _DirectInvocation):
            await open_session(self, event.agent, direct=True)
        tool = event.selected_tool
        # The tool for a typed reply hands Strands an object, which no stored result holds.
        is_typed_reply = getattr(tool, "tool_type", "") == "structured_output"
        if not (self.probe.reusing and tool) or event.cancel_tool or is_typed_reply:
            return
        answer = await self.replacement(
            {"fact": "tool_call", "id": self.id, "use": event.tool_use["toolUseId"]}
        )
        if answer and answer["kind"] == "refusal":
            event.cancel_tool = answer["reason"]
        elif answer and answer["kind"] == "result":
            event.selected_tool = StoredTool(tool, answer["result"])

    async def _edit_result(self, event: Any) -> None:
        use = event.tool_use["toolUseId"]
        answer = await self.replacement({"fact": "tool_result", "id": self.id, "use": use})
        if answer and answer["kind"] == "text_edits":
            for edit in answer["edits"]:
                event.result = event.result | {"content": [{"text": edit["text"]}]}


def _as_streamed(
    stream: _Stream, stop_reason: str, content: list[dict[str, Any]]
) -> tuple[str, list[dict[str, Any]] | None]:
    """What the agent got may not be this request's reply, and must then not be stored as that.

    Middleware may have rewritten it, and would do so again on reuse. Or the request was the middleware's own,
    such as one to a model that judges the reply.
    """
    streamed = streamed_reply(stream.chunks)
    if streamed is None or say_the_same(streamed, content):
        return stop_reason, content
    is_plain = all(block.keys() <= {"text", "toolUse"} for block in content)
    return stream.stop_reason, streamed if is_plain else None


class _DirectInvocation(AgentInvocation):
    """A direct call outside any agent. It is shown as `NAME.tool`, since the agent's model takes no part."""

    @guarded
    def begin(self, tool_use: dict[str, Any]) -> None:
        subject = describe_agent(self.subject)
        subject.update({"name": f"{subject['name']}.tool", "model": "no model", "description": ""})
        given = plain_data(tool_use.get("input") or {}).items()
        arguments = ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in given)
        self.report(
            {
                "fact": "began",
                "id": self.id,
                "parent": self.parent.id if self.parent else None,
                "task": f"{subject['name']}.{tool_use['name']}({arguments})",
                "subject": subject,
                "tool": None,
                "direct": True,
            }
        )


class DirectCall:
    """A tool that the program calls by itself, as in `agent.tool.pay(amount=5)`.

    Inside an agent's tool or hook, the call is a step of that agent. Anywhere else it is an invocation of its
    own. It is never a parent: an agent that such a tool runs belongs to whatever code made the call.
    """

    def __init__(self, scope: Scope, agent: Any) -> None:
        self.host: AgentInvocation | None = None
        """The invocation that reports it."""
        self.use = ""
        self._scope, self._agent = scope, agent

    def host_of(self, name: str, event: Any) -> AgentInvocation | None:
        """None unless this hook event is about the call."""
        if name not in _TOOL_EVENTS or event.agent is not self._agent:
            return None
        if not self.host:
            self.host, self.use = self._find_host(event.tool_use), event.tool_use["toolUseId"]
            self.host.direct[self.use] = False
        return self.host if event.tool_use.get("toolUseId") == self.use else None

    def note_agent(self) -> None:
        """Its tool runs an agent or a team, so its result is not all that it does."""
        if self.host and self.use in self.host.direct:
            self.host.direct[self.use] = True
        if self._scope.direct:
            self._scope.direct.note_agent()

    def finish(self) -> None:
        if self.host:
            self.host.direct.pop(self.use, None)
            self.host.tools.pop(self.use, None)
        # Whether an error matters is up to the program, as with any other function that it calls.
        if isinstance(self.host, _DirectInvocation):
            end(self.host, "", None)

    def _find_host(self, tool_use: dict[str, Any]) -> AgentInvocation:
        """The agent's own invocation is preferred, since a Swarm credits a direct handoff to that agent."""
        nearest = own = self._scope.invocation
        while own and own.subject is not self._agent:
            own = own.parent
        for each in (own, nearest):
            if isinstance(each, AgentInvocation) and not each.over:
                return each
        running: Invocation | None = nearest if nearest and not nearest.over else None
        host = _DirectInvocation(Scope(self._scope.probe, running), self._agent)
        host.begin(tool_use)
        return host


def observing_direct_calls(original: Any) -> Any:
    """Wraps the `__getattr__` of `agent.tool`, which makes a function for the tool of that name."""

    def __getattr__(self: Any, name: str) -> Any:
        function = original(self, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            scope = current_scope()
            agent = member_at(self, "_agent")
            if not scope or kind_of(agent) != "agent":
                return function(*args, **kwargs)
            direct = DirectCall(scope, agent)
            token = SCOPE.set(scope._replace(direct=direct))
            try:
                return function(*args, **kwargs)
            finally:
                SCOPE.reset(token)
                direct.finish()

        return disguised(function, call)

    return __getattr__
