"""Calls that reach one server at once."""

import asyncio
import threading

import pytest

from research.sources.mcp.throttling import AT_ONCE
from research.sources.pool import KNOWLEDGE, REFERENCE
from tests.support.reference import link_index
from tests.support.source_pool import ask, until


class Traffic:
    """Holds each call at the stand-in until it is let through. `crowds` counts those held as each came."""

    def __init__(self, knowledge):
        self.crowds, self.held = [], []
        self._lock = threading.Lock()
        knowledge.delays["tools/call"] = self._hold

    def _hold(self, message):
        call = {"free": threading.Event()}
        with self._lock:
            self.held.append(call)
            self.crowds.append(len(self.held))
        call["free"].wait(60)
        return call.get("fault")

    async def answer(self, count=1, fault=None):
        """The first `count`, once that many are there."""
        await until(lambda: len(self.held) >= count)
        with self._lock:
            for call in self.held[:count]:
                call["fault"] = fault
                call["free"].set()
            del self.held[:count]


async def searches(sources, count):
    await sources.connect()
    tool = sources.mcp_tools()[0]
    return asyncio.gather(*(tool.call({"search_phrase": "SQS visibility timeout"}) for _ in range(count)))


def succeeded(results):
    return all(found.passages and not found.outages for found in results)


async def test_four_calls_go_at_once_and_the_rest_follow(pool, knowledge):
    traffic = Traffic(knowledge)
    found = await searches(pool({"aws": {"url": knowledge.url}}), 2 * AT_ONCE + 1)
    for count in (AT_ONCE, AT_ONCE, 1):
        await traffic.answer(count)
    assert succeeded(await found) and max(traffic.crowds) == AT_ONCE == 4


async def test_after_a_429_calls_go_one_at_a_time_even_on_a_new_connection(pool, knowledge):
    traffic = Traffic(knowledge)
    found = await searches(pool({"aws": {"url": knowledge.url}}), 6)
    await traffic.answer(4, 429)
    for fault in (429, None, None, 429, None, None, None, None):
        await traffic.answer(1, fault)
    assert succeeded(await found)
    found = await searches(pool({"aws": {"url": knowledge.url}}), 3)
    for _ in range(3):
        await traffic.answer()
    assert succeeded(await found) and traffic.crowds[4:] == [1] * 11


async def test_a_throttled_call_stays_queued_for_longer_than_its_deadline(pool, knowledge, pass_time):
    traffic = Traffic(knowledge)
    sources = pool({"aws": {"url": knowledge.url}}, call_seconds=1000)
    found = await searches(sources, 5)
    await until(lambda: len(traffic.held) == 4)
    await traffic.answer(3, 429)
    await until(lambda: sources._connections[0]._throttle.in_flight == 1)
    for _ in range(5):
        await until(lambda: traffic.held)
        await pass_time(900)
        await traffic.answer()
    assert succeeded(await found) and traffic.crowds[4:] == [1] * 4


@pytest.mark.parametrize("answers", [6, 2])
async def test_a_child_that_answers_one_at_a_time_is_given_up_only_if_it_stops(
    pool, child, pass_time, answers
):
    sources = pool({"docs": child.entry}, call_seconds=1000)
    await sources.connect()
    child.set_fault("tools/call", "held")
    search = sources.mcp_tools()[0].call
    calls = [asyncio.create_task(search({"search_phrase": "Lambda"})) for _ in range(6)]
    for answered in range(1, answers + 1):
        await until(lambda: any(request["method"] == "tools/call" for request in child.requests))
        await pass_time(900)
        child.release()
        await until(lambda answered=answered: sum(call.done() for call in calls) >= answered)
    await pass_time(1001)
    found = await asyncio.gather(*calls)
    assert succeeded(found[:answers])
    assert all("did not answer within 1000 s" in each.remark for each in found[answers:])


async def test_an_expired_session_is_renewed_once_for_all_calls(pool, knowledge):
    knowledge.session = "first"
    sources = pool(knowledge_url=knowledge.url)
    await sources.connect()
    knowledge.session = "second"
    assert succeeded(await (await searches(sources, 7)))
    assert len(knowledge.sent("initialize")) == 2


async def test_the_reference_answers_every_call_when_the_server_dies(pool, knowledge, home, tmp_path_factory):
    link_index(home, tmp_path_factory)
    traffic, sources = Traffic(knowledge), pool(knowledge_url=knowledge.url)
    found = await searches(sources, 6)
    assert {tool.server for tool in sources.mcp_tools()} == {KNOWLEDGE}
    await traffic.answer(4, "drop")
    for each in await found:
        assert "/sqs-" in each.passages[0].url and [outage.name for outage in each.outages] == [KNOWLEDGE]
    assert {tool.server for tool in sources.mcp_tools()} == {REFERENCE}


async def test_cancelled_calls_free_their_slots_and_are_not_retried(pool, knowledge, pass_time):
    traffic, sources = Traffic(knowledge), pool({"aws": {"url": knowledge.url}})
    knowledge.faults = {"notifications/cancelled": 429}
    found = await searches(sources, 6)
    await until(lambda: len(traffic.held) == 4)
    found.cancel()
    await asyncio.gather(found, return_exceptions=True)
    await until(lambda: len(knowledge.sent("notifications/cancelled")) == 4)
    knowledge.delays = {}
    await traffic.answer(4, 429)
    for _ in range(3):
        assert (await ask(sources)).passages
        await pass_time(1)
    assert (len(knowledge.calls), len(knowledge.sent("notifications/cancelled"))) == (7, 4)
