"""The MCP server over the reference, for other clients."""

import asyncio
from collections.abc import Callable
from functools import wraps
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from research.config.errors import UsageError
from research.sources.reference.index_cache import BOTOCORE_VERSION, ensure_index
from research.sources.reference.search import ReferenceTools

_READ_ONLY = ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False)


async def serve() -> None:
    """Answers the handshake at once, and notices stdin closing, even while the index is being built."""
    building = asyncio.create_task(ensure_index(lambda _: None))
    server = MCPServer("aws-api-reference", version=BOTOCORE_VERSION, log_level="WARNING")

    def offer(tool: Callable[..., str]) -> None:
        @server.tool(annotations=_READ_ONLY, structured_output=False)
        @wraps(tool)
        async def call(**arguments: Any) -> str:
            try:
                await asyncio.shield(building)
                return tool(**arguments)
            except (OSError, UsageError) as error:
                raise ToolError(str(error)) from error

    for tool in ReferenceTools().all:
        offer(tool)
    try:
        await server.run_stdio_async()
    finally:
        building.cancel()
        await asyncio.gather(building, return_exceptions=True)
