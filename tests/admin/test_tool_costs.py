"""What `ai_tools` says that the tools cost."""

import io
import json
import re

import pytest
from django.core.management import call_command

from ai.tools import Operation, Toolbox

pytestmark = pytest.mark.django_db  # MCP servers may be stored there.

GUIDE = "Write flows with care. " * 100
INSTRUCTIONS = "You help with flows."
toolbox = Toolbox("list_flows", Operation("save_flow", guide=GUIDE), instructions=INSTRUCTIONS)


@pytest.fixture(autouse=True)
def _tools(settings):
    settings.AI_TOOLS = f"{__name__}.toolbox"


def ai_tools(*arguments):
    call_command("ai_tools", *arguments, stdout=(output := io.StringIO()), no_color=True)
    return output.getvalue()


def costs(*arguments):
    """Characters by name: of what every request carries, and of the guides."""
    row = re.compile(r"^(In all|\w+) .* ([\d,]+) characters, about [\d,]+ tokens$", re.MULTILINE)
    always, _, when_read = ai_tools(*arguments).partition("has read it")
    return [{name: int(n.replace(",", "")) for name, n in row.findall(part)} for part in (always, when_read)]


def test_every_request_costs_the_listed_tools_and_the_instructions():
    specs = json.loads(ai_tools("--json"))
    sizes = {spec["function"]["name"]: len(json.dumps(spec, separators=(",", ":"))) for spec in specs}
    sizes["Instructions"] = len(INSTRUCTIONS)
    assert costs()[0] == sizes | {"In all": sum(sizes.values())}
    assert INSTRUCTIONS in ai_tools()


def test_a_guide_is_counted_apart_with_the_schema_that_comes_with_it():
    always, when_read = costs()
    assert list(when_read) == ["save_flow"]
    assert when_read["save_flow"] > len(GUIDE) + always["save_flow"] and always["In all"] < len(GUIDE)


def test_a_named_tool_is_counted_alone():
    always, when_read = costs("list_flows")
    assert list(always) == ["list_flows", "In all"] and not when_read
