"""A recorded program behaves as it does alone."""

import os
import signal
import stat
import subprocess
import sys

import pytest

from research.run import events as ev
from tests.support.bedrock import BedrockServer
from tests.support.programs import OLD_PYTHON, has_ended, outline, until
from tests.support.scripted import COMMAND, Reply, calls, hands, of_type, started


def test_the_old_environment_has_strands_1_20_and_nothing_of_ours(project):
    code = "import importlib.metadata as m, importlib.util as u\n"
    code += "print(m.version('strands-agents'), u.find_spec('research'))"
    assert project.record([OLD_PYTHON or pytest.skip("Not set"), "-c", code]).stdout == "1.20.0 None\n"


def test_its_models_get_the_same_requests_and_it_prints_the_same(project, python):
    def script(request):
        if request.system == "a" and len(request.messages) < 5:
            return calls("ask") if len(request.messages) == 1 else hands("b", "Go on.", {"key": "値"})
        return Reply(f"{request.system} is done.")

    program = project.script(
        """
        @tool
        def ask() -> str:
            '''Ask.'''
            return str(Agent(system_prompt="inner")("Inside?"))

        Swarm([Agent(name="a", system_prompt="a", tools=[ask]), Agent(name="b", system_prompt="b")])("Go.")
        """,
        python,
    )
    seen = []
    for prefix in ([], [COMMAND, "record", "--"]):
        with BedrockServer(script) as bedrock:
            printed = subprocess.check_output([*prefix, *program], env=os.environ | bedrock.environment())
        seen.append((printed, [request.body for request in bedrock.requests]))

    assert seen[0] == seen[1]
    [run] = project.runs()
    assert len(of_type(run, ev.ModelStarted)) == len(seen[0][1]) == 5
    assert run.state().usage.cost_usd > 0


def test_it_keeps_its_streams_and_exit_code(project):
    source = "echo('a')('Hi.'); print(sys.stdin.read().upper()); print('oops', file=sys.stderr); sys.exit(7)"

    done = project.record(project.script(source), typed="héllo")

    own, ours = done.stderr.splitlines()
    assert (done.returncode, done.stdout, own) == (7, "HÉLLO\n", "oops")
    assert ours.startswith("research-tui: stored 1 run with 0 findings.")


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to us", "to the group"])
def test_a_signal_reaches_it_once(project, send):
    source = """
        import os, signal, time
        signal.signal(signal.SIGTERM, lambda *_: print("term", flush=True))
        signal.signal(signal.SIGUSR1, lambda *_: os._exit(5))
        print("ready", flush=True)
        time.sleep(60)
    """
    program = [sys.executable, project.write("app.py", source, prelude="")]
    with started("record", "--", *program, start_new_session=True) as recording:
        assert recording.stdout.readline() == b"ready\n"
        send(recording.pid, signal.SIGTERM)
        assert recording.stdout.readline() == b"term\n"
        os.kill(recording.pid, signal.SIGUSR1)
        assert (recording.stdout.read(), recording.wait()) == (b"", 5)


def test_a_kill_inside_a_tool_leaves_an_interrupted_run_up_to_that_call(project, python):
    source = "lead(lambda: os.kill(os.getpid(), 9), calls('work', said='About to.'))('Do it.')"

    done = project.record(project.script(source, python))

    [run] = project.runs()
    assert (done.returncode, run.status) == (-signal.SIGKILL, "interrupted")
    [visit] = run.state().visits
    assert (visit.prose, visit.tools[0].started.tool, visit.tools[0].finished) == ("About to.", "work", None)
    assert "inside the tool work" in run.events[-1].text
    assert "1 run (1 interrupted)" in done.stderr


WAITING = """
    open("pid", "w").write(str(os.getpid()))

    def work():
        open("working", "w").close()
        wait_for("go")
        for _ in range(REPEATS):
            echo("inner")("x" * 1_000_000)

    lead(work)("Work.")
    open("finished", "w").close()
"""


