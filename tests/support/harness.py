"""A Session against the stand-ins for Bedrock, the Knowledge server and the feed."""

import asyncio
from contextlib import ExitStack

import pytest

from research.config import paths, user_files
from research.config.settings import Settings
from research.engine.session import Session
from research.run import events as ev
from research.run.state import Run, RunState
from research.store.files import read_run
from tests.support.aws_team import ORCHESTRATOR, QUERY, QUESTION, AwsTeam, agent_of
from tests.support.bedrock import BedrockServer, share_botocore_setup
from tests.support.feeds import FeedServer
from tests.support.knowledge import KnowledgeServer

PATIENCE_SECONDS = 60


class Watched:
    """A run, as far as it has been read."""

    def __init__(self, live, bedrock):
        self.events = []
        self.state = RunState()
        self.cancel = live.cancel
        self._stream = aiter(live)
        self._bedrock = bedrock
        self._requests = slice(len(bedrock.requests), None)

    async def until(self, kind, **fields):
        """Reads on to the next such event."""
        async with asyncio.timeout(PATIENCE_SECONDS):
            async for event in self._stream:
                self.events.append(event)
                self.state.apply(event)
                if isinstance(event, kind) and all(getattr(event, key) == fields[key] for key in fields):
                    return event
        raise AssertionError(f"The run ended with no such {kind.__name__}: {self.events[-1]}")

    async def finish(self):
        await self.until(ev.RunFinished)
        self._requests = slice(self._requests.start, len(self._bedrock.requests))
        assert [event.seq for event in self.events] == list(range(1, len(self.events) + 1))
        assert self.stored().events == self.events, "The file has one run_finished too, and it is last"
        return self

    @property
    def end(self):
        return self.state.finished

    @property
    def route(self):
        """Without the checker, which is handed nothing."""
        return [visit.agent for visit in self.state.visits if visit.agent != self.state.shape.checker]

    @property
    def handoffs(self):
        return self.of(ev.Handoff)

    @property
    def findings(self):
        return [finding.kind for finding in self.state.findings]

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def requests(self, agent=None):
        """What Bedrock was sent during this run."""
        return [each for each in self._bedrock.requests[self._requests] if agent in (None, agent_of(each))]

    def as_run(self):
        return Run(self.events, self.end.status)

    def stored(self):
        path = paths.runs_folder() / f"{self.state.started.run_id}.jsonl"
        run = read_run(path)
        assert len(path.read_bytes().splitlines()) == len(run.events)
        return run


class OnePageAQuestion(KnowledgeServer):
    """The early search finds one page, which leaves the others to the rounds of a scripted team."""

    def _search_documentation(self, search_phrase, limit=4, topics=()):
        return super()._search_documentation(
            search_phrase, 1 if search_phrase in (QUESTION, QUERY) else limit
        )


class Harness:
    def __init__(self, stack):
        self.bedrock = stack.enter_context(BedrockServer(AwsTeam()))
        self.knowledge = stack.enter_context(OnePageAQuestion())
        self.feed = stack.enter_context(FeedServer())
        self.session = None
        self._stack = stack

    def open(self, script=None, plan=None, **settings):
        """Settings are given as in the config file."""
        self.bedrock.script = script or AwsTeam()
        usual = {
            "feeds": [self.feed.url],
            "models": {"retry_seconds": 0.01},
            "sources": {"knowledge_url": self.knowledge.url},
        }
        for key, value in settings.items():
            usual[key] = usual.get(key, {}) | value if isinstance(value, dict) else value
        self.session = Session(user_files.convert(usual, Settings, "The test"), plan)
        self._stack.callback(self.session.close)
        return self.session

    def last_request(self, agent=ORCHESTRATOR):
        return next(each for each in reversed(self.bedrock.requests) if agent_of(each) == agent)

    def start(self, question=QUESTION, previous=None):
        return Watched(self.session.ask(question, previous), self.bedrock)

    def fork(self, fork):
        return Watched(self.session.fork(fork), self.bedrock)

    async def ask(self, question=QUESTION, previous=None):
        return await self.start(question, previous).finish()

    async def run(self, script=None, question=QUESTION, **settings):
        """One question in a new session."""
        self.open(script, **settings)
        return await self.ask(question)


async def happens(event):
    """Waits for a stand-in's threading.Event."""
    return await asyncio.to_thread(event.wait, PATIENCE_SECONDS)


@pytest.fixture
def harness(monkeypatch):
    share_botocore_setup(monkeypatch)
    with ExitStack() as stack:
        harness = Harness(stack)
        for name, value in harness.bedrock.environment().items():
            monkeypatch.setenv(name, value)
        yield harness
