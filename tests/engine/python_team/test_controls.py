"""Stopping, pausing and forking a user's own team."""

import asyncio
import threading
import time
from types import SimpleNamespace

import pytest
from strands import Agent, tool
from strands.hooks import BeforeNodeCallEvent
from strands.multiagent import GraphBuilder, Swarm

from research.observe.forking import Fork
from research.probe import timeouts
from research.run import events as ev
from research.run.controls import Edit
from research.store.files import read_run
from research.store.history import find_run
from tests.support.bedrock import BedrockServer, Reply
from tests.support.prose import DRAFT
from tests.support.scripted import (
    PATIENCE_SECONDS,
    agent,
    ask,
    calls,
    follow,
    hands,
    lead,
    of_type,
    opened,
    route,
)

pytestmark = pytest.mark.filterwarnings("ignore:graph has no max_node_executions")


def in_a_graph(member):
    builder = GraphBuilder()
    builder.add_node(member, "writer")
    return builder.build()


def in_a_plain_tool(member):
    inner = Swarm([member])

    @tool
    def research() -> str:
        """Research."""
        return str(inner("go").results["writer"].result)

    def lead(request):
        last_line = request.text.strip().splitlines()[-1]
        return calls("research") if last_line in ("First", "Second") else last_line

    return agent("lead", lead, lead, lead, tools=[research])


@pytest.mark.parametrize("wrap", [lambda member: member, lambda m: Swarm([m]), in_a_graph, in_a_plain_tool])
async def test_stopping_ends_their_bedrock_stream_and_the_next_question_works(wrap, monkeypatch):
    replies = [Reply("word " * 2000, chunk=5, pause=0.15), Reply("Second answer.")]
    with BedrockServer(lambda request: replies.pop(0)) as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        with opened(wrap(Agent(name="writer"))) as session:
            live = session.ask("First")
            stopped = await follow(live, lambda event: isinstance(event, ev.Text) and live.cancel())
            assert await asyncio.to_thread(server.requests[0].hung_up.wait, 20)
            second = await follow(session.ask("Second", stopped.state()))

    assert (stopped.status, stopped.state().visits[-1].outcome) == ("cancelled", "stopped")
    assert (second.status, second.events[-1].answer) == ("completed", "Second answer.")


async def test_stopping_gets_through_to_a_busy_graph():
    with opened(lambda: in_a_graph(agent("writer", Reply("word " * 20_000, chunk=5)))) as session:
        for _ in range(10):
            live = session.ask("Go.")
            run = await follow(live, lambda event, live=live: event.seq == 5 and live.cancel())

            assert (run.status, of_type(run, ev.Notice)) == ("cancelled", [])


class Newsroom:
    """A factory that keeps the models of the swarm that it built last."""

    def __init__(self, **limits):
        self.limits = limits

    def __call__(self):
        agents = [
            agent("researcher", hands("writer", "Write.", {"facts": ["日本語", 1.5, None]}), "Sent."),
            agent("writer", hands("editor", "Edit.", {"draft": DRAFT}), "Sent."),
            agent("editor", "The article."),
        ]
        self.requests = {each.name: each.model.requests for each in agents}
        self.swarm = Swarm(agents, **self.limits)
        return self.swarm


async def paused_run(team, decide, mode="next"):
    with opened(team) as session:
        session.pauses.mode = mode
        live = session.ask("Queues")

        def on_event(event):
            if isinstance(event, ev.Paused):
                decision = decide(event)
                live.cancel() if decision == "stop" else session.pauses.release(decision)

        return await follow(live, on_event)


async def test_a_pause_with_no_edit_changes_nothing():
    plain, paused = Newsroom(), Newsroom()
    await ask(plain, "Queues")
    run = await paused_run(paused, lambda event: None, "each")

    assert [event.targets for event in of_type(run, ev.Paused)] == [("researcher", "writer", "editor")] * 2
    assert paused.requests["editor"][0].body == plain.requests["editor"][0].body


