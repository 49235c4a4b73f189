"""The AWS API reference that botocore ships, indexed and served over MCP."""
