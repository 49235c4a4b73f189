"""Stand-in servers, pools that are closed after the test, and a clock that can be moved on."""

import asyncio

import pytest

from research.config.settings import Settings, SourceSettings
from research.sources.mcp import throttling
from research.sources.mcp.servers import parse_servers
from research.sources.pool import SourcePool
from research.text import secrets
from tests.support.knowledge import KnowledgeServer
from tests.support.source_pool import DEADLINE, until
from tests.support.stdio_server import StdioServer


@pytest.fixture
def knowledge():
    with KnowledgeServer() as server:
        yield server


@pytest.fixture
def child(tmp_path):
    with StdioServer(tmp_path / "server", launcher=True) as server:
        yield server


@pytest.fixture
async def pool(monkeypatch):
    """Makes pools, each with the `reports` of its health, and closes them."""
    monkeypatch.setattr(secrets, "_known", ())
    monkeypatch.setattr(throttling, "_FIRST_WAIT_SECONDS", 0.02)
    monkeypatch.setattr(throttling, "_throttled", set())
    made = []

    def make(entries=None, feeds=(), offline=False, **sources):
        reports = []
        settings = Settings(offline=offline, sources=SourceSettings(**sources))
        servers = None if entries is None else parse_servers(entries, "test")
        made.append(SourcePool(settings, servers, feeds, reports.append))
        made[-1].reports = reports
        return made[-1]

    yield make
    for each in made:
        await each.close()


@pytest.fixture
async def pass_time(monkeypatch):
    """Moves the loop's clock on, so that deadlines are tested without waiting for them."""
    loop = asyncio.get_running_loop()
    clock, skipped = loop.time, []
    monkeypatch.setattr(loop, "time", lambda: clock() + sum(skipped))

    async def move(seconds):
        skipped.append(seconds)
        for _ in range(10):
            await asyncio.sleep(0)

    return move


@pytest.fixture
def outwait(pass_time):
    """Runs the work until `is_stuck` holds, then moves the clock past DEADLINE, and returns its result."""

    async def run(work, is_stuck):
        task = asyncio.ensure_future(work)
        await until(is_stuck)
        await pass_time(DEADLINE + 1)
        return await task

    return run
