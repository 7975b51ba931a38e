"""The usage and failure reports, which sum and chart the rows that match the page's filters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ai.admin import chart
from ai.admin.base import USERNAME, ReadOnlyAdmin, format_count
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


def _sums(names: Sequence[str]) -> list[Any]:
    return [Sum(name) for name in names]


def _period(asked: str | None) -> str:
    return asked if asked in _PERIODS else _USUAL_PERIOD


def _today() -> date:
    return datetime.now(timezone.get_default_timezone()).date()


def _first_day(period: str | None) -> date:
    return _today() - timedelta(days=int(_period(period)) - 1)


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
            sums = rows.aggregate(*_sums(self.summed))
            context["totals"] = [
                (self.label(name), format_count(sums[f"{name}__sum"] or 0)) for name in self.summed
            ]
            context["chart"] = self._chart(rows, _first_day(request.GET.get("days")))
            context["tables"] = [self._table(rows, key) for key in self.summed_by]
        return response

    def label(self, name: str) -> str:
        return str(self.model._meta.get_field(name).verbose_name)

    def _chart(self, rows: QuerySet[Any], first: date) -> chart.Chart:
        by_day = {day: sums for day, *sums in rows.values_list("day").annotate(*_sums(self.charted))}
        return chart.draw(by_day, [self.label(name) for name in self.charted], first, _today())

    def _table(self, rows: QuerySet[Any], key: str) -> _Table:
        name = _ROW_NAMES.get(key, str)
        order = ["-day"] if key == "day" else [f"-{self.charted[0]}__sum", key]
        groups = rows.values_list(key).annotate(*_sums(self.summed)).order_by(*order)
        shown = [[name(value), *map(format_count, sums)] for value, *sums in groups[:_MOST_ROWS]]
        headings = [self.label(each) for each in self.summed]
        return _Table(str(self.summed_by[key]), headings, shown, groups.count() - len(shown))


@admin.register(DailyUsage)
class UsageAdmin(_ReportAdmin):
    list_display = ("day", "who", "model", "turns", "prompt_tokens", "completion_tokens", "estimated_tokens")
    fields = list_display
    list_select_related = ("user",)
    search_fields = (USERNAME,)
    search_help_text = _("A user's name.")
    summed = ("turns", "prompt_tokens", "completion_tokens")
    charted = ("prompt_tokens", "completion_tokens")
    summed_by = {USERNAME: _("By user"), "model": _("By model"), "day": _("By day")}

    @admin.display(description=_("user"), ordering=USERNAME)
    def who(self, usage: DailyUsage) -> str:
        return str(usage.user.get_username())


@admin.register(DailyFailure)
class FailureAdmin(_ReportAdmin):
    list_display = ("day", "explained", "model", "turns")
    summed = charted = ("turns",)
    summed_by = {"cause": _("By cause"), "model": _("By model")}

    def label(self, name: str) -> str:
        return gettext("failed turns")

    @admin.display(description=_("cause"), ordering="cause")
    def explained(self, failure: DailyFailure) -> str:
        return _cause_in_words(failure.cause)
