"""Servers that break the protocol in small ways, only err, redirect or limit requests."""

import asyncio
import json
from dataclasses import replace

import pytest
from mcp import Client
from pydantic import ValidationError

from research.config.settings import Settings
from research.run import events as ev
from research.sources import waits
from research.sources.mcp import throttling
from research.sources.mcp.servers import Server
from research.sources.pool import KNOWLEDGE, SourcePool
from tests.support.knowledge import NUMBER, PAGES, TEXT, TOOLS, KnowledgeServer, tool
from tests.support.reference import link_index
from tests.support.source_pool import KNOWLEDGE_SEARCH, ask, tools

HIT = json.dumps([PAGES[0]])
SIGN_IN = {"mode": "url", "message": "Sign in", "url": "https://wiki.example/in"}


def result(**members):
    return 200, {"result": members}


def error(status, message, code=-32603):
    return status, {"error": {"code": code, "message": message}}


def says(text, **members):
    return result(content=[{"type": "text", "text": text}], **members)


@pytest.fixture
def wiki(pool, knowledge):
    return pool({"wiki": {"url": knowledge.url}})


async def test_an_odd_tool_costs_only_itself(wiki, knowledge):
    odd = [{"properties": {}}, None, "{", [], {"type": "array"}, {"properties": {"a": 1}, "required": "a"}]
    knowledge.tools += [{"name": f"get_{n}_page", "inputSchema": schema} for n, schema in enumerate(odd)]
    knowledge.tools += [
        None,
        {"name": 7},
        {},
        TOOLS[0],
        {"name": "get_x", "annotations": {"readOnlyHint": "false"}},
    ]
    knowledge.tools += [
        {"name": "get 語 page", "description": 7, "annotations": [], "outputSchema": 1, "icons": 2}
    ]
    assert (await ask(wiki)).passages
    assert list(tools(wiki))[len(TOOLS) :] == [*(f"get_{n}_page" for n in range(len(odd))), "get___page"]


async def test_the_sdk_refuses_the_whole_list_for_one_odd_tool(knowledge):
    knowledge.tools.append({"name": "get", "inputSchema": {"properties": {}}})
    async with Client(knowledge.url, mode="legacy") as client:
        with pytest.raises(ValidationError):
            await client.list_tools()


@pytest.mark.parametrize(
    "pages",
    [
        result(tools=TOOLS, nextCursor="again"),
        [result(tools=TOOLS, nextCursor=n) for n in range(1, 9)] + [error(200, "Too far")],
        [result(tools=TOOLS, nextCursor="next"), error(200, "Lost")],
    ],
)
async def test_a_list_that_never_ends_gives_what_it_named(wiki, knowledge, pages, monkeypatch):
    monkeypatch.setattr("research.sources.mcp.session._MOST_PAGES", 4)
    knowledge.faults = {"tools/list": pages}
    assert (await ask(wiki)).passages and len(tools(wiki)) == len(TOOLS)
    assert len(knowledge.sent("tools/list")) <= 4


async def test_an_empty_cursor_does_not_end_a_list(wiki, knowledge):
    knowledge.faults = {"tools/list": [result(tools=TOOLS[:1], nextCursor=""), result(tools=TOOLS[1:])]}
    await wiki.connect()
    assert len(tools(wiki)) == len(TOOLS)
    assert knowledge.sent("tools/list")[1]["params"]["cursor"] == ""


