import asyncio
import json
import logging
import socket
import sys
from contextlib import asynccontextmanager

import pytest
import uvicorn
from mcp.server import MCPServer
from starlette.responses import JSONResponse

from research.config.settings import Settings, SourceSettings
from research.run import secrets
from research.sources.mcp import http
from research.sources.mcp.servers import parse_servers
from research.sources.pool import KNOWLEDGE, REFERENCE, SourcePool
from research.sources.reference import building
from tests.support.feeds import FeedServer
from tests.support.knowledge import CALL_AWS, PAGES, SQS, TOOLS, KnowledgeServer
from tests.support.reference import link_index
from tests.support.stdio_server import PAGE, StdioServer
from tests.support.web import unused_url

KNOWLEDGE_SEARCH = "aws___search_documentation"


@pytest.fixture
def knowledge():
    with KnowledgeServer() as server:
        yield server


@pytest.fixture
def child(tmp_path):
    with StdioServer(tmp_path / "server", launcher=True) as server:
        yield server


@pytest.fixture
def index(home, tmp_path_factory):
    link_index(home, tmp_path_factory)


@pytest.fixture
async def pool(monkeypatch):
    """Makes libraries, each with the `reports` of its health, and closes them."""
    monkeypatch.setattr(secrets, "_known", ())
    monkeypatch.setattr(http, "_FIRST_WAIT_SECONDS", 0.02)
    made = []

    def make(entries=None, feeds=(), offline=False, **sources):
        reports = []
        settings = Settings(offline=offline, sources=SourceSettings(**sources))
        servers = None if entries is None else parse_servers(entries, "test")
        made.append(SourcePool(settings, servers, feeds, reports.append))
        made[-1].reports = reports
        return made[-1]

    yield make
    for each in made:
        await each.close()


def tools(pool):
    return {tool.name: tool for tool in pool.mcp_tools()}


async def ask(pool, phrase="SQS FIFO throughput"):
    """What a question does: connect, then call the first search tool."""
    await pool.connect()
    return await pool.mcp_tools()[0].call({"search_phrase": phrase})


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


async def test_the_knowledge_server_is_the_default_and_keeps_one_session(pool, knowledge):
    sources = pool(knowledge_url=knowledge.url)
    for found in [*await asyncio.gather(ask(sources), ask(sources)), await ask(sources)]:
        assert found.passages[0].url == PAGES[0]["url"]
    assert list(tools(sources)) == [tool["name"] for tool in TOOLS]
    assert len(knowledge.sent("initialize")) == 1
    assert [[each.state for each in report] for report in sources.reports] == [["connecting"], ["up"]]


async def test_pages_are_read_and_a_missing_one_is_not_a_source(pool, knowledge):
    sources = pool(knowledge_url=knowledge.url)
    await sources.connect()
    requests = [{"url": PAGES[1]["url"]}, {"url": f"{SQS}/invented.html"}, {"url": "https://example.com/"}]
    found = await tools(sources)["aws___read_documentation"].call({"requests": requests})
    assert [(passage.title, passage.url) for passage in found.passages] == [
        (PAGES[1]["title"], PAGES[1]["url"])
    ]


async def test_tools_that_act_are_withheld_unless_allowed_by_name(pool, knowledge, child):
    knowledge.tools.append(CALL_AWS)
    entries = {"aws": {"url": knowledge.url, "disabledTools": ["aws___list_regions"]}, "docs": child.entry}
    sources = pool(entries, allow_tools=("delete_page",))
    aws, _ = await sources.check()
    assert "Withheld as not read-only: aws___call_aws." in aws.detail
    assert {"aws___call_aws", "aws___list_regions", "delete_page"} & {*tools(sources)} == {"delete_page"}


async def test_a_renamed_tool_still_reaches_its_own_server(pool, knowledge):
    with KnowledgeServer(PAGES[2:]) as other:
        sources = pool({"a": {"url": knowledge.url}, "b": {"url": other.url, "headers": {"X-Team": "7"}}})
        await sources.connect()
        await tools(sources)[f"b_{KNOWLEDGE_SEARCH}"].call({"search_phrase": "S3 \ud800"})
    assert (knowledge.calls, other.calls) == ([], [(KNOWLEDGE_SEARCH, {"search_phrase": "S3 \ufffd"})])
    assert {request["headers"]["X-Team"] for request in other.requests} == {"7"}


async def test_no_servers_means_none(pool):
    sources = pool({})
    assert (await sources.check(), sources.mcp_tools(), sources.outages()) == ((), [], ())


async def test_throttling_is_retried_on_the_handshake_and_on_a_call(pool, knowledge):
    knowledge.faults = {method: [429, 429] for method in ("initialize", "tools/list", "tools/call")}
    assert (await ask(pool(knowledge_url=knowledge.url))).passages
    assert len(knowledge.calls) == 3


