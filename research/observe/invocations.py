"""What is known of each invocation that the probe reported, and of the visits that it made."""

from dataclasses import dataclass, field
from typing import Any

from msgspec import UNSET

from research.config import limits
from research.observe.shapes import first_name
from research.probe.scope import Fact
from research.run.events import HANDOFF_TOOL, Packed
from research.run.records import Visit
from research.text import secrets
from research.text.display import as_json

_NOT_RECORDED = "[{:,} more characters are not recorded]"


@dataclass(eq=False)
class InvocationRecord:
    """An agent's invocation is one visit, and one more each time that an agent it called returns to it."""

    subject: Fact
    parent: "InvocationRecord | None"
    node: str | None = None
    """Which node of the parent it is, for a team's member."""
    tool: str | None = None
    """The parent's tool use that ran it."""
    direct: bool = False
    """It is no turn of an agent, but one of its tools that the program called by itself."""
    nodes: dict[str, "InvocationRecord"] = field(default_factory=dict)
    """The last invocation of each of a team's nodes."""
    visits: list[Visit] = field(default_factory=list)
    """Its own, or those of its members."""
    model: Fact | None = None
    request: list[Packed] = field(default_factory=list)
    """The parts of its last one, which the next may repeat."""
    ended: Fact = field(default_factory=dict)

    @property
    def is_team(self) -> bool:
        return "nodes" in self.subject

    @property
    def completed(self) -> bool:
        return self.ended.get("status") == "completed"

    @property
    def last_name(self) -> str:
        return self.visits[-1].agent if self.visits else first_name(self.subject)

    @property
    def last_visit(self) -> Visit | None:
        return self.visits[-1] if self.visits else None

    @property
    def prose(self) -> str:
        return self.visits[-1].prose if self.visits else ""

    @property
    def caller(self) -> "InvocationRecord | None":
        """The agent in whose tool or hook it runs, however many teams lie between."""
        return self.parent.caller if self.parent and self.parent.is_team else self.parent

    def name_of(self, node: str) -> str:
        return first_name(self.subject["nodes"][node])

    def add_visit(self, visit: Visit) -> None:
        self.visits.append(visit)
        if self.parent and self.node is not None:
            self.parent.add_visit(visit)


def result_text(content: list[Fact]) -> str:
    """A tool's result, cut at the limit."""
    text = "\n".join(str(b["text"]) if "text" in b else as_json(b.get("json", b)) for b in content)
    if len(text) <= limits.TOOL_RESULT_CHARACTERS:
        return text
    kept, _ = secrets.split_unfinished(text[: limits.TOOL_RESULT_CHARACTERS])
    return f"{kept}\n{_NOT_RECORDED.format(len(text) - len(kept))}"


def plain_result(ok: bool, text: str) -> Fact:
    return {"status": "success" if ok else "error", "content": [{"text": text}]}


def returned_if_more(fact: Fact, result: str) -> Any:
    """What a tool returned, if its result as text would not give that back."""
    returned = fact["returned"]
    if fact["tool"] == HANDOFF_TOOL or returned == plain_result(fact["ok"], result):
        return UNSET
    too_long = len(text := as_json(returned)) > limits.TOOL_RESULT_CHARACTERS
    return plain_result(fact["ok"], _NOT_RECORDED.format(len(text))) if too_long else returned


def interrupt_text(name: str, reason: Any) -> str:
    return name if reason is None else f"{name}: {reason if isinstance(reason, str) else as_json(reason)}"
