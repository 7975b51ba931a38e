"""The doors that the web server opens: the websocket, the HTTP API, MCP and the pages."""