@pytest.mark.parametrize("method", ["initialize", "tools/call"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("hang", "did not answer within 1 s"),
        ("drop", "connection failed"),
        ("login", "web page, not MCP"),
        (429, "limiting requests"),
        (401, "HTTP 401 Unauthorized. Check its credentials"),
        (500, "HTTP 500"),
    ],
)
async def test_a_failing_server_is_an_outage_and_is_back_for_the_next_question(
    pool, knowledge, method, fault, message
):
    sources = pool({"aws": {"url": knowledge.url}}, connect_seconds=1, call_seconds=1)
    knowledge.faults = {method: fault}
    if method == "initialize":
        await sources.connect()
    else:
        assert (await ask(sources)).outages == sources.outages()
    (outage,) = sources.outages()
    assert outage.source == "aws" and message in outage.detail
    assert sources.mcp_tools() == []
    knowledge.faults = {}
    assert (await ask(sources)).passages
    assert sources.outages() == ()


async def test_a_refused_call_fails_alone(pool, knowledge):
    sources = pool(knowledge_url=knowledge.url)
    await sources.connect()
    found = await tools(sources)[KNOWLEDGE_SEARCH].call({"wrong": 1})
    assert found.failed and "Invalid parameters" in found.remark
    assert (found.outages, sources.outages()) == ((), ())


async def test_an_endless_reply_is_refused_and_the_session_kept(pool, knowledge, monkeypatch):
    monkeypatch.setattr(http, "MESSAGE_BYTES", 100_000)
    knowledge.results = {KNOWLEDGE_SEARCH: "x" * 200_000}
    sources = pool(knowledge_url=knowledge.url)
    assert "over the limit" in (await ask(sources)).remark
    assert sources.outages() == ()


async def test_an_expired_session_is_renewed_within_the_call(pool, knowledge):
    knowledge.session = "first"
    sources = pool({"aws": {"url": knowledge.url}})
    await sources.connect()
    knowledge.session = "second"
    found = await ask(sources)
    assert found.passages and not found.outages


async def test_cancelling_a_caller_leaves_the_connection_working(pool, knowledge):
    knowledge.faults = {"initialize": [429] * 3, "tools/call": ["hang"]}
    sources = pool(knowledge_url=knowledge.url)
    for is_under_way in (lambda: knowledge.requests, knowledge.hanging.is_set):
        question = asyncio.create_task(ask(sources))
        await until(is_under_way)
        question.cancel()
        with pytest.raises(asyncio.CancelledError):
            await question
        await until(sources.mcp_tools)
    assert (await ask(sources)).passages
    assert len(knowledge.sent("initialize")) == 4


async def test_a_child_gets_its_folder_and_variables_and_its_errors_go_to_the_log(
    pool, child, tmp_path, monkeypatch, caplog, capfd
):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not for children")
    entry = child.entry | {"cwd": str(tmp_path), "env": {"API_TOKEN": "hunter2hunter2"}}
    assert (await ask(pool({"docs": entry}))).passages[0].url == PAGE["url"]
    assert child.starts[0]["cwd"] == str(tmp_path)
    assert "AWS_SECRET_ACCESS_KEY" not in child.starts[0]["env"]
    await until(lambda: "docs: Starting with [redacted]" in caplog.text)
    assert capfd.readouterr() == ("", "")


async def test_a_lone_surrogate_from_a_child_does_not_lose_the_reply(pool, child):
    found = await ask(pool({"docs": child.entry | {"env": {"RESULT": json.dumps("a \ud800")}}}))
    assert found.passages[0].text == "a \ufffd"


@pytest.mark.parametrize(
    ("fault", "message"), [("exit", 'status 1, after printing "Out of luck"'), ("hang", "did not answer")]
)
async def test_a_child_that_fails_in_a_call_is_replaced(pool, child, fault, message):
    sources = pool({"docs": child.entry}, call_seconds=1)
    child.set_fault("tools/call", fault)
    assert message in (await ask(sources)).outages[0].detail
    child.set_fault("tools/call", None)
    assert (await ask(sources)).passages
    await until(lambda: len(child.running) == 2)


async def test_a_child_killed_between_questions_costs_no_question(pool, child):
    sources = pool({"docs": child.entry})
    await sources.connect()
    child.kill()
    assert (await ask(sources)).passages


async def test_a_child_left_hanging_by_a_cancelled_call_is_replaced(pool, child):
    sources = pool({"docs": child.entry})
    child.set_fault("tools/call", "hang")
    question = asyncio.create_task(ask(sources))
    await until(lambda: any(request["method"] == "tools/call" for request in child.requests))
    question.cancel()
    await asyncio.wait([question])
    child.set_fault("tools/call", None)
    assert (await ask(sources)).passages


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"command": "no-such-program"}, "'no-such-program' was not found. Install it"),
        ({"command": "uvx some-server"}, 'Put its arguments in "args"'),
        ({"command": __file__}, "could not be started"),
        ({"command": sys.executable, "cwd": "/no/such/folder"}, "does not exist"),
        ({"command": sys.executable, "args": ["-c", "import no_such_module"]}, "No module named"),
    ],
)
async def test_a_child_that_cannot_start_says_why_and_the_others_work(pool, knowledge, entry, message):
    sources = pool({"broken": entry, "aws": {"url": knowledge.url}})
    assert (await ask(sources)).passages
    assert message in sources.outages()[0].detail


