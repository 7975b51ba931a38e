"""The embedded model as a Provider row, which is how every door finds it."""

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
# Left alone, the small model may repeat itself until its context is full.
_SMALL_ANSWER_TOKENS = 512
_SMALL_TEMPERATURE = 0.2


def is_wanted() -> bool:
    return not Provider.objects.filter(embedded=False, enabled=True).exists()


@sensitive_variables()
def renew(model: Source, server: ModelServer) -> None:
    alive_until = timezone.now() + _LEASE
    if Provider.objects.filter(embedded=True, api_base=server.api_base).update(alive_until=alive_until):
        return
    withdraw()
    with_tools = server.takes_tools and not model.is_small
    provider = Provider(
        name=f"Embedded {model.name}"[:100],
        api_base=server.api_base,
        model=model.name,
        context_tokens=server.context_tokens,
        max_output_tokens=_SMALL_ANSWER_TOKENS if model.is_small else None,
        temperature=_SMALL_TEMPERATURE if model.is_small else None,
        tool_access=Provider.ToolAccess.ALL if with_tools else Provider.ToolAccess.NONE,
        notice="" if with_tools else _notice(model),
        embedded=True,
        alive_until=alive_until,
    )
    provider.api_key = server.key
    provider.save()


def _notice(model: Source) -> str:
    config = conf.current()
    if not model.is_small:
        about = "cannot call tools"
    elif config.local_model:
        about = "is a very small model, and often wrong"
    else:
        about = "stands in for the default model, which could not be had. It is very small, and often wrong"
    return f"{model.name} {about}. It cannot see {config.data_name}."


def withdraw() -> None:
    Provider.objects.filter(embedded=True).delete()


def is_answering(model: Source) -> bool:
    return Turn.objects.filter(ended=None, status=TurnStatus.running.value, model=model.name).exists()
