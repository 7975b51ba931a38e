"""Describes each flow to the model in one line, so that it can run a flow without reading it first."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.db import connection
from django.db.models.functions import Coalesce

from .engine.values import as_json
from .models import Version

_MOST_FLOWS = 100
_PURPOSE_CHARACTERS = 150


def briefing(user: object) -> Iterator[str]:
    """Describes published versions, since those run. It ignores `user`, as everyone may read every flow."""
    with connection.cursor() as cursor:
        cursor.execute(*_query())
        rows = cursor.fetchall()
    for name, newest, published, title, description, inputs in rows:
        draft = "" if newest == published else f" (version {newest} is a draft)"
        takes = ", ".join(map(_input, json.loads(inputs))) or "none"
        yield f"Flow '{name}'{draft}: {(description or title)[:_PURPOSE_CHARACTERS]} Inputs: {takes}"


@cache
def _query() -> tuple[str, Any]:
    """Every turn waits for this query, and the ORM takes ten times as long to write it as it takes to run."""
    fields = ("flow__name", "flow__version", "flow__published", "title", "description", "document__inputs")
    told = Version.objects.filter(flow__deleted=False, number=Coalesce("flow__published", "flow__version"))
    return told.order_by("flow__name").values_list(*fields)[:_MOST_FLOWS].query.sql_with_params()


def _input(declared: dict[str, Any]) -> str:
    """Writes the default last and in words, because small models read `country='DE'` as the value to send."""
    about = (declared.get("description") or declared["type"])[:60]
    default = as_json(declared["default"]).replace('"', "'") if "default" in declared else ""
    return f"{declared['name']} ({about}{default and f'; if not said, {default}'})"
