"""Runs an MCP server as a child process.

The SDK's `stdio_client` gives a hung server four seconds to end, leaves the grandchildren of one that
exits by itself, and tells nobody when one dies between calls. Hence a transport of our own.
"""

import json
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ObjectReceiveStream, ObjectSendStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from research.probe.plain import plain_data
from research.run import secrets
from research.run.text import one_line
from research.sources.mcp.servers import Server
from research.sources.outages import MESSAGE_BYTES, TOO_LARGE, SourceError

log = logging.getLogger(__name__)

_GRACE_SECONDS = 0.1
# What npx and uvx need to work behind a proxy. Keys reach a server only if its entry passes them.
_INHERITED = re.compile(r"\w+_proxy|lang|lc_\w+|tmpdir|ssl_cert_\w+|\w+_ca_(?:bundle|certs)|xdg_\w+", re.I)
_PIPE_CLOSED = (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


@asynccontextmanager
async def child_process(server: Server) -> AsyncIterator[tuple[Any, Any]]:
    """The streams of a session. Raises SourceError as soon as the process ends."""
    process = await _start(server)
    to_session, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()
    child = _Child(server.name, process)
    try:
        with to_session, incoming, outgoing, from_session:
            async with anyio.create_task_group() as pipes:
                pipes.start_soon(child.read_messages, to_session)
                pipes.start_soon(child.write_messages, from_session)
                pipes.start_soon(child.log_errors)
                yield incoming, outgoing
                pipes.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            await _stop(process)


class _Child:
    def __init__(self, name: str, process: Process) -> None:
        self._name = name
        self._process = process
        self._last_words = ""
        self._errors_read = anyio.Event()

    async def read_messages(self, session: ObjectSendStream[SessionMessage]) -> None:
        async for line in _lines(self._process.stdout):
            try:
                # The SDK's own parser drops a reply with a lone surrogate, and the call would time out.
                message = jsonrpc_message_adapter.validate_python(plain_data(json.loads(line)), by_name=False)
            except (ValueError, RecursionError):
                self._log(line)
            else:
                with suppress(anyio.BrokenResourceError):
                    await session.send(SessionMessage(message))
        with anyio.move_on_after(_GRACE_SECONDS * 2):
            await self._errors_read.wait()
            await self._process.wait()
        code = self._process.returncode
        status = "" if code is None else f" with status {code}"
        said = f', after printing "{self._last_words}"' if self._last_words else ""
        raise SourceError(f"Its process ended{status}{said}. Check its command; the log has its output.")

    async def write_messages(self, session: ObjectReceiveStream[SessionMessage]) -> None:
        assert self._process.stdin
        async for sent in session:
            line = sent.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
            # `read_messages` reports the end of the process, with its reason.
            with suppress(*_PIPE_CLOSED):
                await self._process.stdin.send(line.encode())

    async def log_errors(self) -> None:
        async for line in _lines(self._process.stderr):
            self._log(line)
        self._errors_read.set()

    def _log(self, line: str) -> None:
        if text := one_line(secrets.redact(line), 2000):
            self._last_words = one_line(text)
            log.info("%s: %s", self._name, text)


async def _lines(pipe: ByteReceiveStream | None) -> AsyncIterator[str]:
    assert pipe
    buffered = BufferedByteReceiveStream(pipe)
    try:
        while True:
            yield (await buffered.receive_until(b"\n", MESSAGE_BYTES)).decode(errors="replace")
            # Lines already in the buffer come without a pause, which would starve deadlines.
            await anyio.sleep(0)
    except anyio.DelimiterNotFound as error:
        raise SourceError(TOO_LARGE) from error
    except _PIPE_CLOSED:
        yield buffered.buffer.decode(errors="replace")


async def _start(server: Server) -> Process:
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    env = get_default_environment() | inherited | server.env
    if server.cwd and not os.path.isdir(server.cwd):
        raise SourceError(f'Its folder {server.cwd} does not exist. Correct "cwd".')
    # Windows finds `npx.cmd` only by its full name.
    command = (shutil.which(server.command) if sys.platform == "win32" else None) or server.command
    try:
        # A cancellation between the fork and our `finally` would leave the process behind.
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                [command, *server.args], env=env, cwd=server.cwd, start_new_session=True
            )
    except FileNotFoundError as error:
        fix = 'Put its arguments in "args"' if " " in command else "Install it, or give its full path"
        raise SourceError(f"The command {command!r} was not found. {fix}.") from error
    except (OSError, ValueError) as error:
        raise SourceError(f"The command {command!r} could not be started: {error}. Check it.") from error
    return process


async def _stop(process: Process) -> None:
    """Closes its input, as MCP asks, then ends its group: npx and uvx run the server as a grandchild."""
    assert process.stdin
    try:
        with anyio.move_on_after(_GRACE_SECONDS), suppress(*_PIPE_CLOSED):
            await process.stdin.aclose()
            await process.wait()
        _end_group(process, force=False)
        with anyio.move_on_after(_GRACE_SECONDS):
            await process.wait()
    finally:
        _end_group(process, force=True)
    with anyio.move_on_after(_GRACE_SECONDS), suppress(*_PIPE_CLOSED):
        await process.aclose()


def _end_group(process: Process, force: bool) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)
    elif force and process.returncode is None:
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False)
