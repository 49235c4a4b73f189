"""Stand-ins for servers that are compatible with OpenAI, each with the demands of the real one."""

import json
from contextlib import ExitStack

import pytest

from tests.support.model_server import Reply, tokens, usage_of
from tests.support.providers import OpenAIServer, chat_request, sent

THOUGHT = ("Look it ", "up first.")


def refused(message, status=400):
    return Reply(error=(status, message))


def replies_in(request):
    return [message for message in request.body["messages"] if message["role"] == "assistant"]


def delta(finish_reason=None, **fields):
    return sent({"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]})


class RawServer(OpenAIServer):
    """A reply's text is the bytes of its stream."""

    def events(self, request, reply):
        if isinstance(reply.text, bytes):
            yield reply.text
        else:
            yield from super().events(request, reply)


class DeepSeekServer(OpenAIServer):
    def refusal(self, request):
        if "tool_choice" in request.body:
            return refused("Thinking mode does not support this tool_choice")
        for reply in replies_in(request) if request.tools else ():
            thought = reply.get("reasoning_content")
            if thought is None or ("tool_calls" in reply and thought != "".join(THOUGHT)):
                return refused("The `reasoning_content` in the thinking mode must be passed back to the API.")
        return None

    def events(self, request, reply):
        yield from (delta(reasoning_content=piece, content=None) for piece in THOUGHT)
        yield delta(reasoning_content=None)
        yield from super().events(request, reply)


class OpenRouterServer(OpenAIServer):
    TEXT = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    SEALED = {"type": "reasoning.encrypted", "data": "c2VhbGVk", "index": 1}

    def refusal(self, request):
        whole = [self.TEXT | {"text": "".join(THOUGHT), "signature": "c2ln"}, self.SEALED]
        if any(
            "tool_calls" in each and each.get("reasoning_details") != whole for each in replies_in(request)
        ):
            return refused("Invalid `signature` in `thinking` block")
        return None

    def events(self, request, reply):
        for piece in THOUGHT:
            yield delta(reasoning=piece, reasoning_details=[self.TEXT | {"text": piece, "signature": ""}])
        yield delta(reasoning=None, reasoning_details=[self.TEXT | {"signature": "c2ln"}, self.SEALED])
        yield from super().events(request, reply)


class GeminiServer(OpenAIServer):
    """Sends calls whole, with no index, signs the first, and finishes with "stop"."""

    def refusal(self, request):
        for first in (each["tool_calls"][0] for each in replies_in(request) if "tool_calls" in each):
            signature = first.get("extra_content", {}).get("google", {}).get("thought_signature")
            if signature is None:
                return refused("Function call is missing a thought_signature in functionCall parts.")
            if signature not in (f"{request.model} signs {first['id']}", "skip_thought_signature_validator"):
                return refused("Corrupted thought signature.")
        return None

    def events(self, request, reply):
        for number, (name, arguments) in enumerate(reply.tools):
            call = {"id": self.tool_use_id(), "function": {"name": name, "arguments": json.dumps(arguments)}}
            signed = {
                "extra_content": {"google": {"thought_signature": f"{request.model} signs {call['id']}"}}
            }
            yield delta(tool_calls=[call if number else call | signed])
        yield delta("stop", content=reply.text)


class VllmServer(OpenAIServer):
    window = 4096

    def refusal(self, request):
        prompt, limit = tokens(request.body["messages"]), request.body.get("max_tokens", 0)
        most = f"This model's maximum context length is {self.window} tokens"
        if request.body.get("tools") == []:
            return refused("`tools` must not be an empty array.")
        if limit > self.window:
            return refused(f"max_tokens={limit} cannot be greater than max_model_len={self.window}.")
        if prompt > self.window:
            return refused(f"{most}. However, your request has {prompt} input tokens.")
        if prompt + limit > self.window:
            return refused(f"'max_tokens' or 'max_completion_tokens' is too large: {limit}. {most}.")
        return None


class ResponsesServer(OpenAIServer):
    """Has a model that only the Responses API serves."""

    chat_refusal = refused(
        "This model is only supported in v1/responses and not in v1/chat/completions.", 404
    )
    REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk"}

    def parse(self, path, body):
        if path != "/v1/responses":
            return super().parse(path, body)
        messages = [{"role": "system", "content": body.get("instructions")}]
        messages += [self.as_chat(item) for item in body["input"] if item.get("type") != "reasoning"]
        tools = [{"function": tool} for tool in body.get("tools", ())]
        request = chat_request({"model": body["model"], "messages": messages, "tools": tools})
        request.body = body
        return request

    def as_chat(self, item):
        if item.get("type") == "function_call":
            return {"role": "assistant", "tool_calls": [{"id": item["call_id"], "function": item}]}
        if item.get("type") == "function_call_output":
            return {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}
        return item

    def refusal(self, request):
        if "input" not in request.body:
            return self.chat_refusal
        if unknown := {"max_tokens", "max_completion_tokens", "stream_options"} & {*request.body}:
            return refused(f"Unknown parameter: {unknown}")
        items = request.body["input"]
        if any(item.get("type") == "function_call" for item in items) and self.REASONING not in items:
            return refused("A 'function_call' was provided without the item that must precede it.")
        return None

    def events(self, request, reply):
        def event(kind, **fields):
            return f"event: response.{kind}\n".encode() + sent({"type": f"response.{kind}", **fields})

        yield event("created", response={"id": "resp_1"})
        if "reasoning.encrypted_content" in request.body.get("include", ()):
            yield event("output_item.done", item=self.REASONING)
        for piece in reply.pieces:
            yield event("output_text.delta", delta=piece)
            yield None
        if reply.stream_error:
            code, message = reply.stream_error
            yield event("failed", response={"error": {"code": code, "message": message}})
        if reply.breaks_off:
            return
        for name, arguments in reply.tools:
            use = self.tool_use_id()
            item = {"type": "function_call", "id": f"fc_{use}", "call_id": use, "name": name, "arguments": ""}
            yield event("output_item.added", item=item)
            yield event("function_call_arguments.done", item_id=item["id"], arguments=json.dumps(arguments))
        request.usage = usage = usage_of(request, reply)
        counts = {f"{kind}_tokens": usage[f"{kind}Tokens"] for kind in ("input", "output", "total")}
        yield event("completed", response={"usage": counts, "output": []})


@pytest.fixture
def compatible(monkeypatch):
    """Starts one of these, and points the openai provider at it."""
    with ExitStack() as servers:

        def start(kind, script):
            server = servers.enter_context(kind(script))
            for name, value in server.environment().items():
                monkeypatch.setenv(name, value)
            return server

        yield start
