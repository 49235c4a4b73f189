"""What real Strands takes out of a context, and which of that is a fault."""

import pytest
from strands import hooks, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager as Window
from strands.agent.conversation_manager import SummarizingConversationManager as Summarizing
from strands.context_manager import Offload
from strands.middleware import InvokeModelStage
from strands.multiagent import GraphBuilder, Swarm
from strands.vended_plugins.context_injector import ContextInjector
from strands.vended_plugins.context_offloader import ContextOffloader, InMemoryStorage

from research.analysis.findings.checks import checked
from research.run import events as ev
from research.run.state import Run
from tests.support.crowded import IGNORE_WARNINGS, OVERFLOW, TASK, ledger, pages, waiter
from tests.support.keys import KEYS
from tests.support.model_server import Reply
from tests.support.scripted import ScriptedModel, agent, ask, calls, follow, hands, lead, opened

pytestmark = pytest.mark.filterwarnings(*IGNORE_WARNINGS)


def dropped(run):
    assert run.status == "completed", run.events[-1].reason
    return [finding for finding in run.state().findings if finding.kind == "context_dropped"]


async def found(team, question=TASK):
    return dropped(await ask(team, question))


def first_call_without(text, model):
    return next(
        number for number, request in enumerate(model.requests, 1) if text not in str(request.messages)
    )


def summarising(**options):
    return {"conversation_manager": Summarizing(summary_ratio=0.5, preserve_recent_messages=2, **options)}


async def test_a_window_that_slides_at_each_call_drops_the_task():
    slid = waiter(*pages(5), "Satay.", conversation_manager=Window(4, per_turn=True))

    [finding] = await found(slid)

    assert (finding.level, finding.agent, finding.evidence) == ("fault", "waiter", (TASK,))
    assert finding.call == first_call_without("peanuts", slid.model) == 3
    assert "dropped before call 3" in finding.detail and "pin_first" in finding.advice


async def test_the_default_window_drops_the_task_on_an_overflow():
    [finding] = await found(waiter(*pages(2), OVERFLOW, "Satay."))

    assert "dropped before call 4, after a request was refused" in finding.detail


@pytest.mark.parametrize(
    "options",
    [{"conversation_manager": Window(4, per_turn=True, pin_first=1)}, {"context_manager": "auto"}],
    ids=["pinned", "auto"],
)
async def test_the_advice_mends_it_and_results_that_were_read_may_leave(options):
    overflow = [OVERFLOW, "Pages were read."] if "context_manager" in options else []
    mended = waiter(*pages(6), *overflow, "Rice.", **options)

    assert await found(mended) == []
    assert "peanuts" in str(last := mended.model.requests[-1].messages) and "Page 0" not in str(last)


async def test_a_result_that_overflowed_is_cut_before_the_model_has_read_it():
    [finding] = await found(waiter(calls("fetch"), OVERFLOW, "No refund."))

    assert finding.call == 3 and "The result of fetch was cut before call 3" in finding.detail
    assert f"of its {len(ledger()):,} characters" in finding.detail
    assert "Entry 7 " in finding.evidence[0]
    assert "Have fetch return less" in finding.advice


@pytest.mark.parametrize("before", [150, 340], ids=["where the cut begins", "where the quotation ends"])
async def test_a_finding_quotes_no_part_of_a_key(before):
    key = KEYS["aws session"]
    text = f"{'Fine. ' * (before // 6)}Found {key}, too. {ledger()}"

    [finding] = await found(lead(lambda: text, calls("work"), OVERFLOW, "Done."))

    [quoted] = finding.evidence
    assert "[redacted]" in quoted and not any(key[at : at + 12] in quoted for at in range(len(key) - 12))


async def test_a_result_that_was_read_may_be_cut_later():
    assert await found(waiter(calls("fetch"), *pages(1), OVERFLOW, "Done.")) == []


async def test_a_result_that_is_fetched_again_and_read_is_not_lost():
    assert await found(waiter(calls("fetch"), OVERFLOW, calls("fetch"), "Done.")) == []


async def test_an_error_that_is_tried_again_loses_nothing():
    retried = waiter(calls("fetch"), RuntimeError("Busy."), "Done.")
    retried.add_hook(lambda event: setattr(event, "retry", bool(event.exception)), hooks.AfterModelCallEvent)

    assert await found(retried) == []


@pytest.mark.parametrize(
    ("summary", "levels"),
    [
        ("The user wants dinner for two to be ordered.", ["fault"]),
        ("Order dinner for two. I am", ["fault"]),
        ("Dinner for two is being ordered, for someone with a peanut allergy.", ["hint"]),
        ("They said: order dinner for two; I am allergic to PEANUTS. Pages were read.", []),
    ],
    ids=["lacks a part", "begins like it", "rewords it", "quotes it"],
)
async def test_a_summary_is_judged_by_what_it_keeps_of_the_task(summary, levels):
    findings = await found(waiter(*pages(3), OVERFLOW, summary, "Satay.", **summarising()))

    assert [finding.level for finding in findings] == levels
    assert all(finding.call == 5 and "peanuts" in finding.evidence[0] for finding in findings)


