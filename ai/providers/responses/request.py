"""Writes a Responses request. The provider is asked to store nothing, so each has the whole thread."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import httpx

from ai.core.parts import BlobPart, Part, TextPart, calls_in, results_in, text_of
from ai.providers import sending
from ai.providers.interface import SEALED, Endpoint, Json, Prompt, maker_of
from ai.providers.responses.reader import ResponsesReader

# This is no real field. Some accounts may have a model reason, but not read a summary of that.
SUMMARY = "reasoning_summary"
_WORDS = {
    SEALED: r"invalid_encrypted|encrypted content.{0,80}(verif|decrypt|pars)|\brs_\w|duplicate item"
    r"|\bitem (with id )?.?(rs|fc|msg)_",
    SUMMARY: r"reasoning.summar",
    "reasoning": r"\breasoning\b(?!.summar)",
    "include": r"(?<!must )(?<!not )(?<!to )\binclude\b|encrypted content is not supported",
    "text": r"text\.format|response_format",
    "max_output_tokens": r"unsupported parameter\W+max_output_tokens",
    "temperature": r"temperature",
    "tool_choice": r"tool_choice",
    "prompt_cache_key": r"prompt_cache_key",
}


def prepare(endpoint: Endpoint, prompt: Prompt) -> tuple[httpx.Request, ResponsesReader]:
    refused = endpoint.refused_fields
    body: dict[str, Any] = {"model": endpoint.model, "stream": True, "store": False}
    if prompt.tools:
        # Strict is the default here, and would make every optional argument required.
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,
            }
            for tool in prompt.tools
        ]
    if prompt.system:
        body["instructions"] = prompt.system
    body["input"] = list(_items(prompt, with_sealed=SEALED not in refused))
    optional = sending.unless_refused(_optional(endpoint, prompt), refused)
    sent = {*optional, SEALED, *([SUMMARY] if "reasoning" in optional else [])} - refused
    find_refused = partial(sending.named_field, words={name: _WORDS[name] for name in sent})
    request = sending.http_request(endpoint, "/responses", body | dict(optional))
    return request, ResponsesReader(prompt.tools, maker_of(endpoint), find_refused)


def _optional(endpoint: Endpoint, prompt: Prompt) -> Json:
    effort, schema = endpoint.reasoning_effort, prompt.answer_schema
    summary = {} if effort == "none" or SUMMARY in endpoint.refused_fields else {"summary": "auto"}
    return {
        "include": ["reasoning.encrypted_content"],
        "reasoning": {"effort": effort, **summary} if effort else None,
        "temperature": endpoint.temperature,
        "max_output_tokens": endpoint.max_output_tokens,
        "tool_choice": "none" if prompt.tools and not prompt.may_call else None,
        "text": schema
        and {"format": {"type": "json_schema", "name": "step", "schema": schema, "strict": False}},
        "prompt_cache_key": prompt.cache_key or None,
    }


def _items(prompt: Prompt, *, with_sealed: bool) -> Iterator[Json]:
    ids = sending.CallIds(".{1,64}")
    for role, parts in prompt.messages:
        if role == "assistant":
            yield from _own_items(parts, ids, with_sealed)
        elif role == "user":
            content = [_content(part) for part in parts if isinstance(part, TextPart | BlobPart)]
            yield {"type": "message", "role": role, "content": content}
        for result in results_in(parts):
            yield {
                "type": "function_call_output",
                "call_id": ids.sent_as[result.call_id],
                "output": result.content,
            }


def _content(part: TextPart | BlobPart) -> Json:
    if isinstance(part, TextPart):
        return {"type": "input_text", "text": part.text}
    if part.is_picture:
        return {"type": "input_image", "image_url": part.url, "detail": "auto"}
    return {"type": "input_file", "filename": part.name, "file_data": part.url}


def _own_items(parts: Sequence[Part], ids: sending.CallIds, with_sealed: bool) -> Iterator[Json]:
    """Reasoning goes back only together with the item that followed it, which the provider checks."""
    calls = [
        {
            "type": "function_call",
            "call_id": ids.choose(call, parts),
            "name": sending.acceptable_name(call.name),
            "arguments": call.arguments,
        }
        for call in calls_in(parts)
    ]
    places = sending.echo_of(parts).get("items", ()) if with_sealed else ()
    texts = sending.split_as_written(text_of(parts), [each for each in places if each["type"] == "message"])
    waiting: dict[str, list[Any]] = {"message": [_said(text) for text in texts], "function_call": calls}
    items: list[Json] = []
    reasoning: list[Json] = []
    for place in places:
        if place["type"] == "reasoning":
            reasoning.append(place)
            continue
        if waiting[place["type"]]:
            marks = {name: place[name] for name in ("id", "phase") if name in place}
            items += [*reasoning, waiting[place["type"]].pop(0) | marks]
        reasoning = []
    yield from filter(_is_needed, items + waiting["message"] + calls)


def _said(text: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content}


def _is_needed(item: Json) -> bool:
    """A blank message goes back only with its id, for the sake of the reasoning before it."""
    return item["type"] != "message" or "id" in item or bool(item["content"][0]["text"].strip())
