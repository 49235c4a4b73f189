"""A user points --team at their own Swarm, Graph or Agent."""

import os
import sys
import threading

import pytest
from pydantic import BaseModel
from strands import Agent, tool
from strands.multiagent import GraphBuilder, Swarm
from strands.multiagent.base import MultiAgentBase, MultiAgentResult, NodeResult, Status

from research.analysis.findings.forwarding import sender_had
from research.config.errors import UsageError
from research.run import events as ev
from tests.support.bedrock import Reply
from tests.support.prose import DRAFT
from tests.support.scripted import ScriptedModel, agent, ask, calls, follow, hands, of_type, opened, route

pytestmark = pytest.mark.filterwarnings("ignore:graph has no max_node_executions")
QUESTION = "Write about queues."


@tool
def look_up(topic: str) -> str:
    """Look a topic up."""
    return f"Notes on {topic}."


def swarm(questions=1):
    looks, passes = calls("look_up", topic="queues"), hands("editor", "Edit this.", {"draft": DRAFT})
    writer = agent("writer", *[looks, passes, "Sent."] * questions, tools=[look_up], system_prompt="Write.")
    return Swarm([writer, agent("editor", *["The article."] * questions)])


def graph(*edges, **nodes):
    builder = GraphBuilder()
    for name, node in nodes.items():
        builder.add_node(node, name)
    for edge in edges:
        builder.add_edge(*edge)
    return builder.build()


def diamond():
    nodes = {name: agent(name, f"{name} is done.") for name in ("plan", "left", "right")}
    edges = [("plan", "left"), ("plan", "right"), ("left", "join"), ("right", "join")]
    return graph(*edges, **nodes, join=agent("join", "The article."))


def lone_agent():
    return agent("solo", calls("look_up", topic="queues"), "The article.", tools=[look_up])


def requests_of(team):
    agents = [team] if isinstance(team, Agent) else [node.executor for node in team.nodes.values()]
    return {each.name: [request.body for request in each.model.requests] for each in agents}


@pytest.mark.parametrize("build", [swarm, diamond, lone_agent])
@pytest.mark.parametrize("form", ["object", "function", "async function"])
async def test_each_kind_of_team_answers_in_each_form(build, form):
    async def build_later():
        return build()

    run = await ask({"object": build(), "function": build, "async function": build_later}[form])

    assert (run.status, run.events[-1].answer) == ("completed", "The article.")
    assert of_type(run, ev.Finding) == []
    assert run.events[-1].usage.input_tokens == 100 * len(of_type(run, ev.ModelStarted))


@pytest.mark.parametrize("build", [swarm, diamond, lone_agent])
async def test_its_models_get_the_same_requests_with_and_without_us_and_we_show_those(build):
    alone, watched = build(), build()
    await alone.invoke_async(QUESTION)
    state = (await ask(watched, QUESTION)).state()

    assert requests_of(watched) == requests_of(alone)
    shown = {
        visit.agent: [
            {"system": request.system, "messages": request.messages, "tools": request.tools or None}
            for request in map(state.request, visit.calls)
        ]
        for visit in state.visits
    }
    assert shown == requests_of(alone)


async def test_a_handoff_shows_what_was_passed_and_what_the_sender_had():
    state = (await ask(swarm)).state()

    [handoff] = state.handoffs
    event = handoff.event
    assert (event.message, event.context) == ("Edit this.", {"draft": DRAFT})
    assert (event.made_by, event.tool_use_id, len(event.cycle)) == ("model", "use_2_0", 36)
    assert [(item.label, item.lost, item.passed_over) for item in sender_had(state, handoff)] == [
        ("Result of look_up", (), ((0, len("Notes on queues.")),)),
        ("Prose", (), ((0, len("Sent.")),)),
    ]
    assert state.shape.agents[0] == ev.Member("writer", "scripted", ("look_up", "handoff_to_agent"))


