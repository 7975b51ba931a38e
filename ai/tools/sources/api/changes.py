"""The preview and the change of an API's write, from reading the things that it touches before and after."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext as _

from ai.tools.context import CallContext
from ai.tools.hooks import Answer, ToolError
from ai.tools.rows import FieldChange, Row
from ai.tools.sources.api import rights, touching, undoing, wording
from ai.tools.sources.api.operations import Api, ApiOperation
from ai.tools.sources.api.touching import Touched
from ai.tools.things import field_in_words, name_of

_EMPTY: tuple[Any, ...] = (None, "", [], {})
_FIELDS_OF_DELETED = 8


class Changes:
    def __init__(self, call: CallContext, api: Api, operation: ApiOperation) -> None:
        self.call, self.api, self.operation = call, api, operation
        self.things = touching.touched_by(call, api, operation)
        if self.things:
            self._values = wording.Values(call, api, self.things[0].reader, operation)

    def planned(self) -> list[Row]:
        return [self._planned(thing) for thing in self.things]

    def _planned(self, thing: Touched) -> Row:
        given = [(name, value) for name, value in thing.values.items() if thing.action != "delete"]
        if thing.action == "add":
            fields = [
                FieldChange(field_in_words(name), None, self._values.claimed(name, value))
                for name, value in given
            ]
            return Row(_("New %s") % wording.kind_in_words(thing.reader), "add", fields)
        row = self._row(thing, thing.data)
        if thing.action == "delete" and thing.data:
            return replace(row, fields=self._of_deleted(thing))
        fields = [change for name, value in given if (change := self._planned_field(thing, name, value))]
        notes = [] if thing.data else [_("The site does not show this to you, or it does not exist yet.")]
        return replace(row, fields=fields, notes=notes)

    def _planned_field(self, thing: Touched, name: str, value: Any) -> FieldChange | None:
        key, new = undoing.stored_name(thing.data, name), self._values.claimed(name, value)
        if key is None or thing.action == "run":
            return FieldChange(field_in_words(name), None, new)
        schema = undoing.body_fields(self.operation).get(name, {})
        if undoing.as_written(thing.data, {name: schema})[name] == value:
            return None
        return FieldChange(field_in_words(key), self._values.text(name, thing.data[key]), new)

    def _of_deleted(self, thing: Touched) -> list[FieldChange]:
        """Enough to know it by. In a list of many, its name must do."""
        filled = [
            FieldChange(field_in_words(name), wording.as_read(value), None)
            for name, value in thing.data.items()
            if value not in (*_EMPTY, 0) and not _is_plumbing(name, value) and value != name_of(thing.data)
        ]
        return filled[:_FIELDS_OF_DELETED] if len(self.things) == 1 else []

    def _row(self, thing: Touched, data: Mapping[str, Any]) -> Row:
        seen = {
            name: (field_in_words(name), _as_seen(value))
            for name, value in data.items()
            if not _is_count(name)
        }
        name = wording.thing_in_words(thing.reader, thing.address, thing.data or data)
        return Row(name, thing.action, ref=thing.reader.own_path(thing.address), seen=seen)

    def are_undoable(self) -> bool:
        return bool(self.things) and all(map(self._is_undoable, self.things))

    def _is_undoable(self, thing: Touched) -> bool:
        if self._is_new(thing):
            has_id = thing.action != "add" or bool(
                {"id", touching.id_place(thing.reader)} & self.operation.answer_fields.keys()
            )
            return has_id and self._writer(thing.reader, deletes=True) is not None
        writer = (
            self._writer(thing.reader, deletes=False) if thing.action == "change" and thing.data else None
        )
        return (
            writer is not None
            and thing.values.keys() <= undoing.as_written(thing.data, undoing.body_fields(writer)).keys()
        )

    def _is_new(self, thing: Touched) -> bool:
        is_missing = thing.before is not None and thing.before.status in undoing.GONE
        return thing.action == "add" or (
            is_missing and thing.action == "change" and self.operation.method == "PUT"
        )

    def _writer(self, reader: ApiOperation, *, deletes: bool) -> ApiOperation | None:
        """The operation that an undo would use, unless it is known that the user may not."""
        writer = self.api.at("DELETE", reader.path) if deletes else undoing.updater_of(self.api, reader)
        with suppress(ImproperlyConfigured):
            if writer and writer.schema and not rights.is_refused(writer, self.call):
                return writer
        return None

    def done(self, answer: Answer) -> list[Row]:
        """The things as they are read back."""
        if self.things[0].action != "add":
            return [self._done(thing, touching.read(self.call, thing)) for thing in self.things]
        made = answer.data if isinstance(answer.data, list) else [answer.data]
        return [self._added(self.things[0], data) for data in made if isinstance(data, dict) and answer.ok]

    def _added(self, kind: Touched, data: Mapping[str, Any]) -> Row:
        place = touching.id_place(kind.reader)
        with suppress(ToolError):
            thing = kind._replace(
                address=kind.reader.check({**kind.address, place: data.get(place, data.get("id"))})
            )
            if (after := touching.read(self.call, thing)).ok and isinstance(after.data, dict):
                return self._created(thing, after.data)
        return Row(name_of(data) or _("New %s") % wording.kind_in_words(kind.reader), "add")

    def _created(self, thing: Touched, data: Mapping[str, Any]) -> Row:
        written = undoing.as_written(data, undoing.body_fields(self.operation))
        given = {name for each in self.things for name in each.values}
        shown = (key for name in written if name in given and (key := undoing.stored_name(data, name)))
        fields = [FieldChange(field_in_words(key), None, self._values.text(key, data[key])) for key in shown]
        row = replace(self._row(thing, data), action="add", fields=fields)
        if not (writer := self._writer(thing.reader, deletes=True)):
            return row
        counts = {name: value for name, value in data.items() if _is_count(name)}
        return replace(
            row, undo=_undo(thing, writer, creator=self.operation.address, new=written, counts=counts)
        )

    def _done(self, thing: Touched, after: Answer) -> Row:
        data = after.data if after.ok and isinstance(after.data, dict) else {}
        row, planned = self._row(thing, data), self._planned(thing)
        if self._is_new(thing) and data:
            return self._created(thing, data)
        if thing.action == "delete" and after.status in undoing.GONE and thing.data:
            return replace(planned, seen={})
        if not (thing.data and data):
            return replace(
                row, notes=[_("The site does not show this to you, so it could not be read back.")]
            )
        fields = [
            FieldChange(
                field_in_words(name),
                self._values.text(name, thing.data.get(name)),
                self._values.text(name, value),
            )
            for name, value in data.items()
            if _as_seen(value) != _as_seen(thing.data.get(name))
            and (name in thing.values or not _is_plumbing(name, value))
        ]
        is_expected = thing.action == "delete" or (thing.action == "change" and _would_differ(planned))
        if is_expected and not fields:
            return replace(row, problem=_("The site left it as it was."))
        return replace(
            row, fields=fields, undo=self._restoring(thing, data) if thing.action == "change" else None
        )

    def _restoring(self, thing: Touched, after: Mapping[str, Any]) -> dict[str, Any] | None:
        """The fields that the call set, and those that the site cleared because of it."""
        if not (writer := self._writer(thing.reader, deletes=False)):
            return None
        old, new = (undoing.as_written(data, undoing.body_fields(writer)) for data in (thing.data, after))
        names = [
            name
            for name in old
            if old[name] != new.get(name) and (name in thing.values or new.get(name) in _EMPTY)
        ]
        if not names:
            return None
        return _undo(
            thing,
            writer,
            old={name: old[name] for name in names},
            new={name: new.get(name) for name in names},
        )


def _undo(thing: Touched, writer: ApiOperation, **what: Any) -> dict[str, Any]:
    return {
        "source": "api",
        "reader": thing.reader.address,
        "address": thing.address,
        "writer": writer.address,
        **what,
    }


def _would_differ(planned: Row) -> bool:
    """A site may keep a number in another form, such as 20.00 for 20."""
    return any(old is not None and not _is_same_number(old, new) for _label, old, new in planned.fields)


def _is_same_number(old: str, new: str | None) -> bool:
    with suppress(ValueError):
        return float(old) == float(new or "")
    return old == new


def _is_count(name: str) -> bool:
    """Such as `device_count`, which changes with other things and not with this one."""
    return name.endswith("_count")


def _is_plumbing(name: str, value: Any) -> bool:
    is_address = isinstance(value, str) and value.startswith(("http://", "https://")) and "url" in name
    return (
        is_address
        or name in ("id", "display")
        or any(word in name for word in ("created", "updated", "modified"))
    )


def _as_seen(value: Any) -> str:
    """A related thing counts by its id and name, so a change of its other fields is none of this one's."""
    if isinstance(value, list):
        return ", ".join(map(_as_seen, value))
    if isinstance(value, dict) and "id" in value and name_of(value):
        return f"{name_of(value)} ({value['id']})"
    return (
        wording.as_read(value)
        if isinstance(value, dict) and value.keys() == {"value", "label"}
        else wording.plain_text(value)
    )