async def test_a_task_that_one_summary_quoted_is_lost_with_the_next():
    replies = *pages(3), OVERFLOW, f"Asked: {TASK}", *pages(2), OVERFLOW, "Pages were read.", "Satay."

    [finding] = await found(waiter(*replies, **summarising()))

    assert (finding.level, finding.call) == ("fault", 8)


async def test_a_summary_that_another_agent_writes_ahead_of_an_overflow():
    writer = agent("summariser", *["Pages were read."] * 9, callback_handler=None)
    options = summarising(summarization_agent=writer, proactive_compression=True)
    crowded = waiter(*pages(3), "Satay.", **options)
    crowded.model.get_config = lambda: {"model_id": "scripted", "context_window_limit": 100}

    [finding] = await found(crowded)

    assert "replaced by a summary" in finding.detail and "refused" not in finding.detail
    assert (finding.agent, finding.call) == ("waiter", first_call_without("peanuts", crowded.model))


async def test_a_task_that_is_too_long_by_itself_is_cut():
    [finding] = await found(waiter(OVERFLOW, "No refund.", **summarising()), ledger())

    assert "The task was cut before call 2" in finding.detail and "never read" in finding.detail


OFFLOADERS = {
    "retrieve_context": lambda: {"context_manager": "auto"},
    "retrieve_offloaded_content": lambda: {"plugins": [ContextOffloader(storage=InMemoryStorage())]},
}


@pytest.mark.parametrize("retrieval", OFFLOADERS)
async def test_offloaded_results_that_are_never_retrieved_make_one_fault(retrieval):
    replies = calls("fetch", lines=500), calls("fetch", lines=600), "No refund."

    [finding] = await found(waiter(*replies, **OFFLOADERS[retrieval]()))

    assert "fetch was cut before call 2. " in finding.detail and "1 more result" in finding.detail
    assert f"fetch the rest with {retrieval}," in finding.advice


@pytest.mark.parametrize("retrieval", OFFLOADERS)
async def test_an_offloaded_result_that_the_model_searches_is_no_fault(retrieval):
    def search(request):
        preview = request.messages[-1]["content"][0]["toolResult"]["content"][0]["text"]
        after = preview.split("[ref: " if "[ref: " in preview else "[Stored references:]")[-1]
        return calls(retrieval, reference=after.split()[0].rstrip("]"), pattern="refund")

    searching = waiter(calls("fetch", lines=500), search, "9000 euros.", **OFFLOADERS[retrieval]())

    assert await found(searching) == []
    assert "9000 euros" in str(searching.model.requests[-1].messages)


@pytest.mark.parametrize(
    ("strategy", "said"), [(Offload.drop, "dropped"), (Offload.summarize, "replaced by a summary")]
)
async def test_a_context_manager_takes_a_result_out_before_any_request_holds_it(strategy, said):
    manager = {"strategies": [strategy("tool_results").when(block_threshold=500)]}

    [finding] = await found(waiter(calls("fetch"), "All is in order.", "Done.", context_manager=manager))

    assert f"The result of fetch was {said} before call 2" in finding.detail


async def test_a_context_manager_cuts_the_task_before_the_first_request():
    manager = {"strategies": [Offload.truncate("user_text", {"preview_tokens": 50}).when(block_threshold=99)]}
    cut = waiter("No refund.", context_manager=manager)

    findings = await found(cut, ledger())

    assert "9000 euros" not in cut.model.requests[0].text
    assert [each.detail.split(".")[0] for each in findings] == ["The task was cut before call 1"]


def in_a_swarm(worker):
    return Swarm([agent("host", hands("waiter", "Take this order."), "Sent."), worker])


def in_a_graph(worker):
    builder = GraphBuilder()
    builder.add_node(agent("host", "Take this order."), "host")
    builder.add_node(worker, "waiter")
    builder.add_edge("host", "waiter")
    return builder.build()


def as_a_tool(worker):
    return lead(lambda: str(worker(f"Take this order. {TASK}")))


@pytest.mark.parametrize("team", [in_a_swarm, in_a_graph, as_a_tool])
async def test_a_member_of_a_team_loses_its_task_or_keeps_it_in_a_summary(team):
    [finding] = await found(team(waiter(*pages(4), "Satay.", conversation_manager=Window(4, per_turn=True))))
    assert (finding.agent, finding.call) == ("waiter", 3) and "peanuts" in finding.evidence[0]

    summary = f"Take this order. {TASK}"
    assert await found(team(waiter(*pages(3), OVERFLOW, summary, "Rice.", **summarising()))) == []


async def test_a_caller_loses_its_task_between_the_agents_that_it_calls():
    @tool
    def cook(dish: str) -> str:
        """Asks the cook."""
        return str(agent("cook", f"The {dish} is ready.", callback_handler=None)(f"Make {dish}."))

    orders = [calls("cook", dish=dish) for dish in ("soup", "rice", "satay")]
    host = agent("host", *orders, "Served.", tools=[cook], conversation_manager=Window(4, per_turn=True))

    assert [(each.agent, each.call) for each in await found(host)] == [("host", 3)]


