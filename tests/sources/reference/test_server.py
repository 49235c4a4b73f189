import json
import os
import re
import subprocess
import sys

import botocore
from mcp import Client, StdioServerParameters

from research.sources.reference.index_cache import index_file

ARGUMENTS = ["-P", "-m", "research.sources.reference"]


def client(folder=None):
    env = os.environ | {"OTEL_PROPAGATORS": "for-another-program"}
    return Client(StdioServerParameters(command=sys.executable, args=ARGUMENTS, env=env, cwd=folder))


async def call(connection, tool, **arguments):
    result = await connection.call_tool(tool, arguments)
    return result.is_error, result.content[0].text


async def test_search_then_read_a_page_to_its_end_from_a_folder_with_clashing_modules(indexed, tmp_path):
    for name in ("research.py", "json.py", "mcp.py"):
        (tmp_path / name).write_text("raise SystemExit('the wrong module')")
    async with client(tmp_path) as connection:
        tools = (await connection.list_tools()).tools
        assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
            "search_documentation": True,
            "read_documentation": True,
        }
        _, text = await call(connection, "search_documentation", search_phrase="delete an SQS queue", limit=2)
        hits = json.loads(text)["search_results"]
        url = hits[0]["url"]
        assert len(hits) <= 2 and url == "https://docs.aws.amazon.com/goto/WebAPI/sqs-2012-11-05/DeleteQueue"
        assert botocore.__version__ in hits[0]["title"]

        _, whole = await call(connection, "read_documentation", url=url, max_length=100_000)
        assert all(passage in whole for passage in hits[0]["context"].split("\n\n"))
        pieces, start = [], 0
        while start is not None:
            _, text = await call(connection, "read_documentation", url=url, max_length=500, start_index=start)
            more = re.search(r"\n\n\[The page goes on.*start_index=(\d+)\.\]$", text)
            pieces.append(text[: more.start()] if more else text)
            start = more and int(more[1])
        assert len(pieces) > 1 and "".join(pieces) == whole

        failed, text = await call(connection, "read_documentation", url=url, start_index=10**6)
        assert failed and "smaller start_index" in text
        failed, text = await call(connection, "read_documentation", url=url + "s")
        assert failed and "no such page" in text


async def test_an_index_that_cannot_be_built_fails_the_call_with_its_cause(home):
    (home / "cache").write_text("a file where the folder should be")
    async with client() as connection:
        failed, text = await call(connection, "search_documentation", search_phrase="SQS")
    assert failed and "RESEARCH_TUI_HOME" in text


def test_it_exits_when_stdin_closes_without_waiting_for_the_index():
    server = subprocess.run([sys.executable, *ARGUMENTS], input=b"", capture_output=True)
    assert (server.returncode, server.stdout, server.stderr) == (0, b"", b"")
    assert not index_file().exists()
