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
from ai.tools.schemas import Schema
from ai.tools.sources.api import inserts, rights, touching, undoing, wording
from ai.tools.sources.api.operations import Api, ApiOperation
from ai.tools.sources.api.touching import Touched
from ai.tools.things import field_in_words, name_of

_EMPTY: tuple[Any, ...] = (None, "", [], {})
_FIELDS_OF_DELETED = 8
_COUNTERS = ("version", "revision")  # A site refuses a write that carries an old one.


class Changes:
    def __init__(self, call: CallContext, api: Api, operation: ApiOperation) -> None:
        self.call, self.api, self.operation = call, api, operation
        self.things = [self._with_defaults(thing) for thing in touching.touched_by(call, api, operation)]
        if self.things:
            self._values = wording.Values(call, api, self.things[0].reader, operation)

    def _left_out(self, thing: Touched) -> dict[str, Schema]:
        """The fields that the thing has and a PUT does not send, although it replaces the whole thing."""
        if self.operation.method != "PUT" or thing.action != "change":
            return {}
        return {
            name: schema
            for name, schema in undoing.body_fields(self.operation).items()
            if name not in (*thing.values, "id") and undoing.stored_name(thing.data, name)
        }

    def _with_defaults(self, thing: Touched) -> Touched:
        defaults = {
            name: each["default"] for name, each in self._left_out(thing).items() if "default" in each
        }
        return thing._replace(values={**thing.values, **defaults})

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
        return replace(row, fields=fields, notes=self._notes(thing))

    def _notes(self, thing: Touched) -> list[str]:
        if not thing.data:
            return [_("The site does not show this to you, or it does not exist yet.")]
        # django-ninja does not publish a default of None, so a field with no default may be cleared too.
        left_out = undoing.as_written(thing.data, self._left_out(thing))
        writer = undoing.updater_of(self.api, thing.reader) if thing.action == "change" else None
        notes = {
            _("Not sent, so the site may reset: %s."): [
                name for name, value in left_out.items() if value not in _EMPTY
            ],
            _("An undo would need a value that the site does not give out: %s."): (
                _unrestorable(thing, writer) if writer else []
            ),
        }
        return [note % ", ".join(map(field_in_words, names)) for note, names in notes.items() if names]

    def _planned_field(self, thing: Touched, name: str, value: Any) -> FieldChange | None:
        key, new = undoing.stored_name(thing.data, name), self._values.claimed(name, value)
        if key is None or thing.action == "run":
            return FieldChange(field_in_words(name), None, new)
        schema = undoing.body_fields(self.operation).get(name, {})
        if not (old := undoing.restorable(thing.data, {name: schema})):
            return FieldChange(field_in_words(key), wording.as_read(thing.data[key]), new)
        if old[name] == value:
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
        return writer is not None and not _unrestorable(thing, writer)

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
            return [self._done(thing, answer) for thing in self.things]
        made = answer.data if isinstance(answer.data, list) else [answer.data]
        return [self._added(data, answer.status) for data in made if isinstance(data, dict) and answer.ok]

    def _added(self, data: Mapping[str, Any], status: int) -> Row:
        kind = self.things[0]
        place = touching.id_place(kind.reader)
        with suppress(ToolError):
            thing = kind._replace(
                address=kind.reader.check({**kind.address, place: data.get(place, data.get("id"))})
            )
            if (after := touching.read(self.call, thing)).ok and isinstance(after.data, dict):
                return self._created(thing, after.data, seems_new=status == 201)
        return Row(name_of(data) or _("New %s") % wording.kind_in_words(kind.reader), "add")

    def _created(self, thing: Touched, data: Mapping[str, Any], *, seems_new: bool) -> Row:
        """`seems_new` decides only for a thing that is no row of Django's."""
        written = undoing.as_written(data, undoing.body_fields(self.operation))
        given = {name for each in self.things for name in each.values}
        shown = (key for name in written if name in given and (key := undoing.stored_name(data, name)))
        fields = [FieldChange(field_in_words(key), None, self._values.text(key, data[key])) for key in shown]
        row = replace(self._row(thing, data), action="add", fields=fields)
        watched, place = self.call.memory[inserts.Inserts], touching.id_place(thing.reader)
        stored = watched.rows_like(data, place, thing.address[place])
        if not (watched.made(stored) if stored else seems_new):
            note = _("It may have been there already, so an undo will not delete it.")
            return replace(row, action="change", notes=[note])
        if not (writer := self._writer(thing.reader, deletes=True)):
            return row
        counts = {name: value for name, value in data.items() if _is_count(name)}
        undo = _undo(thing, writer, creator=self.operation.address, new=written, counts=counts)
        return replace(row, undo=undo | {"rows": [inserts.remember(each) for each in stored]})

    def _done(self, asked: Touched, answer: Answer) -> Row:
        thing, after = touching.read_back(self.call, asked, answer)
        data = after.data if after.ok and isinstance(after.data, dict) else {}
        row, planned = self._row(thing, data), self._planned(thing)
        if self._is_new(thing) and data:
            return self._created(thing, data, seems_new=True)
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
        undo = self._restoring(thing, data) if thing.action == "change" else None
        if undo and thing.address != asked.address:
            undo["former"] = asked.address
        return replace(row, fields=fields, undo=undo)

    def _restoring(self, thing: Touched, after: Mapping[str, Any]) -> dict[str, Any] | None:
        """Every writable field that changed."""
        writer = self._writer(thing.reader, deletes=False)
        if not writer or _unrestorable(thing, writer):
            return None
        fields = undoing.body_fields(writer)
        old, new = undoing.restorable(thing.data, fields), undoing.as_written(after, fields)
        changed = [name for name in old if old[name] != new.get(name)]
        names = [name for name in changed if name in thing.values or new.get(name) in _EMPTY]
        # The site may set these at every save, so the undo sends them but does not depend on them.
        also = {
            name: [old[name], new.get(name)]
            for name in changed
            if name not in (*names, *_COUNTERS) and not _is_plumbing(name, old[name])
        }
        if not (names := names or list(also)):
            return None
        return _undo(
            thing,
            writer,
            old={name: old[name] for name in names},
            new={name: new.get(name) for name in names},
            also=also,
        )


def _unrestorable(thing: Touched, writer: ApiOperation) -> list[str]:
    """The fields that an undo would have to send, and cannot."""
    required = [field.name for field in writer.fields.values() if field.place == "body" and field.required]
    known = undoing.restorable(thing.data, undoing.body_fields(writer))
    needed = [*thing.values, *(required if writer.method == "PUT" else ())]
    return [name for name in dict.fromkeys(needed) if name not in known]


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
