"""The events in which OpenAI's Responses streams an answer."""

import uuid
from collections.abc import Mapping
from typing import Any

from ai.testing.seals import Seals
from ai.testing.stream import Block, BlockStream, Events

_DELTAS = {
    "reasoning": ("response.reasoning_summary_text.delta", {"summary_index": 0}),
    "text": ("response.output_text.delta", {"content_index": 0}),
    "call": ("response.function_call_arguments.delta", {}),
}
_ID_PREFIXES = {"reasoning": "rs", "text": "msg", "call": "fc"}
_CUTS = {"length": "max_output_tokens", "content_filter": "content_filter"}


class ResponsesStream(BlockStream):
    def __init__(self, seals: Seals) -> None:
        super().__init__(seals)
        self._mark = uuid.uuid4().hex

    def begin(self) -> Events:
        yield {"type": "response.created", "response": self._response("in_progress")}

    def open(self, block: Block) -> Events:
        yield {"type": "response.output_item.added", "output_index": block.index, "item": self._item(block)}
        if block.kind == "reasoning":
            part = {"summary_index": 0, "part": {"type": "summary_text", "text": ""}}
            yield {"type": "response.reasoning_summary_part.added", **self._place(block), **part}
        elif block.kind == "text":
            part = {"content_index": 0, "part": {"type": "output_text", "text": "", "annotations": []}}
            yield {"type": "response.content_part.added", **self._place(block), **part}

    def extend(self, block: Block, piece: str) -> Events:
        kind, part = _DELTAS[block.kind]
        yield {"type": kind, **self._place(block), **part, "delta": piece}

    def close(self, block: Block) -> Events:
        yield {"type": "response.output_item.done", "output_index": block.index, "item": self._item(block)}

    def end(self) -> Events:
        cut = _CUTS.get(self.finish or "")
        response = self._response("incomplete" if cut else "completed") | {
            "output": [self._item(block) for block in self.blocks],
            "incomplete_details": {"reason": cut} if cut else None,
            "usage": self._counts() if self.usage else None,
        }
        yield {"type": f"response.{response['status']}", "response": response}

    def fail(self, error: Mapping[str, str]) -> Events:
        yield {"type": "response.failed", "response": self._response("failed") | {"error": error}}

    def _response(self, status: str) -> dict[str, Any]:
        return {"id": f"resp_{self._mark}", "object": "response", "status": status, "output": []}

    def _id(self, block: Block) -> str:
        return f"{_ID_PREFIXES[block.kind]}_{self._mark}{block.index}"

    def _place(self, block: Block) -> dict[str, Any]:
        return {"output_index": block.index, "item_id": self._id(block)}

    def _item(self, block: Block) -> dict[str, Any]:
        item: dict[str, Any] = {"id": self._id(block)}
        if block.kind == "call":
            call = {"call_id": f"call_{block.call_id}", "name": block.name, "arguments": block.text}
            return item | {"type": "function_call", **call}
        if block.kind == "text":
            content = [{"type": "output_text", "text": block.text, "annotations": []}] if block.text else []
            return item | {"type": "message", "role": "assistant", "content": content}
        summary = [{"type": "summary_text", "text": block.text}] if block.text else []
        return item | {
            "type": "reasoning",
            "summary": summary,
            "encrypted_content": self.seals.make(block.text),
        }

    def _counts(self) -> dict[str, Any]:
        read, written = self.usage["prompt_tokens"], self.usage["completion_tokens"]
        counts = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        if "prompt_tokens_details" in self.usage:
            counts["input_tokens_details"] = {"cached_tokens": self.cached_tokens}
            counts["output_tokens_details"] = {"reasoning_tokens": self.reasoning_tokens}
        return counts
