"""Reads a request to Anthropic's Messages: what is wrong with it, and what it says."""

import json
import re

from ai.testing.content import Json, blocks_of, chat_call, text_in
from ai.testing.seals import Seals

MAX_CACHE_MARKS = 4


def fault(body: Json, seals: Seals) -> str | None:
    """What Anthropic would refuse in this request, or None."""
    messages, tools = body.get("messages") or [], body.get("tools", [])
    blocks = [block for message in messages for block in blocks_of(message.get("content"))]
    if not body.get("max_tokens"):
        return "no cap on the answer"
    if any("input_schema" not in tool for tool in tools):
        return "a tool without input_schema"
    if (
        sum("cache_control" in each for each in tools + blocks_of(body.get("system")) + blocks)
        > MAX_CACHE_MARKS
    ):
        return "more than four cache marks"
    if not messages or messages[-1]["role"] != "user":
        return "history that does not end with the user"
    ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
    if len(set(ids)) < len(ids) or not all(re.fullmatch("[A-Za-z0-9_-]+", id) for id in ids):
        return "call ids that are odd or repeated"
    return _order_fault(messages) or next(filter(None, (_block_fault(each, seals) for each in blocks)), None)


def _order_fault(messages: list[Json]) -> str | None:
    owed: list[str] = []
    for message in messages:
        blocks = blocks_of(message.get("content"))
        if message["role"] not in ("user", "assistant") or not blocks:
            return "an empty message, or a role other than user and assistant"
        results = _of_type("tool_result", blocks)
        if (
            sorted(result["tool_use_id"] for result in results) != sorted(owed)
            or blocks[: len(owed)] != results
        ):
            return "results that are not first in the message after their calls"
        owed = [call["id"] for call in _of_type("tool_use", blocks)]
    return None


def _block_fault(block: Json, seals: Seals) -> str | None:
    if block["type"] == "text" and not block["text"].strip():
        return "an empty text block"
    if block["type"] == "tool_use" and not isinstance(block["input"], dict):
        return "a call whose input is no object"
    if block["type"] == "thinking" and not seals.accepts(block.get("signature"), block["thinking"]):
        return "Invalid `signature` in `thinking` block"
    return None


def as_chat(body: Json) -> list[Json]:
    """The texts, calls and results. Files and thinking are left out."""
    messages = [{"role": "system", "content": text_in(body["system"])}] if body.get("system") else []
    for message in body["messages"]:
        blocks = blocks_of(message["content"])
        results = _of_type("tool_result", blocks)
        messages += [
            {"role": "tool", "tool_call_id": each["tool_use_id"], "content": text_in(each.get("content"))}
            for each in results
        ]
        if len(results) < len(blocks):
            messages.append(_said(message["role"], blocks))
    return messages


def _said(role: str, blocks: list[Json]) -> Json:
    calls = [
        chat_call(use["id"], use["name"], json.dumps(use["input"])) for use in _of_type("tool_use", blocks)
    ]
    return {"role": role, "content": text_in(blocks) or None, **({"tool_calls": calls} if calls else {})}


def _of_type(kind: str, blocks: list[Json]) -> list[Json]:
    return [block for block in blocks if block["type"] == kind]
