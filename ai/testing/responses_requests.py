"""Reads a request to OpenAI's Responses: what is wrong with it, and what it says."""

from itertools import pairwise

from ai.testing.content import Json, chat_call, text_in
from ai.testing.seals import Seals

MAX_CALL_ID = 64


def fault(body: Json, seals: Seals) -> str | None:
    """What an account that may store nothing would refuse in this request, or None."""
    items = _items(body)
    if body.get("store") is not False or body.get("previous_response_id"):
        return "a conversation that is left with the provider"
    if any("name" not in tool for tool in body.get("tools", ())):
        return "a tool in the shape of Chat Completions"
    if not items or any(item.get("role") == "tool" or "tool_calls" in item for item in items):
        return "no input, or a message in the shape of Chat Completions"
    return _call_fault(items) or _reasoning_fault(items, seals)


def _call_fault(items: list[Json]) -> str | None:
    owed: list[str] = []
    for item in items:
        if item.get("type") == "function_call":
            if not 0 < len(item["call_id"]) <= MAX_CALL_ID:
                return "a call id that is empty or has over 64 characters"
            owed.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            if item["call_id"] not in owed:
                return "an output that answers no call"
            owed.remove(item["call_id"])
    return "a call with no output" if owed else None


def _reasoning_fault(items: list[Json], seals: Seals) -> str | None:
    for item, following in pairwise([*items, {}]):
        if item.get("type") != "reasoning":
            continue
        if not (
            item.get("content") or seals.accepts(item.get("encrypted_content"), text_in(item["summary"]))
        ):
            return "The encrypted content could not be verified"
        if (
            following.get("type") not in ("reasoning", "function_call")
            and following.get("role") != "assistant"
        ):
            return f"Item '{item.get('id')}' was provided without its required following item"
    return None


def as_chat(body: Json) -> list[Json]:
    """The texts, calls and results. Files and reasoning are left out."""
    messages: list[Json] = []
    if body.get("instructions"):
        messages.append({"role": "system", "content": body["instructions"]})
    for item in _items(body):
        if item.get("type") == "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            call = chat_call(item["call_id"], item["name"], item["arguments"])
            messages[-1].setdefault("tool_calls", []).append(call)
        elif item.get("type") == "function_call_output":
            messages.append(
                {"role": "tool", "tool_call_id": item["call_id"], "content": text_in(item["output"])}
            )
        elif "role" in item:
            messages.append({"role": item["role"], "content": text_in(item["content"])})
    return messages


def _items(body: Json) -> list[Json]:
    given = body.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else given
