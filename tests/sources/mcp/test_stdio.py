"""Servers that run as child processes, reached through a pool."""

import asyncio
import inspect
import json
import logging
import os
import socket
import subprocess
import sys

import pytest
from mcp import ClientSession, MCPError
from mcp.client import stdio as sdk
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCError, JSONRPCRequest
from pydantic import ValidationError

from research.sources.mcp.servers import parse_servers
from research.sources.mcp.stdio import ISOLATED, can_isolate, child_process
from tests.support.source_pool import DEADLINE, ask, until
from tests.support.stdio_server import PAGE, StdioServer

CALL = SessionMessage(JSONRPCRequest(jsonrpc="2.0", id=1, method="tools/call", params={"arguments": {}}))


async def test_a_child_gets_its_folder_and_variables_and_its_errors_go_to_the_log(
    pool, child, tmp_path, monkeypatch, caplog, capfd
):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not for children")
    entry = child.entry | {"cwd": str(tmp_path), "env": {"API_TOKEN": "hunter2hunter2"}}
    assert (await ask(pool({"docs": entry}))).passages[0].url == PAGE["url"]
    assert child.starts[0]["cwd"] == str(tmp_path)
    assert "AWS_SECRET_ACCESS_KEY" not in child.starts[0]["env"]
    await until(lambda: "docs: Starting with [redacted]" in caplog.text)
    assert capfd.readouterr() == ("", "")


async def test_offline_a_child_is_given_a_proxy_that_refuses_everything(pool, child, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    entry = child.entry | {"env": {"HTTPS_PROXY": "http://proxy.example:3128"}}
    assert (await ask(pool({"docs": entry}, offline=True))).passages

    env = child.starts[-1]["env"]
    (proxy,) = {env[name] for name in ("HTTPS_PROXY", "https_proxy", "http_proxy", "ALL_PROXY")}
    assert env["NO_PROXY"] == env["no_proxy"] == "localhost,127.0.0.1,::1"
    with pytest.raises(OSError):
        socket.create_connection(("127.0.0.1", int(proxy.removeprefix("http://127.0.0.1:"))), 1)


needs_namespaces = pytest.mark.skipif(not can_isolate(), reason="This system allows no network namespace.")
# It sends a request to each port that its input names, and prints the reply.
CLIENT = """
import socket, sys
print("started", flush=True)
for port in sys.stdin:
    while (client := socket.socket()).connect_ex(("127.0.0.1", int(port))):
        client.close()
    client.sendall(b"asked")
    client.shutdown(socket.SHUT_WR)
    print(client.makefile().read(), flush=True)
sys.exit(7)
"""


@needs_namespaces
def test_an_isolated_program_reaches_loopback_services_even_those_that_start_later():
    command = [*ISOLATED, sys.executable, "-I", "-c", CLIENT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        program.stdout.readline()
        with socket.create_server(("127.0.0.1", 0)) as service:
            service.settimeout(20)
            print(service.getsockname()[1], file=program.stdin, flush=True)
            with service.accept()[0] as connection, connection.makefile("rb") as request:
                connection.sendall(request.read().upper())
        assert program.communicate()[0] == "ASKED\n"
    assert program.returncode == 7


@needs_namespaces
async def test_offline_a_child_has_a_network_of_its_own_and_still_says_why_it_ended(pool, child):
    sources = pool({"docs": child.entry}, offline=True)
    await sources.connect()
    assert os.readlink(f"/proc/{child.running[-1]}/ns/net") != os.readlink("/proc/self/ns/net")

    child.set_fault("tools/call", "exit")
    assert 'status 1, after printing "Out of luck"' in (await ask(sources)).outages[0].detail


async def test_offline_with_no_namespace_a_child_works_and_its_health_says_so(pool, child, monkeypatch):
    for module in ("stdio", "connection"):
        monkeypatch.setattr(f"research.sources.mcp.{module}.can_isolate", lambda: False)
    sources = pool({"docs": child.entry}, offline=True)
    assert (await ask(sources)).passages
    assert "only if it honours proxies" in sources.reports[-1][0].detail


async def test_a_lone_surrogate_from_a_child_does_not_lose_the_reply(pool, child):
    found = await ask(pool({"docs": child.entry | {"env": {"RESULT": json.dumps("SQS \ud800")}}}))
    assert found.passages[0].text == "SQS \ufffd"


@pytest.mark.parametrize(
    ("fault", "message"), [("exit", 'status 1, after printing "Out of luck"'), ("hang", "did not answer")]
)
async def test_a_child_that_fails_in_a_call_is_replaced(pool, child, fault, message, outwait):
    sources = pool({"docs": child.entry}, call_seconds=DEADLINE)
    child.set_fault("tools/call", fault)
    work = ask(sources)
    found = await (outwait(work, lambda: child.was_sent("tools/call")) if fault == "hang" else work)
    assert message in found.outages[0].detail
    child.set_fault("tools/call", None)
    assert (await ask(sources)).passages
    await until(lambda: len(child.running) == 2)


async def test_a_child_killed_between_questions_costs_no_question(pool, child):
    sources = pool({"docs": child.entry})
    await sources.connect()
    child.kill()
    assert (await ask(sources)).passages


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"command": "no-such-program"}, "'no-such-program' was not found. Install it"),
        ({"command": "uvx some-server"}, 'Put its arguments in "args"'),
        ({"command": __file__}, "could not be started"),
        ({"command": sys.executable, "cwd": "/no/such/folder"}, "does not exist"),
        ({"command": sys.executable, "args": ["-c", "import no_such_module"]}, "No module named"),
    ],
)
async def test_a_child_that_cannot_start_says_why_and_the_others_work(pool, knowledge, entry, message):
    sources = pool({"broken": entry, "aws": {"url": knowledge.url}})
    assert (await ask(sources)).passages
    assert message in sources.outages()[0].detail


