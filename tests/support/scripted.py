"""The few lines that ask a scripted team a question, in process or by the command."""

import asyncio
import json
import os
import subprocess
import sys
import uuid
from contextlib import closing, contextmanager
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

from strands import tool

from research.config.settings import Settings
from research.engine import team_process
from research.engine.session import Session
from research.run.state import Run
from tests.support.model_server import Reply  # noqa: F401
from tests.support.scripted_model import HANG, ScriptedModel, agent, calls, hands, lead  # noqa: F401
from tests.support.team_thread import process_or_thread

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("research-tui")
PATIENCE_SECONDS = 60


@contextmanager
def opened(team, plan=None, **settings):
    """A session on a team's name, or on a team or factory as if it stood in a module of the user's."""
    module = ModuleType(f"app_{uuid.uuid4().hex}")
    module.team, module.is_live = team, True
    sys.modules[module.__name__] = module
    name = team if isinstance(team, str) else f"{module.__name__}:team"
    session = Session(Settings(team=name, **settings), plan)
    with (
        patch.object(team_process, "TeamProcess", process_or_thread),
        patch.object(sys, "path", [*sys.path]),
        closing(session),
    ):
        yield session
    del sys.modules[module.__name__]


async def follow(live, on_event=lambda event: None):
    events = []
    async with asyncio.timeout(PATIENCE_SECONDS):
        async for event in live:
            events.append(event)
            on_event(event)
    assert not [event for event in events if "could not be observed" in getattr(event, "text", "")]
    return Run(events, events[-1].status)


async def ask(team, question="Write about queues.", **settings):
    with opened(team, **settings) as session:
        return await follow(session.ask(question))


def of_type(run, kind):
    return [event for event in run.events if isinstance(event, kind)]


def route(run):
    return [(handoff.event.source, handoff.event.target) for handoff in run.state().handoffs]


def environment(**changes):
    """For a child process, whose team files may then import this module."""
    return os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{ROOT}"} | changes


def command(*arguments, env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(
        [COMMAND, *arguments], env=environment(**env or {}), timeout=PATIENCE_SECONDS, **options
    )


@contextmanager
def started(*arguments, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([COMMAND, *arguments], env=environment(), **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, kind):
    """The events of `ask --json`, up to the first of this type."""
    events = []
    while not events or events[-1]["type"] != kind:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        events.append(json.loads(line))
    return events


def team_file(folder, source):
    """`--team` for a file that defines `team`, with this module's names and Strands' at hand."""
    path = folder / "app.py"
    imports = (
        "from strands import Agent, tool\nfrom strands.multiagent import Swarm\n"
        f"import sys; sys.path.append({str(ROOT)!r}); from tests.support.scripted_model import *\n"
    )
    path.write_text(imports + source, encoding="utf-8")
    return f"{path}:team"


def waiting_for(path, result):
    """An agent whose one tool gives its result only once that file exists."""

    @tool
    async def wait() -> str:
        """Waits."""
        while not path.exists():
            await asyncio.sleep(0.01)
        return result

    return agent("a", calls("wait"), "Done.", tools=[wait])
