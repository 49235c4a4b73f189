"""Gives Strands what the listener has put in place of a model's reply, a tool's result or a task."""

import json
from collections.abc import AsyncIterator
from typing import Any

from .scope import Fact

WHOLE_REPLIES = ("end_turn", "tool_use", "stop_sequence")
"""The stop reasons of the replies that can be reused."""
_NO_USAGE = {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0}


async def stored_stream(reply: Fact) -> AsyncIterator[Fact]:
    """The chunks from which Strands builds this reply again."""
    yield {"messageStart": {"role": "assistant"}}
    for block in reply["content"]:
        use = dict(block.get("toolUse", {}))
        deltas = [{"toolUse": {"input": json.dumps(use.pop("input"))}}] if use else _deltas(block)
        yield {"contentBlockStart": {"start": {"toolUse": use} if use else {}}}
        for delta in deltas:
            yield {"contentBlockDelta": {"delta": delta}}
        yield {"contentBlockStop": {}}
    yield {"messageStop": {"stopReason": reply["stop_reason"]}}
    yield {"metadata": {"usage": dict(_NO_USAGE), "metrics": {"latencyMs": 0}}}


def _deltas(block: Fact) -> list[Fact]:
    if reasoning := dict(block.get("reasoningContent", {})):
        parts = reasoning.pop("reasoningText", {}) | reasoning
        return [{"reasoningContent": {name: value}} for name, value in parts.items()]
    if cited := block.get("citationsContent"):
        return [*cited["content"], *({"citation": each} for each in cited["citations"])]
    return [block]


def streamed_reply(chunks: list[Fact]) -> list[Fact] | None:
    """The texts and tool uses in a model's chunks. None if they are not in the usual form."""
    blocks: list[Fact] = []
    inputs: dict[int, list[str]] = {}
    for chunk in chunks:
        delta = chunk.get("contentBlockDelta", {}).get("delta", {})
        if use := (chunk.get("contentBlockStart", {}).get("start") or {}).get("toolUse"):
            inputs[len(blocks)] = []
            blocks.append({"toolUse": dict(use)})
        elif "redactContent" in chunk or ("toolUse" in delta and (not inputs or "name" in delta["toolUse"])):
            return None
        elif "toolUse" in delta:
            inputs[max(inputs)].append(delta["toolUse"].get("input", ""))
        elif text := delta.get("text"):
            if not (blocks and "text" in blocks[-1]):
                blocks.append({"text": ""})
            blocks[-1]["text"] += text
    try:
        for at, parts in inputs.items():
            blocks[at]["toolUse"]["input"] = json.loads("".join(parts) or "{}")
    except ValueError:
        return None
    return blocks


def say_the_same(first: list[Fact], second: list[Fact]) -> bool:
    """Whether two replies have the same words and tool inputs, however these are cut into blocks."""

    def gist(blocks: list[Fact]) -> object:
        parts = (
            each for block in blocks for each in block.get("citationsContent", {}).get("content", [block])
        )
        text = "".join(each.get("text", "") for each in parts)
        return "".join(text.split()), [
            block["toolUse"].get("input") for block in blocks if "toolUse" in block
        ]

    return gist(first) == gist(second)


class StoredTool:
    """Looks like the real tool, and returns a stored result."""

    def __init__(self, tool: Any, result: Fact) -> None:
        self._tool, self._result = tool, result

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tool, name)

    async def stream(self, tool_use: Fact, *args: Any, **kwargs: Any) -> AsyncIterator[Fact]:
        yield {"toolUseId": tool_use["toolUseId"]} | self._result


def edited_task(subject: Any, task: Any, source: str | None, message: str) -> Any:
    """With a `source`, only what that node of a Graph passed on is replaced."""
    if source:
        texts = [str(block.get("text", "")) for block in task]
        start = end = texts.index(f"\nFrom {source}:") + 1
        while end < len(texts) and texts[end].startswith("  - "):
            end += 1
        return [*task[:start], {"text": f"  - Agent: {message}\n"}, *task[end:]]
    if task is None:  # Its question is already among its messages.
        last = subject.messages[-1]
        last["content"] = edited_task(subject, last["content"], source, message)
        return None
    if isinstance(task, str) or any("role" in block for block in task):
        return message
    return [{"text": message}, *(block for block in task if "text" not in block)]
