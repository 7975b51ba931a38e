"""Tries a provider as a turn would: a streamed request with a tool, then that tool's result."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from itertools import chain
from urllib.parse import urlsplit

from asgiref.sync import async_to_sync
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from ai.core.hosts import is_loopback
from ai.core.parts import calls_in
from ai.diagnosis import ollama, tool_calling
from ai.diagnosis.findings import Finding, failed, ok, warning
from ai.diagnosis.probe import Probe, TimedReply
from ai.models import Provider
from ai.providers.interface import Endpoint, ProviderError

_MOST_MODELS = 10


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
    endpoint = replace(provider.endpoint(provider.model), name="")  # Its name heads the findings.
    findings = async_to_sync(_try_models)(provider, endpoint)
    if key and _travels_in_the_clear(provider.api_base):
        findings.append(
            warning(_("The key and all messages travel unencrypted."), _("Use an https address."))
        )
    return findings


def _travels_in_the_clear(address: str) -> bool:
    parts = urlsplit(address)
    return parts.scheme == "http" and not is_loopback(parts.hostname or "")


async def _try_models(provider: Provider, endpoint: Endpoint) -> list[Finding]:
    try:
        findings = [finding async for finding in _try_first(provider, Probe(endpoint))]
    except ProviderError as error:
        return [_failure(error, endpoint)]
    others = [replace(endpoint, model=model) for model in provider.model_names[1:_MOST_MODELS]]
    return list(chain(findings, *await asyncio.gather(*(_try_other(provider, each) for each in others))))


async def _try_first(provider: Provider, probe: Probe) -> AsyncIterator[Finding]:
    """Raises when the model cannot be had at all."""
    if provider.tool_access == Provider.ToolAccess.NONE:
        await probe.greet()
        about_tools = [ok(_("Tools are switched off for this provider, and were not tried."))]
    else:
        about_tools = await tool_calling.judge(probe, provider)
    first, last = probe.replies[0], probe.replies[-1]
    answered = _("%(model)s answers; it began after %(seconds).1f s.")
    yield ok(answered % {"model": provider.model, "seconds": first.seconds})
    for finding in about_tools:
        yield finding
    if not calls_in(last.reply.parts):
        yield _about_streaming(last)
    yield _about_usage(last)
    for finding in await ollama.about_context(provider, probe.endpoint):
        yield finding
    if refused := ", ".join(sorted(probe.endpoint.refused_fields)):
        yield ok(_("It refuses optional fields, which turns will leave out: %s.") % refused)


async def _try_other(provider: Provider, endpoint: Endpoint) -> list[Finding]:
    try:
        await Probe(endpoint).greet()
    except ProviderError as error:
        return [failed(f"{endpoint.model}: {error}")]
    return [ok(_("%s answers too.") % endpoint.model), *await ollama.about_context(provider, endpoint)]


def _failure(error: ProviderError, endpoint: Endpoint) -> Finding:
    if error.kind == "auth" and not endpoint.api_key:
        return failed(str(error), _("No key is stored: enter one."))
    if error.kind in ("bad_request", "bad_response") and not urlsplit(endpoint.api_base).path.strip("/"):
        return failed(str(error), _("Most addresses end in /v1."))
    if error.kind in ("bad_request", "bad_response") and endpoint.protocol != Provider.Protocol.CHAT:
        return failed(str(error), _("If the server lacks this protocol, choose Chat Completions."))
    return failed(str(error))


def _about_streaming(reply: TimedReply) -> Finding:
    if reply.pieces > 1:
        return ok(_("Streaming works: the answer came in %d pieces.") % reply.pieces)
    if reply.pieces == 1:
        return warning(_("The answer came in one piece. If long ones do too, the provider does not stream."))
    return warning(_("The answer was empty."), _("If the model thinks first, raise its longest answer."))


def _about_usage(last: TimedReply) -> Finding:
    if last.reply.usage:
        return ok(_("It reports the tokens that it uses."))
    return warning(_("It does not report the tokens that it uses, so allowances count an estimate."))
