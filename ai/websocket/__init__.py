"""The websocket's protocol: who may open it, what it takes, and what it sends."""
