"""Typed values from the environment and `.env`. An empty value means unset."""

import io
import json
import math
import os
import re
import zoneinfo
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_type_hints

import environ

from ai.conf import Config

_ASSIGNMENT = re.compile(
    r"""(?:export )?(?P<name>\w+)\s*=(?P<value>\s*".*"|\s*'.*'|.*?)(?:\s+#.*)?""", re.ASCII
)
_FLAGS = dict.fromkeys(["1", "true", "yes", "on"], True) | dict.fromkeys(["0", "false", "no", "off"], False)


class SettingError(Exception):
    """A setting that the operator must correct.

    It is not an ImproperlyConfigured, because Django's command line hides those and then reports the site's
    commands as unknown.
    """


def load(usual: Path) -> None:
    """Adds a file's variables to the environment. A variable that exists, even if empty, keeps its value."""
    if not text("ENV_FILE") and not usual.is_file():
        return
    path = Path(text("ENV_FILE") or usual)
    try:
        data = path.read_bytes()
        # Notepad may add a byte order mark, and PowerShell's `>` writes UTF-16.
        content = data.decode(json.detect_encoding(data))
    except (OSError, UnicodeDecodeError) as error:
        raise SettingError(f"{path} cannot be read as a file of settings: {error}") from None
    lines = [_assignment(line.strip(), f"{path}, line {n}") for n, line in enumerate(content.splitlines(), 1)]
    environ.Env.read_env(io.StringIO("\n".join(lines)))


def _assignment(line: str, place: str) -> str:
    """Normalizes a line for django-environ, which would log a malformed line with any secret in it."""
    if not line or line.startswith("#"):
        return ""
    if not (parts := _ASSIGNMENT.fullmatch(line)):
        raise SettingError(f"{place}: write NAME=value, or start a comment with #.")
    return f"{parts['name']}={parts['value'].strip()}"


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def flag(name: str) -> bool:
    value = text(name, "off")
    if value.lower() not in _FLAGS:
        raise SettingError(f"{name} is {value!r}. Set it to on or off.")
    return _FLAGS[value.lower()]


def number(name: str, default: float = 0) -> float:
    value = text(name, str(default))
    try:
        parsed = float(value)
    except ValueError:
        parsed = math.nan
    if not 0 <= parsed < math.inf:
        raise SettingError(f"{name} is {value!r}. Set it to a number, 0 or more.")
    return parsed


def integer(name: str, default: int = 0) -> int:
    parsed = number(name, default)
    if not parsed.is_integer():
        raise SettingError(f"{name} is {text(name)!r}. Set it to a whole number.")
    return int(parsed)


def time_zone(name: str) -> str:
    value = text(name, "UTC")
    try:
        return zoneinfo.ZoneInfo(value).key
    except (KeyError, ValueError, OSError):
        raise SettingError(f"{name} is {value!r}. Set it to a name such as Europe/Berlin.") from None


def assistant_settings() -> dict[str, object]:
    """Every `AI_*` setting can come from the environment, and is parsed by its declared type."""
    readers: dict[object, Any] = {bool: flag, int: integer, float: number, Sequence[str]: items}
    kinds = {f"AI_{field.upper()}": kind for field, kind in get_type_hints(Config).items()}
    return {name: readers.get(kind, text)(name) for name, kind in kinds.items() if text(name)}
