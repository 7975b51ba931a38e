"""Finds out which way of calling tools works: the model's own, or constrained."""

import json
from dataclasses import replace

from django.utils.translation import gettext as _

from ai.core.parts import ResultPart, TextPart, calls_in, text_of
from ai.diagnosis.findings import Finding, Level, failed, ok, warning
from ai.diagnosis.probe import GREETING, Probe
from ai.models import Provider
from ai.providers.interface import Constraint, Prompt, PromptMessage, ProviderError, Reply, ToolSpec

_NAME = "get_time"
_PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_TOOL = ToolSpec(_NAME, "Gives the time of day in a city.", _PARAMETERS)
_QUESTION = PromptMessage("user", [TextPart(f"Use {_NAME} for Vienna, and tell me the time in a sentence.")])
# Only the schema holds this word, so a model that merely follows its prompt cannot write it.
_FORCED_WORD = "marmalade"
# What a server answers to a kind of request that it lacks. llama.cpp's gives a 500.
_REFUSALS = ("bad_request", "bad_response", "bad_arguments", "refused_field", "unavailable")
_SCHEMA_FIELD = {"chat": "response_format", "responses": "text.format", "messages": "output_config.format"}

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
    """Uses a separate probe, so that the other findings stay about the way that turns will use."""
    try:
        return await _TRIALS[way](Probe(probe.endpoint))
    except ProviderError as error:
        return failed(str(error))


async def _try_native(probe: Probe) -> Finding:
    return await _call_and_answer(probe, None, None)


async def _try_constrained(probe: Probe) -> Finding:
    may_call, must_answer = Constraint({_NAME: _PARAMETERS}), Constraint({})
    return await _schema_fault(probe) or await _call_and_answer(probe, may_call, must_answer)


async def _schema_fault(probe: Probe) -> Finding | None:
    field = _SCHEMA_FIELD[probe.endpoint.protocol]
    ignored = warning(_("The server ignores %s, so nothing holds the model to a valid call.") % field)
    only = {"type": "string", "enum": [_FORCED_WORD]}
    try:
        reply = await probe.ask(Prompt("", [GREETING], [_TOOL], constraint=Constraint({}, only)))
    except ProviderError as error:
        if error.kind not in _REFUSALS:
            raise
        refused = failed(_("The server refuses %s, which constrained calls need.") % field + f" {error}")
        return ignored if error.kind == "bad_arguments" else refused
    if reply.finish == "length" and _FORCED_WORD.startswith(text_of(reply.parts)):
        return warning(_("The answer was cut short. If the model thinks first, raise its longest answer."))
    return None if text_of(reply.parts) == _FORCED_WORD else ignored


async def _call_and_answer(probe: Probe, to_call: Constraint | None, to_answer: Constraint | None) -> Finding:
    try:
        first = await probe.ask(Prompt("", [_QUESTION], [_TOOL], constraint=to_call))
    except ProviderError as error:
        if error.kind not in _REFUSALS:
            raise
        return failed(_("A request with a tool fails. %s") % error)
    if not any(call.name == _NAME for call in calls_in(first.parts)):
        return warning(
            _("The model was asked to call a tool and did not, so it may not see the site's data.")
        )
    try:
        await probe.ask(Prompt("", [_QUESTION, *_with_results(first)], [_TOOL], constraint=to_answer))
    except ProviderError as error:
        return failed(_("The model calls tools, but sending the result fails. %s") % error)
    return ok(_("The model called the test tool, and took its result."))


def _with_results(reply: Reply) -> list[PromptMessage]:
    result = json.dumps({"time": "14:05"})
    results = (PromptMessage("tool", [ResultPart(call.id, result)]) for call in calls_in(reply.parts))
    return [PromptMessage("assistant", reply.parts), *results]


_TRIALS = {_Way.NATIVE: _try_native, _Way.CONSTRAINED: _try_constrained}
