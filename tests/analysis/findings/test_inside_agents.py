"""What goes wrong inside one agent, and the sound work that looks like it."""

import pytest
from strands import tool
from strands.hooks import BeforeToolCallEvent
from strands.multiagent import GraphBuilder, Swarm
from strands.multiagent.base import MultiAgentBase, MultiAgentResult, Status

from tests.support.prose import DRAFT
from tests.support.scripted import Reply, agent, ask, calls, hands

pytestmark = pytest.mark.filterwarnings("ignore:graph has no max_node_executions")

DOWN = ConnectionError("The bank is down")


def answering(name, *results):
    """A tool that gives these in turn, and then the last for ever. It raises those that are exceptions."""
    left = list(results)

    def answer(key: str = ""):
        result = left.pop(0) if len(left) > 1 else left[0]
        if isinstance(result, Exception):
            raise result
        return result

    return tool(name=name, description="Look.")(answer)


def refusal(text):
    return {"status": "error", "content": [{"text": text}]}


def chain(**nodes):
    builder = GraphBuilder()
    first, *others = (builder.add_node(node, name) for name, node in nodes.items())
    for other in others:
        builder.add_edge(first, other)
    return builder.build()


async def findings(team, question="Help me."):
    found = (await ask(team, question)).state().findings
    assert all(each.advice and (each.visit_id or each.handoff) for each in found), found
    return found


async def titles(team, question="Help me."):
    return [each.title for each in await findings(team, question)]


@pytest.mark.parametrize("failure", [DOWN, refusal("The bank is down")], ids=["raised", "returned"])
async def test_a_tool_that_never_worked_is_a_fault_at_the_call_that_asked_for_it(failure):
    steps = calls("clock"), calls("balance", key="A"), calls("balance", key="A"), "You have 120 euros."
    teller = agent("teller", *steps, tools=[answering("balance", failure), answering("clock", "noon")])

    [found] = await findings(teller)

    assert (found.title, found.agent, found.call, found.tool_use_id) == (
        "tool_failed",
        "teller",
        3,
        "use_3_0",
    )
    assert found.detail == "balance failed 2 times for teller, and never succeeded."
    assert found.evidence[0] == 'balance({"key": "A"})' and "The bank is down" in found.evidence[1]


async def test_a_retry_that_works_is_nothing_even_in_a_later_visit():
    steps = calls("balance"), hands("lead"), "Sent.", calls("balance"), "Fine."
    teller = agent("teller", *steps, tools=[answering("balance", DOWN, "open")])

    assert await titles(Swarm([teller, agent("lead", hands("teller", "Try again."), "Sent.")])) == []


@pytest.mark.parametrize(
    ("steps", "title"),
    [
        ([calls("by_mail"), calls("by_name")], "hint: tool_failed"),
        ([Reply(tools=[("by_mail", {}), ("by_name", {})])], "tool_failed"),
        ([calls("by_name"), calls("by_name", key="other")], "hint: tool_failed"),
    ],
    ids=["then another way", "beside another call", "after it had worked"],
)
async def test_a_failure_that_may_have_been_made_up_for_is_a_hint(steps, title):
    tools = [answering("by_mail", refusal("Not found")), answering("by_name", "Ana", refusal("Not found"))]

    assert await titles(agent("clerk", *steps, "Hello.", tools=tools)) == [title]


@pytest.mark.parametrize(
    ("failure", "title"), [(refusal("Not found"), "hint: tool_failed"), (DOWN, "tool_failed")]
)
async def test_asking_back_after_an_honest_not_found_is_a_hint_but_not_after_a_crash(failure, title):
    steps = calls("by_mail"), "I cannot find you. Is that the right address?"

    assert await titles(agent("clerk", *steps, tools=[answering("by_mail", failure)])) == [title]


async def test_a_call_that_a_hook_refuses_has_not_failed():
    def guard(event: BeforeToolCallEvent):
        event.cancel_tool = "That needs approval."

    clerk = agent("clerk", calls("pay"), "I may not.", tools=[answering("pay", "paid")])
    clerk.add_hook(guard)

    assert await titles(clerk) == []