@pytest.mark.parametrize("discovery", [None, "hang"])
async def test_an_older_server_that_refuses_the_handshake_is_down_for_its_own_reason(
    wiki, knowledge, discovery, monkeypatch
):
    monkeypatch.setattr("research.sources.mcp.session._DISCOVER_SECONDS", 0.2)
    knowledge.faults = {"initialize": error(200, "The licence has expired"), "server/discover": discovery}
    await wiki.connect()
    assert "The licence has expired" in wiki.outages()[0].detail


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (
            {"inputRequests": {"a": {"method": "elicitation/create", "params": SIGN_IN}}},
            "cannot give: Sign in",
        ),
        ({"requestState": "again"}, "had not finished"),
        ({"resultType": "task"}, "does not know: task"),
    ],
)
async def test_a_result_that_is_not_complete_is_a_failure_and_not_an_empty_search(
    wiki, knowledge, reply, said, monkeypatch
):
    monkeypatch.setattr("research.sources.mcp.session._ROUND_SECONDS", 0)
    complete = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    knowledge.faults = {
        "initialize": error(400, "No header", -32020),
        "server/discover": result(supportedVersions=["2026-07-28"], capabilities={"tools": {}}, **complete),
        "tools/list": result(tools=TOOLS, **complete),
        "tools/call": result(**{"resultType": "input_required"} | reply),
    }
    found = await ask(wiki)
    assert found.failed and said in found.remark and said in wiki.outages()[0].detail


async def test_an_odd_result_is_read_for_what_it_holds(wiki, knowledge):
    knowledge.tools[0] = TOOLS[0] | {"outputSchema": {"type": "object", "required": ["total"]}}
    for reply in [
        says(HIT),
        says(HIT, structuredContent={"results": [{"url": PAGES[1]["url"]}]}),
        says(HIT, isError=None),
        result(structuredContent=[PAGES[0]]),
        result(content=HIT),
        result(
            content=[{"type": "image"}, None, {"type": "text"}, {"type": "text", "text": HIT, "_meta": 1}]
        ),
        result(content=[{"type": "text", "text": "Found 1 result"}, {"type": "json", "json": [PAGES[0]]}]),
    ]:
        knowledge.faults = {"tools/call": reply}
        assert [passage.url for passage in (await ask(wiki)).passages] == [PAGES[0]["url"]]


async def test_a_malformed_reply_from_a_child_fails_only_its_call(pool, child):
    sources = pool({"docs": child.entry})
    assert (await ask(sources)).passages
    child.set_fault("tools/call", "null")
    found = await sources.mcp_tools()[0].call({"search_phrase": "x"})
    assert "malformed" in found.remark and sources.outages() == ()


async def test_a_renamed_argument_reaches_the_server_under_its_own_name(wiki, knowledge):
    knowledge.tools = [tool("search", "", ["$search"], **{"$search": TEXT, "$top": NUMBER, "top": NUMBER})]
    await wiki.connect()
    (search,) = wiki.mcp_tools()
    await search.call(dict(zip(search.schema["properties"], ["x", 1, 2], strict=True)))
    assert search.schema["required"] == ["search"]
    assert knowledge.calls == [("search", {"$search": "x", "$top": 1, "top": 2})]


@pytest.mark.parametrize(
    "fault", [error(500, "Boom"), error(200, "Boom", -32000), says("Invalid API key", isError=True), "error"]
)
async def test_a_server_that_only_errs_is_an_outage_and_the_reference_answers(
    pool, knowledge, fault, home, tmp_path_factory
):
    link_index(home, tmp_path_factory)
    knowledge.faults = {"tools/call": fault}
    sources = pool(knowledge_url=knowledge.url)
    found = await ask(sources, "SQS visibility timeout")
    assert "/sqs-" in found.passages[0].url and [outage.name for outage in found.outages] == [KNOWLEDGE]
    knowledge.faults = {}
    assert (await ask(sources)).passages[0].url == PAGES[0]["url"] and sources.outages() == ()


async def test_one_tool_that_errs_or_a_page_that_is_missing_is_no_outage(wiki, knowledge):
    await wiki.connect()
    offered = tools(wiki)
    knowledge.faults = {"tools/call": [says("No such skill", isError=True)]}
    assert (await offered["aws___retrieve_skill"].call({"skill_name": "x"})).outages == ()
    knowledge.delays["tools/call"] = lambda message: 500 if "regions" in message["params"]["name"] else None
    calls = offered["aws___list_regions"].call({}), offered[KNOWLEDGE_SEARCH].call({"search_phrase": "SQS"})
    broken, working = await asyncio.gather(*calls)
    assert broken.failed and working.passages and broken.outages == wiki.outages() == ()


