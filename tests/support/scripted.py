"""A scripted Strands model, and the few lines that ask a team a question in process or by the command."""

import asyncio
import copy
import json
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from strands import Agent, tool
from strands.models import Model

from research.config.settings import Settings
from research.engine.session import Session
from research.run.files import Run
from tests.support.bedrock import Reply, Request

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("research-tui")
PATIENCE_SECONDS = 60
HANG = object()
"""A reply that never comes."""


class ScriptedModel(Model):
    """Gives its replies in turn, and fails when they run out.

    A reply is a text, a `Reply`, an exception to raise, `HANG`, or a function of the request that gives one.
    """

    def __init__(self, *replies):
        self.replies = replies
        self.requests = []

    def get_config(self):
        return {"model_id": "scripted"}

    def update_config(self, **config):
        raise NotImplementedError

    def structured_output(self, *_, **__):
        raise NotImplementedError

    async def stream(self, messages, tool_specs=None, system_prompt=None, system_prompt_content=None, **_):
        messages = copy.deepcopy([{"role": each["role"], "content": each["content"]} for each in messages])
        body = {"system": system_prompt_content, "messages": messages, "tools": copy.deepcopy(tool_specs)}
        request = Request("scripted", body, messages, system_prompt, [t["name"] for t in tool_specs or ()])
        self.requests.append(request)
        assert len(self.requests) <= len(self.replies), "The script has run out"
        reply = self.replies[len(self.requests) - 1]
        reply = reply(request) if callable(reply) else reply
        if reply is HANG:
            await asyncio.Event().wait()
        if isinstance(reply, Exception):
            raise reply
        for event in _events(Reply(reply) if isinstance(reply, str) else reply, len(self.requests)):
            yield event
            await asyncio.sleep(0)


def _events(reply, call):
    yield {"messageStart": {"role": "assistant"}}
    if reply.text:
        yield from ({"contentBlockDelta": {"delta": {"text": piece}}} for piece in reply.pieces)
        yield {"contentBlockStop": {}}
    for index, (name, arguments) in enumerate(reply.tools):
        use = {"name": name, "toolUseId": f"use_{call}_{index}"}
        yield {"contentBlockStart": {"start": {"toolUse": use}}}
        yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(arguments)}}}}
        yield {"contentBlockStop": {}}
    yield {"messageStop": {"stopReason": reply.reason}}
    usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
    yield {"metadata": {"usage": usage, "metrics": {"latencyMs": 1}}}


def agent(name, *replies, **options):
    return Agent(name=name, model=ScriptedModel(*replies), **options)


def lead(work, *replies):
    """An agent whose one tool is this function."""
    return agent(
        "lead", *replies or (calls("work"), "All done."), tools=[tool(name="work", description="Work.")(work)]
    )


def calls(name, /, said="", **arguments):
    return Reply(said, [(name, arguments)])


def hands(target, message="Over to you.", context=None, said=""):
    return calls("handoff_to_agent", said, agent_name=target, message=message, context=context or {})


@contextmanager
def opened(team, **settings):
    """A session on a team's name, or on a team or factory as if it stood in a module of the user's."""
    module = ModuleType(f"app_{uuid.uuid4().hex}")
    module.team = team
    sys.modules[module.__name__] = module
    session = Session(Settings(team=team if isinstance(team, str) else f"{module.__name__}:team", **settings))
    try:
        yield session
    finally:
        session.close()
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
    return [(hop.handoff.source, hop.handoff.target) for hop in run.state().hops]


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
        "from strands import tool\nfrom strands.multiagent import Swarm\n"
        "from tests.support.scripted import *\n"
    )
    path.write_text(imports + source, encoding="utf-8")
    return f"{path}:team"
