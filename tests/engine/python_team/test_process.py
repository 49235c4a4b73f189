"""A `--team` file has a process of its own, which lives as long as one conversation."""

import asyncio
import gzip
import os
import signal
import sys
import zipfile
from pathlib import Path

import pytest

from research.run import events as ev
from research.run.controls import Edit
from tests.support.programs import has_ended, until
from tests.support.scripted import (
    HANG,
    ask,
    calls,
    command,
    follow,
    lead,
    of_type,
    opened,
    read_until,
    started,
)

SAVING = """
    import atexit, gzip
    rows, packed = open("rows", "a"), gzip.open("rows.gz", "at")
    open("pid", "w").write(str(os.getpid()))

    @atexit.register
    def say_goodbye():
        print("Goodbye.")
        open("exits", "a").write("x")

    def save():
        rows.write("row")
        packed.write("row")
"""
STUBBORN = f"""{SAVING}
    def work():
        save()
        child = subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 600"])
        open("child", "w").write(str(child.pid))
        time.sleep(600)

    async def blocks():
        work()

    def in_a_pool():
        from concurrent.futures import ProcessPoolExecutor
        save()
        with ProcessPoolExecutor(1) as pool:
            open("child", "w").write(str(pool.submit(os.getpid).result()))
            pool.submit(time.sleep, 600).result()

    def reply(request):
        return calls("work") if request.text.endswith("Work.") else request.text

"""


def team_in(project, source):
    return f"{project.folder / project.write('app.py', source)}:team"


def texts(project, *names):
    return [(project.folder / name).read_text() for name in names]


@pytest.fixture
def active(python, monkeypatch):
    """Each interpreter's environment in turn is the active one."""
    monkeypatch.setenv("VIRTUAL_ENV", str(Path(python).parents[1]))
    return python


def test_its_files_are_flushed_and_its_exit_handlers_run_before_ask_returns(project, active):
    done = command("ask", "Go.", "--team", team_in(project, f"{SAVING}\n    team = lead(save)"))

    assert (done.returncode, done.stdout, done.stderr.splitlines()[-1]) == (0, "All done.\n", "Goodbye.")
    assert texts(project, "rows", "exits") == ["row", "x"]
    assert gzip.decompress((project.folder / "rows.gz").read_bytes()) == b"row"


def test_a_thread_that_it_started_may_finish(project):
    source = """
    team = lead(lambda: threading.Timer(0.5, lambda: open("late", "w").write("x")).start())
    """
    command("ask", "Go.", "--team", team_in(project, source))

    assert texts(project, "late") == ["x"]


async def test_it_runs_in_the_active_environment_and_can_be_paused_and_forked_there(project, active):
    source = """
    def says(request):
        return f"{sys.executable} {request.text.split('Message: ')[1].split()[0]}"

    def team():
        return Swarm([agent("a", hands("b"), "Sent."), agent("b", says)])
    """
    with opened(team_in(project, source)) as session:
        session.pauses.mode = "next"
        edit = Edit("b", "PAUSED", {})
        run = await follow(
            session.ask("Go."), lambda e: isinstance(e, ev.Paused) and session.pauses.release(edit)
        )
        fork = await follow(session.rerun(run, 1, Edit("b", "FORKED", {}), "never"))

    assert run.events[-1].answer == f"{active} PAUSED"
    assert (fork.status, fork.events[-1].answer) == ("completed", f"{active} FORKED")


async def test_an_active_environment_without_strands_is_passed_over(project, monkeypatch):
    python = project.folder / project.write("bare/bin/python", "#!/bin/sh\nexit 1\n", prelude="")
    python.chmod(0o755)
    monkeypatch.setenv("VIRTUAL_ENV", str(python.parents[1]))

    run = await ask(team_in(project, "team = agent('a', sys.executable)"))

    assert run.events[-1].answer == sys.executable


