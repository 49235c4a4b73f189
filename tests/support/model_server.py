"""A loopback server that answers model requests from a script, in the protocol that a subclass gives it."""

import itertools
import json
import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
    streams: bool = True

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
    hour_tokens: int | None = None
    """How many of cacheWriteInputTokens are kept for an hour, if the provider says."""
    sealed: bytes = b""
    """Encrypted reasoning, on Bedrock."""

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

    `events` yields the reply's bytes, and None where the reply may pause. `whole` gives the JSON for a
    request that does not stream.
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

    def look_up(self, path):
        """The status, headers and body that answer a GET."""
        return 501, {}, {}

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

    def do_GET(self):
        self.send_json(*self.server.stand_in.look_up(self.path))

    def do_POST(self):
        server = self.server.stand_in
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = server.parse(self.path, body)
        if request is None:
            self.send_error(404)
            return
        if not isinstance(request, Request):
            self.send_json(200, {}, request)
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
            self.send_json(*server.error(*reply.error))
            return
        if not request.streams:
            request.usage = usage_of(request, reply)
            self.send_json(200, {}, server.whole(request, reply))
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

    def send_json(self, status, headers, payload):
        data = json.dumps(payload).encode()
        self.begin(status, {"Content-Type": "application/json", "Content-Length": len(data), **headers})
        self.wfile.write(data)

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