async def test_a_child_that_dies_between_calls_is_reported_at_once(pool, child):
    sources = pool({"docs": child.entry})
    await sources.connect()
    child.kill()
    await until(sources.outages)
    assert "Its process ended" in sources.outages()[0].detail


async def test_closing_ends_what_a_well_behaved_child_left_running(pool, tmp_path):
    with StdioServer(tmp_path / "server", worker=True) as server:
        sources = pool({"docs": server.entry})
        await sources.connect()
        await until(lambda: len(server.running) == 2)
        await sources.close()
        await until(lambda: not server.running)


@pytest.mark.parametrize("offline", [False, True])
async def test_a_hung_child_that_ignores_sigterm_is_ended_with_its_launcher(child, offline):
    child.set_fault("tools/call", "hang")
    (server,) = parse_servers({"docs": child.entry}, "test")
    async with asyncio.timeout(60), child_process(server, offline) as (_, to_server):
        await to_server.send(CALL)
        await until(lambda: child.requests)
    await until(lambda: not child.running)


async def test_cancelling_twice_does_not_spare_a_hung_child(child):
    child.set_fault("tools/call", "hang")
    (server,) = parse_servers({"docs": child.entry}, "test")

    async def hold():
        async with child_process(server) as (_, to_server):
            await to_server.send(CALL)
            await asyncio.Event().wait()

    task = asyncio.create_task(hold())
    await until(lambda: child.requests)
    while task.cancel():
        await asyncio.wait([task], timeout=0.01)
    await until(lambda: not child.running)


async def test_a_reply_that_is_too_long_to_hold_fails_only_its_call(pool, child, monkeypatch):
    monkeypatch.setattr("research.sources.mcp.stdio.MESSAGE_BYTES", 10_000)
    sources = pool({"docs": child.entry | {"env": {"RESULT": json.dumps("x" * 100_000)}}})
    for _ in range(2):
        found = await ask(sources)
        assert found.failed and "over the limit" in found.remark
    assert sources.outages() == () and len(child.running) == len(child.starts) == 2


async def test_a_banner_on_stdout_is_logged_once_and_without_a_traceback(pool, child, caplog):
    caplog.set_level(logging.INFO)
    await pool({"docs": child.entry}).connect()
    assert caplog.text.count("A banner that is not JSON") == 1 and "Traceback" not in caplog.text


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("import os; os.write(2, b'caf\\xe9'); os.write(1, b'\\xff\\n'); os._exit(3)", "status 3"),
        ("import os; os.write(1, b'{}\\n\\n[1]\\n' + b'[' * 9999 + b'\\n')", "status 0"),
        ("while True: print('x' * 999, end='')", "did not answer"),
        ("while True: print('x')", "did not answer"),
    ],
)
async def test_a_program_that_is_no_mcp_server_is_an_outage(pool, script, message):
    seconds = 0.3 if "while" in script else 60
    sources = pool({"docs": {"command": sys.executable, "args": ["-c", script]}}, connect_seconds=seconds)
    await sources.connect()
    assert message in sources.outages()[0].detail


# The SDK alone. When all of these fail, the SDK has been mended, and its `stdio_client` can replace ours.


def sdk_client(server, **changes):
    return sdk.stdio_client(sdk.StdioServerParameters(**server.entry | changes), subprocess.DEVNULL)


def test_the_sdk_gives_a_hung_server_four_seconds_and_has_no_option_for_it():
    assert sdk.PROCESS_TERMINATION_TIMEOUT + sdk.FORCE_KILL_TIMEOUT == 4
    assert list(inspect.signature(sdk.stdio_client).parameters) == ["server", "errlog"]
    assert not [name for name in sdk.StdioServerParameters.model_fields if "timeout" in name]


async def test_the_sdk_leaves_the_children_of_a_server_that_exits_by_itself(tmp_path):
    with StdioServer(tmp_path / "server", worker=True) as server:
        async with sdk_client(server):
            await until(lambda: len(server.running) == 2)
        assert len(server.running) == 1


async def test_the_sdk_does_not_say_why_a_server_ended(child):
    child.set_fault("initialize", "exit")
    async with sdk_client(child) as streams, ClientSession(*streams) as session:
        with pytest.raises(MCPError, match=r"^Connection closed$"):
            await session.initialize()


async def test_the_sdk_refuses_a_reply_with_a_lone_surrogate(child):
    async with sdk_client(child, env={"RESULT": json.dumps("a \ud800")}) as (from_server, to_server):
        await to_server.send(CALL)
        _banner, reply = await from_server.receive(), await from_server.receive()
    assert isinstance(reply, ValidationError) or isinstance(reply.message, JSONRPCError)
