"""A turn that is repeated is not stored twice by Strands' own session managers, and no new turn is lost."""

import asyncio
import json
from contextlib import closing
from pathlib import Path

import pytest

from research.observe.watching.terminal import ProgramTerminal
from research.observe.watching.watch import WatchedProgram
from research.run import events as ev
from research.run.controls import Edit
from research.run.side_effects import ToolRule, tools_with_effects
from tests.support.counted_programs import HELPERS, calls_paid_for
from tests.support.scripted import PATIENCE_SECONDS, follow, of_type, opened

SESSIONS = """
    from strands import session
    from strands.agent.conversation_manager import SlidingWindowConversationManager

    def files(name="chat"):
        return session.FileSessionManager(name, "store")

    def snapshots():
        from strands.storage import LocalFileStorage
        return session.SnapshotSessionManager("chat", storage=LocalFileStorage("store"))

    class Diary(session.SessionManager):
        def append_message(self, message, agent):
            open("diary", "a").write(message["content"][0]["text"] + " ")
        initialize = sync_agent = redact_latest_message = lambda *_: None

    def recall(request):
        if os.path.exists("broken"):
            raise ValueError("No luck.")
        return "+".join(each["content"][0]["text"] for each in request.messages if each["role"] == "user")

    def desk(manager):
        second = paid("b", lambda request: f"b({request.text.split('Message: ')[1].split()[0]})")
        return Swarm([paid("a", then(hands("b", "go"))), second], session_manager=manager)

    def pipeline(manager):
        builder = GraphBuilder().set_max_node_executions(9).set_session_manager(manager)
        builder.add_edge(builder.add_node(paid("a"), "a"), builder.add_node(paid("b"), "b"))
        return builder.build()

    def clerk(manager, **options):
        return paid("clerk", recall, session_manager=manager, **options)
"""
CHAT = """
    from strands.hooks import BeforeInvocationEvent

    def count(event):
        event.agent.state.set("turns", (event.agent.state.get("turns") or 0) + 1)
        event.agent.system_prompt = f"Turn {event.agent.state.get('turns')}."

    chat = clerk(files(), conversation_manager=SlidingWindowConversationManager(4))
    chat.hooks.add_callback(BeforeInvocationEvent, count)
    for question in sys.argv[1:]:
        chat(question)
"""


def team_in(project, team):
    return f"{project.folder / project.write('app.py', f'{HELPERS}{SESSIONS}    team = {team}')}:team"


def store():
    return {str(path): path.read_bytes() for path in Path("store").rglob("*.json")}


def stored_texts():
    if snapshot := next(Path("store").rglob("snapshot_latest.json"), None):
        messages = json.loads(snapshot.read_text())["data"]["messages"]
    else:
        files = {int(path.stem.partition("_")[2]): path for path in Path("store").rglob("message_*.json")}
        messages = [json.loads(files[number].read_text())["message"] for number in range(len(files))]
    return [each["content"][0].get("text") or next(iter(each["content"][0])) for each in messages]


def choosing(run, again=False, consent=None):
    """The rule that the dialog makes of the user's choice."""
    names = frozenset(tools_with_effects([run.state()], False))
    return ToolRule(names, frozenset(), consent) if again else ToolRule(frozenset(), names, consent)


@pytest.mark.parametrize("team", ["clerk(files())", "lambda: clerk(files())", "clerk(snapshots())"])
async def test_a_reload_of_an_earlier_turn_stores_nothing_and_the_next_question_loses_nothing(project, team):
    with opened(team_in(project, team)) as session:
        first = await follow(session.ask("a"))
        second = await follow(session.ask("b", first.state()))
        await follow(session.ask("c", second.state()))
        before, _ = store(), calls_paid_for()

        again = second
        for _ in range(2):
            again = await follow(session.repeat(again, tools=choosing(again)))
            assert (again.events[-1].answer, calls_paid_for(), store()) == ("a+b", [], before)

        await follow(session.ask("d", again.state()))
    assert stored_texts() == ["a", "a", "b", "a+b", "c", "a+b+c", "d", "a+b+c+d"]


async def test_running_them_again_stores_a_new_turn(project):
    with opened(team_in(project, "clerk(files())")) as session:
        second = await follow(session.ask("b", (await follow(session.ask("a"))).state()))
        await follow(session.repeat(second, tools=choosing(second, again=True)))
    assert stored_texts() == ["a", "a", "b", "a+b", "b", "a+b+b"]


