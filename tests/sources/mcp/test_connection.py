"""A session's tools, and what refusing, cancelling and closing do to it."""

import asyncio

import pytest

from tests.support.knowledge import CALL_AWS
from tests.support.source_pool import DEADLINE, KNOWLEDGE_SEARCH, ask, tools, until


async def test_tools_that_act_are_withheld_unless_allowed_by_name(pool, knowledge, child):
    knowledge.tools.append(CALL_AWS)
    entries = {"aws": {"url": knowledge.url, "disabledTools": ["aws___list_regions"]}, "docs": child.entry}
    sources = pool(entries, allow_tools=("delete_page",))
    aws, _ = await sources.check()
    assert "Withheld as not read-only: aws___call_aws." in aws.detail
    assert {"aws___call_aws", "aws___list_regions", "delete_page"} & {*tools(sources)} == {"delete_page"}


async def test_a_refused_call_fails_alone(pool, knowledge):
    sources = pool(knowledge_url=knowledge.url)
    await sources.connect()
    found = await tools(sources)[KNOWLEDGE_SEARCH].call({"wrong": 1})
    assert found.failed and "Invalid parameters" in found.remark
    assert (found.outages, sources.outages()) == ((), ())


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


async def test_a_child_left_hanging_by_a_cancelled_call_is_replaced(pool, child, pass_time):
    sources = pool({"docs": child.entry}, connect_seconds=DEADLINE, call_seconds=DEADLINE)
    child.set_fault("tools/call", "hang")
    question = asyncio.create_task(ask(sources))
    await until(lambda: child.was_sent("tools/call"))
    question.cancel()
    await asyncio.wait([question])
    child.set_fault("tools/call", None)
    question = asyncio.create_task(ask(sources))
    await pass_time(0)
    await pass_time(10)  # Past the check that each question makes of a server that is idle.
    assert (await question).passages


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
