"""The MCP server. Only `server`, `http` and the tool modules need the `mcp` extra."""
