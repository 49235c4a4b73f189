"""A user's project folder with Strands programs in it, and the interpreters that run them."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import psutil
import pytest

from research.store import history
from tests.support.scripted import COMMAND, PATIENCE_SECONDS
from tests.support.warm import OUR_COMMAND, STRANDS, is_warm, warm_command

OLD_PYTHON = os.environ.get("OLD_STRANDS_PYTHON")
EXTRAS_PYTHON = os.environ.get("STRANDS_EXTRAS_PYTHON")
PRELUDE = """\
import asyncio, os, signal, subprocess, sys, threading, time
from strands import Agent, tool
from strands.multiagent import Swarm
from tests.support.scripted_model import HANG, ScriptedModel, agent, calls, hands, lead

def echo(name):
    return agent(name, *[lambda request: f"{name} read {request.text[-30:]}"] * 99, callback_handler=None)

def wait_for(file):
    while not os.path.exists(file):
        time.sleep(0.01)

"""


class Project:
    """The current folder. Its programs can import the scripted model, and nothing of the product."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("__init__.py", "model_server.py", "scripted_model.py"):
            self.write(f"tests/support/{name}", "", prelude="")
            shutil.copy(Path(__file__).with_name(name), folder / "tests" / "support")

    def write(self, name, source, prelude=PRELUDE):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(prelude + textwrap.dedent(source), encoding="utf-8")
        # Python would take the old bytecode for a file of the same size that was written in the same second.
        shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)
        return name

    def script(self, source, python=sys.executable):
        return [python, self.write("app.py", source)]

    def warm_script(self, source, python=sys.executable, modules=STRANDS):
        """Far quicker than `script`. `tests.support.warm` says which tests it will not do for."""
        return warm_command(self.write("app.py", source), python, modules)

    def warm_pytest(self, *arguments):
        source = "import sys, pytest\nsys.exit(pytest.console_main())"
        return [*warm_command(self.write("run_pytest.py", source, prelude="")), *arguments]

    def record(self, command, typed="", flags=(), warm=False, **options):
        """With `warm`, or for a warm script, `record` itself is also forked from a server."""
        ours = warm_research_tui() if warm or is_warm(command) else [COMMAND]
        return subprocess.run(
            [*ours, "record", *flags, "--", *command],
            input=typed,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
            **options,
        )

    def runs_of(self, source, python=sys.executable, typed=""):
        done = self.record(self.warm_script(source, python), typed)
        assert done.returncode == 0, done.stderr
        return self.runs()

    def runs(self):
        """Oldest first."""
        runs = [history.stored_run(name) for name in reversed(history.stored_ids())]
        assert not [e for run in runs for e in run.events if "be observed" in getattr(e, "text", "")]
        return runs

    def touch(self, name):
        (self.folder / name).touch()

    def process_in(self, name):
        """The process whose id the program writes to this file."""
        until(lambda: (self.folder / name).exists() and (self.folder / name).read_text())
        return psutil.Process(int((self.folder / name).read_text()))


def warm_research_tui():
    return warm_command(COMMAND, modules=OUR_COMMAND)


def run_warm(*arguments):
    """Like `scripted.command`, for a test that is not about how the command starts or whose child it is."""
    return subprocess.run(
        [*warm_research_tui(), *arguments],
        input="",
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE_SECONDS,
    )


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "Still waiting"
        time.sleep(0.01)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def outline(runs):
    """Each run's question, with the agents that worked on it."""
    return [(run.started.question, *(visit.agent for visit in run.state().visits)) for run in runs]


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    # A recorded pytest would load each of our plugins, which takes longer than its tests.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    # A listener that is killed leaves its folder behind. A socket's path must be short.
    with tempfile.TemporaryDirectory() as temporary:
        monkeypatch.setenv("TMPDIR", temporary)
        yield Project(folder)


@pytest.fixture
def extras_python():
    """One that has Strands with A2A and LiteLLM, which research-tui itself does not need."""
    return EXTRAS_PYTHON or pytest.skip("STRANDS_EXTRAS_PYTHON is not set")


@pytest.fixture(params=["our Strands", "Strands 1.20"])
def python(request):
    if request.param == "our Strands":
        return sys.executable
    return OLD_PYTHON or pytest.skip("OLD_STRANDS_PYTHON is not set")
