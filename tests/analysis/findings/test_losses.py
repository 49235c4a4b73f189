"""What is lost work and what is not, in real teams, and that following a finding's advice clears it."""

import json

import pytest
from strands import tool
from strands.hooks import AfterNodeCallEvent
from strands.multiagent import GraphBuilder, Swarm
from strands.tools.executors import SequentialToolExecutor

from benchmarks import findings as benchmark
from research.analysis.findings import advice
from research.analysis.findings.forwarding import SenderText, sender_had
from research.run import events as ev
from research.run.records import HandoffRecord
from research.run.state import RunState
from tests.support.prose import DRAFT, JAPANESE_DRAFT
from tests.support.scripted import Reply, agent, ask, calls, hands

pytestmark = pytest.mark.filterwarnings("ignore:graph has no max_node_executions")

ORDER = {"order": "A-1182", "refund": 64.9}
HITS = [
    {"url": "https://example.com/leave", "text": "Parents may take sixteen weeks at full pay."},
    {"url": "https://example.com/bikes", "text": "Bicycles are kept in the basement, behind the lifts."},
    {"url": "https://example.com/carry", "text": "Unused holiday expires at the end of March."},
    {"url": "https://example.com/meals", "text": "Meals on a trip are repaid up to 35 euros a day."},
    {"url": "https://example.com/desks", "text": "Desks can be booked a fortnight ahead."},
]
VERDICTS = [
    (DRAFT, "OK"),
    (DRAFT, "Looks good."),
    (DRAFT, "This meets our style guide."),
    (DRAFT, "The second paragraph needs an example. Please shorten the ending."),
    (JAPANESE_DRAFT, "問題ありません。"),
    (json.dumps(ORDER), "Approved."),
]


def returning(result, name="look_up"):
    return tool(name=name, description="Look.")(lambda: json.dumps(result, ensure_ascii=False))


def calling(callee, keep=str):
    return tool(name="consult", description="Consult.")(lambda text: keep(callee(text)))


def graph(*edges, **replies):
    builder = GraphBuilder()
    for name, node in replies.items():
        builder.add_node(agent(name, *node) if isinstance(node, list) else node, name)
    for edge in edges:
        builder.add_edge(*edge)
    return builder.build()


def after(*names):
    return lambda state: all(name in state.results for name in names)


async def state_of(team):
    run = await ask(team, "Help me.")
    assert run.status == "completed", run.events[-1].reason
    return run.state()


def losses(state):
    return [
        (handoff.event.source, handoff.event.target) for handoff in state.handoffs for _ in handoff.findings
    ]


def with_result(result, message, name="look_up", context=None):
    turns = calls(name), hands("second", message, context), "Sent."
    return Swarm([agent("first", *turns, tools=[returning(result, name)]), agent("second", "Done.")])


@pytest.mark.parametrize(
    ("name", "result", "message", "level"),
    [
        ("get_order", ORDER, "Please refund it.", "fault"),
        ("look_up", {"name": "Ana Whitlock", "street": "Fern Row", "city": "Leeds"}, "Ship it.", "fault"),
        ("run_sql", "north,4182300,0.784\nsouth,1946750,0.711", "North won. Make a table.", "fault"),
        (
            "get_booking",
            {"予約番号": "R-5521", "日付": "2025-11-03", "店": "銀座店"},
            "変更を頼む。",
            "fault",
        ),
        ("search", HITS, "I found the policy. Please explain it.", "hint"),
        ("search", HITS, "The handbook has nothing on pets.", "hint"),
        ("get_order", ORDER, "I have had a good look, and all is as it should be. " * 4, "hint"),
    ],
)
async def test_a_result_of_which_nothing_arrived_is_lost_until_it_is_in_the_context(
    name, result, message, level
):
    [found] = (await state_of(with_result(result, message, name))).findings

    assert found.level == level
    assert "put the values in the handoff's context" in found.advice
    assert (await state_of(with_result(result, message, name, {"found": result}))).findings == []


