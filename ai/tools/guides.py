"""A tool with a guide is listed in outline. The rest reaches the model as a result, when it is needed."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext_lazy as _

from ai.tools.hooks import ToolError
from ai.tools.schemas import Schema
from ai.tools.toolbox import Function

READER = "read_guide"


def outline(schema: Schema) -> Schema:
    """The arguments' names and types. Without them, a server that enforces schemas would allow none."""
    return {
        "type": "object",
        "description": f"Call {READER} first.",
        "properties": {name: _bare(each) for name, each in schema["properties"].items()},
    }


def _bare(schema: Schema) -> Schema:
    bare = {"type": schema["type"]} if "type" in schema else {}
    return bare | {"items": _bare(schema["items"])} if "items" in schema else bare


def reader(pages: Mapping[str, Any]) -> Function:
    def read_guide(user: Any, tool: str) -> Any:
        if tool not in pages:
            raise ToolError(f"Only these tools have a guide: {', '.join(pages)}.")
        return pages[tool]

    return Function(
        read_guide,
        name=READER,
        description="How to use a tool.",
        label=_("Read the guide to {tool}"),
        reads=True,
    )
