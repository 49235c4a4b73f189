"""Loopback stand-ins for Anthropic, OpenAI and Ollama. They take the scripts of `BedrockServer`.

A reply's `error` is an HTTP status and a message here. Its `usage` keeps Bedrock's keys.
"""

import json
from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.support.bedrock import BedrockServer
from tests.support.model_server import ModelServer, Request, texts_of, usage_of

KEY = "stand-in-api-key"


class AnthropicServer(ModelServer):
    ERRORS = {
        400: "invalid_request_error",
        401: "authentication_error",
        403: "permission_error",
        404: "not_found_error",
        429: "rate_limit_error",
        500: "api_error",
        529: "overloaded_error",
    }

    def environment(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def parse(self, path, body):
        if path.partition("?")[0] != "/v1/messages":
            return None
        messages = [{**m, "content": list(map(self.block, m["content"]))} for m in body["messages"]]
        system = body.get("system", "")
        system = system if isinstance(system, str) else "\n".join(texts_of(system))
        return Request(
            body["model"], body, messages, system, [tool["name"] for tool in body.get("tools", [])]
        )

    def block(self, block):
        if block["type"] == "tool_use":
            return tool_use(block["id"], block["name"], block["input"])
        if block["type"] == "tool_result":
            return {"toolResult": {"toolUseId": block["tool_use_id"], "content": block["content"]}}
        return {"text": block["text"]}

    def error(self, status, message):
        return status, {}, {"type": "error", "error": {"type": self.ERRORS[status], "message": message}}

    def events(self, request, reply):
        def event(kind, **fields):
            return f"event: {kind}\n".encode() + sent({"type": kind, **fields})

        usage = usage_of(request, reply)
        prompt = {
            "input_tokens": usage["inputTokens"],
            "cache_read_input_tokens": usage.get("cacheReadInputTokens", 0),
            "cache_creation_input_tokens": usage.get("cacheWriteInputTokens", 0),
            "output_tokens": 1,
        }
        if (hour := reply.hour_tokens) is not None:
            rest = prompt["cache_creation_input_tokens"] - hour
            prompt["cache_creation"] = {"ephemeral_1h_input_tokens": hour, "ephemeral_5m_input_tokens": rest}
        message = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": [],
        }
        yield event("message_start", message={**message, "usage": prompt})
        if reply.text:
            yield event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        for piece in reply.pieces:
            yield event("content_block_delta", index=0, delta={"type": "text_delta", "text": piece})
            yield None
        if reply.stream_error:
            yield event("error", error=self.error(*reply.stream_error)[2]["error"])
        if reply.breaks_off:
            return
        if reply.text:
            yield event("content_block_stop", index=0)
        for index, (name, arguments) in enumerate(reply.tools, start=bool(reply.text)):
            block = {"type": "tool_use", "id": self.tool_use_id(), "name": name, "input": {}}
            yield event("content_block_start", index=index, content_block=block)
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
            yield event("content_block_delta", index=index, delta=delta)
            yield event("content_block_stop", index=index)
        request.usage = usage
        written = {"output_tokens": usage["outputTokens"]}
        yield event("message_delta", delta={"stop_reason": reply.reason}, usage=written)
        yield event("message_stop")


