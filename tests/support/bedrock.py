"""A loopback stand-in for Bedrock's ConverseStream. It speaks the binary event stream, and is as strict."""

import base64
import copy
import itertools
import json
import re
import struct
import zlib
from functools import cache
from urllib.parse import unquote

from tests.support.model_server import ModelServer, Reply, Request, texts_of, usage_of

STATUSES = {
    "ValidationException": 400,
    "ServiceQuotaExceededException": 400,
    "AccessDeniedException": 403,
    "ExpiredTokenException": 403,
    "InvalidSignatureException": 403,
    "UnrecognizedClientException": 403,
    "ResourceNotFoundException": 404,
    "ModelTimeoutException": 408,
    "ModelErrorException": 424,
    "ModelNotReadyException": 429,
    "ThrottlingException": 429,
    "InternalServerException": 500,
    "ServiceUnavailableException": 503,
}


class BedrockServer(ModelServer):
    content_type = "application/vnd.amazon.eventstream"
    profiles = {}

    def environment(self):
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "AKIASTANDIN000000000",
            "AWS_SECRET_ACCESS_KEY": "stand-in-secret-access-key",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def parse(self, path, body):
        if not (match := re.fullmatch(r"/model/([^/]+)/converse(-stream)?", path)):
            return None
        tools = body.get("toolConfig", {}).get("tools", [])
        names = [tool["toolSpec"]["name"] for tool in tools if "toolSpec" in tool]
        system = "\n".join(texts_of(body.get("system", [])))
        return Request(
            unquote(match[1]), body, body.get("messages", []), system, names, streams=bool(match[2])
        )

    def look_up(self, path):
        """GetInferenceProfile, for the ARNs in `profiles`."""
        if model := self.profiles.get(unquote(path.removeprefix("/inference-profiles/"))):
            return 200, {}, {"models": [{"modelArn": f"arn:aws:bedrock:us-east-1::foundation-model/{model}"}]}
        return self.error("AccessDeniedException", "Not authorized to perform: bedrock:GetInferenceProfile")

    def refusal(self, request):
        model = self.profiles.get(request.model) or request.model
        fault = next(itertools.chain(conversation_faults(request), setting_faults(request, model)), None)
        return fault and Reply(error=("ValidationException", fault))

    def error(self, code, message):
        return STATUSES[code], {"x-amzn-ErrorType": code}, {"message": message}

    def events(self, request, reply):
        yield event("messageStart", role="assistant")
        if reply.sealed:
            reasoning = {"redactedContent": base64.b64encode(reply.sealed).decode()}
            yield event("contentBlockDelta", contentBlockIndex=0, delta={"reasoningContent": reasoning})
            yield event("contentBlockStop", contentBlockIndex=0)
        for piece in reply.pieces:
            yield event("contentBlockDelta", contentBlockIndex=0, delta={"text": piece})
            yield None
        if reply.stream_error:
            code, message = reply.stream_error
            kind = code[0].lower() + code[1:]
            yield frame({":message-type": "exception", ":exception-type": kind}, {"message": message})
        if reply.breaks_off:
            return
        if reply.text:
            yield event("contentBlockStop", contentBlockIndex=0)
        for index, (name, arguments) in enumerate(reply.tools, start=bool(reply.text)):
            start = {"toolUse": {"toolUseId": self.tool_use_id(), "name": name}}
            yield event("contentBlockStart", contentBlockIndex=index, start=start)
            written = json.dumps(arguments)
            for half in (written[: len(written) // 2], written[len(written) // 2 :]):
                yield event("contentBlockDelta", contentBlockIndex=index, delta={"toolUse": {"input": half}})
            yield event("contentBlockStop", contentBlockIndex=index)
        request.usage = usage_of(request, reply)
        yield event("messageStop", stopReason=reply.reason)
        details = [{"ttl": "1h", "inputTokens": reply.hour_tokens}]
        usage = request.usage | ({} if reply.hour_tokens is None else {"cacheDetails": details})
        yield event("metadata", usage=usage, metrics={"latencyMs": 1})

    def whole(self, request, reply):
        message = {"role": "assistant", "content": [{"text": reply.text}]}
        return {"output": {"message": message}, "stopReason": reply.reason, "usage": request.usage}


def share_botocore_setup(monkeypatch):
    """Setting up botocore is half of a scripted run's work, so this keeps the parts that never vary.

    Each test still reads its own environment and AWS files, and makes a client of its own.
    """
    import boto3
    import botocore.session

    loader, handlers = _botocore_setup()
    new_session, new_client = botocore.session.Session, boto3.Session.client
    clients = {}

    def session(*arguments, **options):
        core = new_session(
            *arguments, event_hooks=copy.copy(handlers), include_builtin_handlers=False, **options
        )
        core.register_component("data_loader", loader)
        return core

    def client(boto_session, *arguments, **options):
        """A provider builds a dozen models from one session, and configures all their clients alike."""
        if options.get("service_name") != "bedrock-runtime":
            return new_client(boto_session, *arguments, **options)
        if boto_session not in clients:
            clients[boto_session] = new_client(boto_session, *arguments, **options)
        return clients[boto_session]

    monkeypatch.setattr(botocore.session, "Session", session)
    monkeypatch.setattr(boto3.Session, "client", client)


@cache
def _botocore_setup():
    """A loader, which keeps the JSON files that it has read, and botocore's built-in event handlers."""
    import botocore.hooks
    import botocore.session

    handlers = botocore.hooks.HierarchicalEmitter()
    return botocore.session.Session(event_hooks=handlers).get_component("data_loader"), handlers


def event(kind, **payload):
    return frame({":message-type": "event", ":event-type": kind}, payload)


def frame(headers, payload):
    string_type = 7
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", string_type, len(value)) + value.encode()
        for name, value in {**headers, ":content-type": "application/json"}.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


def conversation_faults(request):
    if not request.messages:
        yield "A conversation must start with a user message."
    asked = set()
    for index, message in enumerate(request.messages):
        content = message["content"]
        uses = [block["toolUse"] for block in content if "toolUse" in block]
        results = [block["toolResult"] for block in content if "toolResult" in block]
        answered = {result["toolUseId"] for result in results}
        if message["role"] != ("user", "assistant")[index % 2]:
            yield "A conversation must start with a user message, and alternate between user and assistant."
        if not content:
            yield f"The content field in the Message object at messages.{index} is empty."
        if any("text" in block and not block["text"].strip() for block in content):
            yield f"The text field in a ContentBlock object at messages.{index} is blank."
        if (uses or results) and not request.tools:
            yield "The toolConfig field must be defined when using toolUse and toolResult content blocks."
        if answered != asked:
            yield f"Expected toolResult blocks at messages.{index} for exactly these Ids: {sorted(asked)}"
        if any(r.get("status") == "error" and not "".join(texts_of(r["content"])).strip() for r in results):
            yield f"The content field at messages.{index} cannot be empty when status value is error."
        asked = {use["toolUseId"] for use in uses}
    if asked:
        yield f"tool_use ids were found without tool_result blocks immediately after: {sorted(asked)}"


def setting_faults(request, model):
    choice = request.body.get("additionalModelRequestFields", {}).get("tool_choice")
    if choice and not request.tools:
        yield "tool_choice may only be specified while providing tools."
    if choice and ("type" in choice or "claude" not in model):
        yield "The additional field tool_choice is not permitted here."
