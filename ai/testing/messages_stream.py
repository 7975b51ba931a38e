"""The events in which Anthropic's Messages streams an answer."""

from collections.abc import Mapping
from typing import Any

from ai.testing.stream import Block, BlockStream, Events

_DELTAS = {
    "reasoning": ("thinking_delta", "thinking"),
    "text": ("text_delta", "text"),
    "call": ("input_json_delta", "partial_json"),
}
_STOP_REASONS = {"tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}


class MessagesStream(BlockStream):
    def begin(self) -> Events:
        message = {"id": "msg_scripted", "type": "message", "role": "assistant", "content": [], "usage": {}}
        yield {"type": "message_start", "message": message}

    def open(self, block: Block) -> Events:
        empty: dict[str, dict[str, Any]] = {
            "reasoning": {"type": "thinking", "thinking": "", "signature": ""},
            "text": {"type": "text", "text": ""},
            "call": {"type": "tool_use", "id": f"toolu_{block.call_id}", "name": block.name, "input": {}},
        }
        yield {"type": "content_block_start", "index": block.index, "content_block": empty[block.kind]}

    def extend(self, block: Block, piece: str) -> Events:
        kind, field = _DELTAS[block.kind]
        yield {"type": "content_block_delta", "index": block.index, "delta": {"type": kind, field: piece}}

    def close(self, block: Block) -> Events:
        if block.kind == "reasoning":
            delta = {"type": "signature_delta", "signature": self.seals.make(block.text)}
            yield {"type": "content_block_delta", "index": block.index, "delta": delta}
        yield {"type": "content_block_stop", "index": block.index}

    def end(self) -> Events:
        delta = {"stop_reason": _STOP_REASONS.get(self.finish or "", "end_turn")}
        yield {"type": "message_delta", "delta": delta, "usage": self._counts() if self.usage else {}}
        yield {"type": "message_stop"}

    def fail(self, error: Mapping[str, str]) -> Events:
        yield {"type": "error", "error": {"type": error["code"], "message": error["message"]}}

    def _counts(self) -> dict[str, Any]:
        """This protocol counts cached tokens apart from the input."""
        counts = {
            "input_tokens": self.usage["prompt_tokens"] - self.cached_tokens,
            "output_tokens": self.usage["completion_tokens"],
        }
        if "prompt_tokens_details" in self.usage:
            counts["cache_read_input_tokens"] = self.cached_tokens
            counts["output_tokens_details"] = {"thinking_tokens": self.reasoning_tokens}
        return counts
