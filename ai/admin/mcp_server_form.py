"""The form of an MCP server."""

import json
from collections.abc import Iterator
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ai.admin.key_form import KeyForm, key_field
from ai.models import AddedMcpServer, McpDefinition
from ai.tools import registry


class McpServerForm(KeyForm):
    key_name = "key"

    key = key_field()
    reads = forms.MultipleChoiceField(
        label=_("Run unasked"), required=False, widget=forms.CheckboxSelectMultiple({"class": "ai-mcp-reads"})
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.had_key = bool(self.instance.sealed_key)
        if self.had_key:
            keeping = _("Leave it empty to keep the stored key. That is dropped if the address changes.")
            self.fields["key"].help_text = keeping
        self.fields["reads"].choices = list(self._tools())  # type: ignore[attr-defined]

    def _tools(self) -> Iterator[tuple[str, str]]:
        known = {each.name: each for each in McpDefinition.objects.filter(server=self.instance.name)}
        for name in sorted({*known, *self.instance.reads}):
            tool = known.get(name)
            about = json.loads(tool.text).get("description", "") if tool else ""
            flag = gettext("Changed: it asks until it is accepted.") if tool and tool.changed else ""
            label = '<code>{}</code> <strong class="ai-problem">{}</strong> <span class="quiet">{}</span>'
            yield name, format_html(label, name, flag, Truncator(about).chars(160))

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if any(server.name == name for server in registry.toolbox_or_empty().servers):
            raise ValidationError(_("The site's code already has a server of this name."))
        return name

    def save(self, commit: bool = True) -> AddedMcpServer:
        if self.cleaned_data["key"] or {"remove_key", "url"} & set(self.changed_data):
            self.instance.key = self.cleaned_data["key"]
        server: AddedMcpServer = super().save(commit)
        return server
