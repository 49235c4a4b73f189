"""Reaches an MCP server over HTTP.

The SDK does not retry a 429, reports every HTTP refusal in the same words, and reads a reply of any size.
It takes the HTTP client from us, so the client mends all three.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.types import INTERNAL_ERROR

from research.config.settings import SourceSettings
from research.sources.mcp.servers import Server
from research.sources.mcp.turns import Turns
from research.sources.outages import MESSAGE_BYTES, TOO_LARGE, SourceError, refusal
from research.sources.transport import ProxyTransport

_FIRST_WAIT_SECONDS = 0.5
# Leaves time to report throttling as such, before the deadline reports it as silence.
_RETRY_SHARE = 0.8
_RETRIED = (429, 503)
_NOT_ABOUT_THE_REQUEST = (401, 403, 407, 502, 504, *_RETRIED)
# The server did not look at the request, so it is safe to send again in a new session.
SESSION_EXPIRED = "It has forgotten the session. Ask again."
OUT_OF_TURN = "It is limiting requests, so this call must wait until it is the only one."


@asynccontextmanager
async def remote_server(
    server: Server, settings: SourceSettings, turns: Turns
) -> AsyncIterator[tuple[Any, Any]]:
    """The streams of a session. A throttled request is retried until shortly before its deadline."""
    client = _RetryingClient(server, settings, turns)
    if server.transport == "sse":
        async with sse_client(server.url, httpx_client_factory=lambda *_, **__: client) as streams:
            yield streams
    else:
        transport = streamable_http_client(server.url, http_client=client, max_sse_event_size=MESSAGE_BYTES)
        async with client, transport as streams:
            yield streams


class _RetryingClient(httpx2.AsyncClient):
    def __init__(self, server: Server, settings: SourceSettings, turns: Turns) -> None:
        # The connection keeps the deadlines; a stream of server events may stay quiet for hours.
        super().__init__(headers=server.headers, timeout=None, transport=ProxyTransport())
        self._settings = settings
        self._turns = turns
        self._is_sse = server.transport == "sse"
        self._cancelled: set[int | str] = set()

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        message = json.loads(request.content) if request.method == "POST" else {}
        if message.get("method") == "notifications/cancelled":
            self._cancelled.add(message["params"]["requestId"])
            # Never retried, because the SDK holds back every later message until this one is sent.
            return await super().send(request, **options)
        response = await self._send_with_retries(request, options, message)
        is_json = response.headers.get("content-type", "").lower().startswith("application/json")
        if "id" in message and "method" in message:
            if error := _failure(request, response, is_json):
                await response.aclose()
                raise error
            if is_json and isinstance(response.stream, httpx2.AsyncByteStream):
                response.stream = _SizeLimitedStream(response.stream)
        return response

    async def _send_with_retries(
        self, request: httpx2.Request, options: dict[str, Any], message: dict[str, Any]
    ) -> httpx2.Response:
        is_call = message.get("method") == "tools/call"
        seconds = self._settings.call_seconds if is_call else self._settings.connect_seconds
        clock = asyncio.get_running_loop().time
        give_up = clock() + seconds * _RETRY_SHARE
        backoff = _FIRST_WAIT_SECONDS
        while True:
            response = await super().send(request, **options)
            if is_throttled := response.status_code == 429:
                self._turns.slow_down()
            retry_after = response.headers.get("retry-after", "")
            asked, left = float(retry_after) if retry_after.isdecimal() else 0, give_up - clock()
            if response.status_code not in _RETRIED or asked >= left:
                return response
            await response.aclose()
            await asyncio.sleep(max(asked, min(backoff, left)))
            backoff *= 2
            must_queue = is_throttled and self._turns.taken > 1
            # Over SSE, the SDK posts one message at a time anyway, and reads no reply from a POST.
            if is_call and not self._is_sse and (must_queue or message["id"] in self._cancelled):
                return _handed_back(request, message["id"])


def _handed_back(request: httpx2.Request, call_id: int | str) -> httpx2.Response:
    """Fails this one call, where an exception would end the session."""
    error = {"code": INTERNAL_ERROR, "message": OUT_OF_TURN}
    return httpx2.Response(400, json={"jsonrpc": "2.0", "id": call_id, "error": error}, request=request)


def _failure(request: httpx2.Request, response: httpx2.Response, is_json: bool) -> SourceError | None:
    if response.status_code == 404 and MCP_SESSION_ID in request.headers:
        return SourceError(SESSION_EXPIRED)
    if response.status_code in _NOT_ABOUT_THE_REQUEST or (response.is_error and not is_json):
        return refusal(response)
    if response.status_code == 200 and "html" in response.headers.get("content-type", ""):
        return SourceError(
            "It answered with a web page, not MCP. Check the address, or sign in to your network."
        )
    return None


class _SizeLimitedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MESSAGE_BYTES:
                # The SDK fails the one call on a StreamError, and keeps the session.
                raise httpx2.StreamError(TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
