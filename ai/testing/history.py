"""Checks a request's messages against the rules of the strictest real providers."""

import json
from collections.abc import Mapping, Sequence
from typing import Any


def history_fault(messages: Sequence[Mapping[str, Any]]) -> str | None:
    """What a strict provider would refuse in these messages, or None."""
    unanswered: list[str] = []
    previous = None
    for position, message in enumerate(messages):
        role = message["role"]
        if role == "tool":
            if message.get("tool_call_id") not in unanswered:
                return "a tool result that answers no call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            return "a tool call with no result"
        if role == "system" and position:
            return "a system message that is not first"
        if role == "user" and previous in ("user", "tool"):
            return f"a user message straight after a {previous} message"
        if role == "assistant":
            if fault := _assistant_fault(message):
                return fault
            unanswered = [call["id"] for call in message.get("tool_calls") or []]
        previous = role
    if unanswered or previous not in ("user", "tool"):
        return "history that does not end with the user or with every tool result"
    return None


def _assistant_fault(message: Mapping[str, Any]) -> str | None:
    made = message.get("tool_calls")
    if made == [] or not (made or message.get("content")):
        return "an empty assistant message, or an empty list of calls"
    ids = [call.get("id") for call in made or []]
    if len(set(ids)) < len(ids) or not all(ids):
        return "call ids that are empty or repeated"
    for call in made or []:
        try:
            json.loads(call["function"]["arguments"])
        except (ValueError, TypeError):
            return "call arguments that are not JSON text"
    return None
