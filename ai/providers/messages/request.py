"""Writes a Messages request, with marks for the provider's cache."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import httpx

from ai.core.parts import BlobPart, Part, TextPart, calls_in, results_in, text_of
from ai.core.text import to_json
from ai.providers import sending
from ai.providers.interface import SEALED, Endpoint, Json, Prompt, ToolSpec, maker_of
from ai.providers.json_text import parse_exactly
from ai.providers.messages.reader import MessagesReader

# The protocol needs a cap. This is no real field: in `refused_fields`, it lowers the default for old models.
USUAL_CAP = "usual_max_tokens"
_CAPS = {False: 16_384, True: 4096}
# Nor is this one. Models that refuse it think within a budget of tokens.
ADAPTIVE = "adaptive_thinking"
_SMALLEST_BUDGET = 1024
_BUDGETS = {"low": _SMALLEST_BUDGET, "medium": 4096, "high": 8192, "xhigh": 16_384, "max": 32_768}
_ARGUMENT_NAME = re.compile("[A-Za-z0-9_.-]{1,64}")
_WORDS = {
    SEALED: r"signature|thinking.? block|redacted_thinking|expected .thinking|content\.\d+\.thinking",
    USUAL_CAP: r"max_tokens",
    ADAPTIVE: r"(thinking.{0,60})?adaptive",
    "temperature": r"temperature",
    "thinking": r"thinking",
    "effort": r"effort|output_config(?!.format)",
    "format": r"output.format|output_config(?!.effort)",
    "tool_choice": r"tool_choice",
    "cache_control": r"cache_control",
}


def prepare(endpoint: Endpoint, prompt: Prompt) -> tuple[httpx.Request, MessagesReader]:
    refused = endpoint.refused_fields
    body: dict[str, Any] = {
        "model": endpoint.model,
        "max_tokens": endpoint.max_output_tokens or _CAPS[USUAL_CAP in refused],
        "stream": True,
    }
    if prompt.tools:
        body["tools"] = [_tool(tool) for tool in prompt.tools]
    if prompt.system:
        body["system"] = [{"type": "text", "text": prompt.system}]
    body["messages"] = _messages(prompt, with_sealed=SEALED not in refused)
    if "cache_control" not in refused:
        _mark_for_cache(body)
    optional = sending.unless_refused(_optional(endpoint, prompt, body["max_tokens"]), refused)
    find_refused = partial(sending.named_field, words=_words_for(endpoint, optional))
    request = sending.http_request(endpoint, "/messages", body | _nested(optional))
    return request, MessagesReader(prompt.tools, maker_of(endpoint), find_refused)


def _tool(tool: ToolSpec) -> Json:
    """One argument with a name like `filter[id]` would fail the whole request, so it is told in words."""
    description, schema = tool.description, dict(tool.parameters)
    fields = schema.get("properties") or {}
    if odd := {name: field for name, field in fields.items() if not _ARGUMENT_NAME.fullmatch(name)}:
        description += f"\nIt also takes these arguments: {to_json(odd)}"
        schema["properties"] = {name: field for name, field in fields.items() if name not in odd}
        schema.pop("additionalProperties", None)
    return {"name": tool.name, "description": description, "input_schema": schema}


def _optional(endpoint: Endpoint, prompt: Prompt, cap: int) -> Json:
    effort = {"minimal": "low"}.get(endpoint.reasoning_effort, endpoint.reasoning_effort)
    return {
        "temperature": endpoint.temperature,
        "thinking": _thinking(effort, cap, endpoint.refused_fields),
        "effort": effort if effort in _BUDGETS else None,
        "format": {"type": "json_schema", "schema": prompt.answer_schema} if prompt.answer_schema else None,
        "tool_choice": {"type": "none"} if prompt.tools and not prompt.may_call else None,
    }


def _thinking(effort: str, cap: int, refused: frozenset[str]) -> Json | None:
    if effort not in _BUDGETS:
        return {"type": "disabled"} if effort else None
    if ADAPTIVE not in refused:
        return {"type": "adaptive", "display": "summarized"}
    budget = min(_BUDGETS[effort], cap // 2)
    # With a budget, a model goes on from calls only if its own thinking came before them.
    is_possible = budget >= _SMALLEST_BUDGET and SEALED not in refused
    return {"type": "enabled", "budget_tokens": budget} if is_possible else None


def _nested(optional: Json) -> dict[str, Any]:
    """These two share a field, but a model may refuse one and take the other."""
    fields = dict(optional)
    output = {name: fields.pop(name) for name in ("effort", "format") if name in fields}
    return fields | {"output_config": output} if output else fields


def _words_for(endpoint: Endpoint, optional: Json) -> dict[str, str]:
    """How an error would name each thing that the next request could do without."""
    sent = {*optional, SEALED, "cache_control"}
    if not endpoint.max_output_tokens:
        sent.add(USUAL_CAP)
    if optional.get("thinking", {}).get("type") == "adaptive":
        sent.add(ADAPTIVE)
    return {name: _WORDS[name] for name in sent - endpoint.refused_fields}


def _messages(prompt: Prompt, *, with_sealed: bool) -> list[dict[str, Any]]:
    ids = sending.CallIds("[A-Za-z0-9_-]+")
    messages: list[dict[str, Any]] = []
    for role, parts in prompt.messages:
        is_own = role == "assistant"
        blocks = list(_assistant_blocks(parts, ids, with_sealed) if is_own else _user_blocks(parts, ids))
        if role == "tool" and messages[-1]["role"] == "user":  # All of a round's results go in one message.
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role if is_own else "user", "content": blocks})
    return messages


def _user_blocks(parts: Sequence[Part], ids: sending.CallIds) -> Iterator[Json]:
    for result in results_in(parts):
        block = {"type": "tool_result", "tool_use_id": ids.sent_as[result.call_id], "content": result.content}
        yield {**block, "is_error": True} if result.failed else block
    for part in parts:
        if isinstance(part, TextPart) and part.text.strip():
            yield {"type": "text", "text": part.text}
        elif isinstance(part, BlobPart):
            source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
            yield {"type": "image" if part.is_picture else "document", "source": source}


def _assistant_blocks(parts: Sequence[Part], ids: sending.CallIds, with_sealed: bool) -> Iterator[Json]:
    """In the order in which the model wrote them, since its thinking may lie between its calls."""
    calls = [
        {
            "type": "tool_use",
            "id": ids.choose(call, parts),
            "name": sending.acceptable_name(call.name),
            "input": parse_exactly(call.arguments),
        }
        for call in calls_in(parts)
    ]
    places = sending.echo_of(parts).get("blocks", ()) if with_sealed else ()
    texts = sending.split_as_written(text_of(parts), [place for place in places if place["type"] == "text"])
    waiting: dict[str, list[Any]] = {
        "text": [{"type": "text", "text": text} for text in texts],
        "tool_use": calls,
    }
    blocks: list[Json] = []
    for place in places:
        if place["type"] not in waiting:
            blocks.append(place)
        elif waiting[place["type"]]:
            blocks.append(waiting[place["type"]].pop(0))
    blocks += waiting["text"] + calls
    yield from (block for block in blocks if block["type"] != "text" or block["text"].strip())


def _mark_for_cache(body: dict[str, Any]) -> None:
    """Four marks are allowed. The end of the last request gets one, since a round may add many blocks."""
    asked = [message["content"] for message in body["messages"] if message["role"] == "user"]
    for blocks in filter(None, [body.get("tools"), body.get("system"), *asked[-2:]]):
        blocks[-1] = {**blocks[-1], "cache_control": {"type": "ephemeral"}}
