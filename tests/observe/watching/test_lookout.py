"""A recording does not pass if one of its processes may have run agents that the probe could not report."""

import os
import shlex
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from research.observe.watching.launch import Launch
from research.observe.watching.lookout import Lookout
from research.observe.watching.terminal import ProgramTerminal
from research.observe.watching.watch import WatchedProgram
from tests.support.programs import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc")
LIBRARIES = "import pydantic_core, wrapt"
"""All that can be seen of Strands from outside, and much quicker to import."""


@contextmanager
def looked_at(project, source, how="{} app.py", python=sys.executable):
    """Gives what the lookout says of a program that has run this code, and is waiting."""
    project.write("app.py", f"import os, sys\n{source}\nprint(flush=True)\nsys.stdin.read()", prelude="")
    with (
        closing(Launch(["sh", "-c", how.format(shlex.quote(python))])) as launch,
        subprocess.Popen(
            launch.command, env=launch.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as process,
    ):
        assert process.stdout.readline() == b"\n"
        Lookout(launch.folder, process.pid).look_if_due()
        yield launch.why_incomplete()


def test_strands_is_known_by_what_it_loads(project, python):
    with looked_at(project, "import strands", "{} -E app.py", python) as problem:
        assert "app.py" in problem and "may have run agents unobserved" in problem


@pytest.mark.parametrize(
    "how",
    [
        "{} -I app.py --password hunter2",
        "PYTHONPATH=src {} app.py",
        "env -i sh -c '{} app.py; true'; true",
        "exec 3<&0; PYTHONPATH= {} app.py <&3 &",
        """exec {0} -c 'import os; os.execv("{0}", ["{0}", "-E", "app.py"])'""",
    ],
)
def test_a_process_without_the_probe_is_found(project, how):
    with looked_at(project, LIBRARIES, how) as problem:
        assert "app.py" in problem and "hunter2" not in problem


@pytest.mark.parametrize(
    ("source", "how"),
    [
        (LIBRARIES, "{} app.py"),
        (f"{LIBRARIES}\nif os.fork(): sys.exit(os.wait()[1])", "{} app.py"),
        ("import mcp.server", "env -i {} app.py"),
    ],
    ids=["has the probe", "a forked child has it too", "an MCP server"],
)
def test_other_processes_are_left_in_peace(project, source, how):
    with looked_at(project, source, how) as problem:
        assert problem == ""


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can become another user")
@pytest.mark.parametrize("has_connected", [False, True])
def test_a_python_that_becomes_another_user_is_found_unless_it_has_connected(project, has_connected):
    connects = "sys.modules['_research_tui_probe.booting'].note('agents', str(os.getpid()))"
    source = f"{connects if has_connected else ''}\nos.setuid(65534)"
    if subprocess.run([sys.executable, "-c", "import os; os.setuid(65534)"], capture_output=True).returncode:
        pytest.skip("There is no other user in this namespace")
    with looked_at(project, source) as problem:
        assert ("ran as another user" in problem) != has_connected


@pytest.fixture
def half_seen(project):
    """One of its processes is observed, and the other is not. That one ends once it has been found."""
    source = f"""
        {LIBRARIES}, os, time
        while not os.path.exists(os.environ["RESEARCH_TUI_CHANNEL"] + "/unseen"):
            time.sleep(0.01)
    """
    hidden = [sys.executable, "-I", project.write("hidden.py", source, prelude="")]
    seen = project.warm_script("echo('clerk')('Go.')")
    return ["sh", "-c", f"{shlex.join(hidden)}; {shlex.join(seen)}"]


def test_a_sound_run_does_not_make_the_recording_pass(project, half_seen):
    done = project.record(half_seen, flags=["--check"], warm=True)

    assert (done.returncode, "hidden.py" in done.stdout, "hidden.py" in done.stderr) == (3, True, True)
    assert [run.state().finished.status for run in project.runs()] == ["completed"]


def test_watch_says_so_too(half_seen):
    with closing(WatchedProgram(ProgramTerminal(half_seen))) as program:
        until(lambda: "hidden.py" in program.problem)
