"""Wherever a user's code runs an agent, it is seen, and told apart from the others."""

import asyncio
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel
from strands import Agent, tool
from strands.hooks import (
    AfterModelCallEvent,
    AfterToolCallEvent,
    AfterToolsEvent,
    BeforeInvocationEvent,
    BeforeNodeCallEvent,
)
from strands.multiagent import GraphBuilder, Swarm
from strands.multiagent.base import MultiAgentBase, MultiAgentResult, Status

from research.observe.forking import Fork
from research.run import events as ev
from tests.support.bedrock import Reply
from tests.support.prose import DRAFT
from tests.support.scripted import (
    ScriptedModel,
    agent,
    ask,
    calls,
    follow,
    hands,
    lead,
    of_type,
    opened,
    route,
    team_file,
)

pytestmark = pytest.mark.filterwarnings("ignore:graph has no max_node_executions")
TOPICS = ("queues", "topics", "streams")


def family(run):
    """Each visit's agent, with that of its parent."""
    visits = run.state().visits
    return [(visit.agent, visit.parent_id and visits[visit.parent_id - 1].agent) for visit in visits]


def on_a_pool(jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: job(), jobs))


def on_threads(jobs):
    threads = [threading.Thread(target=job) for job in jobs]
    for act in ("start", "join"):
        for thread in threads:
            getattr(thread, act)()


@pytest.mark.parametrize("spread", [on_a_pool, on_threads])
async def test_agents_that_a_tool_runs_side_by_side_each_have_their_calls_and_tokens(spread):
    together = threading.Barrier(len(TOPICS), timeout=30)

    def work():
        experts = [
            agent(name, lambda request: (together.wait(), f"On {request.text}.")[1]) for name in TOPICS
        ]
        spread([lambda each=each: each(each.name) for each in experts])
        return "ok"

    run = await ask(lead(work))

    state = run.state()
    assert sorted(family(run)[1:-1]) == [(name, "lead") for name in sorted(TOPICS)]
    assert sorted(state.shape.names) == sorted(["lead", *TOPICS])
    assert [(state.latest[n].prose, state.latest[n].usage.tokens) for n in TOPICS] == [
        (f"On {n}.", 110) for n in TOPICS
    ]
    assert sorted(route(run)) == sorted(pair for name in TOPICS for pair in (("lead", name), (name, "lead")))
    assert (run.status, run.events[-1].answer, state.usage.tokens) == ("completed", "All done.", 550)


async def test_a_worker_thread_that_outlives_a_run_serves_the_next():
    jobs, workers = queue.Queue(), []

    def serve():
        while jobs.get():
            agent("worker", "Done.")("Go.")
            jobs.task_done()

    def work():
        if not workers:
            workers.append(threading.Thread(target=serve, daemon=True))
            workers[0].start()
        jobs.put(True)
        jobs.join()

    with opened(lambda: lead(work)) as session:
        runs = [await follow(session.ask(question)) for question in ("First", "Second")]
    jobs.put(False)

    assert [run.state().latest["worker"].prose for run in runs] == ["Done."] * 2


@pytest.mark.parametrize("moment", [BeforeInvocationEvent, AfterModelCallEvent, AfterToolCallEvent])
async def test_an_agent_that_a_hook_runs_is_a_node_but_no_handoff_and_no_answer(moment):
    writer = agent("writer", hands("editor", "Edit.", {"draft": DRAFT}, said=DRAFT), "Sent.")
    editor = agent("editor", calls("missing"), "The article.")
    for member in (writer, editor):
        member.add_hook(lambda event: agent("guard", "Safe.")("Is it safe?"), moment)

    run = await ask(Swarm([writer, editor]))

    state = run.state()
    assert set(family(run)) == {("writer", None), ("editor", None), ("guard", "writer"), ("guard", "editor")}
    assert (route(run), [each.kind for each in state.findings]) == ([("writer", "editor")], ["tool_failed"])
    assert (run.events[-1].answer, state.draft) == ("The article.",) * 2
    assert state.usage.tokens == 110 * (4 + state.latest["guard"].number)


async def test_a_swarm_whose_hook_ran_an_agent_can_still_be_forked():
    editors = []

    def build():
        editors.append(agent("editor", "The article."))
        swarm = Swarm([agent("writer", hands("editor"), "Sent."), editors[-1]])
        swarm.add_hook(lambda event: agent("guard", "Safe.")("Well?"), BeforeNodeCallEvent)
        return swarm

    with opened(build) as session:
        parent = await follow(session.ask("Queues"))
        fork = await follow(session.fork(Fork.of(parent, 1)))

    assert (fork.status, fork.events[-1].answer) == ("completed", "The article.")
    assert editors[1].model.requests[0].body == editors[0].model.requests[0].body


async def test_an_agent_run_at_import_opens_the_first_run_and_only_that(tmp_path):
    source = "style = agent('solo', 'Be brief.')('A style?')\nteam = agent('solo', 'One.', 'Two.')\n"
    with opened(team_file(tmp_path, source)) as session:
        first = await follow(session.ask("First"))
        second = await follow(session.ask("Second", first.state()))

    assert [(visit.agent, visit.prose) for visit in first.state().visits] == [
        ("solo (2)", "Be brief."),
        ("solo", "One."),
    ]
    assert (first.events[-1].answer, first.state().usage.tokens) == ("One.", 220)
    assert family(second) == [("solo", None)]


