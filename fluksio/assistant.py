"""The one file that gives the assistant its tools: the flows' routes, and what to know about them."""

import json
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from ai.tools import Answer, Call, Change, Operation, Preview, Step, Toolbox, ToolError
from fluksio.flows import differences
from fluksio.flows.api import revision_of

EXAMPLE = {
    "title": "Shipping",
    "inputs": [{"name": "kg", "type": "number"}, {"name": "zone", "type": "text", "default": "EU"}],
    "nodes": [
        {
            "id": "base",
            "type": "table",
            "requires": ["kg", "zone"],
            "params": {"rows": [{"when": "zone == 'EU' and kg <= 2", "then": "5"}, {"then": "5 + kg * 2"}]},
        },
        {
            "id": "price",
            "type": "formula",
            "requires": ["base"],
            "params": {"expression": "round(base * 1.2, 2)"},
        },
        {
            "id": "note",
            "type": "template",
            "requires": ["price"],
            "params": {"template": "Pay {{ price }} EUR"},
        },
    ],
    "outputs": ["price", "note"],
}

# The tests run everything in backticks.
INSTRUCTIONS = f"""\
This site holds flows: named, versioned calculations that other programs call, such as a price or a \
routing rule. Each node gives one value under its id, from the inputs and nodes that it requires. \
A flow's page is /flows/NAME/.

Use get_flow before you run or change a flow, and run_flow rather than working a result out yourself. \
To change one, save the whole document with the version that you read, and alter only what was asked. \
Mend any issues in the answer, then try the draft with run_flow and its version. A save makes only a \
draft: publish or delete only when the user asks for it.

An example for save_flow:
{json.dumps(EXAMPLE, separators=(",", ":"))}

Input names and node ids are like unit_price. Expressions are not Python or JavaScript:
- Exact decimals: `(a + b) * 2 / 4 - a % 2`, `a ^ 0.5`, `round(a, 2)`, `floor(a)`, `ceil(a)`, `abs(a)`, \
`max([a, b])`, `min([a, b])`
- Logic: `a >= 1 and (b != 2 or not (a == b))`, `a > b ? 'big' : 'small'`, `a in [1..5]`, \
`s in ['x', 'y']`, `true`
- Text: `s + ': ' + string(a)`, `number('1.5')`, `lower(s)`, `upper(s)`, `trim(s)`, `len(s)`, \
`contains(s, 'x')`, `startsWith(s, 'x')`, `matches(s, '^[0-9]+$')`, `split(s, ',')`
- Lists and objects, with # for the item: `items[0].price`, `order.discount ?? 0`, `{{total: a}}`, \
`sum(map(items, #.price))`, `filter(items, #.price > 5)`, `some(items, #.price > 5)`, \
`all(items, #.price > 5)`, `avg([a, b])`, `len(items)`
- Dates are text: `d('2026-03-01').diff('2026-01-01', 'day')`, \
`d('2026-01-01').add(3, 'day').format('%Y-%m-%d')`, `d().year()`
Division by zero, a null result and a table with no matching row are errors.
"""


def preview_publish(call: Call) -> Preview:
    name, number = call.arguments["name"], call.arguments["version"]
    call.api("check_flow_permission", name=name, action="change").raise_for_status()
    chosen = call.api("get_flow_version", name=name, version=number).raise_for_status()
    if issues := chosen.data["issues"]:
        raise ToolError(f"Version {number} cannot be published while it has issues. {issues[0]['detail']}")
    live = chosen.data["published"]
    if live is None:
        before, text = None, _("Nothing is published now. Callers will be able to run this version.")
    else:
        before = call.api("get_flow_version", name=name, version=live).raise_for_status().data
        text = _("Callers get version %s now. They will get this one instead.") % live
    diff = differences.unified(before, chosen.data)
    return Preview(
        _("Publish version %(number)s of %(name)s") % {"name": name, "number": number},
        text if diff else _("This is the same as the published version, %s.") % live,
        diff,
        etag=chosen.etag,  # Every change of the flow gives it a new one.
    )


def preview_delete(call: Call) -> Preview:
    name = call.arguments["name"]
    call.api("check_flow_permission", name=name, action="delete").raise_for_status()
    flow = call.api("get_flow", name=name).raise_for_status()
    if flow.data["published"] is None:
        text = _("It is not published. Its versions are kept, so it can be restored.")
    else:
        text = _("Programs that call it will fail. Its versions are kept, so it can be restored.")
    return Preview(_("Delete %s") % name, text, differences.unified(flow.data, None), etag=flow.etag)


def describe_change(call: Call, before: None, answer: Answer) -> Change:
    """Reads the revision that the call itself made, so a later change by someone else cannot slip in."""
    which = {"name": call.arguments["name"], "revision": revision_of(answer.etag)}
    revision = call.api("get_flow_revision", **which).raise_for_status().data
    title = _what_it_did(revision) % {"name": which["name"], **revision["after"]}
    return Change(title, revision["diff"], undo=[Step("undo_flow_revision", which)])


def _what_it_did(revision: dict[str, Any]) -> str:
    match revision["action"]:
        case "save" if revision["before"]["deleted"]:
            return _("Created %(name)s as a draft")
        case "save":
            return _("Saved version %(version)s of %(name)s as a draft")
        case "publish":
            return _("Published version %(published)s of %(name)s")
        case "restore":
            return _("Restored %(name)s as draft version %(version)s")
    return _("Deleted %(name)s")


PAGE = "/flows/{name}/"

toolbox = Toolbox(
    Operation("list_flows", label=gettext_lazy("List the flows"), link="/flows/"),
    Operation("get_flow", label=gettext_lazy("Read the flow {name}"), link=PAGE),
    Operation("run_flow", label=gettext_lazy("Run the flow {name}"), link=PAGE, reads=True),
    Operation(
        "save_flow",
        label=gettext_lazy("Save a draft of {name}"),
        link=PAGE,
        safe=True,
        change=describe_change,
    ),
    Operation(
        "restore_flow",
        label=gettext_lazy("Restore version {version} of {name}"),
        link=PAGE,
        safe=True,
        change=describe_change,
    ),
    Operation(
        "publish_flow",
        label=gettext_lazy("Publish version {version} of {name}"),
        link=PAGE,
        preview=preview_publish,
        change=describe_change,
    ),
    Operation(
        "delete_flow",
        label=gettext_lazy("Delete the flow {name}"),
        link=PAGE,
        preview=preview_delete,
        change=describe_change,
    ),
    instructions=INSTRUCTIONS,
    suggestions=[
        gettext_lazy("Which flows are there, and what does each do?"),
        gettext_lazy("What does it cost to ship a 3 kg parcel to France?"),
        gettext_lazy("Explain how tickets are routed"),
        gettext_lazy("Make a flow that gives 10% off orders over 100"),
    ],
)