@pytest.mark.parametrize(("times", "found"), [(2, []), (3, ["hint: no_progress"]), (12, ["no_progress"])])
async def test_one_call_that_keeps_giving_the_same_result_is_reported_once(times, found):
    looper = agent("looper", *[calls("status")] * times, "I give up.", tools=[answering("status", "pending")])

    reported = await findings(looper)

    assert [(each.title, each.call) for each in reported] == [(title, times) for title in found]
    assert all(f"called status {times} times" in each.detail for each in reported)


async def test_two_calls_in_turn_are_a_loop_too_though_the_agent_goes_on_to_something_else():
    steps = [calls("status"), calls("wait")] * 6
    tools = [answering("status", "pending"), answering("wait", "ok"), answering("mail", "sent")]

    assert await titles(agent("looper", *steps, calls("mail"), "Done.", tools=tools)) == ["no_progress"]


@pytest.mark.parametrize(
    ("steps", "statuses"),
    [
        ([calls("status"), calls("wait")] * 8, ["pending"] * 7 + ["done"]),
        ([calls("status")] * 8, [DOWN] * 7 + ["done"]),
        ([calls("status", key=str(page)) for page in range(8)], ["more"]),
        ([calls("status")] * 8, [f"page {page}" for page in range(8)]),
        ([step for edit in "abcdef" for step in (calls("wait", key=edit), calls("status"))], ["passed"]),
        ([Reply(tools=[("status", {})] * 6)], ["sent"]),
    ],
    ids=["polling", "retries", "paging", "a cursor", "tests after each edit", "side by side"],
)
async def test_work_that_only_looks_like_a_loop_is_nothing(steps, statuses):
    tools = [answering("status", *statuses), answering("wait", "ok")]

    assert await titles(agent("worker", *steps, "Done.", tools=tools)) == []


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (
            Reply("Blocked.", stop_reason="guardrail_intervened"),
            "first stopped early (guardrail_intervened).",
        ),
        (" ", "first handed nothing on to "),
    ],
    ids=["a guardrail", "no reply"],
)
async def test_a_node_that_falls_short_is_reported_once_whatever_its_edges(reply, said):
    team = chain(first=agent("first", reply), left=agent("left", "Done."), right=agent("right", "Done."))

    [found] = await findings(team)

    assert (found.title, found.agent, found.handoff, found.call) == ("empty_handoff", "first", 1, 1)
    assert found.detail.startswith(said)


@pytest.mark.parametrize("reply", [" ", Reply("Blocked.", stop_reason="guardrail_intervened")])
async def test_so_is_a_last_node_although_no_handoff_leaves_it(reply):
    [found] = await findings(chain(first=agent("first", "Go on."), last=agent("last", reply)))

    assert (found.title, found.agent, found.handoff, found.call) == ("empty_handoff", "last", None, 1)


class Custom(MultiAgentBase):
    def __init__(self, status):
        super().__init__()
        self.status = status

    async def invoke_async(self, task, invocation_state=None, **_):
        return MultiAgentResult(status=self.status)


@pytest.mark.parametrize("status", [Status.FAILED, Status.COMPLETED])
async def test_a_custom_node_that_fails_or_returns_nothing_is_named(status):
    [found] = await findings(chain(gate=Custom(status), writer=agent("writer", "Done.")))

    assert (found.title, found.agent) == ("empty_handoff", "gate")


async def test_a_swarm_handoff_with_no_message_is_empty_unless_it_has_a_context():
    def team(context):
        return Swarm([agent("first", hands("second", "", context), "Sent."), agent("second", "Done.")])

    assert await titles(team(None)) == ["empty_handoff"]
    assert await titles(team({"topic": "queues"})) == []


@pytest.mark.parametrize(
    ("replies", "found"),
    [
        ([" "], ["empty_handoff"]),
        ([" ", "Monday."], []),
        (["Wait."] * 4, ["no_progress"]),
        (["Wait."] * 4 + ["Monday."], []),
    ],
)
async def test_an_agent_that_returns_nothing_new_is_a_fault_unless_it_answers_in_the_end(replies, found):
    helper = agent("helper", *replies)
    consult = tool(name="consult", description="Ask.")(lambda: str(helper("Which day is it?")))

    assert await titles(agent("lead", *[calls("consult")] * len(replies), "Done.", tools=[consult])) == found


