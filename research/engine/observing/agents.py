"""Reports one agent's visits, model calls and tool calls."""

import json
from collections.abc import AsyncGenerator, Callable
from typing import Any

from strands import Agent
from strands.hooks import (
    AfterInvocationEvent,
    AfterModelCallEvent,
    AfterToolCallEvent,
    BeforeInvocationEvent,
    BeforeToolCallEvent,
)
from strands.middleware import InvokeModelContext, ModelStopReason, TypedEvent
from strands.models import Model

from research.config import limits
from research.models.prices import cost
from research.probe.models import describe_model
from research.probe.plain import plain_data
from research.run import events as ev
from research.run.journal import Journal


class Seat:
    """One agent's place in one run."""

    def __init__(self, name: str, agent: Agent, journal: Journal) -> None:
        self.name = name
        self.agent = agent
        self.on_arrival: Callable[[Any], None] | None = None
        self.requests: list[ev.Handoff] = []
        """The handoffs that Strands accepted from it in this visit."""
        self.cycle: str | None = None
        self.tool_sources: dict[str, tuple[int, ...]] = {}
        self.cut_off = False
        """Its last model call was abandoned while the reply was still coming."""
        self.said: str | None = None
        """The result of its last invocation. None until it has one."""
        self._journal = journal

    @property
    def visiting(self) -> bool:
        visit = self._journal.state.latest.get(self.name)
        return visit is not None and visit.ended is None

    def before_invocation(self, event: BeforeInvocationEvent) -> None:
        self.said = None
        if self.visiting:
            return
        if self.on_arrival:
            self.on_arrival(event.messages[-1]["content"] if event.messages else [])
        self._enter()

    def after_invocation(self, event: AfterInvocationEvent) -> None:
        if event.result is None:
            self.leave("stopped" if self.cut_off else "failed")
        elif event.resume is None:
            self.said = str(event.result).strip()
            self.leave("done")

    async def model_call(self, context: InvokeModelContext, proceed: Any) -> AsyncGenerator[TypedEvent, None]:
        journal = self._journal
        if not self.visiting:
            self._enter()
        self.cycle = str(context.invocation_state.get("event_loop_cycle_id") or "") or None
        messages = [{"role": message["role"], "content": message["content"]} for message in context.messages]
        journal.model_started(
            self.name,
            describe_model(context.model)["id"],
            context.system_prompt,
            messages,
            context.tool_specs,
        )
        self.cut_off = True
        try:
            async for event in proceed(context):
                if isinstance(event, ModelStopReason):
                    reason, reply, usage, _ = event["stop"]
                    self.cut_off = reason == "cancelled"
                    journal.model_finished(self.name, reason, _usage(context.model, usage), reply["content"])
                elif isinstance(event.get("data"), str):
                    journal.text(self.name, event["data"])
                yield event
        except Exception:
            if self.cut_off:
                self.cut_off = False
                journal.model_finished(self.name, "error", ev.Usage())
            raise

    def after_model_call(self, event: AfterModelCallEvent) -> None:
        if event.retry and self.name not in self._journal.state.retries:
            cause = type(event.exception).__name__ if event.exception else "a hook asked for it"
            self._journal.emit(ev.Retrying(self.name, cause))

    def before_tool_call(self, event: BeforeToolCallEvent) -> None:
        use = event.tool_use
        self._journal.emit(ev.ToolStarted(self.name, use["name"], use.get("input"), use["toolUseId"]))

    def after_tool_call(self, event: AfterToolCallEvent) -> None:
        use, ok = event.tool_use, event.result.get("status") != "error"
        result = result_text(event.result)
        if ok and use["name"] == ev.HANDOFF_TOOL and isinstance(use["input"], dict):
            given = use["input"]
            target, message, context = given.get("agent_name"), given.get("message"), given.get("context")
            self.requests.append(
                ev.Handoff(
                    self.name, str(target), str(message), context or {}, "model", self.cycle, use["toolUseId"]
                )
            )
            result = ""  # It only repeats the message.
        sources = self.tool_sources.pop(use["toolUseId"], ())
        self._journal.emit(ev.ToolFinished(self.name, use["name"], result, use["toolUseId"], ok, sources))

    def _enter(self) -> None:
        self.requests = []
        start_visit(self._journal, self.name)

    def leave(self, outcome: Any) -> None:
        if self.visiting:
            visit = self._journal.state.latest[self.name]
            self._journal.emit(ev.AgentFinished(self.name, visit.number, outcome))


def start_visit(journal: Journal, name: str) -> None:
    last = journal.state.latest.get(name)
    journal.emit(ev.AgentStarted(name, last.number + 1 if last else 1))


def task_text(task: Any) -> str:
    """Strands takes a text, content blocks or whole messages."""
    if isinstance(task, list):
        return "\n".join(filter(None, map(task_text, task)))
    if isinstance(task, dict):
        return task_text(task.get("text") or task.get("content"))
    return task if isinstance(task, str) else ""


def refusal_by_hook(name: str, cancel: bool | str) -> str:
    return f"A hook cancelled {name} before it ran{f': {cancel}' if isinstance(cancel, str) else '.'}"


def result_text(result: Any) -> str:
    parts = [
        block["text"]
        if "text" in block
        else json.dumps(plain_data(block.get("json", block)), ensure_ascii=False)
        for block in result.get("content", [])
    ]
    text = "\n".join(map(str, parts))
    if (extra := len(text) - limits.TOOL_RESULT_CHARACTERS) > 0:
        return f"{text[: limits.TOOL_RESULT_CHARACTERS]}\n[{extra:,} more characters are not recorded]"
    return text


def _usage(model: Model, reported: Any) -> ev.Usage:
    given, written = reported.get("inputTokens") or 0, reported.get("outputTokens") or 0
    read, stored = reported.get("cacheReadInputTokens") or 0, reported.get("cacheWriteInputTokens") or 0
    # OpenAI counts cached tokens inside the input. Bedrock and Anthropic count them beside it.
    if given + written != reported.get("totalTokens") or given < read + stored:
        given += read + stored
    return ev.Usage(given, written, cost(describe_model(model), given, written, read, stored), read, stored)
