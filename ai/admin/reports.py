"""The usage and failure reports, which sum and chart the rows that match the page's filters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.utils.formats import date_format
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ai.admin import chart
from ai.admin.base import USERNAME, ReadOnlyAdmin, format_count
from ai.admin.cost import format_cost, format_share, with_cost
from ai.engine import limits
from ai.models import DailyFailure, DailyUsage

_PERIODS = ("7", "30", "90", "365")
_USUAL_PERIOD = "30"
_MOST_ROWS = 15

CAUSES = {
    "auth": _("The provider refused the key"),
    "quota": _("The provider's account is out of credit"),
    "rate_limit": _("The provider's rate limit was reached"),
    "unavailable": _("The provider was down or out of reach"),
    "timeout": _("The provider fell silent, or took too long"),
    "context": _("The request passed the model's context"),
    "refused_field": _("The provider refused a field of the request"),
    "moderation": _("The provider's moderation refused the content"),
    "fallback": _("An outage that a fallback covered"),
    "bad_request": _("The provider refused the request"),
    "bad_response": _("The provider's answer was broken"),
    "bad_arguments": _("The model wrote a broken tool call"),
    "no_provider": _("The chosen model was no longer offered"),
    "allowance": _("The user's allowance was spent"),
    "schema": _("The answer did not fit the output schema"),
    "rounds": _("The turn took too many rounds"),
    "crash": _("The server died during the turn"),
    "abandoned": _("No worker took the turn for an hour"),
    "shutdown": _("The server was shut down during the turn"),
    "internal": _("An error in the assistant: see the server's log"),
}


def _cause_in_words(cause: str) -> str:
    return str(CAUSES.get(cause, cause))


_ROW_NAMES: dict[str, Callable[[Any], str]] = {"day": date_format, "cause": _cause_in_words}


@dataclass(frozen=True)
class _Table:
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    rows_left_out: int


_Sums = Mapping[str, Any]  # By field.


def _sums(names: Sequence[str]) -> list[Any]:
    return [Sum(name) for name in names]


def _period(asked: str | None) -> str:
    return asked if asked in _PERIODS else _USUAL_PERIOD


def _first_day(period: str | None) -> date:
    return limits.today() - timedelta(days=int(_period(period)) - 1)


class _PeriodFilter(admin.SimpleListFilter):
    title = _("period")
    parameter_name = "days"

    def value(self) -> str:
        return _period(super().value())

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(days, gettext("Last %s days") % days) for days in _PERIODS]

    def choices(self, changelist: Any) -> Iterator[Any]:
        return iter(list(super().choices(changelist))[1:])  # Drop Django's "All" choice.

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(day__gte=_first_day(self.value()))


class _ReportAdmin(ReadOnlyAdmin):
    change_list_template = "admin/ai/report.html"
    list_display_links = None
    list_filter = (_PeriodFilter, "model")
    list_per_page = 50
    ordering = ("-day", "model")
    show_facets = admin.ShowFacets.NEVER

    summed: ClassVar[tuple[str, ...]]
    charted: ClassVar[tuple[str, ...]]
    summed_by: ClassVar[dict[str, Any]]  # The field and the caption of each table.

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = str(self.opts.verbose_name_plural).capitalize()
        response = super().changelist_view(request, {"title": title, **(extra_context or {})})
        context = getattr(response, "context_data", {})
        if "cl" in context:
            rows = context["cl"].queryset.order_by()
            found = rows.aggregate(*_sums(self.summed))
            sums = {name: found[f"{name}__sum"] for name in self.summed}
            columns = self.columns(sums)
            context["totals"] = [(self.label(name), self.cell(name, sums)) for name in columns]
            context["notes"] = list(self.notes(rows, sums))
            context["chart"] = self._chart(rows, _first_day(request.GET.get("days")))
            context["tables"] = [self._table(rows, key, columns) for key in self.summed_by]
        return response

    def label(self, name: str) -> str:
        return str(self.model._meta.get_field(name).verbose_name)

    def columns(self, totals: _Sums) -> Sequence[str]:
        return self.summed

    def cell(self, name: str, sums: _Sums) -> str:
        return format_count(sums[name] or 0)

    def notes(self, rows: QuerySet[Any], totals: _Sums) -> Iterator[str]:
        return iter(())

    def _chart(self, rows: QuerySet[Any], first: date) -> chart.Chart:
        by_day = {day: sums for day, *sums in rows.values_list("day").annotate(*_sums(self.charted))}
        return chart.draw(by_day, [self.label(name) for name in self.charted], first, limits.today())

    def _table(self, rows: QuerySet[Any], key: str, columns: Sequence[str]) -> _Table:
        name = _ROW_NAMES.get(key, str)
        order = ["-day"] if key == "day" else [f"-{self.charted[0]}__sum", key]
        groups = rows.values_list(key).annotate(*_sums(self.summed)).order_by(*order)
        sums = {value: dict(zip(self.summed, each, strict=True)) for value, *each in groups[:_MOST_ROWS]}
        shown = [[name(value), *(self.cell(column, sums[value]) for column in columns)] for value in sums]
        headings = [self.label(column) for column in columns]
        return _Table(str(self.summed_by[key]), headings, shown, groups.count() - len(shown))


@admin.register(DailyUsage)
class UsageAdmin(_ReportAdmin):
    list_display = (
        "day",
        "who",
        "model",
        "turns",
        "prompt_tokens",
        "cached_tokens",
        "completion_tokens",
        "reasoning_tokens",
        "estimated_tokens",
        "row_cost",
    )
    fields = (*list_display[:6], "cache_write_tokens", *list_display[6:])
    list_select_related = ("user",)
    search_fields = (USERNAME,)
    search_help_text = _("A user's name.")
    counts = ("turns", "prompt_tokens", "cached_tokens", "completion_tokens", "reasoning_tokens")
    summed = (*counts, "cost", "unpriced_tokens")
    charted = ("prompt_tokens", "completion_tokens")
    summed_by = {USERNAME: _("By user"), "model": _("By model"), "day": _("By day")}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return with_cost(super().get_queryset(request))

    def columns(self, totals: _Sums) -> Sequence[str]:
        return self.counts if totals["cost"] is None else (*self.counts, "cost")

    def label(self, name: str) -> str:
        return gettext("cost") if name == "cost" else super().label(name)

    def cell(self, name: str, sums: _Sums) -> str:
        if name == "cost":
            return format_cost(sums["cost"], sums["unpriced_tokens"])
        if name == "cached_tokens":
            return format_share(sums["cached_tokens"] or 0, sums["prompt_tokens"])
        return super().cell(name, sums)

    def notes(self, rows: QuerySet[Any], totals: _Sums) -> Iterator[str]:
        if totals["cost"] is None:
            yield gettext("To see the cost, a superuser enters these models' prices under Prices.")
            return
        if totals["unpriced_tokens"]:
            models = rows.filter(unpriced_tokens__gt=0).values_list("model", flat=True).distinct()
            note = gettext("The cost leaves out %(tokens)s tokens of models that have no price: %(models)s.")
            tokens = format_count(totals["unpriced_tokens"])
            yield note % {"tokens": tokens, "models": ", ".join(sorted(models))}
        if rows.filter(unpriced_tokens=0, estimated_tokens__gt=0).exists():
            yield gettext("Part of the cost is an estimate, since a provider did not report its tokens.")

    @admin.display(description=_("cost"), ordering="cost")
    def row_cost(self, usage: Any) -> str:
        return format_cost(usage.cost)

    @admin.display(description=_("user"), ordering=USERNAME)
    def who(self, usage: DailyUsage) -> str:
        return str(usage.user.get_username())


@admin.register(DailyFailure)
class FailureAdmin(_ReportAdmin):
    list_display = ("day", "explained", "model", "turns")
    summed = charted = ("turns",)
    summed_by = {"cause": _("By cause"), "model": _("By model")}

    def label(self, name: str) -> str:
        return gettext("failures")

    @admin.display(description=_("cause"), ordering="cause")
    def explained(self, failure: DailyFailure) -> str:
        return _cause_in_words(failure.cause)
