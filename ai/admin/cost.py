"""What usage cost at the prices that superusers entered, and how that is written."""

from decimal import Decimal
from typing import Any

from django.db.models import BigIntegerField, Case, F, FloatField, QuerySet, Value, When
from django.db.models.functions import Cast, Greatest
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from ai.models import Price

_TOKENS_A_PRICE = 1_000_000
_SMALLEST_SHOWN = 0.0001


def with_cost(usage: QuerySet[Any]) -> QuerySet[Any]:
    """Gives each row its `cost`. Where the model has no price, that is None and `unpriced_tokens` count."""
    prices = list(Price.objects.all())
    costs = [When(model=price.model, then=_cost_at(price)) for price in prices]
    unpriced = Case(
        When(model__in=[price.model for price in prices], then=0),
        default=F("prompt_tokens") + F("completion_tokens"),
        output_field=BigIntegerField(),
    )
    unknown = Cast(Value(None), FloatField())  # PostgreSQL cannot sum a NULL that has no type.
    priced: QuerySet[Any] = usage.annotate(
        cost=Case(*costs, default=unknown, output_field=FloatField()), unpriced_tokens=unpriced
    )
    return priced


def _cost_at(price: Price) -> Any:
    """The prompt's count includes what was read from the cache or put in it, and the answer's reasoning."""
    cached, written = F("cached_tokens"), F("cache_write_tokens")
    fresh = Greatest(F("prompt_tokens") - cached - written, 0, output_field=BigIntegerField())
    parts: list[tuple[Any, Decimal]] = [
        (fresh, price.prompt),
        (cached, price.prompt if price.cached is None else price.cached),
        (written, price.prompt if price.cache_write is None else price.cache_write),
        (F("completion_tokens"), price.completion),
    ]
    costs = (Cast(tokens, FloatField()) * (float(rate) / _TOKENS_A_PRICE) for tokens, rate in parts)
    return sum(costs, Value(0.0))


def format_cost(cost: float | None, unpriced_tokens: int = 0) -> str:
    if cost is None:
        return _("no price")
    return _("at least %s") % _amount(cost) if unpriced_tokens else _amount(cost)


def _amount(cost: float) -> str:
    """A few turns cost less than a cent, and must not look free."""
    if 0 < cost < _SMALLEST_SHOWN:
        return f"< {_amount(_SMALLEST_SHOWN)}"
    places = 4 if 0 < cost < 0.01 else 2
    return number_format(f"{cost:.{places}f}", places, force_grouping=True)


def format_share(part: int, whole: int) -> str:
    return f"{min(part * 100 // whole, 100)}%" if whole else "–"
