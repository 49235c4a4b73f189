"""Where sources come from: MCP servers, feeds and the built-in API reference."""
