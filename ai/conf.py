"""The `AI_*` Django settings as one typed object: `max_rounds` is `AI_MAX_ROUNDS`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cache

from django.conf import settings
from django.core.signals import setting_changed
from django.dispatch import receiver


@dataclass(frozen=True, kw_only=True)
class Config:
    tools: object = ""  # A Toolbox, its dotted path, or a list of operation ids.
    allowed_users: object = "everyone"  # Or "staff", "superusers", or a function of the user or its path.
    data_name: str = "this site's data"  # What a model without tools is said not to see.
    base_template: str = "ai/base.html"
    isolate_page: bool = True  # The chat page is in a shadow root, beyond the base template's scripts.

    # The first provider, stored when there is none yet.
    api_base: str = ""
    api_key: str = field(default="", repr=False)
    model: str = ""
    local_model: str = ""

    encryption_keys: Sequence[str] = field(default=(), repr=False)
    metrics_token: str = field(default="", repr=False)

    max_rounds: int = 12
    max_turns_per_user: int = 8
    turns_per_minute: int = 120
    max_streams_per_user: int = 100

    # Seconds.
    idle_timeout: float = 120
    round_timeout: float = 1800
    tool_timeout: float = 30
    shutdown_grace: float = 20
    approval_timeout: float = 86_400

    # Zero keeps them for ever.
    thread_retention_days: int = 0
    audit_retention_days: int = 365


@cache
def current() -> Config:
    given = {each.name: getattr(settings, f"AI_{each.name.upper()}", None) for each in fields(Config)}
    return Config(**{name: value for name, value in given.items() if value not in (None, "")})


@receiver(setting_changed)
def _forget(**kwargs: object) -> None:
    current.cache_clear()
