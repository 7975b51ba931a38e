"""Where the models are, and what the site's superusers tell them."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_variables

from ai import conf
from ai.models import prepared, sealing
from ai.providers.interface import Endpoint

MAX_KEY_LENGTH = 8192
_SHORTEST_HINTED_KEY = 12


def _origin(address: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(address)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


def validate_address(address: str) -> None:
    try:
        scheme, host, _port = _origin(address)
    except ValueError:
        scheme, host = "", None
    if scheme not in ("http", "https") or not host or not address.isprintable() or " " in address:
        raise ValidationError(_("Enter an http or https address, such as https://api.openai.com/v1."))
    if "@" in urlsplit(address).netloc:
        raise ValidationError(_("Leave the name and password out of the address; the key has its own field."))


@sensitive_variables()
def validate_key(key: str) -> None:
    if not (key.isascii() and key.isprintable()) or len(key) > MAX_KEY_LENGTH:
        raise ValidationError(_("A key is one line of plain ASCII. Copy it again from the provider."))


def _usable(providers: list["Provider"]) -> list["Provider"]:
    now = timezone.now()
    alive = [each for each in providers if each.enabled and (each.alive_until or now) >= now]
    return sorted(alive, key=lambda each: (each.embedded, not each.is_default, each.pk))


class ProviderManager(models.Manager["Provider"]):
    def default(self) -> "Provider | None":
        """The provider that `/ai/config` stands for."""
        return self.filter(embedded=False).order_by("-enabled", "-is_default", "pk").first()

    def usable(self) -> list["Provider"]:
        """Those that are enabled and alive, the default first and the embedded one last."""
        return _usable(prepared.select(Provider))

    @sensitive_variables()
    def seed(self) -> None:
        """Stores the provider that the settings name, when there is none yet."""
        config = conf.current()
        if config.api_base and config.model and not self.filter(embedded=False).exists():
            first = {"api_base": config.api_base, "model": config.model, "api_key": config.api_key}
            self.get_or_create(name="Default", defaults=first)


class Provider(models.Model):
    class ToolAccess(models.TextChoices):
        ALL = "all", _("All tools")
        READS = "reads", _("Only tools that change nothing")
        NONE = "none", _("No tools")

    class ToolCalling(models.TextChoices):
        NATIVE = "native", _("The model's own")
        CONSTRAINED = "constrained", _("Constrained to a JSON Schema")

    class Protocol(models.TextChoices):
        CHAT = "chat", _("Chat Completions")
        RESPONSES = "responses", _("Responses")
        MESSAGES = "messages", _("Messages")

    class Files(models.TextChoices):
        USUAL = "", _("Pictures, and with Responses or Messages also PDFs")
        ALL = "all", _("Pictures and PDFs")
        PICTURES = "pictures", _("Only pictures")
        NONE = "none", _("Only text")

    name = models.CharField(_("name"), max_length=100, unique=True)
    api_base = models.CharField(_("address"), max_length=500, validators=[validate_address])
    protocol = models.CharField(
        _("protocol"),
        max_length=9,
        choices=Protocol,
        default=Protocol.CHAT,
        blank=True,  # The first release's forms do not send it.
    )
    sealed_key = models.TextField(blank=True, editable=False)
    model = models.CharField(_("model"), max_length=200)
    more_models = models.TextField(
        _("more models"), blank=True, help_text=_("Other models that users may pick, one a line.")
    )
    enabled = models.BooleanField(_("enabled"), default=True)
    is_default = models.BooleanField(_("default"), default=False)
    fallback = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("fallback"),
        help_text=_("Asked when this provider cannot be reached or stays busy."),
    )
    context_tokens = models.PositiveIntegerField(
        _("context size in tokens"),
        null=True,
        blank=True,
        help_text=_("Learned from the provider's errors when empty. Set it for Ollama, which cuts silently."),
    )
    max_output_tokens = models.PositiveIntegerField(_("longest answer in tokens"), null=True, blank=True)
    temperature = models.FloatField(_("temperature"), null=True, blank=True)
    reasoning_effort = models.CharField(
        _("reasoning effort"),
        max_length=7,
        blank=True,
        choices=[(each, each) for each in ("none", "minimal", "low", "medium", "high", "xhigh", "max")],
        help_text=_("How long the model thinks. Empty leaves that to the provider."),
    )
    files = models.CharField(
        _("takes as they are"),
        max_length=8,
        blank=True,
        choices=Files,
        help_text=_(
            "Other PDFs go as their text. A kind that the provider refuses is left out from then on."
        ),
    )
    tool_access = models.CharField(_("tools"), max_length=5, choices=ToolAccess, default=ToolAccess.ALL)
    tool_calling = models.CharField(
        _("tool calling"),
        max_length=11,
        choices=ToolCalling,
        default=ToolCalling.NATIVE,
        db_default=ToolCalling.NATIVE.value,  # For processes of the first release, which omit it.
        blank=True,  # The first release's forms do not send it.
        help_text=_("Constrained suits small models. The connection test says which way works."),
    )
    notice = models.CharField(
        _("notice"), max_length=500, blank=True, help_text=_("Shown to people who chat with this provider.")
    )
    embedded = models.BooleanField(default=False, editable=False)
    alive_until = models.DateTimeField(null=True, editable=False)  # Renewed while the embedded model runs.
    # By model: {"refused_fields": [...], "context_tokens": n}, from the provider's errors.
    learned = models.JSONField(default=dict, editable=False)

    objects = ProviderManager()

    _key_was_given = False

    class Meta:
        verbose_name = _("provider")
        verbose_name_plural = _("providers")
        default_permissions = ()  # No permission opens it: it is for superusers alone.

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("update_fields") is None:
            self.learned = {}  # Whatever was edited may have changed what the provider accepts.
        self.tool_calling = self.tool_calling or self.ToolCalling.NATIVE
        self.protocol = self.protocol or self.Protocol.CHAT
        with transaction.atomic():
            if self._key_would_move():
                self.sealed_key = ""
                if kwargs.get("update_fields") is not None:
                    kwargs["update_fields"] = {*kwargs["update_fields"], "sealed_key"}
            super().save(*args, **kwargs)
            if self.is_default:
                Provider.objects.exclude(pk=self.pk).update(is_default=False)
        self._key_was_given = False

    def clean(self) -> None:
        if self.pk and self.fallback_id == self.pk:
            raise ValidationError({"fallback": _("A provider cannot be its own fallback.")})

    def _key_would_move(self) -> bool:
        """A stored key never goes to a server other than the one that it was entered for."""
        if self._key_was_given or not self.sealed_key:
            return False
        stored = Provider.objects.filter(pk=self.pk).values_list("api_base", flat=True).first()
        return stored is not None and _origin(stored) != _origin(self.api_base)

    @property
    def api_key(self) -> str | None:
        """The key, "" when there is none, and None when it can no longer be decrypted."""
        return sealing.unseal(self.sealed_key) if self.sealed_key else ""

    @api_key.setter
    @sensitive_variables()
    def api_key(self, key: str) -> None:
        self.sealed_key = sealing.seal(key.strip()) if key.strip() else ""
        self._key_was_given = True

    def key_for(self, address: str) -> str:
        """The key if the address is on the server that it was entered for, and "" otherwise."""
        return (self.api_key or "") if _origin(address) == _origin(self.api_base) else ""

    @property
    @sensitive_variables()
    def masked_key(self) -> str | None:
        key = self.api_key
        if not key:
            return None
        return f"{key[:3]}…{key[-4:]}" if len(key) >= _SHORTEST_HINTED_KEY else "…"

    @property
    def model_names(self) -> list[str]:
        names = (name.strip() for name in [self.model, *self.more_models.splitlines()])
        return list(dict.fromkeys(filter(None, names)))

    @sensitive_variables()
    def endpoint(self, model: str) -> Endpoint:
        return Endpoint(
            name=self.name,
            api_base=self.api_base,
            api_key=self.api_key or "",
            model=model,
            max_output_tokens=self.max_output_tokens,
            temperature=self.temperature,
            protocol=self.protocol,
            reasoning_effort=self.reasoning_effort,
        )

    def learned_about(self, model: str) -> dict[str, Any]:
        return dict(self.learned.get(model, {}))

    def learn(self, model: str, **facts: Any) -> None:
        self.learned = {**self.learned, model: self.learned_about(model) | facts}
        Provider.objects.filter(pk=self.pk, api_base=self.api_base).update(learned=self.learned)


@dataclass(frozen=True)
class Choice:
    """A model that a user may pick."""

    id: str
    provider: Provider
    model: str


def choices() -> list[Choice]:
    """The default comes first. A model's id is its name, or NAME@PROVIDER if an older provider has it too.

    Neither the default nor who is enabled counts for that, so that an id keeps its meaning.
    """
    providers = prepared.select(Provider)
    newest_first = sorted(providers, key=lambda each: (each.embedded, each.pk), reverse=True)
    oldest = {model: provider for provider in newest_first for model in provider.model_names}
    return [
        Choice(model if oldest[model] is provider else f"{model}@{provider.name}", provider, model)
        for provider in _usable(providers)
        if provider.api_key is not None
        for model in provider.model_names
    ]


class Instruction(models.Model):
    """Text that is added to every system prompt."""

    text = models.TextField(_("text"), max_length=10_000)
    enabled = models.BooleanField(_("enabled"), default=True)

    class Meta:
        verbose_name = _("extra instruction")
        verbose_name_plural = _("extra instructions")
        default_permissions = ()
        ordering = ("pk",)

    def __str__(self) -> str:
        return self.text[:80]
