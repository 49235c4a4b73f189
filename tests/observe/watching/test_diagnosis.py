"""A command that cannot run, or shows no agent, gets the likely reason."""

import subprocess
import sys

import pytest

from tests.support.programs import run_warm
from tests.support.scripted import COMMAND


@pytest.mark.parametrize("name", ["watch", "record"])
@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ([], "Give it after two dashes"),
        (["--", "pyhton", "app.py"], "Check its spelling"),
        (["--", "app.py"], "`-- python app.py`"),
        (["--", "python app.py"], "no quotes"),
        (["--", "DEBUG=1", "python"], "Set variables in front"),
    ],
)
def test_a_command_that_cannot_run(project, name, words, advice):
    done = run_warm(name, *words)

    assert (done.returncode, advice in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_a_program_is_not_started_when_record_has_no_descriptors_left_for_it(project):
    script = 'ulimit -n 6; exec "$0" record -- mkdir ran'
    done = subprocess.run(["sh", "-c", script, COMMAND], capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (1, "Error: [Errno 24] Too many open files.\n")
    assert not (project.folder / "ran").exists()


def test_watch_needs_a_terminal_and_starts_nothing_without_one(project):
    done = run_warm("watch", "--", "touch", "ran")

    assert (done.returncode, "research-tui record" in done.stderr) == (2, True)
    assert not (project.folder / "ran").exists()


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["echo", "hello"], "does not seem to run Python"),
        ([sys.executable, "-I", "-c", "pass"], "python -I keeps the probe from loading"),
        ([sys.executable, "-uE", "-c", "pass"], "python -uE keeps the probe from loading"),
        (["./docker", "run", "app"], "does not follow docker"),
        ([sys.executable, "-c", "pass"], "did not get as far as importing Strands"),
        ([sys.executable, "-c", "import strands"], "but called no agent"),
        ([sys.executable, "old/app.py"], "Strands 1.9.1 is too old"),
    ],
)
def test_no_agent_was_seen(project, words, reason):
    (project.folder / project.write("docker", "#!/bin/sh\n", prelude="")).chmod(0o755)
    project.write("old/app.py", "import strands", prelude="")
    project.write("old/strands/__init__.py", "", prelude="")
    project.write("old/strands_agents-1.9.1.dist-info/METADATA", "Version: 1.9.1", prelude="")

    done = project.record(words, warm=True)

    [line] = done.stderr.splitlines()
    assert (done.returncode, "no agent was seen" in line, reason in line) == (0, True, True), line
