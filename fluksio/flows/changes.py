"""Every way to change a flow. The API and the pages both use these functions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import F
from django.http import HttpRequest
from django.utils.translation import gettext as _

from . import edits, jobs
from .engine import limits
from .errors import Conflict, Invalid, NotAllowed
from .models import NAME, Flow, Revision, Version


@dataclass(frozen=True)
class Editor:
    """The user who makes a change. If `expected_revisions` is set, the flow must be at one of them."""

    user: Any
    through_assistant: bool = False
    expected_revisions: frozenset[str] | None = None

    @classmethod
    def of(cls, request: HttpRequest, expected_revisions: frozenset[str] | None = None) -> "Editor":
        # Only code in this process can add to the ASGI scope, so a client cannot fake or hide the marker.
        return cls(request.user, "assistant" in getattr(request, "scope", {}), expected_revisions)

    def may(self, *actions: str) -> bool:
        return any(self.user.has_perm(f"flows.{action}_flow") for action in actions)

    def needs(self, *actions: str) -> None:
        if not self.may(*actions):
            raise NotAllowed(_("You may not do this to flows. Ask to be added to the group “Flow editors”."))


def save(editor: Editor, name: str, document: dict[str, Any], last_read: int | None) -> Flow:
    editor.needs("add", "change")
    if not NAME.fullmatch(name):
        detail = _("A flow's name is 1 to %s lower-case letters, digits, _ and -.")
        raise Invalid(detail % limits.NAME_CHARACTERS)
    document = jobs.with_requires_filled(document)
    issues = jobs.check(document, editor.user.pk)  # Check before locking, since it may take seconds.
    with _locked(editor, name, create=True) as flow:
        editor.needs("add" if flow.deleted else "change")
        _must_be_current(flow, last_read)
        _add_version(editor, flow, document, issues)
        _record(editor, flow, Revision.Action.SAVE)
    return flow


def edit(editor: Editor, name: str, old: str, new: str) -> Flow:
    """Saves the newest version with `old` replaced by `new`. It is refused if another save comes first."""
    editor.needs("change")
    flow = Flow.objects.named(name)
    # Check this first, because someone else's change may be the reason that `old` is missing.
    _must_be_expected(editor, flow)
    before = flow.numbered(flow.version).document
    document = edits.replaced(before, old, new)
    return save(editor, name, document, flow.version)


def publish(editor: Editor, name: str, number: int) -> Flow:
    editor.needs("change")
    with _locked(editor, name) as flow:
        flow.must_exist()
        jobs.must_have_no_issues(flow.numbered(number))
        flow.published = number
        _record(editor, flow, Revision.Action.PUBLISH)
    return flow


def restore(editor: Editor, name: str, number: int) -> Flow:
    editor.needs("change")
    with _locked(editor, name) as flow:
        _copy_version(editor, flow, number)
        _record(editor, flow, Revision.Action.RESTORE)
    return flow


def delete(editor: Editor, name: str) -> Flow:
    editor.needs("delete")
    with _locked(editor, name) as flow:
        flow.must_exist()
        flow.deleted, flow.published = True, None
        _record(editor, flow, Revision.Action.DELETE)
    return flow


def undo(editor: Editor, name: str, number: int) -> Flow:
    """Restores the state before revision `number`, provided that every later revision has been undone."""
    editor.needs("change", "delete")
    with _locked(editor, name) as flow:
        if flow.revisions.get(number=flow.revision).in_effect != number:
            raise Conflict(_("The flow “%s” has changed since, so this cannot be undone.") % name)
        undone = flow.revisions.get(number=number)
        before = undone.previous()
        editor.needs("delete" if before.deleted else "change")
        if before.version == before.published:  # There was no draft, so there is to be none.
            flow.version = before.version
        elif undone.version != before.version and before.version:
            _copy_version(editor, flow, before.version)
        flow.deleted, flow.published = before.deleted, before.published
        _record(editor, flow, Revision.Action.UNDO, in_effect=before.in_effect)
    return flow


@contextmanager
def _locked(editor: Editor, name: str, *, create: bool = False) -> Iterator[Flow]:
    """Locks the flow in a transaction, so that changes to it happen one at a time."""
    with transaction.atomic():
        if create:
            Flow.objects.bulk_create([Flow(name=name)], ignore_conflicts=True)
        if NAME.fullmatch(name):
            # Lock the row with an update, because select_for_update does nothing on SQLite.
            Flow.objects.filter(name=name).update(revision=F("revision"))
        flow = Flow.objects.named(name, even_deleted=True)
        _must_be_expected(editor, flow)
        yield flow


def _must_be_expected(editor: Editor, flow: Flow) -> None:
    if editor.expected_revisions is not None and str(flow.revision) not in editor.expected_revisions:
        raise Conflict(_("The flow “%s” has changed meanwhile. Look at it again first.") % flow.name)


def _must_be_current(flow: Flow, last_read: int | None) -> None:
    if flow.deleted and last_read:
        detail = _("There is no flow “%(name)s” now. To create it, leave `version` out.")
    elif not flow.deleted and last_read != flow.version:
        detail = _("The flow “%(name)s” is at version %(number)s. Read that, and save with its `version`.")
    else:
        return
    raise Conflict(detail % {"name": flow.name, "number": flow.version})


def _copy_version(editor: Editor, flow: Flow, number: int) -> None:
    earlier = flow.numbered(number)
    _add_version(editor, flow, earlier.document, earlier.issues, restored_from=number)


def _add_version(
    editor: Editor, flow: Flow, document: dict[str, Any], issues: object, restored_from: int | None = None
) -> None:
    flow.version = flow.highest_number() + 1
    flow.deleted = False
    Version.objects.create(
        flow=flow,
        number=flow.version,
        document=document,
        issues=issues,
        restored_from=restored_from,
        title=document["title"],
        description=document.get("description", ""),
        author=editor.user,
        through_assistant=editor.through_assistant,
    )


def _record(editor: Editor, flow: Flow, action: str, in_effect: int | None = None) -> None:
    flow.revision += 1
    flow.save()
    Revision.objects.create(
        flow=flow,
        number=flow.revision,
        action=action,
        in_effect=flow.revision if in_effect is None else in_effect,
        version=flow.version,
        published=flow.published,
        deleted=flow.deleted,
        author=editor.user,
        through_assistant=editor.through_assistant,
    )
