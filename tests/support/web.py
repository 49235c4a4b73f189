"""The loopback HTTP server under the Knowledge and feed stand-ins."""

import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def unused_url():
    """An address on which nothing listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


class WebServer:
    """Subclasses define `respond(request)`. `stop()` then `start()` keeps the port."""

    path = ""

    def __init__(self):
        self.port = 0
        self.hanging = threading.Event()
        """Set once a request has been left unanswered."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}{self.path}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._stopped = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Request)
        self._server.respond = self.respond
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def hang(self):
        self.hanging.set()
        self._stopped.wait()


class _Request(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(ConnectionError):
            self.server.respond(self)

    do_POST = do_DELETE = do_GET

    def reply(self, status, body=b"", content_type="application/json", headers=None):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        usual = {"Content-Type": content_type, "Content-Length": len(body)}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