class Moved(KnowledgeServer):
    path, status, target = "/mcp", 307, "/mcp/"

    def respond(self, request):
        if request.path != self.path:
            return super().respond(request)
        return request.reply(self.status, headers={"Location": self.target})


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_a_redirect_is_followed_and_credentials_stay_with_their_host(pool, knowledge, status):
    with Moved() as moved:
        moved.status, knowledge.session = status, "one"
        entry = {"url": moved.url.replace("//", "//me:password@"), "headers": {"X-Api-Key": "key"}}
        assert (await ask(pool({"wiki": entry}))).passages
        moved.target = knowledge.url
        assert (await ask(pool({"wiki": entry}))).passages
    for name in ("X-Api-Key", "Authorization"):
        assert all(name in each["headers"] for each in moved.requests)
        assert not any(name in each["headers"] for each in knowledge.requests)


@pytest.mark.parametrize(("target", "said"), [("/mcp", "without end"), ("http://wiki.test/", "If you trust")])
async def test_a_redirect_that_loops_or_leaves_this_machine_is_an_outage(pool, target, said):
    with Moved() as moved:
        moved.target = target
        (health,) = await pool({"wiki": {"url": moved.url}}).check()
    assert health.state == "down" and said in health.detail


async def test_one_request_in_15_seconds_is_a_wait_that_is_told(wiki, knowledge, monkeypatch):
    loop, skipped, told, served = asyncio.get_running_loop(), [], [], [-15]
    clock, sleep = loop.time, asyncio.sleep
    monkeypatch.setattr(loop, "time", lambda: clock() + sum(skipped))
    monkeypatch.setattr(throttling, "_FIRST_WAIT_SECONDS", 0.5)

    async def skip(seconds, *more):
        skipped.append(seconds)
        await sleep(0)

    def limit(_):
        if sum(skipped) < served[-1] + 15:
            return 429
        return served.append(sum(skipped))

    monkeypatch.setattr(asyncio, "sleep", skip)
    knowledge.delays = {"*": limit}
    with waits.told_to(told.append):
        await wiki.connect()
        assert told.pop().startswith("wiki is limiting requests")
        found = await asyncio.gather(*(wiki.mcp_tools()[0].call({"search_phrase": "SQS"}) for _ in range(3)))
    assert all(each.passages for each in found) and wiki.outages() == ()


@pytest.mark.parametrize(
    "fault", [says("Rate limit exceeded", isError=True), error(200, "Too many requests")]
)
async def test_a_limit_that_is_only_put_in_words_is_waited_for_too(wiki, knowledge, fault):
    knowledge.faults = {"tools/call": [fault, fault]}
    assert (await ask(wiki)).passages


async def test_a_run_says_once_that_it_waits(harness, monkeypatch):
    monkeypatch.setattr(throttling, "_FIRST_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(throttling, "_throttled", set())
    harness.knowledge.faults = {"tools/call": [429] * 3}
    run = await harness.run()
    (notice,) = [each for each in run.of(ev.Notice) if "limiting requests" in each.text]
    assert notice.warning and run.end.status == "completed"


async def test_an_entry_has_its_own_problem_and_deadlines(knowledge):
    with KnowledgeServer(faults={"initialize": "hang"}) as silent:
        good = Server("good", "http", url=knowledge.url, call_seconds=0.1)
        slow = Server("slow", "http", url=silent.url, connect_seconds=0.1)
        bad = replace(good, name="bad", url="http://[", problem="Set WIKI_TOKEN.")
        sources = SourcePool(Settings(offline=True), (good, slow, bad), (), lambda _: None)
        knowledge.faults = {"tools/call": "hang"}
        await ask(sources)
        await sources.close()
    details = [outage.detail for outage in sources.outages()]
    assert all("within 0.1 s" in each and "its timeout" in each for each in details[:2])
    assert details[2] == "Set WIKI_TOKEN."