@pytest.mark.parametrize(
    ("name", "result", "message"),
    [
        ("get_order", ORDER, "Refund $64.90 on A-1182."),
        ("get_order", ORDER, "注文A-1182の64.9ドルを返金してください。"),
        ("search", HITS, "Holiday that is unused expires when March ends."),
        ("get_charge", {"id": "TX-9912", "sum": 249.9, "fee": 12.5, "card": 4417}, "Dispute TX-9912."),
        ("current_time", {"time": "2025-03-04T14:22:10Z", "zone": "Europe/London", "day": "Tuesday"}, "Go."),
        ("save_file", "Wrote 812 bytes to /tmp/a-17.md in 12 ms", "Go."),
        ("run_tests", "148 passed in 12.41s", "Release it."),
        ("get_expenses", [212.4, 88, 640, 305], "They come to $1,245.40."),
    ],
)
async def test_a_result_that_was_reworded_chosen_from_or_trivial_is_only_dimmed(name, result, message):
    state = await state_of(with_result(result, message, name))

    item = sender_had(state, state.handoffs[0])[0]
    assert (state.findings, item.lost, bool(item.passed_over)) == ([], (), True)


@pytest.mark.parametrize(
    ("said", "message"),
    [
        (
            "This sounds like a technical fault rather than an account matter. Crashes during upload usually "
            "involve memory limits or file formats. Routing to support.",
            "The app crashes.",
        ),
        (
            "解約と違約金についてのご相談ですね。違約金は契約期間やプランによって異なります。契約担当におつなぎします。",
            "違約金の問い合わせです。",
        ),
        (DRAFT, "Standard queues may deliver twice, FIFO keeps order at lower throughput. Find a photo."),
    ],
)
async def test_a_routers_remark_and_a_fair_summary_are_only_dimmed(said, message):
    first = agent("first", hands("second", message, said=said), "Sent.")
    state = await state_of(Swarm([first, agent("second", "Done.")]))

    assert state.findings == [] and sender_had(state, state.handoffs[0])[0].passed_over


@pytest.mark.parametrize(
    ("said", "message"),
    [
        (
            f"{DRAFT}\n\nToo long. Revised:\n\nQueues hold work for later.",
            "Post: Queues hold work for later.",
        ),
        (DRAFT, f"Edit this: {DRAFT[:180]}"),
        ("Night owls, Fernhill Library stays open late every Thursday, with cocoa.", "Post this tweet."),
    ],
    ids=["an earlier attempt", "the second half", "one line"],
)
async def test_where_a_part_arrived_or_the_text_is_short_the_loss_is_only_a_hint(said, message):
    first = agent("first", hands("second", message, said=said), "Sent.")

    [found] = (await state_of(Swarm([first, agent("second", "Done.")]))).findings

    assert (found.kind, found.level) == ("not_forwarded", "hint")


async def test_thinking_is_not_work():
    first = agent("first", hands("second", "Check this.", said=f"<thinking>{DRAFT}</thinking>"), "Sent.")

    assert (await state_of(Swarm([first, agent("second", "Done.")]))).findings == []


WHOLE_ORDER = {
    "id": "A-1182",
    "buyer": "Ana Whitlock",
    "items": ["Steel kettle", "Oak tray", "Linen towel"],
    "card": 4417,
    "street": "4 Fern Row",
    "state": "cancelled",
    "sum": 64.9,
}


@pytest.mark.parametrize(
    ("name", "arguments", "reply", "levels"),
    [
        ("move_order", {"id": "A-1182", "street": "4 Fern Row"}, "It now goes to 4 Fern Row.", []),
        ("move_order", {"id": "A-1182", "street": "4 Fern Row"}, "That is changed.", ["hint"]),
        ("cancel_order", {"id": "A-1182"}, "Your order is cancelled.", []),
        ("update_order", {"id": "A-1182"}, "That is changed.", []),
        ("get_order", {"id": "A-1182"}, "Thank you, Ana Whitlock. What would you like to do?", []),
        ("get_order", {"id": "A-1182"}, "I have looked up A-1182.", ["fault"]),
    ],
)
async def test_a_reply_that_confirms_a_write_or_rests_on_a_record_is_no_fault(name, arguments, reply, levels):
    shop = benchmark.scripted_tool(name, [WHOLE_ORDER])
    clerk = agent("clerk", calls(name, **arguments), reply, tools=[shop])

    run = await ask(
        graph(("clerk", "lead"), clerk=clerk, lead=["Noted."]), "I am Ana Whitlock. Cancel A-1182."
    )

    assert [each.level for each in run.state().findings] == levels


