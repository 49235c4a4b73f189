"""Which sources a pool uses, and when the built-in reference stands in."""

import asyncio

import pytest

from research.sources.pool import KNOWLEDGE, REFERENCE
from research.sources.reference import index_cache
from tests.support.feeds import FeedServer
from tests.support.knowledge import PAGES, SQS, TOOLS, KnowledgeServer
from tests.support.reference import link_index
from tests.support.source_pool import KNOWLEDGE_SEARCH, ask, tools, until
from tests.support.web import unused_url


@pytest.fixture
def index(home, tmp_path_factory):
    link_index(home, tmp_path_factory)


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


async def test_the_reference_stands_in_until_the_knowledge_server_is_back(
    pool, knowledge, index, monkeypatch
):
    monkeypatch.setattr("research.sources.pool._RECONNECT_SECONDS", 0.05)
    knowledge.stop()
    sources = pool(knowledge_url=knowledge.url, connect_seconds=900)
    assert "/sqs-" in (await ask(sources, "SQS visibility timeout")).passages[0].url
    (outage,) = sources.outages()
    assert outage.name == KNOWLEDGE and "built-in API reference is used" in outage.detail

    knowledge.faults = {"initialize": "hang"}
    knowledge.start()
    async with asyncio.timeout(60):
        assert "/sqs-" in (await ask(sources, "SQS visibility timeout")).passages[0].url
    assert sources.outages() == (outage,)
    await until(knowledge.hanging.is_set)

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
    assert [outage.name for outage in found.outages] == [KNOWLEDGE]
    assert (await offered["aws___read_documentation"].call({"requests": [{"url": url}]})).passages[
        0
    ].url == url


async def test_building_the_index_shows_progress_and_a_failure_is_an_outage(pool, monkeypatch):
    async def fill_the_disk(on_progress):
        on_progress(0.5)
        raise OSError("The disk is full.")

    monkeypatch.setattr(index_cache, "ensure_index", fill_the_disk)
    sources = pool(knowledge_url=unused_url())
    await sources.connect()
    assert 0.5 in [report[-1].progress for report in sources.reports]
    knowledge, reference = sources.outages()
    assert "is used" not in knowledge.detail and "The disk is full." in reference.detail
