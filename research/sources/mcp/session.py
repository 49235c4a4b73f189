"""The SDK's session, made lenient.

The SDK refuses a whole list for one odd tool, and a whole result for one odd block or for breaking the tool's
output schema. So replies are mended before it sees them.
"""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mcp import ClientSession, MCPError, types
from mcp.shared.dispatcher import CallOptions
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from pydantic import TypeAdapter, ValidationError

from research.probe.plain import plain_data
from research.sources.mcp.schemas import accepted_schema
from research.text.display import as_json, one_line

log = logging.getLogger(__name__)

_MOST_PAGES = 100
_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


class LenientSession(ClientSession):
    def __init__(self, streams: tuple[Any, Any]) -> None:
        super().__init__(dispatcher=_MendingDispatcher(*streams))

    async def handshake(self) -> None:
        """`initialize` goes first, since older servers may ignore `server/discover` or crash on it."""
        try:
            await self.initialize()
        except MCPError as error:
            if error.code not in (types.UNSUPPORTED_PROTOCOL_VERSION, types.METHOD_NOT_FOUND):
                raise
            await self.discover()

    async def all_tools(self) -> list[types.Tool]:
        """A list that goes on for ever, or breaks off, gives the tools that it has named."""
        pages = [await self.list_tools()]
        followed: set[str] = set()
        while (cursor := pages[-1].next_cursor) and cursor not in followed and len(pages) < _MOST_PAGES:
            followed.add(cursor)
            try:
                pages.append(await self.list_tools(params=types.PaginatedRequestParams(cursor=cursor)))
            except (MCPError, ValidationError) as error:
                log.warning("A list of tools broke off: %s", error)
        return list({tool.name: tool for page in pages for tool in page.tools}.values())

    async def validate_tool_result(self, name: str, result: types.CallToolResult) -> None:
        """A result is read for what it holds, whatever its tool promised."""


class _MendingDispatcher(JSONRPCDispatcher[Any]):
    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None, **more: Any
    ) -> dict[str, Any]:
        reply = await super().send_raw_request(method, params, opts, **more)
        if method == "tools/list" and isinstance(reply.get("tools"), list):
            tools = [tool for given in reply["tools"] if (tool := _tool(plain_data(given)))]
            return reply | {"tools": tools, "nextCursor": str(reply.get("nextCursor") or "") or None}
        return _result(reply) if method == "tools/call" else reply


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
