"""The installed `watch` command, in a real terminal."""

import os
import signal
import subprocess
import sys

import pytest

from benchmarks.dashboard.terminal import Terminal
from tests.support.programs import has_ended, until
from tests.support.scripted import COMMAND

WAITING = """
    open("pid", "w").write(str(os.getpid()))
    time.sleep(1)  # Until the screen has come to rest.
    lead(lambda: wait_for("go"))(input("Your question? "))
    print("x" * 1_000_000)
    open("finished", "w").close()
"""


def watch(project, *options):
    command = [COMMAND, "watch", *options, "--", *project.script(WAITING)]
    return Terminal(command, os.environ | {"TERM": "xterm-256color"}, project.folder)


def ask(terminal):
    terminal.shown("Your question", terminal.launched)
    terminal.shown("work", terminal.send("Why?\r"))


@pytest.mark.parametrize("ending", ["ctrl+q", signal.SIGHUP, signal.SIGTERM])
def test_leaving_stops_the_program_and_stores_its_run(project, ending):
    with watch(project) as terminal:
        ask(terminal)
        program = project.process_in("pid")
        terminal.quit() if ending == "ctrl+q" else terminal.process.send_signal(ending)

        assert (terminal.process.wait(60), has_ended(program)) == (0, True)
    assert [(run.started.question, run.status) for run in project.runs()] == [("Why?", "cancelled")]


@pytest.mark.parametrize("mishap", [signal.SIGSTOP, signal.SIGKILL], ids=["stalled", "killed"])
def test_the_program_finishes_whatever_becomes_of_the_dashboard(project, mishap):
    with watch(project, "--no-record") as terminal:
        ask(terminal)
        terminal.process.send_signal(mishap)
        project.touch("go")
        until((project.folder / "finished").exists)
        terminal.process.send_signal(signal.SIGCONT)
    assert project.runs() == []


def test_what_is_drawn_after_the_terminal_has_closed_is_dropped():
    ours, theirs = os.openpty()
    source = "from tui.commands import process; process.prepare_for_dashboard(); input(); print('x' * 99999)"
    with subprocess.Popen([sys.executable, "-c", source], stdin=subprocess.PIPE, stdout=theirs) as drawing:
        os.close(theirs)
        os.close(ours)
        drawing.communicate(b"\n")
    assert drawing.returncode == 0
