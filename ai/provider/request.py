"""Builds the request for one round. Unknown fields are fatal at several providers, so it sends few."""

import base64
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import httpx
import orjson

from ai.core.text import clean
from ai.provider.echo import CALL_FIELDS, MESSAGE_FIELDS
from ai.provider.errors import ProviderError
from ai.provider.jsontext import compact

Json = Mapping[str, Any]

CAP_FIELDS = ("max_tokens", "max_completion_tokens")
# Not a field but the lack of one: some models refuse tools unless `reasoning_effort` is "none".
DEFAULT_REASONING = "default_reasoning_effort"

_AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")
_HEADERS = {
    "Content-Type": "application/json",
    "Accept": "text/event-stream, application/json",
    "Accept-Encoding": "identity",  # A compressor would hold pieces back.
    "User-Agent": "fluksio-assistant",
}


@dataclass(frozen=True)
class Endpoint:
    """A model at a provider. `refused_fields` are optional fields that are left out of its requests."""

    api_base: str
    model: str
    api_key: str = field(default="", repr=False)
    name: str = ""
    max_output_tokens: int | None = None
    temperature: float | None = None
    refused_fields: frozenset[str] = frozenset()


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


def optional_fields(body: Json) -> set[str]:
    """What this request holds that a next one could do without."""
    sent = set(body) - {"model", "messages", "stream", "tools"}
    if "tools" in body and "reasoning_effort" not in body:
        sent.add(DEFAULT_REASONING)
    for message in body["messages"]:
        sent.update(name for name in MESSAGE_FIELDS if name in message)
        sent.update(name for call in message.get("tool_calls") or () for name in CALL_FIELDS if name in call)
    return sent


def build_request(endpoint: Endpoint, body: Json) -> httpx.Request:
    url = _completions_url(endpoint.api_base)
    headers = _HEADERS | _credentials(url, endpoint.api_key.strip())
    if url.userinfo:  # httpx logs the address.
        url = url.copy_with(userinfo=b"")
    return httpx.Request("POST", url, headers=headers, content=_encode(body))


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


def _encode(body: Json) -> bytes:
    try:
        return orjson.dumps(body)
    except TypeError:  # A lone surrogate, or an integer past 64 bits.
        return clean(compact(body)).encode()