async def test_a_swarm_that_ends_with_its_first_agent_gets_a_hint_that_names_the_others():
    [found] = await findings(
        Swarm([agent("triage", "I will pass this on."), agent("legal"), agent("billing")])
    )

    assert (found.title, found.agent, found.call) == ("hint: never_ran", "triage", 1)
    assert found.detail == "triage stopped without handing off, so legal, billing never ran."


async def test_an_agent_that_a_router_passed_over_is_no_matter():
    team = Swarm([agent("triage", hands("legal"), "Sent."), agent("legal", "Done."), agent("billing")])

    assert await titles(team) == []


REVIEW = (
    "The structure is logical, the tone suits beginners, and the examples are accurate and well chosen. "
    "Optional improvements include statistics, a diagram, a customer story and links for further reading."
)


def review_loop(*reviews):
    def says(word):
        return lambda state: word in str(state.results["reviewer"].result)

    builder = GraphBuilder().set_max_node_executions(9)
    builder.add_node(agent("writer", DRAFT, f"{DRAFT} That is all."), "writer")
    builder.add_node(agent("reviewer", *reviews), "reviewer")
    builder.add_node(agent("publisher", "Published."), "publisher")
    builder.add_edge("writer", "reviewer")
    builder.add_edge("reviewer", "writer", says("REVISE"))
    builder.add_edge("reviewer", "publisher", says("APPROVED"))
    return builder.set_entry_point("writer").build()


async def test_a_graph_that_ends_because_no_condition_held_gets_a_hint():
    [found] = await findings(review_loop("Fine by me."))

    assert (found.title, found.evidence) == ("hint: never_ran", ("Fine by me.",))
    assert found.detail == "No edge from reviewer was taken, so publisher never ran."


async def test_a_long_review_does_not_stand_in_for_the_draft_that_it_approves():
    [found] = await findings(review_loop(f"APPROVED. {REVIEW}"))

    assert (found.title, found.handoff) == ("hint: not_forwarded", 2)
    assert "add an edge from writer to publisher" in found.advice


async def test_a_review_loop_that_passes_the_draft_on_is_sound():
    assert await titles(review_loop(f"REVISE. {REVIEW}", f"APPROVED. {DRAFT}")) == []


async def test_the_option_in_a_failed_tools_advice_can_be_pasted_into_a_shell():
    analyst = agent("Data Analyst", calls("balance"), "It is 12.", tools=[answering("balance", DOWN)])
    [found] = await findings(analyst)

    assert "--allow 'tool_failed:Data Analyst'." in found.advice


def billing(message, kind="swarm"):
    tools = [answering("invoice", "Invoice INV-20931: 1840.50 EUR, of which 340.25 EUR are paid.")]
    if kind == "graph":
        return chain(
            clerk=agent("clerk", calls("invoice"), message, tools=tools), payer=agent("payer", "Ok.")
        )
    clerk = agent("clerk", calls("invoice"), hands("payer", message), "Sent.", tools=tools)
    return Swarm([clerk, agent("payer", "Ok.")])


@pytest.mark.parametrize("kind", ["swarm", "graph"])
async def test_a_figure_that_was_copied_wrongly_is_a_hint_that_quotes_both(kind):
    [found] = await findings(billing("Pay 184.05 USD for INV-20931.", kind))

    assert (found.title, found.handoff, found.call) == ("hint: unsourced_value", 1, 2)
    assert (
        "184.05" in found.detail and "184.05 USD" in found.evidence[0] and "1840.50 EUR" in found.evidence[1]
    )


@pytest.mark.parametrize("message", ["Pay 1840.50 USD.", "Pay 1840.50 EUR for INV-20913.", "Pay 2,750 EUR."])
async def test_so_is_another_currency_another_id_and_an_invented_sum(message):
    assert "hint: unsourced_value" in await titles(billing(message))


@pytest.mark.parametrize(
    "message",
    [
        "Pay €1,840.50 within 30 days.",
        "Pay about 1,800 euros for INV-20931.",
        "1500.25 EUR of INV-20931 is still open.",
        "3 such invoices come to 5521.50 EUR, as INV-20931 shows.",
        "INV-20931 is under the limit of 2500 EUR.",
    ],
)
async def test_a_figure_that_was_reworded_worked_out_or_in_the_task_has_a_source(message):
    assert await titles(billing(message), "Pay what is open, up to 2500 EUR.") == []