class OpenAIServer(ModelServer):
    REASONS = {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length"}

    def environment(self):
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": KEY}

    def parse(self, path, body):
        if path != "/v1/chat/completions":
            return None
        return replace(chat_request(body), streams=body.get("stream", False))

    def whole(self, request, reply):
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": reply.text},
        }
        head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": request.model}
        return {**head, "choices": [choice], "usage": self.counts(request.usage)}

    def counts(self, usage):
        return {
            "prompt_tokens": usage["totalTokens"] - usage["outputTokens"],
            "completion_tokens": usage["outputTokens"],
            "total_tokens": usage["totalTokens"],
            "prompt_tokens_details": {"cached_tokens": usage.get("cacheReadInputTokens", 0)},
        }

    def error(self, status, message):
        return status, {}, {"error": {"message": message}}

    def events(self, request, reply):
        def chunk(**fields):
            head = {
                "id": "chatcmpl-1",
                "object": "chat.completion.chunk",
                "created": 1,
                "model": request.model,
            }
            return sent({**head, **fields})

        def delta(finish_reason=None, **fields):
            return chunk(choices=[{"index": 0, "delta": fields, "finish_reason": finish_reason}])

        yield delta(role="assistant")
        for piece in reply.pieces:
            yield delta(content=piece)
            yield None
        if reply.stream_error:
            yield sent(self.error(*reply.stream_error)[2])
        if reply.breaks_off:
            return
        for index, (name, arguments) in enumerate(reply.tools):
            call = {"index": index, "id": self.tool_use_id(), "type": "function"}
            yield delta(tool_calls=[{**call, "function": {"name": name, "arguments": json.dumps(arguments)}}])
        request.usage = usage = usage_of(request, reply)
        yield delta(self.REASONS[reply.reason])
        yield chunk(choices=[], usage=self.counts(usage))
        yield b"data: [DONE]\n\n"


class OllamaServer(ModelServer):
    """A reply's one tool call comes as bare JSON when the request has a `format`."""

    content_type = "application/x-ndjson"
    shown = {"model_info": {"general.architecture": "llama", "llama.context_length": 131_072}}

    def environment(self):
        return {"OLLAMA_HOST": self.url.removeprefix("http://")}

    def parse(self, path, body):
        if path == "/api/show":
            return self.shown
        return chat_request(body) if path == "/api/chat" else None

    def error(self, status, message):
        return status, {}, {"error": message}

    def events(self, request, reply):
        def line(message, **fields):
            message = {"role": "assistant", "content": "", **message}
            return (
                json.dumps({"model": request.model, "message": message, "done": False, **fields}).encode()
                + b"\n"
            )

        if (schema := request.body.get("format")) and len(reply.tools) == 1:
            name, arguments = reply.tools[0]
            said = {"name": name, "arguments": arguments} if "anyOf" in schema else arguments
            reply = replace(reply, text=json.dumps(said), tools=[], chunk=7)
        for piece in reply.pieces:
            yield line({"content": piece})
            yield None
        if reply.stream_error:
            yield json.dumps({"error": reply.stream_error[1]}).encode() + b"\n"
        if reply.breaks_off:
            return
        for name, arguments in reply.tools:
            yield line({"tool_calls": [{"function": {"name": name, "arguments": arguments}}]})
        request.usage = usage = usage_of(request, reply)
        yield line(
            {},
            done=True,
            done_reason="length" if reply.reason == "max_tokens" else "stop",
            prompt_eval_count=usage["totalTokens"] - usage["outputTokens"],
            eval_count=usage["outputTokens"],
        )


SERVERS = {
    "bedrock": BedrockServer,
    "anthropic": AnthropicServer,
    "openai": OpenAIServer,
    "ollama": OllamaServer,
}


@pytest.fixture
def serve(monkeypatch):
    """Starts a provider's stand-in, and points the provider's usual variables at it."""
    with ExitStack() as servers:

        def start(provider, script):
            server = servers.enter_context(SERVERS[provider](script))
            for name, value in server.environment().items():
                monkeypatch.setenv(name, value)
            return server

        yield start


def sent(payload):
    return f"data: {json.dumps(payload)}\n\n".encode()


def tool_use(use_id, name, arguments):
    return {"toolUse": {"toolUseId": use_id, "name": name, "input": arguments}}


def chat_request(body):
    system, messages = [], []
    for message in body["messages"]:
        content = message.get("content") or []
        content = [{"text": content}] if isinstance(content, str) else content
        if message["role"] == "system":
            system += texts_of(content)
            continue
        if message["role"] == "tool":
            content = [{"toolResult": {"toolUseId": message.get("tool_call_id"), "content": content}}]
        for call in message.get("tool_calls", []):
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
            content = [*content, tool_use(call.get("id"), name, arguments)]
        role = "assistant" if message["role"] == "assistant" else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += content
        else:
            messages.append({"role": role, "content": list(content)})
    tools = [tool["function"]["name"] for tool in body.get("tools") or []]
    return Request(body["model"], body, messages, "\n".join(system), tools)
