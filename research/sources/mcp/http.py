"""Reaches an MCP server over HTTP.

The SDK does not retry a 429, follows only some redirects, reports every HTTP refusal in the same words, and
reads a reply of any size. It takes the HTTP client from us, so the client mends all four.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.types import INTERNAL_ERROR

from research.config.addresses import is_loopback, shown
from research.config.settings import SourceSettings
from research.sources.mcp.servers import Server
from research.sources.mcp.throttling import PATIENCE, Backoff, Throttle
from research.sources.outages import MESSAGE_BYTES, TOO_LARGE, TOO_LARGE_CODE, SourceError, refusal
from research.sources.transport import ProxyTransport

# How long to retry each status, as a multiple of sources.call_seconds. A server that says 503 is more often
# down than busy.
_PATIENCE = {429: PATIENCE, 503: 0.25}
_NOT_ABOUT_THE_REQUEST = (401, 403, 407, 429, 502, 503, 504)
_MOST_REDIRECTS = 5
# The code of the JSON-RPC error that stands for HTTP 429. Its data is the seconds to wait, or 0.
THROTTLED_CODE = -31429


class SessionExpired(SourceError):
    """The server did not look at the request, so it is safe to send again in a new session."""


@asynccontextmanager
async def remote_server(
    server: Server, settings: SourceSettings, throttle: Throttle
) -> AsyncIterator[tuple[Any, Any]]:
    """Yields the streams of a session. A throttled request is retried here, unless the connection can."""
    client = _RetryingClient(server, settings, throttle)
    if server.transport == "sse":
        async with sse_client(server.url, httpx_client_factory=lambda *_, **__: client) as streams:
            yield streams
    else:
        transport = streamable_http_client(server.url, http_client=client, max_sse_event_size=MESSAGE_BYTES)
        async with client, transport as streams:
            yield streams


class _RetryingClient(httpx2.AsyncClient):
    def __init__(self, server: Server, settings: SourceSettings, throttle: Throttle) -> None:
        # The connection keeps the deadlines; a stream of server events may stay quiet for hours.
        super().__init__(headers=server.headers, timeout=None, transport=ProxyTransport())
        self._settings = settings
        self._throttle = throttle
        self._is_sse = server.transport == "sse"
        self._host_headers = (*server.headers, "host", "authorization", "cookie")

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        message = json.loads(request.content) if request.method == "POST" else {}
        # Over SSE, the SDK reads no reply from a POST, so a call cannot be failed alone.
        can_fail_alone = message.get("method") == "tools/call" and not self._is_sse
        patience = {
            status: share for status, share in _PATIENCE.items() if status != 429 or not can_fail_alone
        }
        if message.get("method") == "notifications/cancelled":
            # Never retried, because the SDK holds back every later message until this one is sent.
            patience = {}
        response = await self._send_with_retries(request, options, patience)
        for _ in range(_MOST_REDIRECTS):
            if not response.next_request:
                break
            await response.aclose()
            request = self._redirected(request, response.next_request.url)
            response = await self._send_with_retries(request, options, patience)
        if response.next_request:
            await response.aclose()
            raise SourceError("It redirects without end. Check the address.")
        is_json = response.headers.get("content-type", "").lower().startswith("application/json")
        if "id" in message and "method" in message:
            if error := _failure(request, response, is_json):
                await response.aclose()
                if can_fail_alone and response.status_code in (429, 500):
                    return _failed_call(request, message["id"], response)
                raise error
            if is_json:
                return await _within_size_limit(request, message["id"], response)
        return response

    async def _send_with_retries(
        self, request: httpx2.Request, options: dict[str, Any], patience: dict[int, float]
    ) -> httpx2.Response:
        backoffs = {
            status: Backoff(self._settings.call_seconds * share) for status, share in patience.items()
        }
        while True:
            response = await super().send(request, **options)
            backoff = backoffs.get(response.status_code)
            if not backoff or (seconds := backoff.next(_retry_after(response))) is None:
                return response
            await response.aclose()
            if response.status_code == 429:
                self._throttle.slow_down()
                await self._throttle.wait(seconds)
            else:
                await asyncio.sleep(seconds)

    def _redirected(self, request: httpx2.Request, target: httpx2.URL) -> httpx2.Request:
        """The same message for the new address. httpx2 would make a GET of it, and pass on an API key."""
        origin = request.url
        headers = request.headers.copy()
        if origin.scheme == "https" and target.netloc == origin.netloc:
            # A server behind a TLS proxy believes that it is on http://, and redirects there.
            target = target.copy_with(scheme="https")
        is_safe = target.scheme in ("https", origin.scheme)
        if not is_safe or is_loopback(str(target)) != is_loopback(str(origin)):
            raise SourceError(f'It redirects to {shown(str(target))}. If you trust that, make it the "url".')
        for name in self._host_headers if target.netloc != origin.netloc else ():
            headers.pop(name, None)
        return httpx2.Request(
            request.method, target, headers=headers, content=request.content, extensions=request.extensions
        )


def _retry_after(response: httpx2.Response) -> float:
    given = response.headers.get("retry-after", "")
    return float(given) if re.fullmatch(r"\d+(\.\d+)?", given) else 0


def _failed_call(request: httpx2.Request, call_id: int | str, response: httpx2.Response) -> httpx2.Response:
    status = response.status_code
    message = f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}"
    if status == 429:
        return _error_reply(request, call_id, THROTTLED_CODE, message, _retry_after(response))
    return _error_reply(request, call_id, INTERNAL_ERROR, message)


def _error_reply(
    request: httpx2.Request, call_id: int | str, code: int, message: str, data: object = None
) -> httpx2.Response:
    """Fails this one request. An exception would end the whole session."""
    error = {"code": code, "message": message, "data": data}
    return httpx2.Response(400, json={"jsonrpc": "2.0", "id": call_id, "error": error}, request=request)


def _failure(request: httpx2.Request, response: httpx2.Response, is_json: bool) -> SourceError | None:
    if response.status_code == 404 and MCP_SESSION_ID in request.headers:
        return SessionExpired("It has forgotten the session. Ask again.")
    if response.status_code in _NOT_ABOUT_THE_REQUEST or (response.is_error and not is_json):
        return refusal(response)
    if response.status_code == 200 and "html" in response.headers.get("content-type", ""):
        return SourceError(
            "It answered with a web page, not MCP. Check the address, or sign in to your network."
        )
    return None


async def _within_size_limit(
    request: httpx2.Request, call_id: int | str, response: httpx2.Response
) -> httpx2.Response:
    """The response with its body read, or an error in its place as soon as the body is too large."""
    body = bytearray()
    async with aclosing(response):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MESSAGE_BYTES:
                return _error_reply(request, call_id, TOO_LARGE_CODE, TOO_LARGE)
    headers = response.headers.copy()
    for name in ("content-encoding", "content-length"):  # The body has been decompressed.
        headers.pop(name, None)
    return httpx2.Response(response.status_code, headers=headers, content=bytes(body), request=request)
