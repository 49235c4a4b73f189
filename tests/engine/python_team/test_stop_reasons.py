"""Strands reports only COMPLETED or FAILED. The run says why."""

import pytest
from strands import tool
from strands.hooks import AfterNodeCallEvent, BeforeNodeCallEvent
from strands.multiagent import GraphBuilder, Swarm

from tests.support.bedrock import Reply
from tests.support.scripted import HANG, agent, ask, calls, hands

pytestmark = pytest.mark.filterwarnings("ignore:graph has no max_node_executions")


def rally(**limits):
    a, b = (agent(me, *[hands(you), f"{me} wrote."] * 5) for me, you in ("ab", "ba"))
    return Swarm([a, b], **limits)


def two_agents(*replies, tools=(), **limits):
    return Swarm([agent("a", hands("b"), "a wrote."), agent("b", *replies, tools=list(tools))], **limits)


def chain(*replies, node=None, tools=(), loop=False, condition=None, **limits):
    builder = GraphBuilder()
    builder.add_node(agent("a", *["a wrote."] * 5), "a")
    builder.add_node(node or agent("b", *replies, tools=list(tools)), "b")
    builder.add_edge("a", "b", condition)
    if loop:
        builder.add_edge("b", "a")
    builder.set_entry_point("a")
    for name, value in limits.items():
        getattr(builder, f"set_{name}")(value)
    return builder.build()


def hooked(team, kind, act):
    team.hooks.add_callback(kind, lambda event: act(event) if event.node_id == "b" else None)
    return team


def out_of_time(team):
    """Its clock is moved on while `a` runs."""

    def age(event):
        event.source.state.start_time -= 1000

    team.hooks.add_callback(AfterNodeCallEvent, age)
    return team


def timing_out(team):
    """Only `b` gets the short timeout, so that a slow machine cannot stop `a`."""

    def shorten(event):
        team.node_timeout = 0.05

    team.hooks.add_callback(AfterNodeCallEvent, shorten)
    return team


def veto(event):
    event.cancel_node = "no budget left"


@tool(context=True)
def approve(tool_context) -> str:
    """Ask a person."""
    return tool_context.interrupt("approval", reason="May I?")


@tool
def leave() -> str:
    """Leave."""
    raise SystemExit("no key")


CUT = Reply("Half a", stop_reason="max_tokens")
BLOCKED = Reply("Sorry.", stop_reason="guardrail_intervened")
ASKS = calls("approve")
WINDOW = {"repetitive_handoff_detection_window": 4, "repetitive_handoff_min_unique_agents": 3}

SWARMS = [
    (lambda: two_agents("Done."), "completed", "b ended its turn without handing off."),
    (lambda: two_agents(hands("c"), "Oh."), "completed", "b ended its turn after its handoff was refused."),
    (lambda: two_agents(""), "failed", "without handing off. It wrote no answer."),
    (lambda: rally(max_handoffs=3), "partial", "max_handoffs of 3 stopped it before b ran."),
    (lambda: rally(max_iterations=2), "partial", "max_iterations of 2 stopped it before a ran."),
    (lambda: rally(**WINDOW), "partial", "repetitive_handoff_detection_window of 4 stopped it before a"),
    (lambda: out_of_time(rally()), "partial", "execution_timeout of 900 s stopped it before b ran."),
    (lambda: timing_out(two_agents(HANG)), "partial", "b ran past the swarm's node_timeout of 0.05 s."),
    (lambda: two_agents(ValueError("bad luck")), "failed", "b failed on scripted: ValueError: bad luck"),
    (lambda: two_agents(CUT), "failed", "max_tokens"),
    (lambda: two_agents(BLOCKED), "partial", "b stopped early: guardrail_intervened."),
    (lambda: two_agents(ASKS, tools=[approve]), "partial", "b raised an interrupt"),
    (
        lambda: hooked(two_agents(), BeforeNodeCallEvent, veto),
        "partial",
        "cancelled b before it ran: no budget",
    ),
    (lambda: hooked(two_agents(), BeforeNodeCallEvent, lambda _: 1 / 0), "partial", "hooks failed at b"),
]
GRAPHS = [
    (lambda: chain("Done."), "completed", "The graph ended at b, with no edge left to take."),
    (lambda: chain("1", "2", loop=True, max_node_executions=3), "partial", "max_node_executions of 3"),
    (lambda: out_of_time(chain(execution_timeout=60)), "partial", "execution_timeout of 60 s"),
    (lambda: timing_out(chain(HANG)), "failed", "b ran past the graph's node_timeout of 0.05 s."),
    (lambda: chain(ValueError("bad luck")), "failed", "b failed on scripted: ValueError: bad luck"),
    (lambda: chain(BLOCKED), "partial", "b stopped early: guardrail_intervened."),
    (lambda: chain(ASKS, tools=[approve]), "partial", "b raised an interrupt"),
    (lambda: hooked(chain(), BeforeNodeCallEvent, veto), "failed", "cancelled b before it ran: no budget"),
    (lambda: chain(calls("leave"), tools=[leave]), "failed", "called sys.exit('no key')"),
    (lambda: chain(condition=lambda state: 1 / 0), "failed", "test_stop_reasons.py, line"),
    (lambda: chain(node=rally(max_handoffs=2)), "partial", "In the node b: The swarm's max_handoffs of 2"),
]
AGENTS = [
    (lambda: agent("b", "Done."), "completed", "b ended its turn."),
    (lambda: agent("b", BLOCKED), "partial", "b stopped early: guardrail_intervened."),
    (lambda: agent("b", calls("leave"), tools=[leave]), "failed", "called sys.exit('no key')"),
    (lambda: agent("b", CUT), "failed", "max_tokens"),
    (lambda: agent("b", ASKS, tools=[approve]), "failed", "b raised an interrupt"),
]


@pytest.mark.parametrize(("build", "status", "reason"), [*SWARMS, *GRAPHS, *AGENTS])
async def test_the_true_reason_is_given(build, status, reason):
    run = await ask(build)

    assert reason in run.events[-1].reason
    assert run.status == status


async def test_a_swarm_that_fell_short_inside_a_tool_makes_the_answer_partial():
    @tool
    async def research() -> str:
        """Research."""
        return str((await rally(max_handoffs=2).invoke_async("go")).status)

    run = await ask(agent("lead", calls("research"), "All is well.", tools=[research]))

    assert run.status == "partial"
    assert "max_handoffs of 2" in run.events[-1].answer


async def test_so_does_an_agent_that_failed_as_a_tool():
    expert = agent("expert", ValueError("bad luck")).as_tool()
    run = await ask(agent("lead", calls("expert", input="Well?"), "All is well.", tools=[expert]))

    assert run.status == "partial"
    assert "expert failed inside lead's tool" in run.events[-1].reason
