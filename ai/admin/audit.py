"""The audit trail of tool calls, which has its own view permission."""

import json

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ai.admin.base import USERNAME, ReadOnlyAdmin
from ai.models import AuditRecord


@admin.register(AuditRecord)
class AuditAdmin(ReadOnlyAdmin):
    list_display = ("created", "who", "name", "decision", "outcome", "undone")
    list_filter = ("outcome", "decision", "created")
    list_select_related = ("user",)
    ordering = ("-created",)
    show_full_result_count = False
    search_fields = (USERNAME, "name", "id__exact", "turn_id__exact", "thread_id__exact")
    search_help_text = _("A user, a tool, or the id of a call, turn or thread.")
    fields = (
        "created",
        "who",
        "name",
        "shown_arguments",
        "decision",
        "decided",
        "outcome",
        "undone",
        "id",
        "turn_id",
        "thread_id",
    )

    def get_queryset(self, request: HttpRequest) -> object:  # type: ignore[override]
        # Arguments can be large, and only a call's own page shows them.
        return super().get_queryset(request).defer("arguments")

    @admin.display(description=_("user"), ordering=USERNAME)
    def who(self, record: AuditRecord) -> str:
        return record.user.get_username() if record.user else gettext("A deleted user")

    @admin.display(description=_("arguments"))
    def shown_arguments(self, record: AuditRecord) -> str:
        if record.arguments is None:
            return gettext("Erased with their user.")
        text = json.dumps(record.arguments, indent=2, ensure_ascii=False)
        return format_html('<pre class="ai-code">{}</pre>', text)
