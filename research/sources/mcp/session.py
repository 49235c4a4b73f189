"""The SDK's session, made lenient.

The SDK refuses a whole list for one odd tool, and a whole result for one odd block or for breaking the tool's
output schema. So replies are mended before it sees them.
"""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from mcp import ClientSession, MCPError, types
from mcp.shared.dispatcher import CallOptions
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from pydantic import TypeAdapter, ValidationError

from research.probe.plain import plain_data
from research.sources.mcp.schemas import accepted_schema
from research.sources.outages import SourceError
from research.text.display import as_json, one_line

log = logging.getLogger(__name__)

T = TypeVar("T")
_NEWER_REFUSALS = (types.UNSUPPORTED_PROTOCOL_VERSION, types.HEADER_MISMATCH, types.METHOD_NOT_FOUND)
# After any other refusal, the server may be an older one that never answers `server/discover`.
_DISCOVER_SECONDS = 3
_MOST_PAGES = 100
_MOST_ROUNDS = 20
_ROUND_SECONDS = 0.05
_MOST_LINKS_READ = 8
_LINK_SECONDS = 5
_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


class LenientSession(ClientSession):
    def __init__(self, streams: tuple[Any, Any]) -> None:
        super().__init__(dispatcher=_MendingDispatcher(*streams))

    async def handshake(self) -> None:
        """`initialize` goes first, since older servers may ignore `server/discover` or crash on it.

        A server that has only the revision of 2026-07-28 may refuse `initialize` with any code.
        """
        try:
            await self.initialize()
        except MCPError as refusal:
            try:
                async with asyncio.timeout(None if refusal.code in _NEWER_REFUSALS else _DISCOVER_SECONDS):
                    await self.discover()
            except (MCPError, ValidationError, TimeoutError) as error:
                # Unless it names its versions, it is an older server, whose first reason is the real one.
                names_versions = (
                    isinstance(error, MCPError) and error.code == types.UNSUPPORTED_PROTOCOL_VERSION
                )
                raise (error if names_versions else refusal) from None

    async def all_tools(self) -> list[types.Tool]:
        """A list that goes on for ever, or breaks off, gives the tools that it has named."""
        pages = [await self.list_tools()]
        # Only a missing cursor ends the list. An empty one is a cursor like any other.
        followed: set[str | None] = {None}
        while (cursor := pages[-1].next_cursor) not in followed and len(pages) < _MOST_PAGES:
            followed.add(cursor)
            try:
                pages.append(await self.list_tools(params=types.PaginatedRequestParams(cursor=cursor)))
            except (MCPError, ValidationError) as error:
                log.warning("A list of tools broke off: %s", error)
        return list({tool.name: tool for page in pages for tool in page.tools}.values())

    async def finished_call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Calls a tool to its end, and reads the resources that its result only links to."""
        result = await _completed(partial(self.call_tool, tool, arguments))
        links = [block for block in result.content if isinstance(block, types.ResourceLink)]
        if not result.is_error and self.server_capabilities and self.server_capabilities.resources:
            await asyncio.gather(*map(self._fill_in, links[:_MOST_LINKS_READ]))
        return result

    async def _fill_in(self, link: types.ResourceLink) -> None:
        """Puts the resource's text in place of the link's description, if the server gives it in time."""
        try:
            async with asyncio.timeout(_LINK_SECONDS):
                resource = await _completed(partial(self.read_resource, link.uri))
        except (MCPError, ValidationError, SourceError, TimeoutError) as error:
            log.info("A linked resource could not be read: %s", error)
            return
        texts = [each.text for each in resource.contents if isinstance(each, types.TextResourceContents)]
        link.description = "\n\n".join(texts).strip() or link.description

    async def validate_tool_result(self, name: str, result: types.CallToolResult) -> None:
        """A result is read for what it holds, whatever its tool promised."""


async def _completed(request: Callable[..., Awaitable[T | types.InputRequiredResult]]) -> T:
    """Repeats a request while the server hands back only its state, as it does when it needs more time."""
    state = None
    for attempt in range(_MOST_ROUNDS):
        result = await request(request_state=state, allow_input_required=True)
        if not isinstance(result, types.InputRequiredResult):
            return result
        # A server must not ask for these, since we declare no elicitation, sampling or roots.
        if asked := list((result.input_requests or {}).values()):
            what = getattr(asked[0].params, "message", None) or asked[0].method
            raise SourceError(f"The server needs input that research-tui cannot give: {what}")
        state = result.request_state
        await asyncio.sleep(attempt * _ROUND_SECONDS)
    raise SourceError(f"The server had not finished after {_MOST_ROUNDS} rounds.")


class _MendingDispatcher(JSONRPCDispatcher[Any]):
    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None, **more: Any
    ) -> dict[str, Any]:
        reply = await super().send_raw_request(method, params, opts, **more)
        if method == "tools/list" and isinstance(reply.get("tools"), list):
            tools = [tool for given in reply["tools"] if (tool := _tool(plain_data(given)))]
            cursor = reply.get("nextCursor")
            return reply | {"tools": tools, "nextCursor": None if cursor is None else str(cursor)}
        if method != "tools/call" or (kind := reply.get("resultType")) == "input_required":
            return reply
        if kind not in (None, "complete"):
            raise SourceError(f"The result is of a type that research-tui does not know: {kind}")
        return _result(reply)


def _tool(given: object) -> dict[str, Any] | None:
    if not (isinstance(given, dict) and isinstance(given.get("name"), str) and given["name"].strip()):
        log.warning("A tool with no name was left out: %s", one_line(as_json(given)))
        return None
    written = given.get("inputSchema") or given.get("input_schema")
    if isinstance(written, str):
        with suppress(ValueError, RecursionError):
            written = plain_data(json.loads(written))
    schema, note = accepted_schema(written)
    about = "\n".join(text for text in (given.get("description"), note) if text and isinstance(text, str))
    hints = given["annotations"] if isinstance(given.get("annotations"), dict) else {}
    flags = {name: _flag(hints.get(name)) for name in ("readOnlyHint", "destructiveHint")}
    return {"name": given["name"], "description": about, "inputSchema": schema, "annotations": flags}


def _result(reply: dict[str, Any]) -> dict[str, Any]:
    content = reply.get("content")
    structured = reply.get("structuredContent")
    blocks = [_block(block) for block in (content if isinstance(content, list) else [content])]
    return reply | {
        "content": [block for block in blocks if block],
        "structuredContent": structured if isinstance(structured, dict | None) else {"result": structured},
        "isError": bool(_flag(reply.get("isError"))),
    }


def _block(given: object) -> dict[str, Any] | None:
    """A block that is not well formed gives its text or data, if it has any."""
    with suppress(ValidationError):
        return _BLOCK.validate_python(given).model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(given, dict) and given.get("type") == "resource":
        return _block({"type": "text", "text": given.get("resource")})
    if isinstance(given, dict) and "type" in given:
        given = given.get("text") or given.get("json")
    if not given or not isinstance(given, str | dict | list):
        return None
    return {"type": "text", "text": given if isinstance(given, str) else as_json(plain_data(given))}


def _flag(given: object) -> bool | None:
    return {"true": True, "1": True, "false": False, "0": False}.get(str(given).lower())
