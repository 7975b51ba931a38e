"""The tools of other servers, reached over MCP. Nothing that such a server says is trusted."""