async def test_a_graphs_handoffs_are_the_edges_it_took_with_what_crossed_them():
    run = await ask(diamond)

    assert route(run) == list(run.started.shape.edges)
    assert [handoff.event.message for handoff in run.state().handoffs[2:]] == [
        "left is done.",
        "right is done.",
    ]


async def test_an_edge_whose_condition_failed_is_no_handoff():
    nodes = {name: agent(name, f"{name} is done.") for name in "abc"}
    run = await ask(graph(("a", "b", lambda state: False), ("a", "c"), **nodes))

    assert route(run) == [("a", "c")]
    assert run.events[-1].reason == "The graph ended at c, with no edge left to take. It never ran b."


async def test_a_swarm_nested_in_a_graph_is_shown_agent_by_agent_even_when_a_name_repeats():
    nodes = {"writer": agent("x", "A plan."), "desk": swarm(), "print": agent("y", "Printed.")}
    run = await ask(graph(("writer", "desk"), ("desk", "print"), **nodes))

    assert run.started.shape.names == ["writer", "writer (2)", "editor", "print"]
    assert route(run) == [("writer", "writer (2)"), ("writer (2)", "editor"), ("editor", "print")]
    assert run.events[-1].answer == "Printed."
    assert run.started.shape.teams == (ev.InnerTeam("desk", "swarm", ("writer (2)", "editor")),)
    assert run.started.shape.node_edges == (("writer", "writer (2)"), ("writer (2)", "print"))


async def test_a_custom_node_is_one_visit_with_its_output():
    class Stamp(MultiAgentBase):
        async def invoke_async(self, task, invocation_state=None, **_):
            result = await agent("hidden", "Stamped.").invoke_async("go")
            return MultiAgentResult(status=Status.COMPLETED, results={"stamp": NodeResult(result)})

    run = await ask(graph(("a", "stamp"), a=agent("a", "A text."), stamp=Stamp()))

    assert (route(run), run.events[-1].answer) == ([("a", "stamp")], "Stamped.")


async def test_a_structured_result_is_the_answer():
    class Verdict(BaseModel):
        stars: int

    run = await ask(Swarm([agent("critic", calls("Verdict", stars=4), structured_output_model=Verdict)]))

    assert (run.status, run.events[-1].answer) == ("completed", '{"stars":4}')


@tool(name="research")
async def yields_events(query: str):
    """Research."""
    async for event in swarm().stream_async(query):
        yield event
    yield str(event["result"].results["editor"].result)


@tool(name="research")
async def awaits_it(query: str):
    """Research."""
    return str((await swarm().invoke_async(task=query)).results["editor"].result)


@tool(name="research")
def calls_it_plainly(query: str):
    """Research."""
    return str(swarm()(query).results["editor"].result)


@pytest.mark.parametrize("research", [yields_events, awaits_it, calls_it_plainly])
async def test_a_swarm_inside_an_orchestrators_tool_is_shown(research):
    run = await ask(agent("lead", calls("research", query="queues"), "My summary.", tools=[research]))

    state = run.state()
    assert [(handoff.event.kind, handoff.event.message.strip()) for handoff in state.handoffs] == [
        ("call", "queues"),
        ("swarm", "Edit this."),
        ("return", "The article."),
    ]
    assert route(run) == [("lead", "writer"), ("writer", "editor"), ("editor", "lead")]
    assert state.handoffs[1].event.context == {"draft": DRAFT}
    assert (state.shape.names, state.shape.orchestrator) == (["lead", "writer", "editor"], "lead")
    assert state.shape.teams == (ev.InnerTeam("", "swarm", ("writer", "editor")),)
    assert (run.events[-1].answer, run.events[-1].usage.input_tokens) == ("My summary.", 600)