@pytest.mark.parametrize("same_object", [True, False])
async def test_one_agent_called_twice_at_once_has_two_visits(same_object):
    both = asyncio.Barrier(2)

    class Echo(ScriptedModel):
        async def stream(self, messages, *args, invocation_state, **kwargs):
            await both.wait()
            async for chunk in ScriptedModel(Reply(invocation_state["topic"] * 9, chunk=3)).stream(messages):
                yield chunk

    def make():
        return Agent(name="expert", model=Echo(), concurrent_invocation_mode="unsafe_reentrant")

    shared = make()

    async def work(topic: str):
        return str(
            await (shared if same_object else make()).invoke_async(topic, invocation_state={"topic": topic})
        )

    twice = Reply(tools=[("work", {"topic": topic}) for topic in TOPICS[:2]])
    state = (await ask(lead(work, twice, "All done."))).state()

    one, two = state.visits[1:3]
    assert (state.shape.names, one.number, two.number) == (["lead", "expert"], 1, 2)
    assert [(visit.outcome, visit.usage.tokens) for visit in (one, two)] == [("done", 110)] * 2
    assert [handoff.receiver.prose for handoff in state.handoffs[:2]] == [topic * 9 for topic in TOPICS[:2]]
    assert [handoff.sender.prose for handoff in state.handoffs[2:]] == [
        handoff.event.message.strip() for handoff in state.handoffs[2:]
    ]


async def test_each_return_reaches_the_visit_that_is_waiting_for_it():
    both = threading.Barrier(2, timeout=30)

    def manager(topic):
        middle = agent(
            "manager", calls("look"), lambda request: request.text.split()[-1], tools=[look(topic)]
        )
        middle.add_hook(lambda event: both.wait(), AfterToolsEvent)
        middle("Go.")

    def look(topic):
        return tool(name="look", description="Look.")(lambda: str(agent("clerk", topic)("Go.")))

    state = (await ask(lead(lambda: on_a_pool([lambda t=t: manager(t) for t in TOPICS[:2]])))).state()

    back = [handoff for handoff in state.handoffs if handoff.event.source == "clerk"]
    assert sorted((handoff.sender.prose, handoff.receiver.prose) for handoff in back) == [
        (t, t) for t in TOPICS[:2]
    ]


async def test_a_draft_that_a_tool_passes_to_its_next_agent_is_not_lost():
    def work():
        return str(agent("translator", "Übersetzt.")(f"Translate: {agent('writer', DRAFT)('Write.')}"))

    run = await ask(lead(work))

    assert route(run) == [
        ("lead", "writer"),
        ("lead", "translator"),
        ("writer", "translator"),
        ("translator", "lead"),
    ]
    assert of_type(run, ev.Finding) == []


async def test_each_agent_but_the_last_that_a_tool_ran_returns_its_own_words():
    def work():
        agent("drafter", "Draft.")("Go.")
        return f"Result: {agent('polisher', 'Polished.')('Go on.')}".strip()

    returns = [each for each in of_type(await ask(lead(work)), ev.Handoff) if each.kind == "return"]

    assert [(each.source, each.message) for each in returns] == [
        ("drafter", "Draft."),
        ("polisher", "Result: Polished."),
    ]


async def test_the_same_call_made_side_by_side_is_no_cycle():
    run = await ask(lead(lambda: on_a_pool([lambda: str(agent("worker", "Done.")("Go."))] * 3)))

    assert (len(run.state().handoffs), run.state().findings) == (6, [])


@pytest.mark.parametrize(("fallback", "status"), [("Done.", "completed"), (OSError("down too"), "partial")])
async def test_an_error_in_a_tool_is_mended_by_an_agent_that_runs_in_its_place(fallback, status):
    def work():
        try:
            return str(agent("first", OSError("down"))("Go."))
        except OSError:
            return str(agent("second", fallback)("Go."))

    assert (await ask(lead(work))).status == status


def rally():
    Swarm([agent(me, *[hands(you), "Sent."] * 2) for me, you in ("ab", "ba")], max_handoffs=2)("Go.")


def looper():
    agent("looper", *[calls("missing")] * 3)("Go.", limits={"turns": 2})


@pytest.mark.parametrize(
    ("limited", "reason"), [(rally, "max_handoffs of 2"), (looper, "looper stopped early: limit_turns")]
)
async def test_a_limit_hit_inside_a_tool_is_reported_whatever_runs_after_it(limited, reason):
    def work():
        limited()
        return str(agent("summariser", "All is well.")("Sum up."))

    run = await ask(lead(work))

    assert (run.status, run.events[-1].written) == ("partial", "All done.")
    assert reason in run.events[-1].reason


async def test_a_graphs_node_with_no_model_leaves_the_cost_of_the_others(harness):
    class Archive(MultiAgentBase):
        async def invoke_async(self, task, invocation_state=None, **_):
            return MultiAgentResult(status=Status.COMPLETED)

    harness.bedrock.script = lambda request: Reply("The article.")
    builder = GraphBuilder()
    builder.add_node(Archive(), "archive")
    builder.add_node(Agent(model="global.anthropic.claude-sonnet-4-6"), "writer")
    builder.add_edge("archive", "writer")

    state = (await ask(builder.build())).state()

    assert state.usage.cost_usd == state.latest["writer"].usage.cost_usd > 0


@pytest.mark.filterwarnings("ignore:Agent.structured_output")
async def test_an_agent_asked_for_structured_output_the_older_way_is_seen(harness):
    class Verdict(BaseModel):
        stars: int

    def work():
        critic = Agent()
        return critic.structured_output(Verdict, "Rate it.").stars

    harness.bedrock.script = lambda request: calls("Verdict", stars=4)
    run = await ask(lead(work))

    critic = run.state().latest["critic"]
    assert (run.status, route(run)) == ("completed", [("lead", "critic"), ("critic", "lead")])
    assert (critic.outcome, len(critic.calls), critic.usage.tokens > 0) == ("done", 1, True)
