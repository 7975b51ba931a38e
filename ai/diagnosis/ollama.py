"""Reads the context that Ollama really gives a model, since it cuts a longer request without an error."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from asgiref.sync import sync_to_async
from django.utils.translation import gettext as _

from ai.diagnosis.findings import Finding, ok, warning
from ai.engine.asking import Target
from ai.engine.prompt import building, fitting
from ai.models import Choice, Instruction, Provider
from ai.providers import exchange
from ai.providers.interface import Endpoint, Prompt
from ai.tools import registry

_TOKENS_FOR_A_QUESTION = 500  # With the date, the briefing and the page's context.


async def about_context(provider: Provider, endpoint: Endpoint) -> list[Finding]:
    """Nothing, for any other server. Ollama lists only loaded models, so ask right after an answer."""
    size = None if provider.embedded else await _real_size(endpoint)
    if not size:
        return []
    needed = await sync_to_async(_tokens_needed)(provider, endpoint)
    seen = _("Ollama gives %(model)s a context of %(size)d tokens.") % {"model": endpoint.model, "size": size}
    return [_judge(seen, size, provider.context_tokens, needed)]


def _judge(seen: str, size: int, configured: int | None, needed: int) -> Finding:
    if size < needed:
        cut = _("A first question needs about %d here, so it would be cut silently.") % needed
        enlarge = _("Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, and set Context size to the same.")
        return warning(f"{seen} {cut}", enlarge)
    match = _("Set Context size to %d under Tuning.") % size
    if not configured:
        return warning(f"{seen} " + _("No context size is set, so long chats would be cut silently."), match)
    if size < configured:
        cut = _("That is less than the %d that are set, so long chats would be cut silently.") % configured
        return warning(f"{seen} {cut}", match)
    if configured < size:
        return ok(f"{seen} " + _("Only %d are set under Tuning, and turns use no more.") % configured)
    return ok(seen)


async def _real_size(endpoint: Endpoint) -> int | None:
    """Ollama's own API lies beside its `/v1`, on whatever port it was given."""
    address = urlsplit(endpoint.api_base)
    root, found, _rest = address.path.rpartition("/v1")
    if not found:
        return None
    beside = replace(endpoint, api_base=address._replace(path=root).geturl())
    return _size_in(await exchange.get_json(beside, "/api/ps"), endpoint.model)


def _size_in(document: Any, model: str) -> int | None:
    loaded = document.get("models") if isinstance(document, dict) else None
    names = (model.lower(), f"{model.lower()}:latest")
    for entry in loaded if isinstance(loaded, list) else ():
        if isinstance(entry, dict) and str(entry.get("name")).lower() in names:
            size = entry.get("context_length")  # Older versions do not give it.
            return size if isinstance(size, int) and size > 0 else None
    return None


def _tokens_needed(provider: Provider, endpoint: Endpoint) -> int:
    """The context for a short first question, with the system prompt, the tools and room for an answer."""
    target = Target(Choice(endpoint.model, provider, endpoint.model))
    target.equip(registry.current().at_hand([]))
    instructions = list(Instruction.objects.filter(enabled=True).values_list("text", flat=True))
    system = building.system_message(building.Material(instructions), about_tools=target.about_tools)
    return fitting.context_for(Prompt(system, [], target.specs).tokens + _TOKENS_FOR_A_QUESTION, endpoint)
