"""The parts of a run's state: visits, the calls in them, handoffs and sources."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from research.run.events import (
    HANDOFF_TOOL,
    Finding,
    Handoff,
    ModelFinished,
    ModelStarted,
    Packed,
    Retrying,
    Review,
    ToolFinished,
    ToolStarted,
    Usage,
)


@dataclass
class ModelCall:
    started: ModelStarted | None
    """None for text that came with no record of its call."""
    messages: tuple[Packed, ...] = ()
    chunks: list[str] = field(default_factory=list)
    finished: ModelFinished | None = None

    @property
    def text(self) -> str:
        return "".join(self.chunks)


@dataclass
class ToolCall:
    started: ToolStarted
    cycle: str | None = None
    finished: ToolFinished | None = None

    @property
    def is_handoff(self) -> bool:
        return self.started.tool == HANDOFF_TOOL

    @property
    def succeeded(self) -> bool:
        return self.finished is not None and self.finished.ok

    @property
    def arguments(self) -> dict[str, Any]:
        return self.started.input if isinstance(self.started.input, dict) else {}


@dataclass
class Visit:
    id: int
    parent_id: int | None
    agent: str
    number: int
    seq: int
    started: float
    ended: float | None = None
    outcome: str = "running"
    steps: list[ModelCall | ToolCall] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    review: Review | None = None
    new_sources: int = 0
    arrivals: list["Hop"] = field(default_factory=list, compare=False, repr=False)
    """The handoffs that led to it."""
    last_call: ModelCall | None = None
    retry: Retrying | None = None
    """Set while it waits to call its model again."""

    @property
    def cycle(self) -> str | None:
        return (self.last_call and self.last_call.started and self.last_call.started.cycle) or None

    @property
    def handoff_requests(self) -> list[Handoff]:
        """Those that Strands accepted. It runs only the last."""
        return [
            Handoff(
                self.agent,
                str(call.arguments.get("agent_name")),
                str(call.arguments.get("message")),
                call.arguments.get("context") or {},
                cycle=call.cycle,
                tool_use_id=call.started.tool_use_id,
                visit_id=self.id,
            )
            for call in self.tools
            if call.is_handoff and call.succeeded
        ]

    @property
    def calls(self) -> list[ModelCall]:
        return [step for step in self.steps if isinstance(step, ModelCall)]

    @property
    def tools(self) -> list[ToolCall]:
        return [step for step in self.steps if isinstance(step, ToolCall)]

    @property
    def prose(self) -> str:
        return "\n\n".join(text for call in self.calls if (text := call.text.strip()))

    def awaiting(self, tool_use_id: str) -> ToolCall | None:
        """The tool call with this id that has no result yet."""
        calls = (step for step in reversed(self.steps) if isinstance(step, ToolCall) and not step.finished)
        return next((call for call in calls if call.started.tool_use_id == tool_use_id), None)

    def seconds(self, now: float) -> float:
        return max(0.0, (now if self.ended is None else self.ended) - self.started)


@dataclass
class Hop:
    """A handoff with the visits on either side of it."""

    number: int
    handoff: Handoff
    sender: Visit | None
    receiver: Visit | None = None
    findings: list[Finding] = field(default_factory=list)

    @cached_property
    def context_size(self) -> int:
        """In characters of JSON."""
        return len(json.dumps(self.handoff.context, ensure_ascii=False)) if self.handoff.context else 0

    @property
    def first_call(self) -> ModelCall | None:
        return next(iter(self.receiver.calls), None) if self.receiver else None


@dataclass
class Source:
    id: int
    title: str
    url: str | None
    published: str | None
    passages: list[str]
    found_by: str | None = None

    @property
    def text(self) -> str:
        return "\n\n".join(self.passages)


@dataclass(frozen=True)
class Request:
    """What a model was given."""

    model: str
    system: Any
    messages: list[Any]
    tools: list[Any]