async def test_a_manager_that_only_writes_is_held_back_and_its_agent_keeps_the_conversation(project):
    with opened(team_in(project, "clerk(Diary())")) as session:
        first = await follow(session.ask("a"))
        again = await follow(session.repeat(first, tools=choosing(first)))
        await follow(session.ask("b", again.state()))
    assert Path("diary").read_text().split() == ["a", "a", "b", "a+b"]


@pytest.mark.parametrize("team", ["clerk(files())", "lambda: clerk(snapshots())"])
async def test_a_retry_gives_the_session_the_answer_that_it_lacks_and_not_the_question_again(project, team):
    with opened(team_in(project, team)) as session:
        first = await follow(session.ask("a"))
        project.touch("broken")
        failed = await follow(session.ask("b", first.state()))
        failed = await follow(session.rerun(failed, None, None, "never", choosing(failed)))
        Path("broken").unlink()
        retried = await follow(session.rerun(failed, None, None, "never", choosing(failed)))
        await follow(session.ask("c", retried.state()))
    assert stored_texts() == ["a", "a", "b", "a+b", "c", "a+b+c"]


@pytest.mark.parametrize(
    "team",
    [
        "desk(files())",
        "desk(snapshots())",
        "lambda: pipeline(files())",
    ],
)
async def test_a_fork_leaves_the_session_of_a_team_as_it_was(project, team):
    with opened(team_in(project, team)) as session:
        parent = await follow(session.ask("Go."))
        before = store()
        fork = await follow(session.rerun(parent, 1, Edit("b", "EDIT", {}), "never", choosing(parent)))
        assert ("b(EDIT)" in fork.events[-1].answer, store()) == (True, before)

        await follow(session.ask("More.", fork.state()))
    assert b"More." in b"".join(store().values())


async def test_a_session_with_a_new_id_is_written_only_with_consent(project):
    asked = []

    async def refuse(use):
        asked.append(use.manager)
        return False

    with opened(team_in(project, "clerk(files(str(os.getpid())))")) as session:
        first = await follow(session.ask("a"))
        await follow(session.repeat(first, tools=choosing(first, consent=refuse)))
    assert (asked, len([*Path("store").rglob("message_0.json")])) == (["FileSessionManager"], 1)


async def test_a_turn_that_the_user_kept_out_of_a_session_is_asked_about_again(project):
    async def refuse(use):
        return False

    with opened(team_in(project, "clerk(None)")) as session:
        run = await follow(session.ask("a"))
        team_in(project, "clerk(files())")
        for _ in range(2):
            run = await follow(session.repeat(run, tools=choosing(run, consent=refuse)))
    assert (run.status, stored_texts()) == ("completed", [])


async def test_a_watched_program_repeats_its_turns_with_the_window_and_state_that_each_had(project, python):
    program = project.warm_script(HELPERS + SESSIONS + CHAT, python)
    arrived = asyncio.Queue()

    async def runs(number):
        return [await follow(await asyncio.wait_for(arrived.get(), PATIENCE_SECONDS)) for _ in range(number)]

    with closing(WatchedProgram(ProgramTerminal([*program, *"abcd"]))) as watched:
        watched.runs.follow(arrived.put_nowait)
        watched.start(lambda: None)
        first = await runs(4)
        calls_paid_for()
        project.write("app.py", HELPERS + SESSIONS + CHAT.replace("[1:]", "[1:] + ['b']"))
        await asyncio.to_thread(watched.repeat, [first[1], *first], None, None, choosing(first[1]))
        again = await runs(5)

    assert [of_type(run, ev.SessionUsed)[0].stored for run in again] == [False] * 4 + [True]
    assert (calls_paid_for(), stored_texts()[::2], stored_texts()[-1]) == (["clerk"], [*"abcdb"], "c+d+b")
    [agent] = (json.loads(path.read_text()) for path in Path("store").rglob("agent.json"))
    assert (agent["state"], agent["conversation_manager_state"]["removed_message_count"]) == ({"turns": 5}, 6)


def test_a_stored_recording_is_repeated_from_the_messages_in_its_requests(project, python):
    source = """
    if os.path.exists("wipe"):
        __import__("shutil").rmtree("store")
    chat = clerk(files())
    for question in "ab":
        chat(question)
    """
    program = project.warm_script(HELPERS + SESSIONS + source, python)
    project.record(program)
    before, _ = store(), calls_paid_for()

    project.record(program, flags=["--reuse", "recording", "--reuse-tools"])
    assert (calls_paid_for(), store()) == ([], before)

    project.touch("wipe")
    project.record(program, flags=["--reuse", "recording", "--reuse-tools"])
    assert (calls_paid_for(), stored_texts()) == ([], ["a", "a", "b", "a+b"])
