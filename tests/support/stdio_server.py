"""A stdio MCP server in the shape of the awslabs documentation server. It starts in a few milliseconds.

`StdioServer(folder)` is the test's side: `.entry` goes into an `mcpServers` file. Run as a script, this
file is the server. The two talk through files in the folder.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

PAGE = {
    "title": "Lambda function timeout",
    "url": "https://docs.aws.amazon.com/lambda/latest/dg/configuration-timeout.html",
    "context": "The timeout of a Lambda function is 3 seconds by default, and 900 seconds at most.",
}
TOOLS = {"search_documentation": "search_phrase", "read_documentation": "url", "delete_page": "url"}


class StdioServer:
    """`set_fault(method, fault)` takes "hang" (deaf to SIGTERM too), "exit", "null" or None, at any time.

    It answers one request at a time. With the fault "held", each answer waits for a call of `release()`.

    With `launcher`, the server is a grandchild, as under npx and uvx. With `worker`, it starts a process that
    outlives it.
    """

    def __init__(self, folder, *, launcher=False, worker=False, env=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        arguments = ["-I", __file__, str(self.folder)]
        if launcher:
            arguments.append("--launcher")
        if worker:
            arguments.append("--worker")
        self.entry = {"command": sys.executable, "args": arguments, "env": env or {}}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def set_fault(self, method, fault):
        (self.folder / "fault").write_text(json.dumps({method: fault}))

    def release(self):
        _record(self.folder / "released", True)

    def was_sent(self, method):
        return any(request["method"] == method for request in self.requests)

    @property
    def requests(self):
        return self._lines("requests")

    @property
    def starts(self):
        """The `pid`, `cwd` and `env` of each process that was started."""
        return self._lines("starts")

    @property
    def running(self):
        """The ids of its processes that are alive. A zombie has no command line."""
        pids = [start["pid"] for start in self.starts]
        return [pid for pid in pids if str(self.folder) in _command_line(pid)]

    def kill(self):
        for pid in self.running:
            os.kill(pid, signal.SIGKILL)

    def _lines(self, name):
        path = self.folder / name
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def _command_line(pid):
    if not Path("/proc/self").exists():
        return subprocess.run(
            ["ps", "-ww", "-o", "args=", "-p", str(pid)], capture_output=True, text=True
        ).stdout
    try:
        return Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return ""


def _record(path, value):
    with path.open("a") as file:
        file.write(json.dumps(value) + "\n")


def _result(method, params):
    if method == "initialize":
        about = {"name": "docs", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        # One tool a page, so that every client has to follow the cursor.
        page = int(params.get("cursor", 0))
        name, argument = list(TOOLS.items())[page]
        schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
        more = {"nextCursor": str(page + 1)} if page + 1 < len(TOOLS) else {}
        return {"tools": [{"name": name, "inputSchema": schema}], **more}
    url = params["arguments"].get("url")
    if "RESULT" in os.environ:
        text = json.loads(os.environ["RESULT"])
    elif url is None:
        text = json.dumps({"search_results": [{"rank_order": 1, **PAGE}]})
    elif url == PAGE["url"]:
        text = f"AWS Documentation from {url}:\n\n# {PAGE['title']}\n\n{PAGE['context']}"
    else:
        text = f"Failed to fetch {url} - status code 404"
    return {"content": [{"type": "text", "text": text}]}


def _serve(folder):
    print("A banner that is not JSON", flush=True)
    print("Starting with", os.environ.get("API_TOKEN", "no token"), file=sys.stderr, flush=True)
    held = 0
    for line in sys.stdin:
        message = json.loads(line)
        faults = json.loads((folder / "fault").read_text()) if (folder / "fault").exists() else {}
        fault = faults.get(message["method"])
        if fault == "hang":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _record(folder / "requests", message)
        if fault == "hang":
            threading.Event().wait()
        if fault == "held":
            held += 1
            while len(StdioServer(folder)._lines("released")) < held:
                time.sleep(0.005)
        if fault == "exit":
            sys.exit("Out of luck")
        if "id" in message:
            result = _result(message["method"], message.get("params") or {})
            result = None if fault == "null" else result
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)


if __name__ == "__main__":
    _record(Path(sys.argv[1], "starts"), {"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)})
    if "--launcher" in sys.argv:
        sys.exit(subprocess.call([sys.executable, "-I", __file__, sys.argv[1]]))
    if "--worker" in sys.argv:
        subprocess.Popen([sys.executable, "-I", __file__, sys.argv[1], "--idle"], stdout=subprocess.DEVNULL)
    if "--idle" in sys.argv:
        threading.Event().wait()
    _serve(Path(sys.argv[1]))
