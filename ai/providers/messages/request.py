"""Writes a Messages request, with marks for the provider's cache."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import httpx

from ai.core.parts import BlobPart, Part, TextPart, calls_in, results_in, text_of
from ai.providers import sending
from ai.providers.interface import SEALED, Endpoint, Json, Prompt, maker_of
from ai.providers.json_text import parse_exactly
from ai.providers.messages.reader import MessagesReader

# The protocol needs a cap. This is no real field: in `refused_fields`, it lowers the default for old models.
USUAL_CAP = "usual_max_tokens"
_CAPS = {False: 16_384, True: 4096}
_WORDS = {
    SEALED: r"signature|thinking.? block|redacted_thinking|expected .thinking",
    USUAL_CAP: r"max_tokens",
    "temperature": r"temperature",
    "thinking": r"thinking",
    "output_config": r"output_config|effort|output.format",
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
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in prompt.tools
        ]
    if prompt.system:
        body["system"] = [{"type": "text", "text": prompt.system}]
    body["messages"] = _messages(prompt, with_sealed=SEALED not in refused)
    if "cache_control" not in refused:
        _mark_for_cache(body)
    optional = sending.unless_refused(_optional(endpoint, prompt), refused)
    sent = {
        *optional,
        SEALED,
        "cache_control",
        *([] if endpoint.max_output_tokens else [USUAL_CAP]),
    } - refused
    find_refused = partial(sending.named_field, words={name: _WORDS[name] for name in sent})
    request = sending.http_request(endpoint, "/messages", body | dict(optional))
    return request, MessagesReader(prompt.tools, maker_of(endpoint), find_refused)


def _optional(endpoint: Endpoint, prompt: Prompt) -> Json:
    effort = {"minimal": "low"}.get(endpoint.reasoning_effort, endpoint.reasoning_effort)
    thinks = effort not in ("", "none")
    output: dict[str, Any] = {"effort": effort} if thinks else {}
    if prompt.answer_schema:
        output["format"] = {"type": "json_schema", "schema": prompt.answer_schema}
    thinking = {"type": "adaptive", "display": "summarized"} if thinks else {"type": "disabled"}
    return {
        "temperature": endpoint.temperature,
        "thinking": thinking if effort else None,
        "output_config": output or None,
        "tool_choice": {"type": "none"} if prompt.tools and not prompt.may_call else None,
    }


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
    texts = [{"type": "text", "text": text}] if (text := text_of(parts)).strip() else []
    waiting: dict[str, list[Any]] = {"text": texts, "tool_use": calls}
    for block in sending.echo_of(parts).get("blocks", ()) if with_sealed else ():
        if block["type"] not in waiting:
            yield dict(block)
        elif waiting[block["type"]]:
            yield waiting[block["type"]].pop(0)
    yield from texts + calls


def _mark_for_cache(body: dict[str, Any]) -> None:
    """Four marks are allowed. The end of the last request gets one, since a round may add many blocks."""
    asked = [message["content"] for message in body["messages"] if message["role"] == "user"]
    for blocks in filter(None, [body.get("tools"), body.get("system"), *asked[-2:]]):
        blocks[-1] = {**blocks[-1], "cache_control": {"type": "ephemeral"}}