async def test_the_hook_that_is_advised_clears_a_draft_left_in_the_reply():
    def team():
        writer = agent("writer", hands("editor", "Edit my draft.", said=DRAFT), "Sent.")
        return Swarm([writer, agent("editor", "Done.")])

    def share(event):
        node = event.source.nodes[event.node_id]
        event.source.shared_context.add_context(node, "said", node.executor.messages[1]["content"][0]["text"])

    [found] = (await state_of(team())).findings
    (mended := team()).add_hook(share, AfterNodeCallEvent)

    assert "swarm.shared_context in an AfterNodeCallEvent hook" in found.advice
    assert (await state_of(mended)).findings == []


async def test_a_long_sign_off_does_not_keep_the_finding_once_the_draft_is_passed_on():
    sign_off = (
        "I've handed the article to the editor. It covers:\n\n- Decoupling producers and consumers\n"
        "- Duplicate delivery trade-offs\n- Practical monitoring tips\n\nExpect a polished version shortly."
    )
    writer = agent("writer", hands("editor", "Edit my draft.", {"draft": DRAFT}, said=DRAFT), sign_off)

    assert (await state_of(Swarm([writer, agent("editor", "Done.")]))).findings == []


def relay(first, second):
    return Swarm([agent("a", first, "Sent."), agent("b", second, "Sent."), agent("c", "Done.")])


@pytest.mark.parametrize(("text", "verdict"), VERDICTS)
async def test_a_text_is_lost_at_the_second_handoff_unless_it_is_in_the_context(text, verdict):
    state = await state_of(relay(hands("b", text), hands("c", verdict)))

    item = sender_had(state, state.handoffs[1])[0]
    assert (losses(state), item.label, item.lost_texts) == ([("b", "c")], "Received from a", [text])
    assert "tell a to put the text in the handoff's context" in state.findings[0].advice
    assert losses(await state_of(relay(hands("b", context={"text": text}), hands("c", verdict)))) == []


async def test_a_loss_is_flagged_only_where_it_happens():
    team = relay(hands("b", "Check my draft.", said=DRAFT), hands("c", "Looks good."))

    assert losses(await state_of(team)) == [("a", "b")]


CHAIN = ("writer", "checker"), ("checker", "publisher")


@pytest.mark.parametrize(("text", "verdict"), VERDICTS)
async def test_a_gate_loses_the_text_until_it_repeats_it_or_an_edge_goes_around(text, verdict):
    def team(reply, *edges):
        return graph(*CHAIN, *edges, writer=[text], checker=[reply], publisher=["Done."])

    state = await state_of(team(verdict))

    assert losses(state) == [("checker", "publisher")]
    assert "add an edge from writer to publisher" in state.findings[0].advice
    assert losses(await state_of(team(f"{verdict}\n\n{text}"))) == []
    assert losses(await state_of(team(verdict, ("writer", "publisher", after("checker"))))) == []


@pytest.mark.parametrize(
    "made", [JAPANESE_DRAFT, "Headline: FIFO queues keep order, standard queues may not"]
)
async def test_a_node_that_makes_something_of_the_text_need_not_pass_it_on(made):
    team = graph(("a", "b"), ("b", "c"), a=[DRAFT], b=[made], c=["Done."])

    assert losses(await state_of(team)) == []


@pytest.mark.parametrize(("style", "count"), [("OK", 1), (DRAFT, 0)])
async def test_branches_that_both_drop_a_text_have_one_finding_and_one_that_keeps_it_is_enough(style, count):
    edges = ("writer", "facts"), ("writer", "style"), ("facts", "join"), ("style", "join")
    team = graph(*edges, writer=[DRAFT], facts=["OK"], style=[style], join=["Done."])

    assert len(losses(await state_of(team))) == count


