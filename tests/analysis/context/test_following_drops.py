"""`follow` and `--receives` say where a model lost a text, and never vouch for one that it no longer had."""

import pytest
from click.testing import CliRunner
from strands.agent.conversation_manager import SlidingWindowConversationManager as Window
from strands.multiagent import Swarm

from research.analysis.follow import follow
from tests.support import scripted
from tests.support.crowded import IGNORE_WARNINGS, OVERFLOW, TASK, pages, waiter
from tests.support.scripted import agent, ask, calls, hands, lead, opened
from tui.commands.cli import cli

pytestmark = pytest.mark.filterwarnings(*IGNORE_WARNINGS)


def run(*arguments):
    done = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    return done.exit_code, " ".join(done.output.split())


def receives(expected, name="last"):
    return run("check", name, "--allow", "context_dropped", "--receives", expected)


async def test_a_task_that_slid_out_of_the_window():
    await ask(waiter(*pages(4), "Satay.", conversation_manager=Window(4, per_turn=True)), TASK)

    code, said = run("follow", "last", "peanuts")
    assert code == 0 and "Given to waiter (for a time) Lost dropped before call 3 of waiter" in said
    assert "no handoff" not in said and "had read it, but no longer had it" in said

    code, said = receives("waiter=peanuts")
    assert code == 3 and "waiter did not have “peanuts” when it replied" in said
    assert "It first appeared in the question, and was dropped before call 3 of waiter." in said
    assert receives("waiter=dish number 3")[0] == 0
    assert "context_dropped" in run("check", "last")[1]


async def test_the_only_request_that_held_it_was_refused():
    stored = await ask(waiter(calls("fetch"), OVERFLOW, "No refund."), TASK)

    _, said = run("follow", "last", "9000 euros")
    assert "Given to no model Lost cut before call 3 of waiter" in said
    assert "In waiter's call 2, which was refused" in said and "never read it" in said
    assert follow(stored.state(), "9000 euros").holders == set()

    code, said = receives("waiter=9000 euros")
    assert code == 3 and "was not given “9000 euros”" in said and "cut before call 3" in said
    assert receives("waiter=Entry 199")[0] == 0, "The end of the result was kept"


async def test_a_run_that_dies_of_its_overflow_gave_the_model_nothing():
    await ask(waiter(OVERFLOW), TASK)

    assert "and reached only waiter's call 1, which was refused." in receives("waiter=peanuts")[1]


async def test_a_result_that_was_cut_before_any_request_and_then_retrieved():
    def retrieve(request):
        reference = str(request.messages[-1]).split("[ref: ")[1].split("]")[0]
        return calls("retrieve_context", reference=reference, pattern="refund")

    await ask(waiter(calls("fetch", lines=500), retrieve, "Done.", context_manager="auto"), TASK)

    _, said = run("follow", "last", "9000 euros")
    assert "Cut before call 2 of waiter" in said and "Given to waiter Stopped at no handoff" in said
    assert receives("waiter=9000 euros")[0] == 0


async def test_a_handoff_is_not_blamed_for_what_its_sender_had_already_lost():
    sender = waiter(calls("fetch"), OVERFLOW, hands("clerk"), "Sent.")
    stored = await ask(Swarm([sender, agent("clerk", "No refund.")]), TASK)

    assert follow(stored.state(), "9000 euros").dropped == []
    assert "and was cut before call 3 of waiter." in receives("clerk=9000 euros")[1]


async def test_each_task_of_an_agent_that_starts_afresh_counts():
    def work():
        return [str(agent("cook", "Ready.")(f"Make {dish}.")) for dish in ("soup", "rice")]

    await ask(lead(work))

    assert (receives("cook=soup")[0], receives("cook=rice")[0], receives("cook=tea")[0]) == (0, 0, 3)


