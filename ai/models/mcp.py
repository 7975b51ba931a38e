"""The MCP servers that superusers add, and what any server's tools looked like when they were accepted."""

from collections.abc import Collection
from typing import Protocol

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_variables

from ai.core.mcp_names import HEADER_NAME, SERVER_NAME, is_http_address
from ai.models import sealing

LONGEST_TOOL_NAME = 200
_MOST_RECORDED = 3000  # For one server, which could otherwise fill the table with ever new names.
_MOST_ACCEPTED = 50


def validate_url(url: str) -> None:
    if not is_http_address(url):
        raise ValidationError(
            _("Enter an http or https address with no password in it, such as https://example.com/mcp.")
        )


class AddedMcpServer(models.Model):
    class Audience(models.TextChoices):
        EVERYONE = "everyone", _("Everyone who may chat")
        STAFF = "staff", _("Staff")
        SUPERUSERS = "superusers", _("Superusers")

    name = models.CharField(
        _("name"),
        max_length=30,
        unique=True,
        validators=[RegexValidator(SERVER_NAME, _("Use letters, digits, - and _, and begin with a letter."))],
        help_text=_("Short, such as wiki. Its tools are then called wiki_search and so on."),
    )
    url = models.CharField(_("address"), max_length=500, validators=[validate_url])
    sealed_key = models.TextField(blank=True, editable=False)
    key_header = models.CharField(
        _("header for the key"),
        max_length=100,
        default="Authorization",
        validators=[RegexValidator(HEADER_NAME, _("Enter a header's name, such as X-Api-Key."))],
        help_text=_("In Authorization the key follows the word Bearer. In any other it stands alone."),
    )
    audience = models.CharField(
        _("offered to"),
        max_length=10,
        choices=Audience,
        default=Audience.EVERYONE,
        help_text=_("They all act with the key's rights, unless the site gives each their own credentials."),
    )
    reads = models.JSONField(_("run unasked"), default=list, blank=True)
    enabled = models.BooleanField(_("enabled"), default=True)

    class Meta:
        verbose_name = _("MCP server")
        verbose_name_plural = _("MCP servers")
        default_permissions = ()  # No permission opens it: it is for superusers alone.

    def __str__(self) -> str:
        return self.name

    @property
    @sensitive_variables()
    def key(self) -> str | None:
        """The key, "" when there is none for this address, and None when it can no longer be decrypted."""
        if (secret := sealing.unseal(self.sealed_key) if self.sealed_key else "") is None:
            return None
        url, _space, key = secret.partition(" ")
        return key if url == self.url else ""

    @key.setter
    @sensitive_variables()
    def key(self, key: str) -> None:
        """It is sealed with the address, so it goes to no other, however the row is changed."""
        self.sealed_key = sealing.seal(f"{self.url} {key}") if key else ""


class Listed(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def fingerprint(self) -> str: ...


class McpDefinitionManager(models.Manager["McpDefinition"]):
    def compare(self, server: str, tools: Collection[Listed], reads: Collection[str]) -> set[str]:
        """The names of the tools that are as accepted. Others are flagged. A new tool counts as accepted."""
        rows = self.filter(server=server)
        known = {row[0]: row[1:] for row in rows.values_list("name", "accepted", "changed_fingerprint")}
        new = [tool for tool in tools if tool.name not in known]
        self.bulk_create(
            (
                McpDefinition(server=server, name=tool.name, text=tool.text, accepted=[tool.fingerprint])
                for tool in new
                if len(known) < _MOST_RECORDED or tool.name in reads
            ),
            ignore_conflicts=True,
        )
        changed = [
            each for each in tools if each.name in known and each.fingerprint not in known[each.name][0]
        ]
        for tool in changed:
            if tool.fingerprint != known[tool.name][1]:
                flag = {"changed_text": tool.text, "changed_fingerprint": tool.fingerprint}
                rows.filter(name=tool.name).update(changed=timezone.now(), **flag)
        return {tool.name for tool in tools} - {tool.name for tool in changed}


class McpDefinition(models.Model):
    server = models.CharField(_("server"), max_length=30)  # Its name, since one in a Toolbox has no row.
    name = models.CharField(_("tool"), max_length=LONGEST_TOOL_NAME)
    text = models.TextField()  # The JSON that was accepted last.
    # Fingerprints. Earlier ones stay, since a server may describe a tool differently to different users.
    accepted = models.JSONField(default=list)
    changed = models.DateTimeField(_("changed"), null=True)
    changed_text = models.TextField(blank=True)
    changed_fingerprint = models.CharField(max_length=64, blank=True)

    objects = McpDefinitionManager()

    class Meta:
        verbose_name = _("MCP tool")
        verbose_name_plural = _("MCP tools")
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["server", "name"], name="ai_mcp_definition_once"),)

    def __str__(self) -> str:
        return f"{self.server}: {self.name}"

    def accept(self) -> None:
        self.text, self.accepted = self.changed_text, [*self.accepted, self.changed_fingerprint]
        del self.accepted[:-_MOST_ACCEPTED]
        self.dismiss()

    def dismiss(self) -> None:
        """Takes the flag down. It comes back if the server still lists the tool as changed."""
        self.changed, self.changed_text, self.changed_fingerprint = None, "", ""
        self.save()
