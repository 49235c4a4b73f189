"""Servers over HTTP and SSE, reached through a pool."""

import asyncio
import logging
import socket
from contextlib import asynccontextmanager

import pytest
import uvicorn
from mcp import Client, MCPError, types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from starlette.responses import JSONResponse

from research.sources.mcp import http, throttling
from research.sources.outages import MESSAGE_BYTES
from tests.support.source_pool import DEADLINE, KNOWLEDGE_SEARCH, ask, until
from tests.support.web import unused_url


async def test_throttling_is_retried_on_the_handshake_and_on_a_call(pool, knowledge):
    knowledge.faults = {method: [429, 429] for method in ("initialize", "tools/list", "tools/call")}
    assert (await ask(pool(knowledge_url=knowledge.url))).passages
    assert len(knowledge.calls) == 3


@pytest.mark.parametrize("method", ["initialize", "tools/call"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("hang", "did not answer within 1000 s"),
        ("drop", "connection failed"),
        ("login", "web page, not MCP"),
        (429, "limiting requests"),
        (401, "HTTP 401 Unauthorized. Check its credentials"),
        (500, "HTTP 500"),
    ],
)
async def test_a_failing_server_is_an_outage_and_is_back_for_the_next_question(
    pool, knowledge, method, fault, message, monkeypatch, outwait
):
    monkeypatch.setattr(throttling.Backoff, "next", lambda *_: None)
    sources = pool({"aws": {"url": knowledge.url}}, connect_seconds=DEADLINE, call_seconds=DEADLINE)
    knowledge.faults = {method: fault}
    work = sources.connect() if method == "initialize" else ask(sources)
    found = await (outwait(work, knowledge.hanging.is_set) if fault == "hang" else work)
    if method == "tools/call":
        assert found.outages == sources.outages()
    (outage,) = sources.outages()
    assert outage.name == "aws" and message in outage.detail
    assert bool(sources.mcp_tools()) == ((method, fault) == ("tools/call", 500))
    knowledge.faults = {}
    assert (await ask(sources)).passages
    assert sources.outages() == ()


async def test_an_endless_reply_is_refused_and_the_session_kept(pool, knowledge, monkeypatch):
    monkeypatch.setattr(http, "MESSAGE_BYTES", 100_000)
    knowledge.results = {KNOWLEDGE_SEARCH: "x" * 200_000}
    sources = pool(knowledge_url=knowledge.url)
    assert "over the limit" in (await ask(sources)).remark
    assert sources.outages() == ()


async def test_a_compressed_reply_is_read_and_its_size_is_counted_unpacked(pool, knowledge, monkeypatch):
    monkeypatch.setattr(http, "MESSAGE_BYTES", 100_000)
    knowledge.compresses = True
    sources = pool(knowledge_url=knowledge.url)
    assert (await ask(sources)).passages
    knowledge.results = {KNOWLEDGE_SEARCH: "x" * 200_000}
    assert "over the limit" in (await ask(sources)).remark


async def test_an_expired_session_is_renewed_within_the_call(pool, knowledge):
    knowledge.session = "first"
    sources = pool({"aws": {"url": knowledge.url}})
    await sources.connect()
    knowledge.session = "second"
    found = await ask(sources)
    assert found.passages and not found.outages


