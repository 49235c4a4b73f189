"""An MCP server over a made-up company handbook. docs/guides/sources.md shows how to search it."""

import json

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

PAGES = [
    {
        "title": "Order logs",
        "url": "https://handbook.example.com/order-logs",
        "text": "Order logs are kept for 400 days. After that they are deleted from the archive bucket.",
    },
    {
        "title": "Deployments",
        "url": "https://handbook.example.com/deployments",
        "text": "Deployments to production need two approvals, and stop at 15:00 on Fridays.",
    },
]

server = MCPServer("handbook", log_level="WARNING")


@server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
def search_handbook(query: str) -> str:
    """Search the company handbook for a phrase."""
    asked = query.lower()
    return json.dumps([page for page in PAGES if page["title"].lower() in asked])


if __name__ == "__main__":
    server.run()
