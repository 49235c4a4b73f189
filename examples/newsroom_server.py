"""A small web server that runs the scripted newsroom once for each request.

research-tui watch -- python examples/newsroom_server.py
curl -d "Write about queues." http://127.0.0.1:8765/

Give a port as the argument to use another. docs/guides/watch.md shows what you will see.
"""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scripted_newsroom import newsroom


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        question = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        result = newsroom()(question)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(result.results["editor"].result).encode())


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8765
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"Listening on http://127.0.0.1:{server.server_port}/ with a scripted model.")
        server.serve_forever()