@pytest.mark.parametrize(
    "team",
    [
        "Swarm([agent('a', *[lambda it: hands('b', 'Go.', {it.text: 1}), 'Sent.'] * 2), repeats('b')])",
        "repeats('a')",
        "lambda: agent('a', lambda it: SEEN.append(it.text) or str(SEEN))",
    ],
    ids=["shared context", "messages", "a module's variable"],
)
async def test_a_follow_up_knows_the_customer_and_a_new_conversation_does_not(project, team):
    source = f"SEEN = []\nrepeats = lambda name: agent(name, *[lambda it: it.text] * 2)\nteam = {team}"
    with opened(team_in(project, source)) as session:
        first = await follow(session.ask("About Akiko."))
        more = await follow(session.ask("More.", first.state()))
        other = await follow(session.ask("About Bruno."))
        back = await follow(session.ask("And?", more.state()))

    assert "Akiko" in more.events[-1].answer
    assert "Bruno" in other.events[-1].answer and "Akiko" not in str(other.events)
    assert "Akiko" in back.events[-1].answer and "Bruno" not in str(back.events)


@pytest.mark.parametrize("tool", ["work", "blocks", "in_a_pool"])
async def test_a_tool_that_ignores_a_stop_is_ended_with_its_children_and_nothing_is_lost(project, tool):
    source = f"{STUBBORN}    team = lead({tool}, reply, reply)"
    with opened(team_in(project, source)) as session:
        first = await follow(session.ask("I am Ann."))
        live = session.ask("Work.", first.state())
        child = await asyncio.to_thread(project.process_in, "child")
        live.cancel()
        stopped = await follow(live)
        await asyncio.to_thread(until, lambda: has_ended(child))
        assert texts(project, "rows", "exits") == ["row", "x"]
        after = await follow(session.ask("Who?", stopped.state()))

    assert stopped.status == "cancelled" and "work did not stop" in of_type(stopped, ev.Notice)[0].text
    given = after.events[-1].answer
    assert given.startswith("I am Ann.\nI am Ann.\nWork.\n") and given.endswith("may have taken effect\nWho?")


async def test_a_stop_that_is_heeded_keeps_the_process(project):
    source = "team = agent('a', HANG, str(os.getpid()))\nopen('pid', 'w').write(str(os.getpid()))"
    with opened(team_in(project, source)) as session:
        live = session.ask("Go.")
        stopped = await follow(live, lambda event: isinstance(event, ev.ModelStarted) and live.cancel())
        [pid] = texts(project, "pid")
        after = await follow(session.ask("Again.", stopped.state()))

    assert (stopped.status, of_type(stopped, ev.Notice), after.events[-1].answer) == ("cancelled", [], pid)


async def test_a_crash_fails_the_run_with_its_last_words_and_the_next_question_works(project):
    source = """
    def crash():
        os.write(2, b"out of memory")
        os.kill(os.getpid(), signal.SIGKILL)

    team = lead(crash, lambda it: calls("work") if it.text == "Crash." else "Fine.")
    """
    with opened(team_in(project, source)) as session:
        crashed = await follow(session.ask("Crash."))
        after = await follow(session.ask("Again.", crashed.state()))

    assert (crashed.status, after.status) == ("failed", "completed")
    assert "ended by SIGKILL. It last printed: out of memory" in crashed.events[-1].reason


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_it_does_not_outlive_the_command_and_still_saves(project, ending):
    team = team_in(project, f"{STUBBORN}    team = lead(work, reply)")
    with started("ask", "Work.", "--json", "--team", team) as process:
        read_until(process, "tool_started")
        child, team_process = project.process_in("child"), project.process_in("pid")
        process.send_signal(ending)
        until(lambda: has_ended(team_process) and has_ended(child))

    assert texts(project, "rows", "exits") == ["row", "x"]


