"""The audit trail of tool calls, which has its own view permission."""

import json

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ai.admin.base import USERNAME, ReadOnlyAdmin
from ai.models import AuditRecord, Decision
from ai.tools import diff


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
        "changes_by_user",
        "decision",
        "decided_by",
        "decided",
        "reason",
        "outcome",
        "partly_undone",
        "undone",
        "id",
        "turn_id",
        "thread_id",
    )

    def get_queryset(self, request: HttpRequest) -> object:  # type: ignore[override]
        # Arguments can be large, and only a call's own page shows them.
        return super().get_queryset(request).defer("arguments", "corrected", "unticked")

    @admin.display(description=_("user"), ordering=USERNAME)
    def who(self, record: AuditRecord) -> str:
        return record.user.get_username() if record.user else gettext("A deleted user")

    @admin.display(description=_("proposed by the model"))
    def shown_arguments(self, record: AuditRecord) -> str:
        if record.arguments is None:
            return gettext("Erased with their user.")
        return _as_code(json.dumps(record.arguments, indent=2, ensure_ascii=False))

    @admin.display(description=_("changed by the user"))
    def changes_by_user(self, record: AuditRecord) -> str:
        lines = [diff(record.arguments, record.corrected)] if record.corrected is not None else []
        lines += [gettext("Unticked: %s") % name for name in record.unticked or ()]
        return _as_code("\n".join(lines)) if lines else gettext("Nothing")

    @admin.display(description=_("decided by"))
    def decided_by(self, record: AuditRecord) -> str:
        if record.by_user or record.decision == Decision.APPROVED:
            return self.who(record)
        if record.decision == Decision.PREAPPROVED:
            return gettext("Whoever started the batch")
        is_known = record.by_user is not None or record.decision != Decision.DENIED
        return gettext("Nobody") if is_known else gettext("Not recorded")


def _as_code(text: str) -> str:
    return format_html('<pre class="ai-code">{}</pre>', text)
