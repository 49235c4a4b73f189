"""Where the walk goes. Every provider and source is a stand-in, and no browser opens."""

import os
import sys
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path
from unittest import mock

from research.store.files import read_run
from tests.support import providers
from tests.support.aws_team import AGENTS, ANSWER, AwsTeam, agent_of
from tests.support.bedrock import Reply
from tests.support.harness import Harness
from tests.support.screen import SMALL, dashboard, watching
from tests.support.scripted import ROOT

SCENES = ("aws", "aws-quick", "own team", "replay", "watch")
LONG_ANSWER = f"""\
# Queues

{ANSWER} キューは速いです [1]. See [the guide](https://example.com/guide) and [/bold].

1. Make one:
   ```sh
   aws sqs create-queue --queue-name orders.fifo --attributes FifoQueue=true,ContentBasedDeduplication=true
   ```
2. > Use it [1].

| Kind | Speed |
|---|---|
| FIFO | 300 requests per second [1] |
"""
OWN_TEAM = """\
import sys
sys.path.append({root!r})
from strands import tool
from strands.multiagent import Swarm
from tests.support.scripted_model import agent, calls, hands

@tool
def confirm() -> str:
    "Asks."
    return input("Go on? ")

def team():
    context = dict(facts=["300 requests", dict(queue="保持 " * 90)], count=3)
    first = [calls("confirm"), hands("writer", "Write it up.", context), "Sent."] * 20
    lead = agent("lead", *first, tools=[confirm], callback_handler=None)
    return Swarm([lead, agent("writer", *[{answer!r}] * 60)], max_handoffs=5, max_iterations=5)

if __name__ == "__main__":
    question = "How fast?"
    while True:
        team()(question)
        question = input("Next question: ") or "Again."
"""


def script(request):
    """Slow enough for steps to fall inside a run. Other teams, and `doctor`, get any reply."""
    if agent_of(request) not in AGENTS:
        return Reply("OK")
    return replace(AwsTeam((50, 90), answer=LONG_ANSWER)(request), pause=0.01)


class Scenes(ExitStack):
    def __enter__(self):
        self._harness = Harness(self)
        others = [self.enter_context(server(script)) for server in providers.SERVERS.values()]
        for server in (*others, self._harness.bedrock):
            self.enter_context(mock.patch.dict(os.environ, server.environment()))
        self.enter_context(mock.patch("webbrowser.open", return_value=False))
        self._program = Path("walked.py").absolute()
        self._program.write_text(OWN_TEAM.format(root=str(ROOT), answer=LONG_ANSWER), "utf-8")
        self._stored = sorted((ROOT / "tests" / "fixtures").glob("run-*.jsonl"))
        return self

    @asynccontextmanager
    async def open(self, scene):
        if scene == "watch":
            async with watching([sys.executable, str(self._program)], SMALL) as user:
                await user.sees("Go on?", "#ask")
                yield user
            return
        self._stored.append(stored := self._stored.pop(0))
        team = {"own team": f"{self._program}:team", "replay": "aws"}.get(scene, scene)
        with closing(self._harness.open(script, team=team)) as session:
            async with dashboard(session, SMALL, read_run(stored) if scene == "replay" else None) as user:
                await user.until(
                    lambda: scene == "replay" or session.status.models or session.status.shape.agents
                )
                yield user
