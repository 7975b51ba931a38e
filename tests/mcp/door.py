"""The protocol's own client, and bare requests, at the site's MCP door."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from tests.support.people import LOOPBACK

MODERN = "2026-07-28"


@asynccontextmanager
async def connected(person, **options):
    async with httpx2.AsyncClient(headers=person.bearer, **LOOPBACK) as http:
        transport = streamable_http_client(f"{person.server.url}/mcp", http_client=http)
        async with Client(transport, **options) as client:
            yield client


def call(person, name, arguments=None, **options):
    async def run():
        async with connected(person, **options) as client:
            return await client.call_tool(name, arguments)

    return asyncio.run(run())


def tools(person, **options):
    async def run():
        async with connected(person, **options) as client:
            return {tool.name: tool for tool in (await client.list_tools()).tools}

    return asyncio.run(run())


class User:
    """Answers each question with the next action. An action may be a function that returns one."""

    def __init__(self, *actions):
        self.actions, self.asked = list(actions), []

    async def __call__(self, context, question):
        self.asked.append(question.message)
        action = self.actions.pop(0)
        action = action() if callable(action) else action
        return ElicitResult(action=action, content={} if action == "accept" else None)


def post(person, name, arguments, headers=None, method="tools/call", **params):
    """One bare call in the newest revision, from a client that can ask."""
    meta = {
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    }
    params = {"name": name, "arguments": arguments, "_meta": meta, **params}
    routing = {"MCP-Protocol-Version": MODERN, "Mcp-Method": method, "Mcp-Name": name}
    return httpx.post(
        f"{person.server.url}/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params},
        headers={
            "Accept": "application/json, text/event-stream",
            **routing,
            **person.bearer,
            **(headers or {}),
        },
        **LOOPBACK,
    )


def last_card(person):
    thread = person.ok("GET", "/ai/threads")["data"][0]
    return thread, person.ok("GET", f"/ai/threads/{thread['id']}/turns")["data"][-1]["steps"][0]["calls"][0]
