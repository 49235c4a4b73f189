"""The reference as the pool uses it, in this process."""

import asyncio
import os
import subprocess
import sys
import threading

import psutil

from research.sources.pool import REFERENCE
from research.sources.reference.index_cache import index_file
from research.sources.reference.search import ReferenceIndex
from tests.support.scripted import COMMAND
from tests.support.source_pool import ask, tools, until

PAGE = "https://docs.aws.amazon.com/goto/WebAPI/sqs-2012-11-05/DeleteQueue"
CALLS = [
    ("search_documentation", {"search_phrase": "SQS delay \ud800", "limit": "2", "topics": []}),
    ("search_documentation", {"search_phrase": ""}),
    ("search_documentation", {"limit": None}),
    ("read_documentation", {"url": PAGE, "max_length": 100}),
    ("read_documentation", {"url": PAGE, "max_length": 0}),
    ("read_documentation", {"url": PAGE, "start_index": 10**6}),
    ("read_documentation", {"url": PAGE + "s"}),
]


async def test_it_offers_and_answers_just_what_its_mcp_server_does(pool, indexed):
    async def seen(sources):
        health, offered = await sources.check(), tools(sources)
        found = await asyncio.gather(*(offered[name].call(arguments) for name, arguments in CALLS))
        return health, [(t.name, t.description, t.schema, t.server) for t in offered.values()], found

    home = {"RESEARCH_TUI_HOME": os.environ["RESEARCH_TUI_HOME"]}
    entry = {"command": sys.executable, "args": ["-P", "-m", "research.sources.reference"], "env": home}
    assert await seen(pool(offline=True)) == await seen(pool({REFERENCE: entry}, connect_seconds=900))


async def test_a_search_leaves_the_loop_free_and_one_that_breaks_fails_alone(pool, indexed, monkeypatch):
    searching, go_on = threading.Event(), threading.Event()

    def search(*_):
        searching.set()
        raise RuntimeError("Released." if go_on.wait(60) else "The loop was held up.")

    sources = pool(offline=True)
    with monkeypatch.context() as patch:
        patch.setattr(ReferenceIndex, "search", search)
        question = asyncio.create_task(ask(sources))
        await until(searching.is_set)
        go_on.set()
        assert (await question).failed and "Released." in question.result().remark
    assert (await ask(sources)).passages
    tool = sources.mcp_tools()[0]
    await sources.close()
    assert (await tool.call({"search_phrase": "SQS"})).outages


async def test_a_child_builds_the_index_outlives_a_cancelled_question_and_ends_on_closing(pool):
    before, sources = set(psutil.Process().children()), pool(offline=True)
    question = asyncio.create_task(sources.connect())
    await until(lambda: sources.reports and sources.reports[-1][0].progress)
    question.cancel()
    progress = sources.reports[-1][0].progress
    await until(lambda: sources.reports[-1][0].progress > progress)
    (builder,) = set(psutil.Process().children()) - before
    await sources.close()
    assert not builder.is_running() and not index_file().exists()


def test_an_offline_answer_imports_no_client_that_it_does_not_use(indexed):
    command = [
        sys.executable,
        "-X",
        "importtime",
        COMMAND,
        "ask",
        "--offline",
        "How big can /tmp be in Lambda?",
    ]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}
    assert "strands" in imported
    assert not imported & {"mcp", "feedparser", "genai_prices", "anthropic", "openai", "textual"}
