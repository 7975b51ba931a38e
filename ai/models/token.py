"""API tokens. Only a hash is stored; a fast one will do, since the secret is random."""

import hashlib
import secrets
from datetime import datetime
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

_PREFIX = "fa_"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class TokenQuerySet(models.QuerySet["Token"]):
    def owned_by(self, user: Any) -> Self:
        return self.filter(user_id=user.pk)

    def issue(self, user: Any, name: str = "", expires: datetime | None = None) -> tuple["Token", str]:
        """A new token and its secret, which cannot be had again."""
        token = Token(user=user, name=name, expires=expires)
        secret = token.generate()
        token.save()
        return token, secret


class Token(models.Model):
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", verbose_name=_("user")
    )
    name = models.CharField(_("name"), max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(_("ends in"), max_length=4, editable=False)
    created = models.DateTimeField(_("created"), default=timezone.now, editable=False)
    expires = models.DateTimeField(_("expires"), null=True, blank=True)

    objects = TokenQuerySet.as_manager()

    class Meta:
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.name} …{self.hint}".strip()

    def generate(self) -> str:
        """Gives this token a new secret and returns it."""
        secret = _PREFIX + secrets.token_hex(32)
        self.digest, self.hint = digest(secret), secret[-4:]
        return secret

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires <= timezone.now()
