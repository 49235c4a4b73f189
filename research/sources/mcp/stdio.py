"""Runs an MCP server as a child process, and carries a session's messages over its pipes.

The SDK's `stdio_client` keeps its process to itself. It gives a hung server four seconds to end, leaves the
children of one that exits by itself, never says why one ended, and loses a reply that is malformed or holds a
lone surrogate. So this module owns the process, and the SDK's session is given only the two streams.
"""

import asyncio
import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, cast

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp.types import (
    PARSE_ERROR,
    ErrorData,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCRequest,
    JSONRPCResponse,
    jsonrpc_message_adapter,
)

from research.probe.plain import plain_data
from research.sources.mcp.servers import Server
from research.sources.outages import MESSAGE_BYTES, TOO_LARGE, TOO_LARGE_CODE, SourceError
from research.text import secrets
from research.text.display import one_line

log = logging.getLogger(__name__)

_STDIN = 0
_STDOUT = 1
_STDERR = 2
# How long a server gets to end after its input is closed, and again after SIGTERM.
_GRACE_SECONDS = 0.1
_POLL_SECONDS = 0.01
# How long to wait for the exit status and the last output of a server that has closed its pipes.
_LAST_OUTPUT_SECONDS = 0.5
# The variables that npx and uvx need behind a proxy. Keys reach a server only if its entry passes them.
_INHERITED = ("*_proxy", "lang", "lc_*", "tmpdir", "ssl_cert_*", "*_ca_bundle", "*_ca_certs", "xdg_*")
ISOLATED = (sys.executable, "-I", "-S", str(Path(__file__).with_name("isolation.py")))


@asynccontextmanager
async def child_process(server: Server, offline: bool = False) -> AsyncIterator[tuple[Any, Any]]:
    """Yields the streams of a session. Raises SourceError as soon as the process ends."""
    async with AsyncExitStack() as stack:
        env = get_default_environment() | _inherited_variables() | server.env
        if offline:
            env = _without_network(env, stack.enter_context(socket.socket()))
            if await asyncio.to_thread(can_isolate):
                python, *arguments = ISOLATED
                server = replace(server, command=python, args=(*arguments, server.command, *server.args))
        process = await _start(server, env)
        stack.push_async_callback(process.stop)
        to_session, from_server = anyio.create_memory_object_stream[SessionMessage]()
        to_server, from_session = anyio.create_memory_object_stream[SessionMessage]()
        relay = _Relay(server.name, process)
        with to_session, from_server, to_server, from_session:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(relay.write_requests, from_session)
                tasks.start_soon(relay.read_replies, to_session)
                tasks.start_soon(relay.log_stderr)
                yield from_server, to_server
                tasks.cancel_scope.cancel()


@cache
def can_isolate() -> bool:
    """Whether a server can be given a network namespace. The first call blocks while it tries to make one."""
    if sys.platform != "linux":
        return False
    trial = subprocess.run(ISOLATED, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if trial.returncode:
        log.warning("No network namespace can be made: %s", one_line(trial.stderr))
    return trial.returncode == 0


def _inherited_variables() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name.lower(), pattern) for pattern in _INHERITED)
    }


def _without_network(env: dict[str, str], dead_end: socket.socket) -> dict[str, str]:
    """Sends the server's requests to a proxy that refuses them, and has uvx and npx use their caches.

    A server in a network namespace needs this too, or it could get out through a proxy on this machine.
    The socket is bound but never listens, so no other program can take its port while the server runs.
    """
    dead_end.bind(("127.0.0.1", 0))
    proxy = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy", "grpc_proxy"), proxy)
    proxies["no_proxy"] = "localhost,127.0.0.1,::1"
    others = {name: value for name, value in env.items() if not name.lower().endswith("_proxy")}
    switches = {"NODE_USE_ENV_PROXY": "1", "UV_OFFLINE": "1", "npm_config_offline": "true"}
    return others | proxies | {name.upper(): value for name, value in proxies.items()} | switches


