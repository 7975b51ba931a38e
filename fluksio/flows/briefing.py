"""Each flow in a line: enough to run it without reading it first."""

from collections.abc import Iterator
from typing import Any

from django.db.models.functions import Coalesce

from .engine.values import as_json
from .models import Version

_MOST_FLOWS = 100
_PURPOSE_CHARACTERS = 150


def briefing(user: object) -> Iterator[str]:
    """Everyone who is signed in may read every flow. It tells of the published version, since that runs."""
    fields = ("flow__name", "flow__version", "flow__published", "title", "description", "document__inputs")
    told = Version.objects.filter(flow__deleted=False, number=Coalesce("flow__published", "flow__version"))
    rows = told.order_by("flow__name").values_list(*fields)[:_MOST_FLOWS]
    for name, newest, published, title, description, inputs in rows:
        draft = "" if newest == published else f" (version {newest} is a draft)"
        takes = ", ".join(map(_input, inputs)) or "none"
        yield f"Flow '{name}'{draft}: {(description or title)[:_PURPOSE_CHARACTERS]} Inputs: {takes}"


def _input(declared: dict[str, Any]) -> str:
    """The default comes last and in words. Small models take `country='DE'` for the value to give."""
    about = (declared.get("description") or declared["type"])[:60]
    default = as_json(declared["default"]).replace('"', "'") if "default" in declared else ""
    return f"{declared['name']} ({about}{default and f'; if not said, {default}'})"
