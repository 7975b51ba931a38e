"""The one file that gives the assistant its tools: the flows' routes, and what to know about them."""

from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from ai.tools import Answer, Call, Change, Operation, Preview, Step, Toolbox, ToolError
from fluksio.flows import differences, guide
from fluksio.flows.api import revision_of
from fluksio.flows.briefing import briefing

INSTRUCTIONS = (
    "Never work out a flow's result yourself: use run_flow. You know its rules only from get_flow. "
    "Changes make drafts: publish only if asked."
)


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
        undoable=True,
    )


def preview_delete(call: Call) -> Preview:
    name = call.arguments["name"]
    call.api("check_flow_permission", name=name, action="delete").raise_for_status()
    flow = call.api("get_flow", name=name).raise_for_status()
    if flow.data["published"] is None:
        text = _("It is not published. Its versions are kept, so it can be restored.")
    else:
        text = _("Programs that call it will fail. Its versions are kept, so it can be restored.")
    return Preview(
        _("Delete %s") % name, text, differences.unified(flow.data, None), etag=flow.etag, undoable=True
    )


def describe_change(call: Call, before: None, answer: Answer) -> Change:
    """Reads the revision that the call itself made, so a later change by someone else cannot slip in."""
    which = {"name": call.arguments["name"], "revision": revision_of(answer.etag)}
    revision = call.api("get_flow_revision", **which).raise_for_status().data
    title = _what_it_did(revision) % {"name": which["name"], **revision["after"]}
    issues = answer.data.get("issues") if isinstance(answer.data, dict) else None
    text = (
        _("This draft cannot run yet. %s") % " ".join(each["detail"] for each in issues[:3]) if issues else ""
    )
    return Change(title, revision["diff"], undo=[Step("undo_flow_revision", which)], text=text)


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
    Operation(
        "list_flows",
        description="List flows.",
        examples={"Show all flows.": {}},
        label=gettext_lazy("List the flows"),
        link="/flows/",
    ),
    Operation(
        "get_flow",
        description="Read a flow's rules, rates and formulas, to explain or look up.",
        examples={
            "What is the hourly rate for parking?": {"name": "parking-fee"},
            "Do vans count as cars?": {"name": "parking-fee"},
        },
        label=gettext_lazy("Read the flow {name}"),
        link=PAGE,
    ),
    Operation(
        "run_flow",
        description="Compute a flow's result for the user's case. Give every input.",
        examples={
            "What do 3 hours cost for a bus at night?": {
                "name": "parking-fee",
                "inputs": {"hours": 3, "vehicle": "bus", "member": False, "night": True},
            },
        },
        label=gettext_lazy("Run the flow {name}"),
        link=PAGE,
        reads=True,
    ),
    Operation(
        "edit_flow",
        description="Change a flow: `old`, the present number or a few exact words in it, becomes `new`.",
        examples={
            "Buses should pay 5 an hour.": {"name": "parking-fee", "old": 6, "new": 5},
            "Add vans to the cheap group.": {"name": "parking-fee", "old": "'car'", "new": "'car', 'van'"},
        },
        label=gettext_lazy("Edit the flow {name}"),
        link=PAGE,
        safe=True,
        change=describe_change,
    ),
    Operation(
        "save_flow",
        description="Create a new flow, or rewrite one.",
        guide=guide.GUIDE,
        examples={"Build a flow for late fees.": {}},
        label=gettext_lazy("Save a draft of {name}"),
        link=PAGE,
        safe=True,
        change=describe_change,
    ),
    Operation(
        "restore_flow",
        description="Bring back an old version.",
        label=gettext_lazy("Restore version {version} of {name}"),
        link=PAGE,
        safe=True,
        change=describe_change,
    ),
    Operation(
        "publish_flow",
        description="Make a version live.",
        label=gettext_lazy("Publish version {version} of {name}"),
        link=PAGE,
        preview=preview_publish,
        change=describe_change,
    ),
    Operation(
        "delete_flow",
        description="Delete a flow.",
        label=gettext_lazy("Delete the flow {name}"),
        link=PAGE,
        preview=preview_delete,
        change=describe_change,
    ),
    instructions=INSTRUCTIONS,
    briefing=briefing,
    suggestions=[
        gettext_lazy("Which flows are there, and what does each do?"),
        gettext_lazy("What does it cost to ship a 3 kg parcel to France?"),
        gettext_lazy("Explain how tickets are routed"),
        gettext_lazy("Make a flow that gives 10% off orders over 100"),
    ],
)
