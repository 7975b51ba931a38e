"""Asks the user of a client that speaks revision 2025-11-25, where a question is a request of the server's.

The SDK would keep a session in one process for that. Here the session's id says whether the client can ask,
the question's id names the call, and the answer goes into the record. So any process can take each request.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress

import mcp_types as types
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from pydantic import BaseModel, ValidationError

from ai import rest
from ai.core.errors import OverLimit
from ai.core.text import new_id
from ai.engine import worker
from ai.models import Call, db
from ai.web.api import streaming
from ai.web.mcp import calling, results
from ai.web.mcp.client import Client, sign_in

_SESSION = "Mcp-Session-Id"
_ASKS = "asks-"
_PATIENCE = 600  # Seconds. The client then gets a link instead.
_POLL = 0.25
_HEARTBEAT_POLLS = 40


def shows_forms(capabilities: types.ClientCapabilities | None) -> bool:
    """A client that names no kind of elicitation means forms."""
    kinds = capabilities.elicitation if capabilities else None
    return kinds is not None and (kinds.form is not None or kinds.url is None)


def note_abilities(request: HttpRequest, response: HttpResponse) -> None:
    """Not under WSGI, where the stream would hold the worker that the answer needs."""
    if isinstance(request, ASGIRequest) and response.status_code == 200:
        with suppress(ValidationError):
            if shows_forms(types.InitializeRequest.model_validate_json(request.body).params.capabilities):
                response[_SESSION] = _ASKS + new_id()


def can_ask(request: HttpRequest) -> bool:
    return isinstance(request, ASGIRequest) and request.headers.get(_SESSION, "").startswith(_ASKS)


async def take_answer(client: Client) -> HttpResponse | None:
    """None if the request is no answer to a question."""
    if not can_ask(client.request):
        return None
    try:
        message = types.jsonrpc_message_adapter.validate_json(client.request.body)
    except ValidationError:
        return None
    if isinstance(message, types.JSONRPCResponse):
        approve = message.result.get("action") == "accept"
        await calling.answer(client, calling.Asked.parse(message.id), approve=approve)
    elif isinstance(message, types.JSONRPCError):
        reason = "The client could not ask its user."
        await calling.answer(client, calling.Asked.parse(message.id), approve=False, reason=reason)
    else:
        return None
    return HttpResponse(status=202)


async def ask(client: Client, request_id: types.RequestId, question: calling.Question) -> HttpResponseBase:
    return await streaming.event_stream(_events(client, request_id, question))


async def _events(
    client: Client, request_id: types.RequestId, question: calling.Question
) -> AsyncIterator[bytes]:
    result: types.CallToolResult | calling.Question = question
    with ExitStack() as stack:
        try:
            stack.callback(streaming.take_slot(client.request).release)
            while isinstance(result, calling.Question):
                yield _event(id=str(result.asked), method="elicitation/create", params=result.form)
                async for heartbeat in _until_answered(result.asked):
                    yield heartbeat
                result = await _after(client, result.asked)
        except OverLimit:  # The user has too many streams open, and the call waits for them all the same.
            result = question.with_link
        except Exception as error:
            result = results.refusal(str(rest.as_refusal(error, "MCP's tools/call")))
    yield _event(id=request_id, result=result)


async def _until_answered(asked: calling.Asked) -> AsyncIterator[bytes]:
    """A decision or a correction on the site ends the wait as well."""
    unanswered = Call.objects.filter(
        pk=asked.call, state="waiting", decision="", turn__revision=asked.revision
    )
    for poll in range(1, int(_PATIENCE / _POLL)):
        if worker.current().closing or not await db.until_done(lambda: db.read(unanswered.exists)):
            return
        if poll % _HEARTBEAT_POLLS == 0:
            yield b": waiting\n\n"
        await asyncio.sleep(_POLL)


async def _after(client: Client, asked: calling.Asked) -> types.CallToolResult | calling.Question:
    await sign_in(client.request)  # The token may have been revoked meanwhile.
    result = await calling.outcome(client, asked.turn)
    if isinstance(result, calling.Question) and result.asked == asked:
        return result.with_link
    return result


def _event(**fields: BaseModel | types.RequestId) -> bytes:
    message = {
        name: value.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"result_type"})
        if isinstance(value, BaseModel)
        else value
        for name, value in fields.items()
    }
    return f"event: message\ndata: {json.dumps({'jsonrpc': '2.0', **message})}\n\n".encode()
