"""Finds out which way of calling tools works: the model's own, or constrained."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _

from ai.client import ProviderError
from ai.diagnosis.findings import Finding, Level, failed, ok, warning
from ai.diagnosis.probe import GREETING, Probe, Wire
from ai.models import Provider

_NAME = "get_time"
_PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_TOOL = {
    "type": "function",
    "function": {"name": _NAME, "description": "Gives the time of day in a city.", "parameters": _PARAMETERS},
}
_QUESTION = {"role": "user", "content": f"Use {_NAME} for Vienna, and tell me the time in a sentence."}
# Only the schema holds this word, so a model that merely follows its prompt cannot write it.
_FORCED_WORD = "marmalade"
# What a server answers to a kind of request that it lacks. llama.cpp's gives a 500.
_REFUSALS = ("bad_request", "bad_response", "bad_arguments", "refused_field", "unavailable")

_Way = Provider.ToolCalling


async def judge(probe: Probe, provider: Provider) -> list[Finding]:
    """Raises when the model cannot be had at all."""
    constrained = provider.tool_calling == _Way.CONSTRAINED
    way, other_way = (_Way.CONSTRAINED, _Way.NATIVE) if constrained else (_Way.NATIVE, _Way.CONSTRAINED)
    found = await _TRIALS[way](probe)
    if not probe.replies:
        await probe.greet()  # Tells a wrong model from one that takes no tools.
    works = found.level is Level.OK
    if provider.embedded or (works and not constrained):  # The embedded model's row cannot be edited.
        return [found]
    other = await _try_aside(other_way, probe)
    if works:
        return [found, _about_native_too(other)]
    if other.level is Level.OK:
        return [replace(found, fix=_("The other way works: %s") % _choose(other_way))]
    neither = _("Choose a model that calls tools, or set Tools to “No tools” under Tuning.")
    return [found, warning(_("“%s” does not work either.") % other_way.label + f" {other.seen}", neither)]


def _choose(way: _Way) -> str:
    return _("set Tool calling to “%s” under Tuning.") % way.label


def _about_native_too(native: Finding) -> Finding:
    if native.level is not Level.OK:
        return ok(_("The model's own tool calling does not work, so keep it constrained."))
    return ok(_("The model's own tool calling works too. For a large model, %s") % _choose(_Way.NATIVE))


async def _try_aside(way: _Way, probe: Probe) -> Finding:
    """With a probe of its own, since the other findings are about the way that turns will use."""
    try:
        return await _TRIALS[way](Probe(probe.endpoint))
    except ProviderError as error:
        return failed(str(error))


async def _try_native(probe: Probe) -> Finding:
    return await _call_and_answer(lambda messages, _may_call: probe.ask(messages, [_TOOL]))


async def _try_constrained(probe: Probe) -> Finding:
    def ask(messages: list[Wire], may_call: bool) -> Awaitable[Wire]:
        return probe.ask_constrained(messages, [_TOOL], allowed={_NAME: _PARAMETERS} if may_call else {})

    return await _schema_fault(probe) or await _call_and_answer(ask)


async def _schema_fault(probe: Probe) -> Finding | None:
    ignored = warning(_("The server ignores response_format, so nothing holds the model to a valid call."))
    only = {"type": "string", "enum": [_FORCED_WORD]}
    try:
        message = await probe.ask_constrained([GREETING], [_TOOL], allowed={}, reply=only)
    except ProviderError as error:
        if error.kind not in _REFUSALS:
            raise
        refused = failed(_("The server refuses response_format, which constrained calls need. %s") % error)
        return ignored if error.kind == "bad_arguments" else refused
    if message["finish"] == "length" and _FORCED_WORD.startswith(message["content"] or ""):
        return warning(_("The answer was cut short. If the model thinks first, raise its longest answer."))
    return None if message["content"] == _FORCED_WORD else ignored


async def _call_and_answer(ask: Callable[[list[Wire], bool], Awaitable[Wire]]) -> Finding:
    try:
        first = await ask([_QUESTION], True)
    except ProviderError as error:
        if error.kind not in _REFUSALS:
            raise
        return failed(_("A request with a tool fails. %s") % error)
    if not any(call["function"]["name"] == _NAME for call in first.get("tool_calls") or ()):
        return warning(
            _("The model was asked to call a tool and did not, so it may not see the site's data.")
        )
    try:
        await ask([_QUESTION, *_with_results(first)], False)
    except ProviderError as error:
        return failed(_("The model calls tools, but sending the result fails. %s") % error)
    return ok(_("The model called the test tool, and took its result."))


def _with_results(message: Wire) -> list[dict[str, Any]]:
    calls = message["tool_calls"]
    asked = {
        "role": "assistant",
        "content": message["content"],
        "tool_calls": calls,
        **message.get("echo", {}),
    }
    result = json.dumps({"time": "14:05"})
    return [asked, *({"role": "tool", "tool_call_id": call["id"], "content": result} for call in calls)]


_TRIALS = {_Way.NATIVE: _try_native, _Way.CONSTRAINED: _try_constrained}
