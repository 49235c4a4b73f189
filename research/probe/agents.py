"""Reports an agent's model calls and tool calls."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from .exceptions import traceback_of
from .models import describe_model
from .plain import plain_data
from .repeats import compare
from .reuse import WHOLE_REPLIES, StoredTool, say_the_same, stored_stream, streamed_reply
from .scope import SCOPE, Fact, Invocation, Scope, guarded
from .settings import settings_of


@dataclass
class _Stream:
    flowing: bool = True
    reused: bool = False
    stop_reason: str = "error"
    usage: Fact = field(default_factory=dict)
    stateful: bool = False
    chunks: list[Fact] = field(default_factory=list)


class AgentInvocation(Invocation):
    def __init__(self, scope: Scope, subject: Any) -> None:
        super().__init__(scope, subject)
        self.tools: dict[str, str] = {}
        """The names of the tools that are running, by tool use."""
        self.direct: dict[str, bool] = {}
        """The tool uses that the program made by itself, and whether each has run an agent."""
        self.errors: dict[str, BaseException] = {}
        self._returned: dict[str, Fact] = {}
        self.awaits_model = False
        """At any other time a model is called for something else, such as a summary of the history."""
        self._cycle: str | None = None
        self._stream: _Stream | None = None
        self._parts: dict[bytes, int] = {}
        """Those of its last request."""

    @guarded
    def before_hooks(self, name: str, event: Any) -> None:
        if name == "AfterModelCallEvent":
            self.awaits_model, said = False, event.stop_response
            self._replied(*((said.stop_reason, said.message["content"]) if said else ("error",)))
        elif name == "AfterToolCallEvent":
            if event.tool_use["toolUseId"] not in self.direct:
                SCOPE.set(Scope(self.probe, self))
            self._returned[event.tool_use["toolUseId"]] = plain_data(event.result)

    @guarded
    def after_hooks(self, name: str, event: Any) -> Awaitable[None] | None:
        if name == "BeforeModelCallEvent":
            self.awaits_model = True
            self._cycle = str(getattr(event, "invocation_state", {}).get("event_loop_cycle_id") or "") or None
        elif name == "AfterModelCallEvent" and getattr(event, "retry", False):
            self.report("retry", error=event.exception and type(event.exception).__name__)
        elif name == "BeforeToolCallEvent":
            use, tool = event.tool_use["toolUseId"], event.tool_use["name"]
            self.tools[use] = tool
            if not (direct := use in self.direct):
                SCOPE.set(Scope(self.probe, self, use))
            self.report("tool_call", use=use, tool=tool, input=event.tool_use.get("input"), direct=direct)
            return self._reuse_tool(event) if self.probe.reusing else None
        elif name == "AfterToolCallEvent":
            self._tool_finished(event)
            return self._edit_result(event) if self.probe.reusing else None
        return None

    def closing(self, result: Any) -> Fact:
        self._parts = {}  # A thread or task that it started may keep the invocation alive.
        if self._stream and result is not None:
            self._replied(self._stream.stop_reason)
        asked = [
            {"name": each.name, "reason": each.reason} for each in getattr(result, "interrupts", None) or ()
        ]
        return super().closing(result) | {"stop_reason": getattr(result, "stop_reason", None), "asked": asked}

    @guarded
    def request(self, model: Any, given: Fact) -> _Stream | None:
        """None for a call that one model passes on to another, or to its base class."""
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
            fact = self.fact("request", model=describe_model(model), cycle=self._cycle, settings=digest)
            sink(fact | {"stateful": stream.stateful, "repeats": repeats, "new": new})
            self._parts = parts
        return stream

    async def passing_on(self, start: Callable[[], Any], stream: _Stream) -> AsyncIterator[Any]:
        try:
            if self.probe.stopped:
                raise asyncio.CancelledError
            # A server that keeps the conversation must hear every turn of it, even one that was asked before.
            stored = None if stream.stateful else await self.replacement("request")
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
            if text := chunk["contentBlockDelta"]["delta"].get("text"):
                self.report("text", text=text)
        elif "messageStop" in chunk:
            stream.stop_reason = chunk["messageStop"]["stopReason"]
        elif "metadata" in chunk:
            stream.usage = chunk["metadata"].get("usage") or {}

    def _replied(self, stop_reason: str, content: Any = None) -> None:
        stream, self._stream = self._stream, None
        if stream:
            if stop_reason != "cancelled":
                self.probe.streaming.pop(self.id, None)
            if content and stop_reason in WHOLE_REPLIES:
                stop_reason, content = _as_streamed(stream, stop_reason, content)
            self.report(
                "reply", stop_reason=stop_reason, usage=stream.usage, content=content, reused=stream.reused
            )

    def _tool_finished(self, event: Any) -> None:
        use, result = event.tool_use["toolUseId"], event.result
        self.tools.pop(use, None)
        ok, error = result.get("status") != "error", self.errors.pop(use, None) or event.exception
        self.report(
            "tool_result",
            use=use,
            tool=event.tool_use["name"],
            ok=ok,
            content=result.get("content", []),
            returned={key: value for key, value in self._returned.pop(use, {}).items() if key != "toolUseId"},
            traceback=traceback_of(error) if error and error.__traceback__ and not ok else None,
            reused=isinstance(event.selected_tool, StoredTool),
            ran_agent=self.direct.get(use, False),
        )

    async def _reuse_tool(self, event: Any) -> None:
        """The tool for a typed reply hands Strands an object, which no stored result holds."""
        tool = event.selected_tool
        runs = tool and not event.cancel_tool and getattr(tool, "tool_type", "") != "structured_output"
        answer = await self.replacement("tool_call", use=event.tool_use["toolUseId"]) if runs else None
        if answer and "refused" in answer:
            event.cancel_tool = answer["refused"]
        elif answer:
            event.selected_tool = StoredTool(tool, answer)

    async def _edit_result(self, event: Any) -> None:
        answer = await self.replacement("tool_result", use=event.tool_use["toolUseId"])
        for _, message in (answer or {}).get("edits", ()):
            event.result = event.result | {"content": [{"text": message}]}


def _as_streamed(stream: _Stream, stop_reason: str, content: list[Fact]) -> tuple[str, list[Fact] | None]:
    """What the agent got may not be this request's reply, and must then not be stored as that.

    Middleware may have rewritten it, and would do so again on reuse. Or the request was the middleware's own,
    such as one to a model that judges the reply.
    """
    streamed = streamed_reply(stream.chunks)
    if streamed is None or say_the_same(streamed, content):
        return stop_reason, content
    is_plain = all(block.keys() <= {"text", "toolUse"} for block in content)
    return stream.stop_reason, streamed if is_plain else None
