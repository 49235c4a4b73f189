"""Runs an MCP server as a child process, through the SDK's `stdio_client`.

The SDK gives a hung server four seconds to end, leaves the children of one that exits by itself, never says
why one ended, and drops a reply that is malformed or holds a lone surrogate.
This module mends those four.
"""

import asyncio
import json
import logging
import os
import re
import socket
import sys
import threading
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import ObjectSendStream, Process
from mcp import StdioServerParameters, stdio_client
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.os.win32.utilities import terminate_windows_process_tree
from mcp.shared.message import SessionMessage
from mcp.types import PARSE_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter
from pydantic import ValidationError

from research.probe.plain import plain_data
from research.sources.mcp.servers import Server
from research.sources.outages import MESSAGE_BYTES, SourceError
from research.text import secrets
from research.text.display import one_line

log = logging.getLogger(__name__)
# For each banner on stdout, the SDK logs a traceback that cuts the line short, where a secret may be.
logging.getLogger("mcp.client.stdio").addFilter(lambda record: "Failed to parse" not in record.getMessage())

_GRACE_SECONDS = 0.1
# What npx and uvx need to work behind a proxy. Keys reach a server only if its entry passes them.
_INHERITED = re.compile(r"\w+_proxy|lang|lc_\w+|tmpdir|ssl_cert_\w+|\w+_ca_(?:bundle|certs)|xdg_\w+", re.I)


@asynccontextmanager
async def child_process(server: Server, offline: bool = False) -> AsyncIterator[tuple[Any, Any]]:
    """The streams of a session. Raises SourceError as soon as the process ends."""
    if server.cwd and not os.path.isdir(server.cwd):
        raise SourceError(f'Its folder {server.cwd} does not exist. Correct "cwd".')
    env = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)} | server.env
    command, args = server.command, list(server.args)
    output = _OutputLog(server.name)
    async with AsyncExitStack() as stack:
        if offline:
            env = _cut_off(env, stack.enter_context(socket.socket()))
        parameters = StdioServerParameters(
            command=command, args=args, env=env, cwd=server.cwd, encoding_error_handler="replace"
        )
        try:
            with output.stderr:
                client: Any = stdio_client(parameters, output.stderr)
                from_server, to_server = await stack.enter_async_context(client)
        except FileNotFoundError as error:
            fix = 'Put its arguments in "args"' if " " in command else "Install it, or give its full path"
            raise SourceError(f"The command {command!r} was not found. {fix}.") from error
        except (OSError, ValueError) as error:
            raise SourceError(f"The command {command!r} could not be started: {error}. Check it.") from error
        # The SDK has no public way to its process.
        process: Process = client.gen.ag_frame.f_locals["process"]
        stack.push_async_callback(_stop, process)
        to_session, incoming = anyio.create_memory_object_stream[SessionMessage]()
        with to_session, incoming:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_forward, from_server, to_session, process, output)
                yield incoming, to_server
                tasks.cancel_scope.cancel()


def _cut_off(env: dict[str, str], dead_end: socket.socket) -> dict[str, str]:
    """Sends the server's requests to a proxy that refuses them, and has uvx and npx use their caches.

    The socket is bound but never listens, so no other program can take its port while the server runs.
    """
    dead_end.bind(("127.0.0.1", 0))
    proxy = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy", "grpc_proxy"), proxy)
    proxies["no_proxy"] = "localhost,127.0.0.1,::1"
    others = {name: value for name, value in env.items() if not name.lower().endswith("_proxy")}
    switches = {"NODE_USE_ENV_PROXY": "1", "UV_OFFLINE": "1", "npm_config_offline": "true"}
    return others | proxies | {name.upper(): value for name, value in proxies.items()} | switches


class _OutputLog:
    """Logs what a server prints. The SDK wants a real file for `stderr`, so a thread reads a pipe."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.last_line = ""
        read_end, write_end = os.pipe()
        self.stderr = os.fdopen(write_end, "w")
        self.reader = threading.Thread(target=self._read, args=[read_end], name="MCP stderr", daemon=True)
        self.reader.start()

    def add(self, line: str) -> None:
        if text := one_line(secrets.redact(line), 2000):
            self.last_line = one_line(text)
            log.info("%s: %s", self._name, text)

    def _read(self, descriptor: int) -> None:
        with open(descriptor, encoding="utf-8", errors="replace") as pipe:
            while line := pipe.readline(MESSAGE_BYTES):
                self.add(line)


async def _forward(
    server: AsyncIterable[Any], session: ObjectSendStream[Any], process: Process, output: _OutputLog
) -> None:
    async for message in server:
        if isinstance(message, ValidationError):
            given = message.errors()[0]["input"]
            line = given if isinstance(given, str) else json.dumps(given, default=str)
            if not (message := _mended(line)):
                output.add(line)
                continue
        with suppress(anyio.BrokenResourceError):
            await session.send(message)
    with anyio.move_on_after(_GRACE_SECONDS * 2):
        await asyncio.to_thread(output.reader.join, _GRACE_SECONDS)
        await process.wait()
    status = "" if process.returncode is None else f" with status {process.returncode}"
    printed = f', after printing "{output.last_line}"' if output.last_line else ""
    raise SourceError(f"Its process ended{status}{printed}. Check its command; the log has its output.")


def _mended(line: str) -> SessionMessage | None:
    """A malformed reply fails its call, which would otherwise wait until the server is given up."""
    data = None
    with suppress(ValueError, RecursionError):
        data = plain_data(json.loads(line))
        return SessionMessage(jsonrpc_message_adapter.validate_python(data, by_name=False))
    if not (isinstance(data, dict) and data.keys() & {"result", "error"} and type(data.get("id")) is int):
        return None
    error = ErrorData(code=PARSE_ERROR, message=f"The reply is malformed: {one_line(secrets.redact(line))}")
    return SessionMessage(JSONRPCError(jsonrpc="2.0", id=data["id"], error=error))


async def _stop(process: Process) -> None:
    """Closes its input, as MCP asks, then ends its group: npx and uvx run the server as a grandchild."""
    assert process.stdin
    with anyio.CancelScope(shield=True):
        with anyio.move_on_after(_GRACE_SECONDS), suppress(OSError):
            await process.stdin.aclose()
            await process.wait()
        if sys.platform == "win32":
            await terminate_windows_process_tree(process)
        else:
            await terminate_posix_process_tree(process, _GRACE_SECONDS)
