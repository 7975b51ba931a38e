"""Offers a model server that the host's own process runs, for as long as no other provider is configured."""

import asyncio
from dataclasses import replace
from datetime import timedelta

from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from ai.core.events import TurnStatus
from ai.core.parts import TextPart
from ai.engine.asking import Target
from ai.engine.prompt import building, notes
from ai.models import Choice, Provider, Turn
from ai.providers.interface import Constraint, Prompt, PromptMessage
from ai.tools import registry

# A killed process cannot take its provider away, so the provider lapses unless it is offered again.
_LEASE = timedelta(seconds=10)
_progress: dict[str, object] | None = None


def is_wanted() -> bool:
    return not Provider.objects.filter(embedded=False, enabled=True).exists()


@sensitive_variables()
def offer(
    model: str,
    *,
    api_base: str,
    api_key: str,
    context_tokens: int,
    max_output_tokens: int,
    with_tools: bool = True,
    notice: str = "",
) -> bool:
    """Makes this server the embedded provider for the next ten seconds. True if it was not that before."""
    alive_until = timezone.now() + _LEASE
    if Provider.objects.filter(embedded=True, api_base=api_base).update(alive_until=alive_until):
        return False
    withdraw()
    provider = Provider(
        name=f"Embedded {model}"[:100],
        api_base=api_base,
        model=model,
        context_tokens=context_tokens,
        max_output_tokens=max_output_tokens,
        temperature=0,
        tool_access=Provider.ToolAccess.ALL if with_tools else Provider.ToolAccess.NONE,
        tool_calling=Provider.ToolCalling.CONSTRAINED if with_tools else Provider.ToolCalling.NATIVE,
        notice=notice[:500],
        embedded=True,
        alive_until=alive_until,
    )
    provider.api_key = api_key
    provider.save()
    return True


def withdraw() -> None:
    Provider.objects.filter(embedded=True).delete()


def is_answering(model: str) -> bool:
    return Turn.objects.filter(ended=None, status=TurnStatus.running.value, model=model).exists()


def warm_up() -> None:
    """Has the model read what every request begins with, so that the first question need not wait for it."""
    if provider := Provider.objects.filter(embedded=True).first():
        target = Target(Choice(provider.model, provider, provider.model))
        target.equip(registry.current().at_hand([]))
        target.endpoint = replace(target.endpoint, max_output_tokens=1)
        material = building.Material(building.instructions(), news=notes.for_system(notes.setting(None, "")))
        system = building.system_message(material, about_tools=target.about_tools)
        greeting = PromptMessage("user", [TextPart("Hello.")])
        constraint = Constraint({}) if target.constrained else None
        asyncio.run(_ask(target, Prompt(system, [greeting], target.specs, constraint=constraint)))


async def _ask(target: Target, prompt: Prompt) -> None:
    async for _ in target.stream(prompt):
        pass


def report(state: str | None, detail: str = "", done_bytes: int = 0, total_bytes: int = 0) -> None:
    """Tells this process's chat pages that the model is downloading, starting, ready or failed."""
    global _progress
    told = {"detail": detail, "done_bytes": done_bytes, "total_bytes": total_bytes}
    _progress = {"state": state, **told} if state else None


def progress() -> dict[str, object] | None:
    return _progress
