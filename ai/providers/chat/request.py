"""Writes a Chat Completions request. Unknown fields are fatal at several providers, so it sends few."""

import functools
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import httpx

from ai.core.parts import BlobPart, OpaquePart, Part, TextPart, blobs_in, calls_in, results_in
from ai.providers import sending
from ai.providers.chat.echo import CALL_FIELDS, MESSAGE_FIELDS
from ai.providers.chat.reader import ChatReader
from ai.providers.interface import Endpoint, Json, Prompt, PromptMessage, ToolSpec, maker_of

CAP_FIELDS = ("max_tokens", "max_completion_tokens")
# This is no real field. When it is in `refused_fields`, requests with tools send `reasoning_effort: "none"`.
DEFAULT_REASONING = "default_reasoning_effort"

_PATH = "/chat/completions"
_VALUE_IS_TOO_HIGH = re.compile(r"too (large|high)|at most|less than|range|exceed")


def prepare(endpoint: Endpoint, prompt: Prompt) -> tuple[httpx.Request, ChatReader]:
    fields: dict[str, Any] = {}
    if prompt.tools and not prompt.may_call:
        fields["tool_choice"] = "none"
    if prompt.answer_schema:
        schema = {"name": "step", "schema": prompt.answer_schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    messages = [*system, *messages_json(prompt.messages)]
    return prepare_json(endpoint, messages, [tool_json(tool) for tool in prompt.tools], fields)


def prepare_json(
    endpoint: Endpoint, messages: Sequence[Json], tools: Sequence[Json] | None, fields: Json | None
) -> tuple[httpx.Request, ChatReader]:
    body = build_body(endpoint, messages, tools, fields)
    request = sending.http_request(endpoint, _PATH, body)
    return request, ChatReader(
        tools or (),
        maker=maker_of(endpoint),
        seed=zlib.crc32(request.content),
        follows_results=bool(messages) and messages[-1].get("role") == "tool",
        find_refused_field=functools.partial(_refused_field, body),
    )


def tool_json(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def messages_json(messages: Iterable[PromptMessage]) -> Iterator[Json]:
    ids = sending.CallIds()
    for role, parts in messages:
        if role == "tool":
            for result in results_in(parts):
                yield {"role": role, "tool_call_id": ids.sent_as[result.call_id], "content": result.content}
            continue
        message = {**sending.echo_of(parts), "role": role, "content": _content(parts)}
        if made := calls_in(parts):
            message["tool_calls"] = calls_json(parts)
            for ours, call in zip(made, message["tool_calls"], strict=True):
                call["id"] = ids.choose(ours, parts)
                call["function"]["name"] = sending.acceptable_name(ours.name)
        yield message


def _content(parts: Sequence[Part]) -> Any:
    """Plain text wherever that will do, since some servers take nothing else."""
    if blobs_in(parts):
        return [_block(part) for part in parts if isinstance(part, TextPart | BlobPart)]
    text = "\n\n".join(part.text for part in parts if isinstance(part, TextPart))
    return text if text.strip() else None


def _block(part: TextPart | BlobPart) -> Json:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    if part.is_picture:
        return {"type": "image_url", "image_url": {"url": part.url}}
    return {"type": "file", "file": {"filename": part.name, "file_data": part.url}}


def calls_json(parts: Sequence[Part]) -> list[dict[str, Any]]:
    """Each call, with the id and the signatures that its provider gave it, if those are among the parts."""
    opaque = {part.call_id: part.data for part in parts if isinstance(part, OpaquePart)}
    return [
        {"type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        | dict(opaque.get(call.id, {}))
        for call in calls_in(parts)
    ]


def build_body(
    endpoint: Endpoint, messages: Sequence[Json], tools: Sequence[Json] | None, fields: Json | None = None
) -> dict[str, Any]:
    refused = endpoint.refused_fields
    if not refused.isdisjoint(MESSAGE_FIELDS + CALL_FIELDS):
        messages = [_without(refused, message) for message in messages]
    body: dict[str, Any] = {"model": endpoint.model, "messages": list(messages), "stream": True}
    if tools:
        body["tools"] = list(tools)
    optional = {
        "stream_options": {"include_usage": True},
        "temperature": endpoint.temperature,
        _cap_field(endpoint): endpoint.max_output_tokens,
        "reasoning_effort": "none"
        if tools and DEFAULT_REASONING in refused
        else endpoint.reasoning_effort or None,
        **(fields or {}),
    }
    return body | dict(sending.unless_refused(optional, refused))


def _refused_field(body: Json, clues: str) -> str | None:
    """The first of the optional fields in the request that the error names."""
    sent = _optional_fields(body)
    if DEFAULT_REASONING in sent and "reasoning_effort" in clues and "none" in clues:
        return DEFAULT_REASONING
    clues = clues.replace("include_usage", "stream_options")
    name = sending.named_field(clues, {name: rf"\b{name}\b" for name in sent})
    return None if name in CAP_FIELDS and _VALUE_IS_TOO_HIGH.search(clues) else name


def _optional_fields(body: Json) -> set[str]:
    """The fields of this request that the next one could leave out."""
    sent = set(body) - {"model", "messages", "stream", "tools"}
    if "tools" in body and body.get("reasoning_effort") != "none":
        sent.add(DEFAULT_REASONING)
    for message in body["messages"]:
        sent.update(name for name in MESSAGE_FIELDS if name in message)
        sent.update(name for call in message.get("tool_calls") or () for name in CALL_FIELDS if name in call)
    return sent


def _without(refused: frozenset[str], message: Json) -> Json:
    kept = {name: value for name, value in message.items() if name not in refused}
    if kept.get("tool_calls"):
        kept["tool_calls"] = [_without(refused, call) for call in kept["tool_calls"]]
    return kept


def _cap_field(endpoint: Endpoint) -> str:
    """OpenAI's newer models refuse the old name, and several other providers the new one."""
    url = sending.url_of(endpoint.api_base, _PATH)
    first, second = (
        CAP_FIELDS[::-1] if url.host.endswith("api.openai.com") or sending.is_azure(url) else CAP_FIELDS
    )
    return second if first in endpoint.refused_fields else first
