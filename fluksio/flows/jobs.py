"""Checks and runs documents in the flow workers, after enforcing the limits on size."""

from typing import Any

from django.db import connection
from django.utils.translation import gettext as _

from .engine import limits, nodes, pool, values
from .errors import Busy, Conflict, Invalid, RunFailed, TooLarge
from .models import Flow, Version


def with_requires_filled(document: dict[str, Any]) -> dict[str, Any]:
    """Returns the document with the names that each node reads added to its `requires`."""
    _limit_document(document)
    known = {each["name"] for each in document["inputs"]} | {node["id"] for node in document["nodes"]}

    def requires(node: dict[str, Any]) -> list[str]:
        lacking = (name for name in nodes.names_read(node) if name in known and name not in node["requires"])
        return [*node["requires"], *lacking][: limits.REQUIRES]

    whole = document | {"nodes": [node | {"requires": requires(node)} for node in document["nodes"]]}
    _limit_document(whole)  # Check again, or a flow could be stored that is too large to save back.
    return whole


def _limit_document(document: dict[str, Any]) -> None:
    _limit_size(document, limits.DOCUMENT_BYTES, _("A flow may take up %s KiB as JSON. Split it up."))
    tables = (node["params"].get("rows") for node in document["nodes"])
    if sum(len(rows) for rows in tables if isinstance(rows, list)) > limits.ROWS:
        raise TooLarge(_("A flow's tables may have %s rows in all. Split it up.") % limits.ROWS)


def check(document: dict[str, Any], user_id: object) -> list[dict[str, str]]:
    """Returns the document's issues."""
    try:
        issues: list[dict[str, str]] = _do({"document": document}, user_id)["issues"]
    except pool.Overrun as overrun:
        return [{"at": overrun.node, "detail": str(overrun)}]
    return issues


def version_to_run(flow: Flow, number: int | None) -> Version:
    if number is not None:
        return flow.numbered(number)
    if flow.published is None:
        detail = _("The flow “%(name)s” is not published. Publish it, or run its draft, version %(number)s.")
        raise Conflict(detail % {"name": flow.name, "number": flow.version})
    return flow.numbered(flow.published)


def run(version: Version, inputs: dict[str, Any], user_id: object) -> dict[str, Any]:
    """Returns the run's `outputs` and `trace`."""
    must_have_no_issues(version)
    _limit_size(inputs, limits.INPUT_BYTES, _("A run's inputs may take up %s KiB as JSON."))
    try:
        result = _do({"document": version.document, "inputs": inputs}, user_id)
    except pool.Overrun as overrun:
        raise RunFailed(str(overrun)) from None
    if "fault" in result:
        raise RunFailed(result["fault"], result["trace"])
    return result


def must_have_no_issues(version: Version) -> None:
    if version.issues:
        first = " ".join(issue["detail"] for issue in version.issues[:3])
        detail = _("Version %(number)s has issues. Save one without them. %(issues)s")
        raise Invalid(detail % {"number": version.number, "issues": first})


def _limit_size(value: object, most: int, detail: str) -> None:
    if values.size(values.as_json(value)) > most:
        raise TooLarge(detail % (most // limits.KIB))


def _do(job: dict[str, Any], user_id: object) -> dict[str, Any]:
    # Release the database connection, or requests that wait behind slow flows would use up the pool.
    if not connection.in_atomic_block:
        connection.close()
    try:
        return pool.shared.do(job, user_id)
    except pool.NoWorker:
        raise Busy(_("Too many flows are running at once. Try again in a moment.")) from None