@pytest.mark.parametrize("context", [{"tone": "dry"}, {}])
async def test_an_edit_changes_the_target_the_message_and_the_context(context):
    team = Newsroom()
    run = await paused_run(team, lambda event: Edit("editor", "Skip the writer.", context))

    got = team.requests["editor"][0].text
    assert "Handoff Message: Skip the writer." in got and "facts" not in got
    assert ("Shared knowledge" in got, "• researcher: {'tone': 'dry'}" in got) == (bool(context),) * 2
    assert (route(run), run.state().handoffs[0].event.made_by) == ([("researcher", "editor")], "user")


def in_a_node(swarm):
    builder = GraphBuilder().set_node_timeout(600).set_execution_timeout(600)
    builder.add_edge(
        builder.add_node(swarm, "desk"), builder.add_node(agent("printer", "Printed."), "printer")
    )
    return builder.build()


def in_a_members_tool(swarm):
    return Swarm([lead(lambda: swarm("Write.").status.value)], node_timeout=600)


@pytest.mark.parametrize("around", [in_a_node, in_a_members_tool])
async def test_paused_time_does_not_count_against_the_timeouts_of_a_team_around_it(around, monkeypatch):
    loops = []

    def note_loop(event: BeforeNodeCallEvent):
        loops.append(asyncio.get_running_loop())

    def an_hour_later(event):
        def move_clocks():
            wall, steady = time.time, time.monotonic
            monkeypatch.setattr(time, "time", lambda: wall() + 3600)
            monkeypatch.setattr(
                timeouts, "time", SimpleNamespace(time=time.time, monotonic=lambda: steady() + 3600)
            )
            loops[0].time = lambda: steady() + 3600
            moved.set()

        moved = threading.Event()
        loops[0].call_soon_threadsafe(move_clocks)
        assert moved.wait(PATIENCE_SECONDS)

    team = around(Newsroom()())
    team.hooks.add_callback(BeforeNodeCallEvent, note_loop)
    run = await paused_run(team, an_hour_later)

    assert (run.status, len(of_type(run, ev.Paused))) == ("completed", 1)


async def test_paused_time_does_not_count_against_execution_timeout(monkeypatch):
    def an_hour_later(event):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + 3600)

    run = await paused_run(Newsroom(execution_timeout=600), an_hour_later)

    state = run.state()
    assert run.status == "completed"
    assert state.paused_seconds >= 3599 > state.seconds(state.now)


async def test_a_paused_run_can_be_stopped():
    team = Newsroom()
    run = await paused_run(team, lambda event: "stop")

    assert (run.status, route(run), team.requests["writer"]) == ("cancelled", [], [])


@pytest.mark.parametrize(("number", "receiver"), [(1, "writer"), (2, "editor")])
async def test_an_unedited_fork_of_a_stored_run_gives_the_receiver_the_same_input(number, receiver):
    team = Newsroom(max_handoffs=3)
    with opened(team) as session:
        await follow(session.ask("Queues"))
        before, path = team.requests, find_run("last")
        stored, parent = path.read_bytes(), read_run(path)
        fork = await follow(session.fork(Fork.of(parent, number)))

    assert team.requests[receiver][0].body == before[receiver][0].body
    assert team.requests["researcher"] == []
    assert (fork.status, route(fork)) == ("completed", route(parent))
    assert fork.started.parent.run_id == parent.started.run_id
    assert fork.events[-1].usage.input_tokens == 100 * sum(map(len, team.requests.values()))
    assert (path.read_bytes(), team.swarm.max_handoffs) == (stored, 3)


async def test_an_edited_fork_runs_with_a_fresh_budget():
    team = Newsroom(max_handoffs=2)
    with opened(team) as session:
        parent = await follow(session.ask("Queues"))
        fork = await follow(session.fork(Fork.of(parent, 2, Edit("editor", "Be brief.", {"draft": "Tiny."}))))

    assert (parent.status, fork.status) == ("partial", "completed")
    got = team.requests["editor"][0].text
    assert all(part in got for part in ("Be brief.", "{'draft': 'Tiny.'}", "['日本語', 1.5, None]"))
