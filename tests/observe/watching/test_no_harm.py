"""A recorded program behaves as it does alone."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from research.run import events as ev
from tests.support.bedrock import BedrockServer
from tests.support.programs import OLD_PYTHON, has_ended, outline, run_warm, until, warm_research_tui
from tests.support.scripted import ROOT, Reply, calls, hands, of_type, started


def test_the_old_environment_has_strands_1_20_and_nothing_of_ours(project):
    code = "import importlib.metadata as m, importlib.util as u\n"
    code += "print(m.version('strands-agents'), u.find_spec('research'))"
    assert project.record([OLD_PYTHON or pytest.skip("Not set"), "-c", code]).stdout == "1.20.0 None\n"


def test_its_models_get_the_same_requests_and_it_prints_the_same(project, python):
    def script(request):
        if request.system == "a" and len(request.messages) < 5:
            return calls("ask") if len(request.messages) == 1 else hands("b", "Go on.", {"key": "値"})
        return Reply(f"{request.system} is done.")

    program = project.warm_script(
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
    for prefix in ([], [*warm_research_tui(), "record", "--"]):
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
    assert ours.startswith("research-tui: stored 1 run (1 partial) with 0 findings.")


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
    with started("record", "--", *project.warm_script(WAITING.replace("REPEATS", "1"))) as recording:
        until((project.folder / "working").exists)
        recording.kill()
        project.touch("go")
        assert recording.stderr.read() == b""
    assert (project.folder / "finished").exists()


def test_a_listener_that_stands_still_never_blocks_it_and_the_run_says_what_was_dropped(project):
    small = "sys.modules['_research_tui_probe.channel'].BEHIND_BYTES = 3_000_000\n    "
    program = project.warm_script(WAITING.replace("REPEATS", "8").replace("open(", f"{small}open(", 1))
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

    done = project.record(project.warm_script(source))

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

    assert project.record(project.script(source, python)).returncode == 0

    assert outline(project.runs()) == [("their research, their tui, their sitecustomize", "a")]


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

    done = project.record([*project.warm_script(source, python), "--token", secrets[3]])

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


def alone_and_recorded(project, program):
    """What it prints and its exit code, each way."""
    alone = subprocess.run(program, input="", capture_output=True, encoding="utf-8")
    recorded = project.record(program)
    its_own = recorded.stderr.rpartition("research-tui: ")[0]
    return (alone.returncode, alone.stdout, alone.stderr), (recorded.returncode, recorded.stdout, its_own)


TAKING_DESCRIPTORS = {
    "closes them all": "os.closerange(3, 4096); files = [opened(n) for n in range(800)]",
    "puts its own over them": "files = [os.dup2(opened(n), n) for n in range(3, 800) if is_open(n)]",
    "takes the socket": "files = [os.dup2(opened(n), n) for n in range(700, 800) if is_socket(n)]",
    "takes the file": "files = [os.dup2(opened(n), n) for n in range(700, 800) if is_open(n) > is_socket(n)]",
}
DESCRIPTORS = """
    import atexit, resource, stat
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    def is_open(number):
        return os.path.exists(f"/dev/fd/{number}")

    def is_socket(number):
        return is_open(number) and stat.S_ISSOCK(os.fstat(number).st_mode)

    def opened(number):
        with open(f"own-{number}", "w") as file:
            file.write("mine")
        return os.open(f"own-{number}", os.O_RDWR)
"""


@pytest.mark.parametrize("taking", TAKING_DESCRIPTORS.values(), ids=TAKING_DESCRIPTORS)
def test_it_may_take_our_descriptors_and_the_run_goes_on(project, taking):
    source = f"""
    def check():
        atexit.unregister(check)
        atexit._run_exitfuncs()
        print(bool(files), {{(os.lseek(each, 0, os.SEEK_CUR), os.read(each, 99)) for each in files}})

    said = echo("a")("Hi.")
    {taking}
    echo("b")(str(said))
    atexit.register(check)
    """

    done = project.record(project.warm_script(DESCRIPTORS + source))

    assert done.stdout == "True {(0, b'mine')}\n"
    [run] = project.runs()
    assert (outline([run]), run.status) == ([("Hi.", "a", "b")], "completed")


def test_a_tool_may_close_our_descriptors_under_reuse(project):
    source = """
        @tool
        def tidy() -> str:
            '''Tidy.'''
            os.closerange(100, 4096)
            return "Tidied."

        solo = agent("solo", calls("tidy"), sys.argv[1], tools=[tidy], callback_handler=None)
        print(solo("Go."), end="")
    """
    project.record([*project.warm_script(source), "Stored."])

    again = project.record([*project.warm_script(source), "Afresh."], flags=["--reuse", "last"])

    assert (again.stdout, [run.status for run in project.runs()]) == ("Stored.\n", ["completed"] * 2)


def test_its_files_are_numbered_as_without_us_even_when_it_has_closed_stdin(project):
    source = "os.close(0); echo('a')('Hi.'); print([os.open('app.py', os.O_RDONLY) for _ in range(4)])"

    alone, recorded = alone_and_recorded(project, project.script(source))

    assert alone == recorded == (0, "[0, 3, 4, 5]\n", "")


def test_a_daemon_that_it_forks_is_observed(project):
    source = """
        echo("parent")("Before.")
        if not os.fork():
            os.setsid()
            if not os.fork():
                os.closerange(0, 4096)
                log = open("log", "w")
                print(echo("daemon")("After."), file=log, end="", flush=True)
                open("done", "w").close()
            os._exit(0)
        wait_for("done")
    """

    runs = project.runs_of(source)

    assert sorted(outline(runs)) == [("After.", "daemon"), ("Before.", "parent")]
    assert (project.folder / "log").read_text() == "daemon read After.\n"


WITH_NO_DESCRIPTOR_TO_SPARE = """
    import contextlib, resource
    solo, loop, hoard = echo("a"), asyncio.new_event_loop(), []
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with contextlib.suppress(OSError):
        while True:
            hoard.append(os.dup(1))
    print(loop.run_until_complete(solo.invoke_async("Hi.")), end="")