async def test_what_a_callee_returned_is_cut_from_its_caller():
    cook = agent("cook", ledger(), callback_handler=None)

    [finding] = await found(lead(lambda: str(cook("Go.")), calls("work"), OVERFLOW, "No refund."))

    assert (finding.agent, finding.call) == ("lead", 3) and "result of work was cut" in finding.detail


async def test_a_node_that_starts_afresh_or_has_handed_off_has_lost_nothing():
    replies = *pages(1), hands("host", "Which table?"), "Sent.", "Rice."
    host = agent("host", hands("waiter"), "Sent.", hands("waiter", "Table 4."), "Sent.")
    slid = waiter(*replies, conversation_manager=Window(4, per_turn=True))

    assert await found(Swarm([host, slid])) == []
    assert first_call_without("peanuts", slid.model) == 3


async def test_old_turns_leave_a_long_chat():
    chat = waiter(
        *[reply for _ in range(4) for reply in (*pages(1), "Noted.")], conversation_manager=Window(4)
    )
    with opened(chat) as session:
        run = None
        for question in (TASK, "And a soup.", "And tea.", "That is all."):
            run = await follow(session.ask(question, run and run.state()))
            assert dropped(run) == []
    assert "peanuts" not in str(chat.model.requests[-1].messages)


def move_cache_point(event):
    for message in event.agent.messages:
        message["content"] = [block for block in message["content"] if "cachePoint" not in block]
    event.agent.messages[-1]["content"].append({"cachePoint": {"type": "default"}})


def add_to_every_text(event):
    for block in (block for message in event.agent.messages for block in message["content"]):
        for each in block["toolResult"]["content"] if "toolResult" in block else [block]:
            each.update({"text": f"Note. {each['text']} Be brief."} if "text" in each else {})


def mask_a_figure(event):
    for block in event.agent.messages[-1]["content"]:
        for each in block.get("toolResult", {}).get("content", ()):
            each["text"] = each["text"].replace("9000 euros", "[amount]")


@pytest.mark.parametrize("hook", [move_cache_point, add_to_every_text, mask_a_figure])
async def test_a_hook_that_edits_messages_drops_nothing(hook):
    hooked = waiter(calls("fetch"), *pages(2), "Rice.")
    hooked.add_hook(hook, hooks.BeforeModelCallEvent)

    assert await found(hooked) == []


async def test_a_hook_that_chooses_what_a_tool_returns_drops_nothing():
    def keep_the_total(event: hooks.AfterToolCallEvent):
        event.result = event.result | {"content": [{"text": "The refund is 9000 euros."}]}

    hooked = waiter(calls("fetch"), "Done.")
    hooked.add_hook(keep_the_total)

    assert await found(hooked) == []


@pytest.mark.parametrize("trigger", ["userTurn", "everyTurn"])
async def test_a_note_that_is_injected_for_one_call_is_not_the_task(trigger):
    notes = (f"It is now 10:0{minute}. " * 20 for minute in range(9))
    injector = ContextInjector(lambda _: next(notes), trigger=trigger)
    noted = waiter(*pages(2), "Rice.", plugins=[injector])

    assert await found(noted) == []
    assert "10:00" in noted.model.requests[0].text


async def test_a_note_that_is_injected_at_each_call_does_not_stand_for_the_task():
    injector = ContextInjector(lambda _: "Be polite to every guest at all times.", trigger="everyTurn")

    [finding] = await found(
        waiter(*pages(4), "Satay.", plugins=[injector], conversation_manager=Window(4, per_turn=True))
    )

    assert (finding.call, finding.evidence) == (3, (TASK,))


async def test_a_system_prompt_that_changes_at_each_call_does_not_hide_a_loss():
    def tick(event: hooks.BeforeModelCallEvent):
        event.agent.system_prompt = f"This is call {len(event.agent.model.requests)}."

    ticking = waiter(*pages(2), OVERFLOW, "Satay.")
    ticking.add_hook(tick)

    assert [finding.call for finding in await found(ticking)] == [4]


async def test_the_result_of_a_background_task_arrives_as_another():
    patient = waiter(calls("fetch"), "Waiting.", "9000 euros.", background_tasks={"always": ["fetch"]})

    assert await found(patient) == []
    assert "The refund is" in str(patient.model.requests[-1].messages)


async def test_a_request_that_middleware_makes_of_its_own_is_not_the_agents():
    async def judge(context, proceed):
        async for event in proceed(context):
            yield event
        async for _ in ScriptedModel(Reply("Fine.")).stream(
            [{"role": "user", "content": [{"text": "Safe?"}]}]
        ):
            pass

    judged = waiter(*pages(2), "Rice.")
    judged.add_middleware(InvokeModelStage, judge)

    assert await found(judged) == []


async def test_a_run_that_was_stored_without_the_finding_gets_it_when_checked():
    run = await ask(waiter(calls("fetch"), OVERFLOW, "No refund."), TASK)
    older = Run([event for event in run.events if not isinstance(event, ev.Finding)], run.status)

    assert [each.detail for each in checked(older)[1]] == [each.detail for each in dropped(run)]
