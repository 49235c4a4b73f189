"""What an agent has been told, and what it has done since, read from its messages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from strands.types.content import Messages

from research.sources import prompt_blocks

_TODAY = re.compile(r"\AToday's date: (\d{4}-\d\d-\d\d)$", re.M)


@dataclass(frozen=True)
class ToolOutput:
    tool: str
    text: str
    failed: bool


@dataclass(frozen=True)
class Transcript:
    prompt: str
    earlier_questions: tuple[str, ...]
    results: tuple[ToolOutput, ...]
    """In the order of their calls."""

    @property
    def question(self) -> str:
        return _question_in(self.prompt)

    @property
    def query(self) -> str:
        queries = prompt_blocks.read("query", self.prompt)
        return queries[0].text if queries else self.question

    @property
    def today(self) -> date:
        found = _TODAY.search(self.prompt)
        return date.fromisoformat(found[1]) if found else date.today()

    def called(self, tool: str) -> bool:
        return any(result.tool == tool for result in self.results)


def read_transcript(messages: Messages) -> Transcript:
    """It starts at the last question. A later message with none, a reminder say, is part of it."""
    said = ((place, _joined(m["content"])) for place, m in enumerate(messages) if m["role"] == "user")
    prompts = [(place, text) for place, text in said if text]
    asked = [(place, text) for place, text in prompts if prompt_blocks.read("question", text)] or prompts
    start, prompt = asked[-1] if asked else (0, "")
    blocks = [block for message in messages[start:] for block in message["content"]]
    tools = {use["toolUseId"]: use["name"] for block in blocks if (use := block.get("toolUse"))}
    done = {result["toolUseId"]: result for block in blocks if (result := block.get("toolResult"))}
    results = [
        ToolOutput(tool, _joined(result["content"], "\n"), result["status"] == "error")
        for use_id, tool in tools.items()
        if (result := done.get(use_id))
    ]
    return Transcript(prompt, tuple(_question_in(text) for _, text in asked[:-1]), tuple(results))


def _joined(blocks: Sequence[Any], separator: str = "\n\n") -> str:
    return separator.join(block["text"] for block in blocks if "text" in block)


def _question_in(text: str) -> str:
    """The last, because a stopped question leaves two in one message."""
    questions = prompt_blocks.read("question", text)
    return questions[-1].text if questions else text