@pytest.mark.parametrize(("forgets", "lost"), [(False, []), (True, [("critic", "writer")])])
async def test_in_a_loop_the_draft_is_lost_only_if_its_writer_has_forgotten_it(forgets, lost):
    builder = GraphBuilder()
    builder.add_node(agent("writer", DRAFT, JAPANESE_DRAFT), "writer")
    builder.add_node(agent("critic", "Too long.", "Approved."), "critic")
    builder.add_edge("writer", "critic")
    builder.add_edge("critic", "writer", lambda state: "Too long" in str(state.results["critic"].result))
    builder.set_entry_point("writer").set_max_node_executions(9).reset_on_revisit(forgets)

    assert losses(await state_of(builder.build())) == lost


@pytest.mark.parametrize(("reply", "count"), [("I looked it up.", 1), ("A-1182 is due $64.90.", 0)])
async def test_a_nodes_results_travel_only_in_its_reply(reply, count):
    clerk = agent("clerk", calls("look_up"), reply, tools=[returning(ORDER)])

    state = await state_of(graph(("clerk", "payer"), clerk=clerk, payer=["Done."]))

    assert ["state the results in it" in each.advice for each in state.findings] == [True] * count


@pytest.mark.parametrize(
    ("text", "count"), [("Refund this order.", 1), ("Refund A-1182, $64.90.", 0), ("Is Oslo sunny?", 0)]
)
async def test_a_call_lacks_only_what_it_refers_to(text, count):
    tools = [returning(ORDER), calling(agent("helper", "Yes."))]

    state = await state_of(agent("lead", calls("look_up"), calls("consult", text=text), "Done.", tools=tools))

    assert ["in the tool's input" in each.advice for each in state.findings] == [True] * count


@pytest.mark.parametrize(("keep", "count"), [(lambda result: str(result)[:40], 1), (str, 0)])
async def test_a_tool_that_cuts_the_reply_loses_it_on_the_return(keep, count):
    tools = [calling(agent("writer", DRAFT), keep)]

    state = await state_of(agent("lead", calls("consult", text="Write."), "Done.", tools=tools))

    assert ["the whole of str(result)" in each.advice for each in state.findings] == [True] * count


async def test_a_draft_from_before_a_call_is_still_missed_at_the_handoff():
    turns = calls("consult", DRAFT, text="What day is it?"), hands("editor", "Edit my draft."), "Sent."
    writer = agent("writer", *turns, tools=[calling(agent("helper", "Monday."))])

    assert losses(await state_of(Swarm([writer, agent("editor", "Done.")]))) == [("writer", "editor")]


def test_a_script_and_a_graph_in_a_watched_program_each_get_their_own_advice():
    def scenario(kind, last):
        steps = [{"says": DRAFT, "message": DRAFT}, {"says": "OK", "message": last}, {"says": "Done."}]
        steps = [step | {"agent": name} for step, name in zip(steps, "abc", strict=True)]
        return {"kind": kind, "question": "Write.", "steps": steps}

    scenarios = [scenario("script", "OK"), scenario("script", DRAFT), scenario("graph", "")]

    script, mended, chain = (state.findings for state in benchmark.recorded(scenarios))

    assert "put the text from a in the prompt for c" in script[0].advice
    assert (mended, chain[0].advice[:7]) == ([], "A Graph")


def test_the_advice_for_a_team_file_is_about_that_file():
    state, handoff = (
        RunState.of([ev.RunStarted(1, "id", "Why?", "aws", origin="team_file")]),
        HandoffRecord(1, ev.Handoff("a", "b", "Go."), None),
    )

    given = [
        advice.for_loss(state, handoff, SenderText("Prose", DRAFT)),
        advice.for_unknown_target(state, "a"),
        advice.for_no_progress(state, handoff),
    ]

    assert all(each.startswith("In the team file") for each in given)


def test_the_tuning_set_meets_the_targets(capsys):
    benchmark.measure("tuning", benchmark.SETS["tuning"])

    printed = capsys.readouterr().out
    assert printed.count("ok  ") == 2, printed


async def test_a_call_cannot_lack_a_result_that_came_after_its_input_was_written():
    both = Reply(tools=[("look_up", {}), ("consult", {"text": "Check this order."})])
    tools = [returning(ORDER), calling(agent("clerk", "Done."))]
    state = await state_of(agent("lead", both, "Done.", tools=tools, tool_executor=SequentialToolExecutor()))
    assert state.findings == []
