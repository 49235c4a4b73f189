"""One call to Chat Completions, with what Strands would lose of another server's reply."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

from openai.types.chat import ChatCompletionChunk
from strands.models.openai import OpenAIModel
from strands.types.content import Message, Messages
from strands.types.streaming import StreamEvent

from research.models.failures import StreamCutError

Json = dict[str, Any]
Send = Callable[[Json], Awaitable[Any]]
"""Takes a request, and returns the client's stream."""

REASONING_TAG = "openai"
"""Strands gives a block's `providerData` only to a model that names its tag."""
_SIGNATURES = ("extra_content", "thought_signature", "provider_specific_fields")


class ChatCall(OpenAIModel):
    """Keeps the reply's reasoning fields in a block of the message, which survives a copy and a fork."""

    def __init__(self, send: Send, model_id: str, params: Json) -> None:
        client = SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=self._create)))
        super().__init__(client, model_id=model_id, params=params)
        self._send = send
        self._fields: Json = {}
        self._calls: list[Json] = []

    async def stream(self, *args: Any, **kwargs: Any) -> AsyncGenerator[StreamEvent, None]:
        async for event in super().stream(*args, **kwargs):
            if "messageStop" in event:
                for each in self._kept_block():
                    yield each
            yield event

    def format_request(self, messages: Messages, *args: Any, **kwargs: Any) -> Json:
        request = super().format_request([], *args, **kwargs)
        request["messages"] += [each for message in messages for each in self._formatted(message)]
        if not request["tools"]:  # vLLM refuses an empty list.
            del request["tools"]
            request.pop("tool_choice", None)
        return request

    def _formatted(self, message: Message) -> list[Json]:
        said = [block for block in message["content"] if "reasoningContent" not in block]
        formatted = self.format_request_messages([{"role": message["role"], "content": said}])
        for block in message["content"]:
            held: Any = block.get("reasoningContent", {}).get("providerData")
            if formatted and held and held["modelId"] == self.config["model_id"] and "chat" in held["data"]:
                formatted[0] |= held["data"]["chat"]
                for call in formatted[0].get("tool_calls", ()):
                    call |= held["data"]["calls"].get(call["id"], {})
        return formatted

    def _kept_block(self) -> list[Any]:
        calls = {call["id"]: call["fields"] for call in self._calls if call["fields"]}
        if not (self._fields or calls):
            return []
        data = {"chat": self._fields, "calls": calls}
        held = {"provider": REASONING_TAG, "modelId": self.config["model_id"], "data": data}
        return [
            {"contentBlockStart": {"start": {}}},
            {"contentBlockDelta": {"delta": {"reasoningContent": {"providerData": held}}}},
            {"contentBlockStop": {}},
        ]

    async def _create(self, **request: Any) -> AsyncIterator[Any]:
        return self._mended(await self._send(request))

    async def _mended(self, chunks: AsyncIterator[Any]) -> AsyncIterator[Any]:
        """Text passes at once. Whole tool calls, the finish and the usage come in one last chunk."""
        finish = usage = None
        async for chunk in chunks:
            usage = chunk.usage or usage
            for choice in chunk.choices or ():
                finish, choice.finish_reason = choice.finish_reason or finish, None
                if delta := choice.delta:
                    _gather(self._fields, delta.model_extra or {})
                    for piece in delta.tool_calls or ():
                        _add_piece(self._calls, piece.to_dict(warnings=False))
                    delta.tool_calls = None
                    yield chunk
        if finish in (None, "error"):  # Strands would take half a reply for a whole one.
            raise StreamCutError
        calls = _numbered(self._calls)
        last: Any = {"delta": {"tool_calls": calls}, "finish_reason": finish}
        yield ChatCompletionChunk.construct(choices=[last], usage=usage)


def is_reasoning(field: str) -> bool:
    return field.startswith("reasoning") or field in _SIGNATURES


def _gather(fields: Json, delta: Json) -> None:
    for name, value in delta.items():
        if value is None or not is_reasoning(name):
            continue
        if isinstance(value, list):
            for detail in value:
                _add_detail(fields.setdefault(name, []), detail)
        elif isinstance(value, str) and name not in _SIGNATURES:
            fields[name] = fields.get(name, "") + value
        else:
            fields[name] = value


def _add_detail(details: list[Json], piece: Json) -> None:
    """OpenRouter streams a text in pieces and then its signature, which holds only for the whole text."""
    last = details[-1] if details else {}
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    if key and all(last.get(name) == piece.get(name) for name in ("type", "index")):
        text = (last.get(key) or "") + (piece.get(key) or "")
        last |= {name: value for name, value in piece.items() if value} | {key: text}
    else:
        details.append(piece)


def _add_piece(calls: list[Json], piece: Json) -> None:
    """Strands tells calls apart by `index` alone, which some servers leave out or never raise."""
    function = piece.get("function") or {}
    index, use_id, name = piece.get("index"), piece.get("id"), function.get("name")
    arguments = function.get("arguments") or ""
    arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
    near = [call for call in reversed(calls) if index in (None, call["index"])]
    call = next((call for call in near if use_id and call["id"] == use_id), near[0] if near else None)
    if not call or (name and call["name"] and _begins_another(call, use_id, name, arguments)):
        calls.append(call := {"index": index, "id": None, "name": None, "arguments": "", "fields": {}})
    call |= {"id": call["id"] or use_id, "name": call["name"] or name}
    call["arguments"] += arguments
    _gather(call["fields"], piece)


def _begins_another(call: Json, use_id: str | None, name: str, arguments: str) -> bool:
    """A name alone does not say so, since some servers repeat it with every piece."""
    if name != call["name"] or (use_id and use_id != call["id"]):
        return True
    if not call["arguments"][-100:].rstrip().endswith("}"):
        return False  # Parsing all of it again for each piece would take quadratic time.
    try:
        json.loads(call["arguments"])
    except ValueError:
        return False
    return bool(arguments or not use_id)


def _numbered(calls: list[Json]) -> list[Json]:
    """Gives each call an id of its own too, since Strands drops one that has none."""
    for number, call in enumerate(calls):
        if not call["id"] or any(call["id"] == earlier["id"] for earlier in calls[:number]):
            call["id"] = f"call_{uuid4().hex[:24]}"
    return [
        {"index": number, "id": call["id"], "function": {key: call[key] for key in ("name", "arguments")}}
        for number, call in enumerate(calls)
    ]