"""


def test_steps_taken_with_no_descriptor_to_spare_are_reported_once_there_is_one(project):
    [run] = project.runs_of(f"{WITH_NO_DESCRIPTOR_TO_SPARE}    os.closerange(hoard[0], 64)")

    assert (run.status, run.state().finished.written) == ("completed", "a read Hi.")


def test_if_there_never_is_one_the_recording_does_not_pass(project):
    project.write("other.py", "echo('b')('Seen.')")
    source = f"\n    subprocess.run([sys.executable, 'other.py']){WITH_NO_DESCRIPTOR_TO_SPARE}"

    done = project.record(project.warm_script(source))

    assert (done.returncode, done.stdout, outline(project.runs())) == (0, "a read Hi.\n", [("Seen.", "b")])
    assert run_warm("check", "recording").returncode == 3


@pytest.mark.parametrize("version", ["2.7", "3.6", "3.7"])
def test_a_child_of_an_old_python_notices_nothing(project, version, monkeypatch):
    versions = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser() / "versions"
    found = next(versions.glob(f"{version}.*/bin/python"), None) or pytest.skip(f"No Python {version}")
    project.write("lib/sitecustomize.py", "OWNER = 'theirs'", prelude="")
    program = [
        str(found),
        "-B",
        "-c",
        "import sys; print(getattr(sys.modules.get('sitecustomize'), 'OWNER', 0))",
    ]

    for folder, printed in (("lib", "theirs\n"), ("nowhere", "0\n")):
        monkeypatch.setenv("PYTHONPATH", folder)
        alone, recorded = alone_and_recorded(project, program)
        assert alone == recorded == (0, printed, "")


@pytest.fixture
def new_python():
    return os.environ.get("NEW_PYTHON") or pytest.skip("NEW_PYTHON is not set")


def test_it_may_use_subinterpreters_and_fork_with_no_warning(project, new_python):
    source = """
        from concurrent import interpreters
        from concurrent.futures import InterpreterPoolExecutor
        from opentelemetry.instrumentation.threading import ThreadingInstrumentor

        def work():
            with InterpreterPoolExecutor(1) as pool:
                return pool.submit(pow, 2, 5).result()

        async def main():
            with InterpreterPoolExecutor(1) as pool:
                print(await asyncio.get_running_loop().run_in_executor(pool, abs, -3))

        print(work())
        solo = lead(work, calls("work"), lambda request: request.text)
        ThreadingInstrumentor().uninstrument()  # Strands turns it on, and it breaks these pools by itself.
        solo("Go.")
        asyncio.run(main())
        other = interpreters.create()
        print(other.call(divmod, 7, 2), flush=True)
        other.close()
        time.sleep(0.1)  # The system goes on listing a thread for a moment after it has been joined.
        os.fork() or os._exit(0)
    """

    alone, recorded = alone_and_recorded(project, project.script(source, new_python))

    assert (alone == recorded, alone[0], alone[2]) == (True, 0, ""), (alone, recorded)
    assert project.runs()[0].state().tool_calls[0].finished.result == "32"


def test_it_may_use_pools_of_processes_however_they_start(project):
    source = """
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        def ask(question, *functions):
            return str(echo("worker")(question)), functions == (input, os.execv, Agent.stream_async)

        if __name__ == "__main__":
            echo("main")("First.")
            for method in ("fork", "spawn", "forkserver"):
                with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
                    print(pool.submit(ask, method, input, os.execv, Agent.stream_async).result()[1])
    """

    done = project.record(project.script(source))

    assert done.stdout == "True\n" * 3
    assert sorted(outline(project.runs())) == [
        ("First.", "main"),
        *((method, "worker") for method in ("fork", "forkserver", "spawn")),
    ]


def test_every_function_that_we_replace_looks_as_it_does_without_us(project, python):
    program = [python, shutil.copy(ROOT / "tests" / "probe" / "looks.py", project.folder), "replaced.json"]

    recorded = json.loads(project.record(program).stdout)
    alone = json.loads(subprocess.check_output(program, input=b""))

    assert recorded == alone
    assert "isasyncgenfunction" in recorded["strands.agent.agent:Agent.stream_async"]["kinds"]
    assert {"os.execv", "builtins.input", "sys:stdin.readline", "threading:Thread.start"} < {*recorded}
    assert "tests.support.scripted_model:ScriptedModel.stream" in recorded
