"""The pages of MCP servers and their tools. They are for superusers, since a server is sent users' data."""

import json
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from ai.admin.base import SuperuserAdmin, message_finding
from ai.admin.mcp_server_form import McpServerForm
from ai.diagnosis import mcp_servers
from ai.models import AddedMcpServer, McpDefinition
from ai.tools import diff, registry

_ABOUT_READS = _(
    "Tick only tools that change nothing and can send nothing out. Every other tool asks its user first. "
    "The descriptions are the server's own word. Test the connection to find new tools."
)


class _McpAdmin(SuperuserAdmin):
    class Media:
        css = {"all": ["ai/admin/mcp.css"]}


@admin.register(AddedMcpServer)
@method_decorator([sensitive_post_parameters("key"), sensitive_variables()], name="changeform_view")
class McpServerAdmin(_McpAdmin):
    form = McpServerForm
    list_display = ("name", "url", "stored_key", "audience", "enabled", "changed_tools")
    readonly_fields = ("stored_key", "changed_tools")
    ordering = ("pk",)
    actions = ("test_connection",)

    def get_fieldsets(self, request: HttpRequest, obj: AddedMcpServer | None = None) -> Any:
        key = ("stored_key", "key", "remove_key") if obj and obj.sealed_key else ("key",)
        server = (None, {"fields": ("name", "url", *key, "key_header", "audience", "enabled")})
        tools = (_("Tools"), {"description": _ABOUT_READS, "fields": ("changed_tools", "reads")})
        return [server, tools] if obj else [server]

    def save_model(self, request: HttpRequest, obj: AddedMcpServer, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if "name" in form.changed_data:
            McpDefinition.objects.filter(server=obj.name).delete()  # Those of an earlier server of this name.
            McpDefinition.objects.filter(server=form.initial.get("name") if change else "").update(
                server=obj.name
            )
        if form.had_key and not (obj.sealed_key or form.cleaned_data["remove_key"]):
            dropped = _("The address changed, so the stored key was dropped. Enter a key.")
            self.message_user(request, dropped, messages.WARNING)
        if request.POST.get("_continue") == "test":
            self._test(request, obj)

    def delete_model(self, request: HttpRequest, obj: AddedMcpServer) -> None:
        self.delete_queryset(request, AddedMcpServer.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[AddedMcpServer]) -> None:
        McpDefinition.objects.filter(server__in=queryset.values("name")).delete()
        queryset.delete()

    @admin.action(description=_("Test connection"), permissions=["view"])
    def test_connection(self, request: HttpRequest, queryset: QuerySet[AddedMcpServer]) -> None:
        for server in queryset:
            self._test(request, server)

    def _test(self, request: HttpRequest, row: AddedMcpServer) -> None:
        def report() -> None:
            site = registry.current()
            (found,) = mcp_servers.joined(site, [site.mcp_source.of_row(row)], request.user).others
            for finding in mcp_servers.findings(found, with_user=True):
                message_finding(request, finding)

        # On SQLite, waiting for a server inside a transaction would block every other write.
        transaction.on_commit(report)

    @admin.display(description=_("stored key"))
    def stored_key(self, server: AddedMcpServer) -> str:
        if server.key is None:
            state = gettext("Cannot be decrypted: enter it again")
            return format_html('<strong class="ai-problem">{}</strong>', state)
        return gettext("Stored") if server.key else gettext("None")

    @admin.display(description=_("changed tools"))
    def changed_tools(self, server: AddedMcpServer) -> str:
        if not (count := McpDefinition.objects.filter(server=server.name).exclude(changed=None).count()):
            return gettext("None")
        page = reverse("admin:ai_mcpdefinition_changelist", current_app=self.admin_site.name)
        words = gettext("%(count)d to review") % {"count": count}
        return format_html(
            '<a href="{}?server={}"><strong class="ai-problem">{}</strong></a>', page, server, words
        )


class _ReviewForm(forms.ModelForm):  # type: ignore[type-arg]
    shown = forms.CharField(widget=forms.HiddenInput)
    decision = forms.ChoiceField(
        label=_("Decision"),
        widget=forms.RadioSelect,
        choices=[
            ("accept", _("Accept the change. If the tool is listed as a read, it runs unasked again.")),
            ("dismiss", _("Only take the flag down. It comes back if the server still has this change.")),
        ],
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["shown"] = now = self.instance.changed_fingerprint
        self._is_outdated = self.data.get("shown") != now
        if self.is_bound:  # A page that is shown again has the newest change.
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data["shown"] = now

    def clean(self) -> None:
        if self._is_outdated:
            raise ValidationError(_("The tool changed again while you looked. Review it once more."))


@admin.register(McpDefinition)
class McpDefinitionAdmin(_McpAdmin):
    """It has the tools of every server, those in the site's Toolbox too."""

    form = _ReviewForm
    list_display = ("name", "server", "state", "changed")
    list_filter = ("server",)
    search_fields = ("name",)
    ordering = (F("changed").desc(nulls_last=True), "server", "name")
    readonly_fields = ("server", "name", "state", "difference", "definition")
    actions = None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and not (obj and obj.changed is None)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # The next definition would be accepted unseen.

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        review = ("difference", "decision", "shown") if obj.changed else ()
        return ("server", "name", "state", *review, "definition")

    def save_model(self, request: HttpRequest, obj: McpDefinition, form: Any, change: bool) -> None:
        (obj.accept if form.cleaned_data["decision"] == "accept" else obj.dismiss)()

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: Any = False
    ) -> Any:
        return "Accepted the change." if form.cleaned_data["decision"] == "accept" else "Took the flag down."

    @admin.display(description=_("state"))
    def state(self, tool: McpDefinition) -> str:
        if tool.changed:
            return format_html('<strong class="ai-problem">{}</strong>', gettext("Changed"))
        return gettext("Accepted")

    @admin.display(description=_("what changed"))
    def difference(self, tool: McpDefinition) -> str:
        return _as_code(diff(json.loads(tool.text), json.loads(tool.changed_text)))

    @admin.display(description=_("as accepted"))
    def definition(self, tool: McpDefinition) -> str:
        return _as_code(json.dumps(json.loads(tool.text), indent=2, ensure_ascii=False))


def _as_code(text: str) -> str:
    """Spells out invisible characters, in which a server could hide words that a model would read."""
    visible = "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)
    return format_html('<pre class="ai-code">{}</pre>', visible)