async def test_a_fact_is_followed_across_the_turns_of_a_conversation():
    with opened(
        waiter("Noted.", "Soup it is.", "Tea it is.", "Satay.", conversation_manager=Window(2))
    ) as session:
        turn = None
        for question in (TASK, "And a soup.", "And tea.", "What else?"):
            turn = await scripted.follow(session.ask(question, turn and turn.state()))

    code, said = run("follow", "last", "peanuts")

    assert code == 1 and "First in the question, 3 turns earlier Given to no model in this turn" in said
    assert "Lost dropped before call 1 of waiter, 1 turn earlier" in said
    assert "Never had it" not in said
    assert "and was dropped before call 1 of waiter, 1 turn earlier." in receives("waiter=peanuts")[1]
    assert "nowhere in this run or in the 3 turns before it" in run("follow", "last", "coffee")[1]


def test_the_turns_of_a_watched_program_are_told_apart_by_what_each_agent_remembers(project, python):
    source = """
        from strands.agent.conversation_manager import SlidingWindowConversationManager as Window
        chats = {who: agent("waiter", *["Noted."] * 9, conversation_manager=Window(2)) for who in "ab"}
        while (line := input()) != "end":
            chats[line[0]](line[2:])
    """
    typed = "a I am allergic to peanuts.\nb I like tea.\na A soup.\nb Cake.\na Rice.\nb Water.\nend\n"
    *_, ann, bob = (each.started.run_id for each in project.runs_of(source, python, typed))

    _, said = run("follow", ann, "peanuts")
    assert "First in the question, 2 turns earlier" in said and "dropped before call 1 of waiter" in said
    assert "nowhere in this run or in the 2 turns before it" in run("follow", bob, "peanuts")[1]


def test_a_script_that_chats_in_one_run_must_still_have_the_text_at_its_last_reply(project, python):
    source = """
        from strands.agent.conversation_manager import SlidingWindowConversationManager as Window
        chat = agent("waiter", "Noted.", "Soup.", "Rice.", conversation_manager=Window(2))
        chat("I am allergic to peanuts.")
        chat("A soup.")
        chat("Some rice.")
    """
    [stored] = project.runs_of(source, python)

    assert not [each for each in stored.state().findings if each.kind == "context_dropped"]
    code, said = receives("waiter=peanuts")
    assert code == 3 and "dropped before call 3 of waiter" in said


def test_a_watched_program_loses_a_result_to_an_overflow(project, python):
    source = """
        from strands.types.exceptions import ContextWindowOverflowException as Overflow
        text = "All is in order. " * 50 + "The refund is 9000 euros. " + "All is in order. " * 50
        lead(lambda: text, calls("work"), Overflow("Too long."), "No refund.")("Is there a refund?")
    """
    project.runs_of(source, python)

    code, said = run("check", "last", "--receives", "lead=9000 euros")

    assert code == 3 and "The result of work was cut before call 3" in said
    assert "and was cut before call 3 of lead." in said


def test_a_session_carries_a_conversation_from_one_start_of_a_program_to_the_next(project):
    source = """
        from strands.agent.conversation_manager import SlidingWindowConversationManager as Window
        from strands.session import FileSessionManager
        session = FileSessionManager("ann", storage_dir="sessions")
        agent("waiter", "Noted.", conversation_manager=Window(2), session_manager=session)(input())
    """
    for question in ("I am allergic to peanuts.", "A soup.", "Some rice."):
        project.runs_of(source, typed=question)

    assert "2 turns earlier, and was dropped before call 1 of waiter." in receives("waiter=peanuts")[1]


def test_a_watched_program_loses_its_task_to_a_summary(project, python):
    """Older versions of Strands write the summary by calling the agent itself."""
    source = """
        from strands.agent.conversation_manager import SummarizingConversationManager as Summarizing
        from strands.types.exceptions import ContextWindowOverflowException as Overflow
        replies = *[calls("work", page=page) for page in range(3)], Overflow("Long."), "A dinner.", "Satay."
        waiter = lead(lambda page: f"Page {page}.", *replies)
        waiter.conversation_manager = Summarizing(summary_ratio=0.5, preserve_recent_messages=2)
        waiter("Order a dinner. I am allergic to peanuts.")
    """
    project.runs_of(source, python)

    code, said = run("check", "last", "--receives", "lead=peanuts")

    assert code == 3 and said.count("context_dropped in lead") == 1 and "replaced by a summary" in said
    assert "and was summarised away before call" in said
