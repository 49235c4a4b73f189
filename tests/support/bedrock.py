"""A loopback stand-in for Bedrock's ConverseStream. It speaks the binary event stream, and is as strict."""

import itertools
import json
import re
import select
import socket
import struct
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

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
POLL_SECONDS = 0.01


@dataclass
class Request:
    model: str
    body: dict
    messages: list
    """In the shape of Converse, whichever protocol brought them."""
    system: str
    tools: list
    headers: dict = field(default_factory=dict)
    hung_up: threading.Event = field(default_factory=threading.Event)
    """Set when the client closes the connection before the reply has ended."""
    reply: "Reply | None" = None
    usage: dict | None = None
    """What the reply reported, if it got that far."""

    @property
    def text(self):
        return "\n".join(text for message in self.messages for text in texts_of(message["content"]))


@dataclass
class Reply:
    text: str = ""
    tools: list = field(default_factory=list)
    """Pairs of a name and an input."""
    stop_reason: str | None = None
    usage: dict | None = None
    """Bedrock's keys. Its inputTokens leaves out cacheReadInputTokens and cacheWriteInputTokens."""
    chunk: int = 40
    pause: float = 0.0
    hold: threading.Event | None = None
    error: tuple | None = None
    """A code and a message, sent in place of the stream."""
    stream_error: tuple | None = None
    """This and the next two take effect after the text."""
    cut: bool = False
    no_stop: bool = False

    @property
    def reason(self):
        return self.stop_reason or ("tool_use" if self.tools else "end_turn")

    @property
    def breaks_off(self):
        return bool(self.stream_error or self.cut or self.no_stop)

    @property
    def pieces(self):
        return [self.text[start : start + self.chunk] for start in range(0, len(self.text), self.chunk)]


def texts_of(content):
    for block in content:
        if "text" in block:
            yield block["text"]
        elif "json" in block:
            yield json.dumps(block["json"], ensure_ascii=False)
        elif "toolResult" in block:
            yield from texts_of(block["toolResult"]["content"])


def tokens(value):
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return -(-len(text) // 4)


def usage_of(request, reply):
    output = tokens(reply.text) + sum(map(tokens, reply.tools))
    usage = {"inputTokens": tokens(request.body), "outputTokens": output, **(reply.usage or {})}
    return {"totalTokens": sum(usage.values()), **usage}


class ModelServer:
    """Answers each request with the script's reply. A subclass gives it a protocol.

    `events` yields the reply's bytes, and None where the reply may pause.
    """

    content_type = "text/event-stream"

    def __init__(self, script):
        self.script = script
        self.requests = []
        self.connections = 0
        self.closing = threading.Event()
        self.faults = []
        self._ids = itertools.count(1)

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Exchange)
        self._http.stand_in = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self.faults:
            raise self.faults[0]

    def refusal(self, request):
        return None

    def tool_use_id(self):
        return f"tooluse_{next(self._ids):06}"


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.stand_in.connections += 1
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server.stand_in
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = server.parse(self.path, body)
        if request is None:
            self.send_error(404)
            return
        request.headers = {name.lower(): value for name, value in self.headers.items()}
        server.requests.append(request)
        try:
            request.reply = server.refusal(request) or server.script(request)
        except Exception as fault:
            # The test fails with it when the server closes.
            server.faults.append(fault)
            self.send_error(400, "The script failed")
            return
        try:
            self.answer(server, request, request.reply)
        except ConnectionError:
            request.hung_up.set()
            self.close_connection = True

    def answer(self, server, request, reply):
        while reply.hold and not reply.hold.is_set():
            self.linger(POLL_SECONDS)
        if reply.error:
            status, headers, payload = server.error(*reply.error)
            data = json.dumps(payload).encode()
            self.begin(status, {"Content-Type": "application/json", "Content-Length": len(data), **headers})
            self.wfile.write(data)
            return
        self.begin(200, {"Content-Type": server.content_type, "Transfer-Encoding": "chunked"})
        for data in server.events(request, reply):
            if data is None:
                self.linger(reply.pause)
            else:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if reply.cut:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def linger(self, seconds):
        readable, _, _ = select.select([self.connection], [], [], seconds)
        if self.server.stand_in.closing.is_set() or (
            readable and not self.connection.recv(1, socket.MSG_PEEK)
        ):
            raise ConnectionAbortedError


class BedrockServer(ModelServer):
    content_type = "application/vnd.amazon.eventstream"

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
        if not (match := re.fullmatch(r"/model/([^/]+)/converse-stream", path)):
            return None
        tools = body.get("toolConfig", {}).get("tools", [])
        names = [tool["toolSpec"]["name"] for tool in tools if "toolSpec" in tool]
        system = "\n".join(texts_of(body.get("system", [])))
        return Request(unquote(match[1]), body, body.get("messages", []), system, names)

    def refusal(self, request):
        fault = next(itertools.chain(conversation_faults(request), setting_faults(request)), None)
        return fault and Reply(error=("ValidationException", fault))

    def error(self, code, message):
        return STATUSES[code], {"x-amzn-ErrorType": code}, {"message": message}

    def events(self, request, reply):
        yield event("messageStart", role="assistant")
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
        yield event("metadata", usage=request.usage, metrics={"latencyMs": 1})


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


def setting_faults(request):
    choice = request.body.get("additionalModelRequestFields", {}).get("tool_choice")
    if choice and not request.tools:
        yield "tool_choice may only be specified while providing tools."
    if choice and ("type" in choice or "claude" not in request.model):
        yield "The additional field tool_choice is not permitted here."
