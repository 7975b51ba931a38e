"""Tries a provider as a turn would: a streamed request with a tool, then that tool's result."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from asgiref.sync import async_to_sync
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from ai import client
from ai.client import Endpoint, ProviderError
from ai.diagnosis.findings import Finding, failed, ok, warning
from ai.models import Provider

SECONDS_A_REQUEST = 60.0
_MOST_MODELS = 10
_TOOL_NAME = "get_time"
_TOOL = {
    "type": "function",
    "function": {
        "name": _TOOL_NAME,
        "description": "Gives the time of day in a city.",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}
_QUESTION = {"role": "user", "content": f"Use {_TOOL_NAME} for Vienna, and tell me the time in a sentence."}
_GREETING = {"role": "user", "content": "Say hello in one short sentence."}


@dataclass(frozen=True)
class _Reply:
    message: dict[str, Any]
    pieces: int
    seconds: float  # Until the first piece, or the end where there was none.


def unreadable_key() -> Finding:
    return failed(
        _("The stored key can no longer be decrypted, since SECRET_KEY or AI_ENCRYPTION_KEYS has changed."),
        _(
            "Enter the key again. Or put the old secret in SECRET_KEY_FALLBACKS or AI_ENCRYPTION_KEYS, "
            "and run manage.py ai_rotate_key."
        ),
    )


@sensitive_variables()
def try_provider(provider: Provider) -> list[Finding]:
    if (key := provider.api_key) is None:
        return [unreadable_key()]
    endpoint = Endpoint(
        api_base=provider.api_base,
        model=provider.model,
        api_key=key,
        max_output_tokens=provider.max_output_tokens,
        temperature=provider.temperature,
    )
    with_tools = provider.tool_access != Provider.ToolAccess.NONE
    findings = async_to_sync(_try_models)(endpoint, with_tools, provider.model_names[1:_MOST_MODELS])
    if key and _travels_in_the_clear(provider.api_base):
        findings.append(
            warning(_("The key and all messages travel unencrypted."), _("Use an https address."))
        )
    return findings


def _travels_in_the_clear(address: str) -> bool:
    parts = urlsplit(address)
    try:
        is_loopback = ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_loopback = parts.hostname == "localhost"
    return parts.scheme == "http" and not is_loopback


async def _try_models(endpoint: Endpoint, with_tools: bool, more_models: list[str]) -> list[Finding]:
    trial = _Trial(endpoint)
    try:
        findings = [finding async for finding in trial.run(with_tools)]
    except ProviderError as error:
        return [_failure(error, endpoint)]
    others = [_try_other(replace(endpoint, model=model)) for model in more_models]
    return [*findings, *await asyncio.gather(*others)]


async def _try_other(endpoint: Endpoint) -> Finding:
    try:
        await _Trial(endpoint).ask([_GREETING], [])
    except ProviderError as error:
        return failed(f"{endpoint.model}: {error}")
    return ok(_("%s answers too.") % endpoint.model)


def _failure(error: ProviderError, endpoint: Endpoint) -> Finding:
    if error.kind == "auth" and not endpoint.api_key:
        return failed(str(error), _("No key is stored: enter one."))
    if error.kind in ("bad_request", "bad_response") and not urlsplit(endpoint.api_base).path.strip("/"):
        return failed(str(error), _("Most addresses end in /v1."))
    return failed(str(error))


class _Trial:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    async def run(self, with_tools: bool) -> AsyncIterator[Finding]:
        """Raises when the model cannot be had at all."""
        if with_tools:
            first, last, about_tools = await self._use_the_tool()
        else:
            first = last = await self.ask([_GREETING], [])
            about_tools = ok(_("Tools are switched off for this provider, and were not tried."))
        answered = _("%(model)s answers; it began after %(seconds).1f s.")
        yield ok(answered % {"model": self._endpoint.model, "seconds": first.seconds})
        yield about_tools
        if not last.message.get("tool_calls"):
            yield _about_streaming(last)
        yield _about_usage(last)
        if refused := ", ".join(sorted(self._endpoint.refused_fields)):
            yield ok(_("It refuses optional fields, which turns will leave out: %s.") % refused)

    async def _use_the_tool(self) -> tuple[_Reply, _Reply, Finding]:
        other_model = _("Choose a model that calls tools, or set Tools to “No tools” under Tuning.")
        try:
            first = await self.ask([_QUESTION], [_TOOL])
        except ProviderError as error:
            if error.kind not in ("bad_request", "bad_response", "bad_arguments"):
                raise
            plain = await self.ask([_GREETING], [])  # Tells a wrong model from one that takes no tools.
            return plain, plain, failed(_("A request with a tool fails. %s") % error, other_model)
        if not any(call["function"]["name"] == _TOOL_NAME for call in first.message.get("tool_calls") or ()):
            seen = _("The model was asked to call a tool and did not, so it may not see the site's data.")
            return first, first, warning(seen, other_model)
        try:
            last = await self.ask([_QUESTION, *_with_results(first.message)], [_TOOL])
        except ProviderError as error:
            return first, first, failed(_("The model calls tools, but sending the result fails. %s") % error)
        return first, last, ok(_("The model called the test tool, and took its result."))

    async def ask(self, messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> _Reply:
        while True:
            try:
                async with asyncio.timeout(SECONDS_A_REQUEST):
                    return await self._stream(messages, tools)
            except TimeoutError:
                late = _("The provider did not finish a short answer in %d s. If it is loading, try again.")
                raise ProviderError(late % SECONDS_A_REQUEST, kind="timeout") from None
            except ProviderError as error:
                refused = self._endpoint.refused_fields
                if error.field is None or error.field in refused:
                    raise
                self._endpoint = replace(self._endpoint, refused_fields=refused | {error.field})

    async def _stream(self, messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> _Reply:
        began = time.monotonic()
        arrivals: list[float] = []
        message: dict[str, Any] = {}
        async for piece in client.stream_completion(messages=messages, tools=tools, endpoint=self._endpoint):
            arrivals.append(time.monotonic() - began)
            if isinstance(piece, dict):
                message = piece
        return _Reply(message, pieces=len(arrivals) - 1, seconds=arrivals[0])


def _with_results(message: dict[str, Any]) -> list[dict[str, Any]]:
    calls = message["tool_calls"]
    asked = {
        "role": "assistant",
        "content": message["content"],
        "tool_calls": calls,
        **message.get("echo", {}),
    }
    result = json.dumps({"time": "14:05"})
    return [asked, *({"role": "tool", "tool_call_id": call["id"], "content": result} for call in calls)]


def _about_streaming(reply: _Reply) -> Finding:
    if reply.pieces > 1:
        return ok(_("Streaming works: the answer came in %d pieces.") % reply.pieces)
    if reply.pieces == 1:
        return warning(_("The answer came in one piece. If long ones do too, the provider does not stream."))
    return warning(_("The answer was empty."), _("If the model thinks first, raise its longest answer."))


def _about_usage(reply: _Reply) -> Finding:
    if reply.message.get("usage"):
        return ok(_("It reports the tokens that it uses."))
    return warning(_("It does not report the tokens that it uses, so allowances count an estimate."))
