"""Plain Strands, without us. Each test holds a behaviour that one of our workarounds answers."""

import asyncio
import sys
import time

import pytest
from strands import Agent
from strands.handlers import PrintingCallbackHandler
from strands.hooks import AfterNodeCallEvent
from strands.multiagent import GraphBuilder, Swarm
from strands.multiagent.base import Status

from tests.support.bedrock import BedrockServer, Reply
from tests.support.scripted import HANG, agent, hands

pytestmark = pytest.mark.filterwarnings("ignore:graph has no max_node_executions")


def swarm(*replies, **limits):
    return Swarm([agent("a", hands("b", "Go.", {"key": "value"}), "Sent."), agent("b", *replies)], **limits)


async def handoff_events(team):
    return [event async for event in team.stream_async("go") if event.get("type") == "multiagent_handoff"]


async def cancel_once(started, work):
    task = asyncio.create_task(work)
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def hanging(started):
    return lambda request: (started.set(), HANG)[1]


async def test_a_swarms_handoff_event_has_no_context():
    [event] = await handoff_events(swarm("Done."))

    assert event.keys() == {"type", "from_node_ids", "to_node_ids", "message"}


async def test_a_graphs_handoff_event_lists_batches_and_not_edges():
    builder, agents = GraphBuilder(), {name: agent(name, "Done.") for name in "abcd"}
    for name, member in agents.items():
        builder.add_node(member, name)
    builder.add_edge("a", "c")
    builder.add_edge("b", "d")

    [event] = await handoff_events(builder.build())

    assert (event["from_node_ids"], event["to_node_ids"]) == (["a", "b"], ["c", "d"])


def test_an_agent_prints_by_default():
    assert type(agent("a").callback_handler) is PrintingCallbackHandler


async def test_a_swarm_that_hits_a_limit_fails_with_no_reason():
    result = await swarm(max_handoffs=1).invoke_async("go")

    assert result.status == Status.FAILED
    assert "handoff" not in " ".join(str(value) for value in vars(result).values() if isinstance(value, str))


async def test_the_hook_after_a_node_fires_on_cancel_with_the_status_unchanged():
    started, seen = asyncio.Event(), []
    team = swarm(hanging(started))
    team.add_hook(
        lambda event: seen.append((event.node_id, team.state.completion_status)), AfterNodeCallEvent
    )

    await cancel_once(started, team.invoke_async("go"))

    assert seen[-1] == ("b", Status.EXECUTING)


async def test_time_spent_in_that_hook_counts_against_execution_timeout(monkeypatch):
    now, team = time.time, swarm("Done.", execution_timeout=600)
    team.add_hook(lambda event: monkeypatch.setattr(time, "time", lambda: now() + 3600), AfterNodeCallEvent)

    assert (await team.invoke_async("go")).status == Status.FAILED


async def test_after_a_run_should_continue_counts_its_time_twice(monkeypatch):
    now, team = time.time, swarm("Done.")
    team.add_hook(lambda event: monkeypatch.setattr(time, "time", lambda: now() + 400), AfterNodeCallEvent)
    await team.invoke_async("go")

    limits = {"max_handoffs": 9, "max_iterations": 9, "execution_timeout": 600}
    window = {"repetitive_handoff_detection_window": 0, "repetitive_handoff_min_unique_agents": 0}
    assert team.state.should_continue(**limits, **window) == (False, "Execution timed out: 600s")


async def test_a_restored_swarm_has_spent_its_history_from_the_budget():
    team = swarm("Done.", max_handoffs=1)
    team.deserialize_state(
        {"status": "executing", "node_history": ["a"], "next_nodes_to_execute": ["b"], "context": {}}
    )

    assert (await team.invoke_async("go")).status == Status.FAILED


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="wait_for was rewritten")
async def test_a_graph_can_swallow_a_cancel_that_comes_with_an_event():
    async def survives(turns):
        builder = GraphBuilder()
        builder.add_node(agent("a", Reply("word " * 50, chunk=5), callback_handler=None), "a")
        task = asyncio.create_task(builder.build().invoke_async("go"))
        for _ in range(turns):
            await asyncio.sleep(0)
        assert task.cancel()
        await asyncio.wait([task])
        return not task.cancelled()

    assert any([await survives(turns) for turns in range(5, 15)])


async def test_a_cancelled_agent_keeps_its_unanswered_question():
    started = asyncio.Event()
    solo = agent("solo", hanging(started))

    await cancel_once(started, solo.invoke_async("go"))

    assert [message["role"] for message in solo.messages] == ["user"]


async def test_a_cancelled_bedrock_model_reads_its_reply_to_the_end(monkeypatch):
    started = asyncio.Event()
    with BedrockServer(lambda request: Reply("word " * 10, chunk=5, pause=0.03)) as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        solo = Agent(callback_handler=lambda **event: "data" in event and started.set())

        await cancel_once(started, solo.invoke_async("go"))
        await asyncio.get_running_loop().shutdown_default_executor()

    assert server.requests[0].usage and not server.requests[0].hung_up.is_set()
