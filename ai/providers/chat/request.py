"""Writes a Chat Completions request. Unknown fields are fatal at several providers, so it sends few."""

import base64
import functools
import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import httpx

from ai.core.parts import OpaquePart, Part, calls_in, results_in, text_of
from ai.core.text import to_json_bytes
from ai.providers.chat.echo import CALL_FIELDS, MESSAGE_FIELDS
from ai.providers.chat.reader import ChatReader
from ai.providers.interface import Endpoint, Json, Prompt, PromptMessage, ProviderError, ToolSpec, maker_of

CAP_FIELDS = ("max_tokens", "max_completion_tokens")
# This is no real field. When it is in `refused_fields`, requests with tools send `reasoning_effort: "none"`.
DEFAULT_REASONING = "default_reasoning_effort"

_AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")
_HEADERS = {
    "Content-Type": "application/json",
    "Accept": "text/event-stream, application/json",
    "Accept-Encoding": "identity",  # A compressor would hold pieces back.
    "User-Agent": "fluksio-assistant",
}
_FIELD_IS_WANTED = re.compile(r"missing|must be passed|is required")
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
    request = _build_request(endpoint, body)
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
    used_ids: set[str] = set()
    sent_as: dict[str, str] = {}  # The id under which each of our calls was sent.
    for role, parts in messages:
        if role == "tool":
            for result in results_in(parts):
                yield {"role": role, "tool_call_id": sent_as[result.call_id], "content": result.content}
            continue
        calls = calls_json(parts)
        for ours, call in zip(calls_in(parts), calls, strict=True):
            _make_acceptable(call, ours.id, used_ids)
            sent_as[ours.id] = call["id"]
        text = text_of(parts)
        message = {**echo_json(parts), "role": role, "content": text if text.strip() else None}
        yield message | {"tool_calls": calls} if calls else message


def calls_json(parts: Sequence[Part]) -> list[dict[str, Any]]:
    """Each call, with the id and the signatures that its provider gave it, if those are among the parts."""
    opaque = {part.call_id: part.data for part in parts if isinstance(part, OpaquePart)}
    return [
        {"type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        | dict(opaque.get(call.id, {}))
        for call in calls_in(parts)
    ]


def echo_json(parts: Sequence[Part]) -> Json:
    """The fields that the provider wants back with the whole message."""
    return next((part.data for part in parts if isinstance(part, OpaquePart) and not part.call_id), {})


def _make_acceptable(call: dict[str, Any], our_id: str, used_ids: set[str]) -> None:
    """Providers refuse odd names and repeated ids in the history, even those that their own model wrote."""
    call["function"]["name"] = re.sub(r"[^A-Za-z0-9_-]", "_", call["function"]["name"][:64]) or "unknown"
    if "id" not in call or call["id"] in used_ids:
        # Nine letters and digits are the one form of id that all providers accept.
        call["id"] = hashlib.sha256(our_id.encode()).hexdigest()[:9]
    used_ids.add(call["id"])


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
        "reasoning_effort": "none" if tools and DEFAULT_REASONING in refused else None,
        **(fields or {}),
    }
    return body | {
        name: value for name, value in optional.items() if value is not None and name not in refused
    }


def _refused_field(body: Json, clues: str) -> str | None:
    """The first of the optional fields in the request that the error names."""
    sent = _optional_fields(body)
    if DEFAULT_REASONING in sent and "reasoning_effort" in clues and "none" in clues:
        return DEFAULT_REASONING
    clues = clues.replace("include_usage", "stream_options")
    named = [(match.start(), name) for name in sent if (match := re.search(rf"\b{name}\b", clues))]
    if not named or _FIELD_IS_WANTED.search(clues):
        return None
    _, name = min(named)
    return None if name in CAP_FIELDS and _VALUE_IS_TOO_HIGH.search(clues) else name


def _optional_fields(body: Json) -> set[str]:
    """The fields of this request that the next one could leave out."""
    sent = set(body) - {"model", "messages", "stream", "tools"}
    if "tools" in body and "reasoning_effort" not in body:
        sent.add(DEFAULT_REASONING)
    for message in body["messages"]:
        sent.update(name for name in MESSAGE_FIELDS if name in message)
        sent.update(name for call in message.get("tool_calls") or () for name in CALL_FIELDS if name in call)
    return sent


def _build_request(endpoint: Endpoint, body: Json) -> httpx.Request:
    url = _completions_url(endpoint.api_base)
    headers = _HEADERS | _credentials(url, endpoint.api_key.strip())
    if url.userinfo:  # httpx logs the address.
        url = url.copy_with(userinfo=b"")
    return httpx.Request("POST", url, headers=headers, content=to_json_bytes(body))


def _without(refused: frozenset[str], message: Json) -> Json:
    kept = {name: value for name, value in message.items() if name not in refused}
    if kept.get("tool_calls"):
        kept["tool_calls"] = [_without(refused, call) for call in kept["tool_calls"]]
    return kept


def _cap_field(endpoint: Endpoint) -> str:
    """OpenAI's newer models refuse the old name, and several other providers the new one."""
    url = _completions_url(endpoint.api_base)
    first, second = CAP_FIELDS[::-1] if url.host.endswith("api.openai.com") or _is_azure(url) else CAP_FIELDS
    return second if first in endpoint.refused_fields else first


@functools.lru_cache(maxsize=64)
def _completions_url(api_base: str) -> httpx.URL:
    try:
        url = httpx.URL(api_base.strip())
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16:
            path, mark, query = url.raw_path.partition(b"?")
            path = path.rstrip(b"/").removesuffix(b"/chat/completions") + b"/chat/completions"
            return url.copy_with(raw_path=path + mark + query, fragment=None)
    except (httpx.InvalidURL, ValueError):
        pass
    raise ProviderError(
        "The provider has an address that is not valid. Give one like https://api.openai.com/v1.",
        kind="bad_request",
    )


def _is_azure(url: httpx.URL) -> bool:
    return url.host.endswith(_AZURE_HOSTS) or b"api-version=" in url.query


def _credentials(url: httpx.URL, key: str) -> dict[str, str]:
    if not (key.isascii() and key.isprintable()):
        raise ProviderError(
            "The provider has a key with a line break or another character that no key holds. "
            "An administrator must enter it again.",
            kind="auth",
        )
    if key:
        return {"Authorization": f"Bearer {key}"} | ({"api-key": key} if _is_azure(url) else {})
    if url.userinfo:
        return {
            "Authorization": "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        }
    return {}
