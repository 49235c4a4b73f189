"""Forces a tool call out of Ollama, which has no `tool_choice` but can hold a reply to a JSON schema."""

import json
import uuid
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import Any

from strands.types.streaming import StreamEvent
from strands.types.tools import ToolSpec


def schema_for(tools: list[ToolSpec]) -> dict[str, Any]:
    """The arguments of a lone tool, or else a tool's name and its arguments."""
    if len(tools) == 1:
        return _arguments(tools[0])
    calls = ({"name": {"const": tool["name"]}, "arguments": _arguments(tool)} for tool in tools)
    return {"anyOf": [{"type": "object", "properties": call, "required": list(call)} for call in calls]}


def _arguments(tool: ToolSpec) -> dict[str, Any]:
    """Without optional objects of any shape, such as a handoff's context, which a small model never ends."""
    schema = tool["inputSchema"]["json"]
    fields = {
        name: field
        for name, field in schema.get("properties", {}).items()
        if name in schema.get("required", ()) or '"object"' not in json.dumps(field) or "properties" in field
    }
    return {**schema, "properties": fields}


async def as_tool_call(
    events: AsyncGenerator[StreamEvent, None], tools: list[ToolSpec]
) -> AsyncGenerator[StreamEvent, None]:
    """Holds the text back until it is whole. Some models' templates have Ollama read the call itself."""
    text = ""
    async with aclosing(events):
        async for event in events:
            if "contentBlockDelta" in event and "text" in (delta := event["contentBlockDelta"]["delta"]):
                text += delta["text"]
            elif "messageStop" in event:
                for each in _ending(text, tools, event):
                    yield each
            else:
                yield event


def _ending(text: str, tools: list[ToolSpec], stop: StreamEvent) -> Iterator[StreamEvent]:
    call = _call_in(text, tools) if stop["messageStop"]["stopReason"] == "end_turn" else None
    if call:
        use_id = f"tooluse_{uuid.uuid4().hex[:24]}"
        yield {"contentBlockStart": {"start": {"toolUse": {"name": call[0], "toolUseId": use_id}}}}
        yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(call[1])}}}}
    elif text:
        yield {"contentBlockDelta": {"delta": {"text": text}}}
    yield {"contentBlockStop": {}}
    yield {"messageStop": {"stopReason": "tool_use"}} if call else stop


def _call_in(text: str, tools: list[ToolSpec]) -> tuple[str, Any] | None:
    try:
        said = json.loads(text)
    except (ValueError, RecursionError):
        return None
    match said:
        case {"name": str(name), "arguments": dict(arguments)}:
            return name, arguments
        case dict() if len(tools) == 1:
            return tools[0]["name"], said
    return None
