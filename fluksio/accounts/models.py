"""Users, their one-time links, and the state of the installation."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any, Self

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import AbstractUser
from django.contrib.sessions.models import Session
from django.db import models
from django.urls import reverse
from django.utils import timezone


class User(AbstractUser):
    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        if self.is_superuser and kwargs.get("update_fields") != ["last_login"]:
            Installation.end_setup()
        if not self.is_active:
            self._sign_out_for_good()

    def _sign_out_for_good(self) -> None:
        """Otherwise old sessions and links would work again once the user is reactivated."""
        Link.objects.filter(models.Q(user=self) | models.Q(issuer=self)).delete()
        for session in Session.objects.filter(expire_date__gt=timezone.now()).iterator():
            if session.get_decoded().get(SESSION_KEY) == str(self.pk):
                session.delete()


class Installation(models.Model):
    """One row, shared by every process on this database."""

    set_up = models.BooleanField(default=False, help_text="A superuser has existed.")
    secret_fingerprint = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return "This installation"

    @classmethod
    def get(cls) -> Self:
        return cls.objects.get_or_create(pk=1)[0]

    @classmethod
    def lock(cls) -> None:
        """Holds others up until the transaction ends. On SQLite, select_for_update would not."""
        cls.objects.filter(pk=cls.get().pk).update(set_up=models.F("set_up"))

    @classmethod
    def end_setup(cls) -> bool:
        """Marks setup as done. Of several concurrent callers, only one gets True."""
        return not cls.get().set_up and bool(cls.objects.filter(set_up=False).update(set_up=True))

    @classmethod
    def needs_setup(cls) -> bool:
        # A fixture can add a superuser without calling `save`.
        if User.objects.filter(is_superuser=True).exists():
            cls.end_setup()
        return not cls.get().set_up


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class Link(models.Model):
    """Lets its holder choose a password, once. Only the hash of its secret is stored."""

    class Purpose(models.TextChoices):
        SETUP = "setup"
        INVITATION = "invitation"
        RESET = "reset"

    LIFETIMES = {
        Purpose.SETUP: timedelta(minutes=30),
        Purpose.INVITATION: timedelta(hours=24),
        Purpose.RESET: timedelta(hours=1),
    }

    digest = models.CharField(max_length=64, unique=True)
    purpose = models.CharField(max_length=10, choices=Purpose)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="links")
    user_state = models.CharField(max_length=64, blank=True)
    issuer = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    expires = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.purpose} link"

    @classmethod
    def issue(cls, user: User | None = None, issuer: User | None = None) -> tuple[Self, str]:
        """Returns a new link and its path, and revokes the user's earlier links. No user means setup."""
        cls.objects.filter(expires__lte=timezone.now()).delete()
        purpose = cls.Purpose.SETUP
        if user:
            user.links.all().delete()
            is_new = user.last_login is None and not user.has_usable_password()
            purpose = cls.Purpose.INVITATION if is_new else cls.Purpose.RESET
        secret = secrets.token_urlsafe(32)
        link = cls.objects.create(
            digest=_digest(secret),
            purpose=purpose,
            user=user,
            user_state=_state(user) if user else "",
            issuer=issuer,
            expires=timezone.now() + cls.LIFETIMES[purpose],
        )
        # The secret goes in the query string, which neither the access log nor Django's error log records.
        return link, f"{reverse('accounts:welcome')}?key={secret}"

    @classmethod
    def find(cls, secret: str) -> Self | None:
        link = cls.objects.filter(digest=_digest(secret), expires__gt=timezone.now()).first()
        return link if link and link._still_holds() else None

    def _still_holds(self) -> bool:
        if self.user is None:
            return Installation.needs_setup()
        if self.issuer and not (self.issuer.is_active and self.issuer.is_superuser):
            return False
        return self.user.is_active and self.user_state == _state(self.user)

    def spend(self) -> bool:
        """Uses the link up. Only one caller gets True. Call it in the transaction that saves the password."""
        deleted, _ = Link.objects.filter(pk=self.pk).delete()
        return bool(deleted) and (self.user is not None or Installation.end_setup())


def _state(user: User) -> str:
    """Hashes the password and the staff flags, so that a change to any of them invalidates a link."""
    return _digest(f"{user.password} {user.is_staff} {user.is_superuser}")
