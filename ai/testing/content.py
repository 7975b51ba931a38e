"""Reads a message's content, which in every protocol is either text or a list of blocks."""

from typing import Any

Json = dict[str, Any]


def blocks_of(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def text_in(content: Any) -> str:
    return "\n\n".join(block["text"] for block in blocks_of(content) if "text" in block)


def chat_call(id: str, name: str, arguments: str) -> Json:
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