@pytest.mark.parametrize("method", ["initialize", "tools/call"])
async def test_closing_ends_hung_servers_their_grandchildren_and_every_task(pool, child, knowledge, method):
    before = asyncio.all_tasks()
    child.set_fault(method, "hang")
    knowledge.session, knowledge.faults = "one", {method: "hang"}
    sources = pool(
        {"docs": child.entry, "aws": {"url": knowledge.url}}, connect_seconds=900, call_seconds=900
    )

    async def search_everywhere():
        await sources.connect()
        searches = [tool for name, tool in tools(sources).items() if "search" in name]
        return await asyncio.gather(*(tool.call({"search_phrase": "SQS"}) for tool in searches))

    question = asyncio.create_task(search_everywhere())
    await until(
        lambda: knowledge.hanging.is_set() and any(each["method"] == method for each in child.requests)
    )
    assert len(child.running) == 2
    await sources.close()
    await until(lambda: not child.running and asyncio.all_tasks() == before)
    assert all(found.failed for found in question.result())
    await sources.connect()
    assert len(child.starts) == 2


@asynccontextmanager
async def served(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        serving = asyncio.create_task(server.serve([listener]))
        await until(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        await serving


def without_handshake(app):
    """A server of the 2026 protocol alone. Its requests name their version; `initialize` does not."""

    async def guarded(scope, receive, send):
        is_old = scope["type"] == "http" and b"mcp-protocol-version" not in dict(scope["headers"])
        error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32022, "message": "Unsupported version"}}
        await (JSONResponse(error, 400) if is_old else app)(scope, receive, send)

    return guarded


@pytest.mark.parametrize(
    ("path", "make_app"),
    [
        ("/mcp", MCPServer.streamable_http_app),
        ("/mcp", lambda server: without_handshake(server.streamable_http_app())),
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


async def test_offline_keeps_local_servers_only(pool, knowledge, child):
    entries = {"far": {"url": "https://example.com/mcp"}, "near": {"url": knowledge.url}, "docs": child.entry}
    health = {each.name: each for each in await pool(entries, offline=True).check()}
    assert {name: each.state for name, each in health.items()} == {"far": "down", "near": "up", "docs": "up"}
    assert "--offline" in health["far"].detail


async def test_check_fetches_each_feed(pool):
    with FeedServer() as good, FeedServer(fault="login") as bad:
        up, down = await pool({}, feeds=(good.url, bad.url)).check()
    assert (up.kind, up.state, up.detail) == ("feeds", "up", "4 items, from 2026-12-04 to 2026-12-18.")
    assert (down.name, down.state) == (bad.url, "down")


async def test_offline_uses_the_built_in_reference_alone(pool, knowledge, index):
    sources = pool(offline=True, knowledge_url=knowledge.url)
    assert "/sqs-" in (await ask(sources, "SQS visibility timeout")).passages[0].url
    assert [(each.name, each.state) for each in sources.reports[-1]] == [(REFERENCE, "up")]
    assert knowledge.requests == []


async def test_the_reference_stands_in_until_the_knowledge_server_is_back(pool, knowledge, index):
    knowledge.stop()
    sources = pool(knowledge_url=knowledge.url, connect_seconds=900)
    assert "/sqs-" in (await ask(sources, "SQS visibility timeout")).passages[0].url
    (outage,) = sources.outages()
    assert outage.source == KNOWLEDGE and "built-in API reference is used" in outage.detail

    knowledge.faults = {"initialize": "hang"}
    knowledge.start()
    async with asyncio.timeout(60):
        assert "/sqs-" in (await ask(sources, "SQS visibility timeout")).passages[0].url
    assert sources.outages() == (outage,)

    knowledge.faults = {}
    knowledge.stop()
    await until(lambda: sources.outages() != (outage,))
    knowledge.start()
    await sources.connect()
    await until(lambda: KNOWLEDGE_SEARCH in tools(sources))
    assert [(each.name, each.state) for each in sources.reports[-1]] == [(KNOWLEDGE, "up")]


async def test_the_reference_answers_the_very_call_during_which_the_server_dies(pool, knowledge, index):
    sources = pool(knowledge_url=knowledge.url)
    await sources.connect()
    offered = tools(sources)
    knowledge.stop()
    found = await offered[KNOWLEDGE_SEARCH].call({"search_phrase": "SQS visibility timeout", "topics": []})
    url = found.passages[0].url
    assert "/sqs-" in url and not found.failed
    assert [outage.source for outage in found.outages] == [KNOWLEDGE]
    assert (await offered["aws___read_documentation"].call({"requests": [{"url": url}]})).passages[
        0
    ].url == url


async def test_building_the_index_shows_progress_and_a_failure_is_an_outage(pool, monkeypatch):
    async def fill_the_disk(on_progress):
        on_progress(0.5)
        raise OSError("The disk is full.")

    monkeypatch.setattr(building, "ensure_index", fill_the_disk)
    sources = pool(knowledge_url=unused_url())
    await sources.connect()
    assert 0.5 in [report[-1].progress for report in sources.reports]
    knowledge, reference = sources.outages()
    assert "is used" not in knowledge.detail and "The disk is full." in reference.detail
