"""The door for MCP clients. `ai/mcp.py` has its route."""