async def test_two_swarms_that_run_at_once_are_told_apart():
    both = threading.Barrier(2, timeout=30)

    @tool
    def research(query: str):
        """Research."""
        writer = agent("writer", lambda _: (both.wait(), hands("editor", query))[1], "Sent.")
        return str(Swarm([writer, agent("editor", query)])(query).status)

    twice = Reply(tools=[("research", {"query": "one"}), ("research", {"query": "two"})])
    run = await ask(agent("lead", twice, "Done.", tools=[research]))

    inner = [handoff for handoff in run.state().handoffs if handoff.event.kind == "swarm"]
    assert sorted((handoff.event.source, handoff.event.target) for handoff in inner) == [
        ("writer", "editor"),
        ("writer (2)", "editor (2)"),
    ]
    assert all(handoff.receiver.prose == handoff.event.message for handoff in inner)


async def test_an_agent_used_as_a_tool_is_shown_and_counted():
    expert = agent("expert", "Use FIFO.", "Use a DLQ.")
    asks = [calls("expert", input=question) for question in ("Which queue?", "And failures?")]
    run = await ask(agent("lead", *asks, "FIFO, with a DLQ.", tools=[expert.as_tool()]))

    assert route(run) == [("lead", "expert"), ("expert", "lead")] * 2
    assert run.state().shape.edges == (("lead", "expert"),)
    assert (run.status, run.events[-1].usage.input_tokens) == ("completed", 500)


async def test_after_a_run_their_objects_work_without_us():
    team = swarm(questions=2)
    await ask(team)

    assert (await team.invoke_async(QUESTION)).status == Status.COMPLETED


@pytest.mark.parametrize("through_a_function", [False, True])
async def test_a_reused_swarm_is_said_to_carry_its_context(through_a_function):
    team = swarm(questions=2)
    with opened((lambda: team) if through_a_function else team) as session:
        first = await follow(session.ask("First"))
        second = await follow(session.ask("Second", first.state()))

    assert "Queues, explained" in team.nodes["writer"].executor.model.requests[3].text
    [notice] = of_type(second, ev.Notice)
    assert "reused" in notice.text and "function that builds it" in notice.text
    assert len(second.state().handoffs) == 1


async def test_a_factory_gives_each_question_a_fresh_swarm_and_no_warning():
    with opened(swarm) as session:
        runs = [await follow(session.ask(question)) for question in ("First", "Second")]

    assert [of_type(run, ev.Notice) for run in runs] == [[], []]
    assert of_type(runs[1], ev.SwarmStarted)[0].shared == {}


async def test_an_agent_keeps_its_conversation():
    solo = agent("solo", "One.", "Two.")
    with opened(solo) as session:
        first = await follow(session.ask("A"))
        await follow(session.ask("B", first.state()))

    assert [request.text for request in solo.model.requests] == ["A", "A\nOne.\nB"]


async def test_a_key_that_the_team_loads_for_itself_is_redacted(monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "")

    def build():
        os.environ["VENDOR_API_KEY"] = "loaded-from-dot-env"
        return agent("solo", "The key is loaded-from-dot-env.")

    assert (await ask(build)).events[-1].answer == "The key is [redacted]."


async def test_twenty_agents_in_any_script_run_and_more_are_refused():
    def team(size):
        return Swarm([Agent(name=f"記者{n}", model=ScriptedModel("完了")) for n in range(size)])

    assert len((await ask(team(20))).started.shape.agents) == 20
    with pytest.raises(UsageError, match="more than 20 agents"):
        await ask(team(21))


@pytest.mark.parametrize(
    ("team", "message"),
    [
        (42, "gives a int. Name a Swarm, a Graph, an Agent, or a function"),
        (lambda: None, "gives a NoneType"),
        (lambda: {}["model"], r"failed to build its team\. .*test_own_team.py, line \d+: KeyError: 'model'"),
        (lambda: sys.exit(3), "SystemExit: 3"),
    ],
)
async def test_what_is_no_team_is_refused(team, message):
    with pytest.raises(UsageError, match=message):
        await ask(team)