def test_it_goes_on_when_the_listener_has_gone(project):
    with started("record", "--", *project.script(WAITING.replace("REPEATS", "1"))) as recording:
        until((project.folder / "working").exists)
        recording.kill()
        project.touch("go")
        assert recording.stderr.read() == b""
    assert (project.folder / "finished").exists()


def test_a_listener_that_stands_still_never_blocks_it_and_the_run_says_what_was_dropped(project):
    small = "sys.modules['_research_tui_probe.channel'].BEHIND_BYTES = 3_000_000\n    "
    program = project.script(WAITING.replace("REPEATS", "8").replace("open(", f"{small}open(", 1))
    with started("record", "--", *program) as recording:
        until((project.folder / "working").exists)
        process = project.process_in("pid")
        recording.send_signal(signal.SIGSTOP)
        project.touch("go")
        until(lambda: has_ended(process))
        recording.send_signal(signal.SIGCONT)
        assert b"dropped" in recording.stderr.read()

    [run] = project.runs()
    assert (project.folder / "finished").exists()
    assert (run.status, "dropped" in run.state().finished.reason) == ("partial", True)


def test_an_error_in_the_probe_stays_there(project):
    source = """
        sys.modules["_research_tui_probe.runs"].callers = lambda: 1 / 0
        print(echo("a")("Hi."))
    """

    done = project.record(project.script(source))

    assert (done.returncode, done.stdout.strip()) == (0, "a read Hi.")
    assert "could not be observed (ZeroDivisionError" in done.stderr


def test_it_may_have_a_sitecustomize_and_modules_named_like_ours(project, python, monkeypatch):
    for name in ("research", "tui", "styles"):
        project.write(f"lib/{name}/__init__.py", f"OWNER = 'their {name}'", prelude="")
    project.write("lib/sitecustomize.py", "OWNER = 'their sitecustomize'", prelude="")
    monkeypatch.setenv("PYTHONPATH", f"{project.folder / 'lib'}{os.pathsep}{os.environ['PYTHONPATH']}")
    source = """
        import research, tui
        echo("a")(f"{research.OWNER}, {tui.OWNER}, {sys.modules['sitecustomize'].OWNER}")
    """

    runs = project.runs_of(source, python)

    assert outline(runs) == [("their research, their tui, their sitecustomize", "a")]


def test_its_secrets_are_redacted_wherever_it_gets_them(project, python, home, monkeypatch):
    secrets = [f"{source}-9f8e7d6c5b4a" for source in ("shell", "loaded", "read", "argument", "late")]
    monkeypatch.setenv("SHELL_TOKEN", secrets[0])
    project.write("config/prod.env", secrets[1], prelude="")
    (project.folder / ".env").write_bytes(f'\ufeffexport DB_PASSWORD="{secrets[2]}"\r\n'.encode())
    source = f"""
        os.environ["API_KEY"] = open("config/prod.env").read()

        def work():
            os.environ["LATE_SECRET"] = "{secrets[4]}"
            return "{" ".join(secrets)}"

        lead(work, calls("work"), lambda request: request.text)("Use {secrets[1]}.")
    """

    done = project.record([*project.script(source, python), "--token", secrets[3]])

    assert all(secret in done.stdout for secret in secrets)
    assert project.runs()[0].state().finished.written.count("[redacted]") == 6
    assert [path for path in home.rglob("*") if path.is_file() and b"9f8e7d" in path.read_bytes()] == []


def test_no_other_user_can_reach_the_channel_and_it_is_removed(project):
    source = """
        echo("a")("Hi.")
        folder = os.environ["RESEARCH_TUI_CHANNEL"]
        print(folder, os.stat(folder).st_mode, os.stat(f"{folder}/socket").st_mode)
    """

    folder, *modes = project.record(project.script(source), umask=0).stdout.split()

    assert [stat.S_IMODE(int(mode)) for mode in modes] == [0o700, 0o600]
    assert not os.path.exists(folder)