async def _start(server: Server, env: dict[str, str]) -> "_Process":
    if server.cwd and not os.path.isdir(server.cwd):
        raise SourceError(f'Its folder {server.cwd} does not exist. Correct "cwd".')
    command = server.command
    # On Windows, npx is really npx.cmd, and only `which` adds such an ending.
    program = (shutil.which(command) or command) if sys.platform == "win32" else command
    try:
        # A cancellation in the middle of this would leave a process that nothing knows of.
        with anyio.CancelScope(shield=True):
            _, process = await asyncio.get_running_loop().subprocess_exec(
                _Process, program, *server.args, env=env, cwd=server.cwd, start_new_session=True
            )
    except FileNotFoundError as error:
        fix = 'Put its arguments in "args"' if " " in command else "Install it, or give its full path"
        raise SourceError(f"The command {command!r} was not found. {fix}.") from error
    except (OSError, ValueError) as error:
        raise SourceError(f"The command {command!r} could not be started: {error}. Check it.") from error
    return process


class _Process(asyncio.SubprocessProtocol):
    """A server's process.

    asyncio's own `Process` will not do. Its `wait` also waits for the pipes, which a grandchild may hold
    open, and it has no way to close them.
    """

    def __init__(self) -> None:
        self.exited = asyncio.Event()
        self._chunks = {_STDOUT: asyncio.Queue[bytes](), _STDERR: asyncio.Queue[bytes]()}

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self.stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(_STDIN))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        # Reading resumes once this chunk is taken, so a server that prints without end cannot fill memory.
        self._output(fd).pause_reading()
        self._chunks[fd].put_nowait(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd != _STDIN:
            self._chunks[fd].put_nowait(b"")

    def process_exited(self) -> None:
        self.exited.set()

    @property
    def status(self) -> int | None:
        return self._transport.get_returncode()

    async def lines(self, fd: int) -> AsyncGenerator[bytes, None]:
        """Each line, until the pipe closes. A line is cut short soon after it passes MESSAGE_BYTES."""
        line = bytearray()
        while chunk := await self._chunks[fd].get():
            self._output(fd).resume_reading()
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield bytes(line) + end
                line.clear()
                # One chunk may hold thousands of lines, and other tasks share the loop.
                await asyncio.sleep(0)
            if len(line) <= MESSAGE_BYTES:
                line += rest
        if line:
            yield bytes(line)

    async def stop(self) -> None:
        """Closes its input, as MCP asks, and then ends its descendants too.

        npx and uvx run the server as a grandchild, and a server may leave workers of its own behind.
        """
        with anyio.CancelScope(shield=True):
            try:
                if sys.platform == "win32":
                    await self._stop_tree()
                else:
                    await self._stop_group()
                await self._wait_briefly()
            finally:
                with suppress(PermissionError):
                    self._transport.close()

    if sys.platform == "win32":

        async def _stop_tree(self) -> None:
            """Windows has no process groups, so the descendants are listed while their parent still runs."""
            import psutil

            descendants = []
            with suppress(psutil.Error):
                descendants = psutil.Process(self._transport.get_pid()).children(recursive=True)
            self.stdin.close()
            await self._wait_briefly()
            for descendant in descendants:
                with suppress(psutil.Error):
                    descendant.kill()
            with suppress(ProcessLookupError):
                self._transport.kill()

    async def _stop_group(self) -> None:
        has_members = True
        try:
            self.stdin.close()
            await self._wait_briefly()
            has_members = self._signal_group(signal.SIGTERM)
            with anyio.move_on_after(_GRACE_SECONDS):
                while has_members:
                    await anyio.sleep(_POLL_SECONDS)
                    has_members = self._signal_group(0)
        finally:
            # This also runs when the task is cancelled outright, which anyio's shield does not prevent.
            if has_members:
                self._signal_group(signal.SIGKILL)

    def _signal_group(self, number: int) -> bool:
        """Whether the group still has members. Its id is the server's, which leads a session of its own."""
        try:
            os.killpg(self._transport.get_pid(), number)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass  # macOS answers so when a member has ended but has not been reaped yet.
        return True

    async def _wait_briefly(self) -> None:
        with anyio.move_on_after(_GRACE_SECONDS):
            await self.exited.wait()

    def _output(self, fd: int) -> asyncio.ReadTransport:
        return cast(asyncio.ReadTransport, self._transport.get_pipe_transport(fd))


class _Relay:
    """Carries one JSON-RPC message a line in each direction, and logs whatever else the server prints."""

    def __init__(self, name: str, process: _Process) -> None:
        self._name = name
        self._process = process
        self._unanswered: set[int | str] = set()
        self._last_printed = ""
        self._stderr_closed = asyncio.Event()

    async def write_requests(self, session: ObjectReceiveStream[SessionMessage]) -> None:
        async for outgoing in session:
            if self._process.stdin.is_closing():
                raise await self._ending()
            if isinstance(outgoing.message, JSONRPCRequest):
                self._unanswered.add(outgoing.message.id)
            line = outgoing.message.model_dump_json(by_alias=True, exclude_unset=True)
            self._process.stdin.write(f"{line}\n".encode())

    async def read_replies(self, session: ObjectSendStream[SessionMessage]) -> None:
        async with aclosing(self._process.lines(_STDOUT)) as lines:
            async for line in lines:
                for message in self._messages_in(line):
                    if isinstance(message, JSONRPCResponse | JSONRPCError) and message.id is not None:
                        self._unanswered.discard(message.id)
                    with suppress(anyio.BrokenResourceError):
                        await session.send(SessionMessage(message))
        raise await self._ending()

    async def log_stderr(self) -> None:
        async with aclosing(self._process.lines(_STDERR)) as lines:
            async for line in lines:
                self._log(line.decode(errors="replace"))
        self._stderr_closed.set()

    def _messages_in(self, line: bytes) -> list[JSONRPCMessage]:
        if len(line) > MESSAGE_BYTES and line.startswith(b"{"):
            # Its id may have been cut off, so every request that it could answer has to fail.
            return [_error(number, TOO_LARGE_CODE, TOO_LARGE) for number in self._unanswered]
        text = line.decode(errors="replace")
        if message := _parsed(text):
            return [message]
        self._log(text)
        return []

    def _log(self, line: str) -> None:
        if text := one_line(secrets.redact(line), 2000):
            self._last_printed = one_line(text)
            log.info("%s: %s", self._name, text)

    async def _ending(self) -> SourceError:
        with anyio.move_on_after(_LAST_OUTPUT_SECONDS):
            await self._process.exited.wait()
            await self._stderr_closed.wait()
        status = "" if self._process.status is None else f" with status {self._process.status}"
        printed = f', after printing "{self._last_printed}"' if self._last_printed else ""
        return SourceError(f"Its process ended{status}{printed}. Check its command; the log has its output.")


def _parsed(line: str) -> JSONRPCMessage | None:
    """None if the line is no message. A malformed reply becomes an error, or its call would wait in vain."""
    with suppress(ValueError):
        return jsonrpc_message_adapter.validate_json(line, by_name=False)
    data = None
    # pydantic's parser refuses a lone surrogate. Python's takes it, and `plain_data` then replaces it.
    with suppress(ValueError, RecursionError):
        data = plain_data(json.loads(line))
        return jsonrpc_message_adapter.validate_python(data, by_name=False)
    if isinstance(data, dict) and data.keys() & {"result", "error"} and type(data.get("id")) is int:
        return _error(data["id"], PARSE_ERROR, f"The reply is malformed: {one_line(secrets.redact(line))}")
    return None


def _error(request_id: int | str, code: int, message: str) -> JSONRPCError:
    return JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=code, message=message))
