"""MCP servers: their configuration, connections and results."""