@asynccontextmanager
async def served(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        serving = asyncio.create_task(server.serve([listener]))
        await until(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        await serving


def without_handshake(app, code=-32022):
    """A server of the 2026 protocol alone. Its requests name their version; `initialize` does not."""

    async def guarded(scope, receive, send):
        is_old = scope["type"] == "http" and b"mcp-protocol-version" not in dict(scope["headers"])
        error = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": "Unsupported version"}}
        await (JSONResponse(error, 400) if is_old else app)(scope, receive, send)

    return guarded


@pytest.mark.parametrize(
    ("path", "make_app"),
    [
        ("/mcp", MCPServer.streamable_http_app),
        ("/mcp", lambda server: without_handshake(server.streamable_http_app())),
        ("/mcp", lambda server: without_handshake(server.streamable_http_app(), -32020)),
        ("/mcp", lambda server: without_handshake(server.streamable_http_app(), -32602)),
        ("/mcp", lambda server: without_handshake(server.streamable_http_app(), -32000)),
        ("/sse", MCPServer.sse_app),
    ],
)
async def test_a_home_made_server_on_the_sdk_works_over_http_and_sse(pool, path, make_app, monkeypatch):
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)
    monkeypatch.setenv("HTTP_PROXY", unused_url())
    wiki = MCPServer("wiki")

    @wiki.tool()
    def search(search_phrase: str) -> list[dict[str, str]]:
        return [
            {"title": search_phrase, "link": f"https://wiki.example/{n}", "snippet": "Text"} for n in "ab"
        ]

    async with served(make_app(wiki)) as url:
        sources = pool({"wiki": {"url": url + path}})
        found = await ask(sources)
        await sources.close()
    assert [passage.url for passage in found.passages] == ["https://wiki.example/a", "https://wiki.example/b"]


@pytest.fixture
def ask_newest(pool, monkeypatch):
    """Asks a server on the SDK that has only the revision of 2026-07-28."""
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)

    async def run(server):
        async with served(without_handshake(server.streamable_http_app())) as url:
            sources = pool({"wiki": {"url": f"{url}/mcp"}})
            found = await ask(sources)
            await sources.close()
        return found

    return run


async def test_a_server_that_hands_back_its_state_is_asked_again_with_it(ask_newest):
    wiki, states = MCPServer("wiki"), []

    @wiki.tool()
    def search(search_phrase: str, context: Context) -> str | types.InputRequiredResult:
        states.append(context.request_state)
        if len(states) < 3:
            return types.InputRequiredResult(request_state=f"step {len(states)}")
        return '[{"url": "https://wiki.example/a", "text": "300 a second."}]'

    assert [passage.text for passage in (await ask_newest(wiki)).passages] == ["300 a second."]
    assert states == [None, "step 1", "step 2"]


async def test_a_hit_that_is_only_a_link_is_read_from_its_server_or_else_is_no_source(ask_newest):
    wiki = MCPServer("wiki")
    wiki.resource("wiki://pages/quotas.md", name="quotas")(lambda: "300 a second.")

    @wiki.tool(structured_output=False)
    def search(search_phrase: str):
        addresses = {"Quotas": "wiki://pages/quotas.md", "Gone": "https://wiki.example/gone"}
        return [types.ResourceLink(name=name, uri=uri) for name, uri in addresses.items()]

    found = await ask_newest(wiki)
    [passage] = found.passages
    assert "300 a second." in passage.text and "quotas.md" in passage.title
    assert "only a link: Gone https://wiki.example/gone" in found.remark


# The SDK alone. When one of these fails, the SDK has been mended, and our workaround can go.


async def test_the_sdk_does_not_retry_throttling_and_words_refusals_alike(knowledge):
    knowledge.faults = {"tools/call": [429, 401, 500]}
    messages = []
    async with Client(knowledge.url, mode="legacy") as client:
        for _ in range(3):
            with pytest.raises(MCPError) as raised:
                await client.call_tool(KNOWLEDGE_SEARCH, {"search_phrase": "SQS"})
            messages.append(raised.value.message)
    assert len(knowledge.calls) == 3 and messages[1] == messages[2]


async def test_the_sdk_reads_a_reply_of_any_size(knowledge):
    knowledge.results = {KNOWLEDGE_SEARCH: "x" * MESSAGE_BYTES}
    async with Client(knowledge.url, mode="legacy") as client:
        result = await client.call_tool(KNOWLEDGE_SEARCH, {"search_phrase": "SQS"})
    assert len(result.content[0].text) >= MESSAGE_BYTES
