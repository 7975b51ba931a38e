"""Who runs a batch, and how. All of it is checked before the first prompt."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError

from ai.batch.reading.common import listed
from ai.core.errors import Invalid, NoProvider, TooLarge
from ai.core.text import clean, clean_json
from ai.diagnosis import mcp_servers
from ai.engine.output_schema import check_schema
from ai.files.common import MIB, quoted
from ai.models import Provider, choices
from ai.models.credentials import User
from ai.tools import registry


@dataclass(frozen=True, kw_only=True)
class Job:
    user: User
    name: str
    concurrency: int
    model: str | None = None
    schema: dict[str, Any] | None = None
    approve: frozenset[str] = frozenset()
    ask: bool = False


def find_user(name: str) -> User:
    users = get_user_model()
    try:
        user = users._default_manager.get_by_natural_key(clean(name))
    except (users.DoesNotExist, ValidationError, ValueError):
        raise Invalid(f"No user has the {users.USERNAME_FIELD} {quoted(name)}.") from None
    if not user.is_active:
        raise Invalid(f"The user {quoted(name)} is not active.")
    return user


def read_schema(name: str) -> dict[str, Any]:
    try:
        with Path(name).open("rb") as file:
            data = file.read(MIB + 1)
        if len(data) > MIB:
            raise TooLarge(f"The schema {name} is larger than 1 MiB.")
        schema: dict[str, Any] = clean_json(json.loads(data))  # Bytes, so that json finds the encoding.
    except OSError as error:
        raise Invalid(f"Cannot read the schema {name}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise Invalid(f"The schema {name} is not valid JSON: {error}") from error
    check_schema(schema)
    return schema


def check_tools(names: frozenset[str], user: User) -> None:
    """A misspelt name would have every row's call denied."""
    if not names:
        return
    site = registry.current()
    if not names <= site.tools.keys():
        servers = site.mcp_source.servers()
        named = {site.mcp_source.server_of(name) for name in names - site.tools.keys()}
        site = mcp_servers.joined(site, [server for server in servers if server.name in named], user)
    if unknown := sorted(names - site.tools.keys()):
        asking = listed(name for name, tool in site.tools.items() if tool.asks) or "none"
        missing = f"There is no tool {listed(unknown)}. Those that need approval: {asking}."
        raise Invalid(site.failure_of(unknown[0]) or missing)


def check_model(model: str | None) -> None:
    Provider.objects.seed()
    offered = [choice.id for choice in choices()]
    if not offered:
        raise NoProvider(
            "No model is available. Add a provider in the admin, or keep `serve --local-model` running. "
            "`ai_check` says more."
        )
    if model and model not in offered:
        raise Invalid(f"There is no model {quoted(model)}. Pick one of {listed(offered)}.")
