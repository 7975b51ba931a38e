"""System checks of the `AI_*` settings."""

import difflib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import Field, fields
from pathlib import PurePath
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error
from django.core.checks import Warning as Advice
from django.utils.functional import Promise
from django.utils.module_loading import import_string

from ai import conf
from ai.models.credentials import ALLOWED_USERS

_MAY_BE_ZERO = re.compile(r"_days$|_grace$")


def findings() -> list[CheckMessage]:
    return [*_values(), *_first_provider(), *_misspelt()]


def _values() -> Iterator[CheckMessage]:
    config = conf.current()
    for setting in fields(config):
        if setting.name != "tools" and (wanted := _wanted(setting, getattr(config, setting.name))):
            name = f"AI_{setting.name.upper()}"
            # The value is not quoted, as some are secrets.
            yield Error(f"{name} must be {wanted}.", f"Correct {name}, or remove it.", id="ai.E007")


def _wanted(setting: "Field[Any]", value: Any) -> str:
    """What the setting should be, if it is not."""
    if setting.name == "allowed_users":
        return "" if _is_rule(value) else f"{', '.join(ALLOWED_USERS)}, or a function or its dotted path"
    if setting.type is bool:
        return "" if isinstance(value, bool) else "True or False"
    if setting.type in (int, float):
        zero_is_fine = bool(_MAY_BE_ZERO.search(setting.name))
        is_number = type(value) in (int, setting.type) and math.isfinite(value)
        kind = "a whole number" if setting.type is int else "a number of seconds"
        if is_number and (value > 0 or (value == 0 and zero_is_fine)):
            return ""
        return f"{kind}, 0 or more" if zero_is_fine else f"{kind} above 0"
    if setting.type is str:
        return "" if isinstance(value, str | Promise | PurePath) else "a string"
    if setting.type == Sequence[str]:
        is_fine = isinstance(value, list | tuple) and all(isinstance(item, str) and item for item in value)
        return "" if is_fine else "a list of strings, none of them empty"
    return ""


def _is_rule(value: Any) -> bool:
    try:
        return callable(
            (ALLOWED_USERS.get(value) or import_string(value)) if isinstance(value, str) else value
        )
    except ImportError:
        return False


def _first_provider() -> Iterator[CheckMessage]:
    config = conf.current()
    if config.api_base and not re.match(r"(?i)https?://[^/\s]", str(config.api_base).strip()):
        hint = "Give the provider's whole base URL, such as https://api.openai.com/v1."
        yield Error("AI_API_BASE must begin with http:// or https://.", hint, id="ai.E008")
    if bool(config.api_base) != bool(config.model) or (config.api_key and not config.api_base):
        missing = "AI_MODEL" if config.api_base else "AI_API_BASE"
        hint = "Set both AI_API_BASE and AI_MODEL, or add the provider in the admin."
        yield Advice(f"The first provider is not stored, since {missing} is not set.", hint, id="ai.W005")


def _misspelt() -> Iterator[CheckMessage]:
    known = [f"AI_{setting.name.upper()}" for setting in fields(conf.Config)]
    for name in dir(settings):
        # Only near misses, because other apps have settings that begin alike.
        if name.startswith("AI_") and name not in known:
            for meant in difflib.get_close_matches(name, known, n=1, cutoff=0.88):
                yield Advice(f"The assistant has no setting {name}.", f"Did you mean {meant}?", id="ai.W006")