async def test_a_reload_lets_the_old_process_save_and_unlock_before_the_new_one_loads(project):
    source = """
    import atexit, fcntl
    fcntl.flock(lock := open("lock", "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
    loads = int(open("loads").read()) + 1 if os.path.exists("loads") else 1
    atexit.register(lambda: time.sleep(1) or open("loads", "w").write(str(loads)))
    team = agent("a", f"Load {loads}.", system_prompt=str(loads))
    """
    with opened(team_in(project, source)) as session:
        again = await follow(session.repeat(await follow(session.ask("Go."))))

    assert again.events[-1].answer == "Load 2."


async def test_it_loads_as_a_script_does_and_may_use_a_pool_of_processes(project):
    source = """
    import atexit, multiprocessing
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    asyncio.run(asyncio.sleep(0))
    atexit.register(lambda pid=os.getpid(): os.getpid() == pid or open("in a worker", "w"))

    def square(number):
        return number * number

    def work():
        with multiprocessing.get_context("fork").Pool(2) as pool:
            return str(pool.map(square, [2, 3]))

    team = lead(work, calls("work"), lambda it: f"{it.text.splitlines()[-1]} {len(sys.argv)}")
    """
    run = await ask(team_in(project, source))

    assert (run.events[-1].answer, os.path.exists("in a worker")) == ("[4, 9] 1", False)


@pytest.mark.parametrize("work", ["in_a_fork", "in_a_new_python"])
async def test_an_agent_in_a_child_process_is_shown_and_counted(project, work):
    source = f"""
    import multiprocessing

    def summarise(text):
        return str(echo("lead")(text))

    def in_a_fork():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            return pool.apply(summarise, ["the file"])

    def in_a_new_python():
        return str(subprocess.call([sys.executable, "-c", "import app; app.summarise('the file')"]))

    team = lead({work})
    """
    run = await ask(team_in(project, source))

    visits = [(visit.agent, visit.outcome, visit.prose) for visit in run.state().visits]
    assert visits == [("lead", "done", "All done."), ("lead (2)", "done", "lead read the file")]
    assert (run.status, run.events[-1].answer, run.events[-1].usage.tokens) == ("completed", "All done.", 330)


def test_under_ask_it_reads_piped_input_for_itself(project):
    source = "team = lead(lambda: sys.stdin.read(), calls('work'), lambda it: it.text.removeprefix('Go.'))"
    done = command("ask", "Go.", "--team", team_in(project, source), input="one\ntwo")

    assert done.stdout.endswith("one\ntwo\n")


async def test_a_team_that_closes_every_descriptor_keeps_its_files_and_is_still_heard(project):
    source = """
    os.closerange(3, 1024)
    files = [open(f"file{number}", "w+") for number in range(20)]

    def work():
        print("x" * 200_000)
        return str({os.fstat(file.fileno()).st_size for file in files})

    team = lead(work, calls("work"), lambda it: it.text.splitlines()[-1])
    """
    run = await ask(team_in(project, source))

    assert run.events[-1].answer == "{0}"


@pytest.mark.parametrize("is_object", [True, False])
async def test_after_a_stop_the_model_is_told_what_it_had_done(is_object):
    def reply(request):
        return (
            request.text
            if "Did it" in request.text
            else calls("work")
            if len(request.messages) == 1
            else HANG
        )

    def till():
        return lead(lambda: "receipt 4417", reply, reply, reply)

    with opened(till() if is_object else till) as session:
        live = session.ask("Pay.")
        stopped = await follow(live, lambda event: isinstance(event, ev.ToolFinished) and live.cancel())
        after = await follow(session.ask("Did it go?", stopped.state()))

    assert after.events[-1].answer.endswith("- work {}: receipt 4417\nDid it go?")


def test_an_archive_is_closed_even_if_a_tool_exits(project):
    source = """
    import zipfile
    archive = zipfile.ZipFile("out.zip", "w")
    team = lead(lambda: archive.writestr("a", "row") or sys.exit(0))
    """
    command("ask", "Go.", "--team", team_in(project, source))

    assert zipfile.ZipFile("out.zip").read("a") == b"row"
