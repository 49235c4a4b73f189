"""A stand-in for the AWS Knowledge MCP server: Streamable HTTP, plain JSON replies, no annotations."""

import gzip
import json
import re

from tests.support.web import WebServer

SQS = "https://docs.aws.amazon.com/AWSSimpleQueueService/latest/SQSDeveloperGuide"
S3 = "https://docs.aws.amazon.com/AmazonS3/latest/userguide"
FRONT_PAGE = f"{SQS}/welcome.html"
PAGES = [
    {
        "title": "Amazon SQS FIFO queue quotas",
        "url": f"{SQS}/quotas-fifo.html",
        "context": "Each partition of an SQS FIFO queue has a throughput of 300 requests per second, "
        "or 3,000 messages per second with batching.",
    },
    {
        "title": "Amazon SQS visibility timeout",
        "url": f"{SQS}/sqs-visibility-timeout.html",
        "context": "The default visibility timeout of an SQS message is 30 seconds. The maximum is 12 hours.",
    },
    {
        "title": "Amazon S3 multipart upload limits",
        "url": f"{S3}/qfacts.html",
        "context": "An S3 multipart upload has at most 10,000 parts, each from 5 MiB to 5 GiB.",
    },
    {
        "title": "Retaining multiple versions of objects with S3 Versioning",
        "url": f"{S3}/Versioning.html",
        "context": "S3 Versioning keeps every version of an object in a bucket. It is off by default.",
    },
]
SKILL_HIT = {"title": "Messaging skill", "context": "How to choose a queue.", "skill_name": "aws-messaging"}


