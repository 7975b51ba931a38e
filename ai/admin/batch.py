"""Batches and their progress. The page shows no prompts or answers, but links the owner to the threads."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ai.admin.base import USERNAME, ReadOnlyAdmin
from ai.models import Batch

_MOST_LINKS = 100


@admin.register(Batch)
class BatchAdmin(ReadOnlyAdmin):
    list_display = ("name", "user", "state", "progress", "failed", "tokens", "created")
    list_select_related = ("user",)
    search_fields = (USERNAME, "name")
    ordering = ("-created",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Batch]:
        return Batch.objects.with_liveness()

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        own = ["newest_rows"] if obj and obj.user_id == request.user.pk else []
        return [*self.list_display, "updated", "model", "approved_tools", *own]

    @admin.display(description=_("state"))
    def state(self, batch: Batch) -> str:
        if getattr(batch, "is_live", False):
            return gettext("Running")
        if batch.completed == batch.total:
            return gettext("Completed")
        if batch.completed + batch.failed == batch.total:
            return gettext("Ended with failures")
        return gettext("Unfinished")

    @admin.display(description=_("completed"))
    def progress(self, batch: Batch) -> str:
        words = gettext("%(completed)d of %(total)d") % {"completed": batch.completed, "total": batch.total}
        bar = '<progress value="{}" max="{}" aria-hidden="true"></progress> {}'
        return format_html(bar, batch.completed, batch.total, words)

    @admin.display(description=_("approved tools"))
    def approved_tools(self, batch: Batch) -> str:
        return ", ".join(batch.approved) or gettext("None")

    @admin.display(description=_("open your newest rows"))
    def newest_rows(self, batch: Batch) -> str:
        rows = batch.rows.exclude(thread=None).order_by("-number")[:_MOST_LINKS]
        chat = reverse("ai:chat")
        links = ((chat, row.thread_id, row.number) for row in rows)
        return format_html_join(", ", '<a href="{}?thread={}">{}</a>', links)
