"""The embedded model as a Provider row, which is how every door finds it."""

import textwrap
from datetime import timedelta

from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from ai import conf
from ai.events import TurnStatus
from ai.local.server import ModelServer
from ai.local.sources import Source
from ai.models import Provider, Turn

# A killed process cannot take its row away, so the row lapses unless it is renewed.
_LEASE = timedelta(seconds=10)
# Left alone, a small model may repeat itself until its context is full.
_ANSWER_TOKENS = 1_024
_SMALL_ANSWER_TOKENS = 512
_NOTICE_LENGTH = 500


def is_wanted() -> bool:
    return not Provider.objects.filter(embedded=False, enabled=True).exists()


@sensitive_variables()
def renew(model: Source, server: ModelServer, setback: str) -> Provider | None:
    """Gives the row when it is new. `setback` says why the model stands in for another, if it does."""
    alive_until = timezone.now() + _LEASE
    if Provider.objects.filter(embedded=True, api_base=server.api_base).update(alive_until=alive_until):
        return None
    withdraw()
    provider = Provider(
        name=f"Embedded {model.name}"[:100],
        api_base=server.api_base,
        model=model.name,
        context_tokens=server.context_tokens,
        max_output_tokens=_SMALL_ANSWER_TOKENS if model.is_small else _ANSWER_TOKENS,
        temperature=0,
        tool_access=Provider.ToolAccess.NONE if model.is_small else Provider.ToolAccess.ALL,
        tool_calling=Provider.ToolCalling.NATIVE if model.is_small else Provider.ToolCalling.CONSTRAINED,
        notice=_small_notice(model, setback) if model.is_small else "",
        embedded=True,
        alive_until=alive_until,
    )
    provider.api_key = server.key
    provider.save()
    return provider


def _small_notice(model: Source, setback: str) -> str:
    limits = f"is very small, and often wrong. It cannot see {conf.current().data_name}."
    if not setback:
        return f"{model.name} {limits}"
    ending = f"{model.name} stands in for the default model. It {limits}"
    return f"{textwrap.shorten(setback, max(_NOTICE_LENGTH - len(ending) - 1, 10))} {ending}"[:_NOTICE_LENGTH]


def withdraw() -> None:
    Provider.objects.filter(embedded=True).delete()


def is_answering(model: Source) -> bool:
    return Turn.objects.filter(ended=None, status=TurnStatus.running.value, model=model.name).exists()