def tool(name, description, required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": description, "inputSchema": schema}


TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
TEXTS = {"type": "array", "items": TEXT}
PAGE = {"type": "object", "properties": {"url": TEXT, "max_length": NUMBER, "start_index": NUMBER}}
TOOLS = [
    tool(
        "aws___search_documentation",
        "Search AWS documentation.",
        ["search_phrase"],
        search_phrase=TEXT,
        limit=NUMBER,
        topics=TEXTS,
    ),
    tool(
        "aws___read_documentation",
        "Read pages of AWS documentation as Markdown.",
        ["requests"],
        requests={"type": "array", "items": PAGE},
    ),
    tool("aws___list_regions", "List the AWS Regions."),
    tool(
        "aws___get_regional_availability",
        "Say in which Regions a product, API or resource is available.",
        ["resource_type"],
        resource_type=TEXT,
        regions=TEXTS,
        filters=TEXTS,
        next_token=TEXT,
    ),
    tool("aws___retrieve_skill", "Retrieve a skill.", ["skill_name"], skill_name=TEXT, file=TEXT),
]
CALL_AWS = tool("aws___call_aws", "Run an AWS CLI command.", ["cli_command"], cli_command=TEXT)


class KnowledgeServer(WebServer):
    """Every attribute may be changed while it runs.

    `faults` maps a JSON-RPC method, or "*", to what befalls its requests: "hang", "drop", "login",
    "error" (an error dressed as success), an HTTP status such as 429, or a status and the
    reply's members, as in `(200, {"result": …})`. A list is used up one request at a time; a single fault
    lasts. `results` maps a tool to the text or JSON value that it answers with.
    `delays` maps a method, or "*", to the seconds that each of its requests takes, or to a function that
    blocks for as long. That is given the message, and may return a fault.
    """

    def __init__(
        self,
        pages=PAGES,
        *,
        tools=TOOLS,
        faults=None,
        results=None,
        delays=None,
        skill_hit=False,
        session=None,
    ):
        super().__init__()
        self.pages = list(pages)
        self.tools = list(tools)
        self.faults = dict(faults or {})
        self.results = dict(results or {})
        self.delays = dict(delays or {})
        self.skill_hit = skill_hit
        """Whether a hit with no URL comes first in each search."""
        self.session = session
        """A session id to insist on. The real server is stateless."""
        self.compresses = False
        """Whether its JSON-RPC replies are sent with gzip."""
        self.requests = []
        """Each JSON-RPC message, with its HTTP headers under `headers`."""

    @property
    def calls(self):
        """The name and arguments of each tool call."""
        return [(each["params"]["name"], each["params"].get("arguments")) for each in self.sent("tools/call")]

    def sent(self, method):
        return [each for each in self.requests if each.get("method") == method]

    def respond(self, request):
        if request.command != "POST":
            return request.reply(405)
        message = json.loads(request.body)
        self.requests.append(message | {"headers": request.headers})
        method = message.get("method")
        fault = self.faults.get(method, self.faults.get("*"))
        if isinstance(fault, list):
            fault = fault.pop(0) if fault else None
        delay = self.delays.get(method, self.delays.get("*", 0))
        if callable(delay):
            fault = delay(message) or fault
        else:
            self._stopped.wait(delay)

        def answer(status=200, **body):
            headers = {"Mcp-Session-Id": self.session} if self.session else {}
            body = json.dumps({"jsonrpc": "2.0", "id": message.get("id"), **body})
            if self.compresses:
                body = gzip.compress(body.encode())
                headers["Content-Encoding"] = "gzip"
            return request.reply(status, body, headers=headers)

        if fault in ("hang", "drop"):
            return self.hang() if fault == "hang" else None
        if fault == "login":
            return request.reply(200, "<html>Sign in</html>", "text/html")
        if fault == 429:
            return answer(429, error={"code": -32004, "message": "Too many requests"})
        if isinstance(fault, tuple):
            return answer(fault[0], **fault[1])
        if isinstance(fault, int):
            return request.reply(fault, "Sorry", "text/plain")
        if method != "initialize" and request.headers.get("Mcp-Session-Id") != self.session:
            return request.reply(404)
        if "id" not in message:
            return request.reply(202)
        return answer(**self._outcome(method, message.get("params", {}), fault))

    def _outcome(self, method, params, fault):
        if method == "initialize":
            about = {"name": "AWSKnowledgeMCP", "version": "1.0.0"}
            return {
                "result": {
                    "protocolVersion": "2025-03-26",
                    "capabilities": {"tools": {}},
                    "serverInfo": about,
                }
            }
        if method == "tools/list":
            return {"result": {"tools": self.tools}}
        if method != "tools/call":
            return {"error": {"code": -32601, "message": "Method not found"}}
        name, arguments = params["name"], params.get("arguments") or {}
        try:
            if fault == "error":
                value = {"errorMessage": "The search backend is unavailable."}
            elif name in self.results:
                value = self.results[name]
            else:
                value = {"content": {"result": getattr(self, name.removeprefix("aws__"))(**arguments)}}
        except (AttributeError, KeyError, TypeError) as error:
            return {"error": {"code": -32602, "message": f"Invalid parameters: {error}"}}
        text = value if isinstance(value, str) else json.dumps(value)
        return {"result": {"content": [{"type": "text", "text": text}], "isError": False}}

    def _search_documentation(self, search_phrase, limit=4, topics=()):
        """Like the real server, it returns hits for nonsense too."""
        wanted = _words(search_phrase)
        pages = sorted(
            self.pages, key=lambda page: -len(wanted & _words(f"{page['title']} {page['context']}"))
        )
        hits = [SKILL_HIT, *pages[:limit]] if self.skill_hit else pages[:limit]
        return [{"rank_order": rank, **hit} for rank, hit in enumerate(hits, 1)]

    def _read_documentation(self, requests=None, **flat):
        return [self._page(**each) for each in requests] if requests else self._page(**flat)["content"]

    def _page(self, url, max_length=10_000, start_index=0):
        page = next((page for page in self.pages if page["url"] == url), None)
        if not page and not url.startswith("https://docs.aws.amazon.com/"):
            return {"status": "ERROR", "url": url, "content": "No such page.", "error_code": "not_found"}
        text = (
            f"# {page['title']}\n\n{page['context']}" if page else "# What is Amazon SQS?\n\nA queue service."
        )
        end = min(len(text), start_index + max_length)
        return {
            "status": "SUCCESS",
            "url": url,
            "content": text[start_index:end],
            "truncated": end < len(text),
            "end_index": end,
            "redirected_url": None if page else FRONT_PAGE,
        }

    def _list_regions(self):
        return [
            {"region_id": "us-east-1", "region_long_name": "US East (N. Virginia)"},
            {"region_id": "ap-northeast-1", "region_long_name": "Asia Pacific (Tokyo)"},
        ]

    def _get_regional_availability(self, resource_type, regions=("us-east-1",), filters=(), next_token=None):
        available = {name: dict.fromkeys(regions, "isAvailableIn") for name in filters or ["Amazon SQS"]}
        return {f"{resource_type}s": available, "next_token": None if filters or next_token else "page-2"}

    def _retrieve_skill(self, skill_name, file=None):
        return f"# {skill_name}\n\nChoose a FIFO queue when order matters."


def _words(text):
    return set(re.findall(r"\w+", str(text).lower()))
