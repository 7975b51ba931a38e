"""Which things a write touches, as far as the API's addresses tell, and what they are like just now."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from ai.tools import results
from ai.tools.context import CallContext
from ai.tools.hooks import Answer, ToolError
from ai.tools.schemas import BODY
from ai.tools.sources.api.operations import Api, ApiOperation


class Touched(NamedTuple):
    reader: ApiOperation  # The GET of one such thing.
    action: Literal["add", "change", "delete", "run"]
    address: dict[str, Any]  # The reader's arguments. A new thing's lack its id.
    values: Mapping[str, Any]  # The fields that the call sends for it.
    before: Answer | None = None

    @property
    def data(self) -> dict[str, Any]:
        return (
            self.before.data if self.before and self.before.ok and isinstance(self.before.data, dict) else {}
        )


def touched_by(call: CallContext, api: Api, operation: ApiOperation) -> list[Touched]:
    """Empty when that cannot be known."""
    try:
        things = _things(api, operation, call.arguments)
    except ToolError:  # An id does not fit its place, or the read needs more than the path gives.
        return []
    # A GET that the site lists as a write is never sent for this, since it would change something.
    if operation.method == "GET" or any(
        each.reader in call.registry.api_source.listed_as_writes for each in things
    ):
        return []
    things = [thing if thing.action == "add" else _with_before(call, thing) for thing in things]
    return (
        []
        if any(thing.before and thing.before.ok and results.is_page(thing.before.data) for thing in things)
        else things
    )


def items_of(arguments: Mapping[str, Any]) -> list[Any] | None:
    body = arguments.get(BODY)
    return body if isinstance(body, list) else None


def _things(api: Api, operation: ApiOperation, arguments: Mapping[str, Any]) -> list[Touched]:
    address, items, item = operation.path_values(arguments), items_of(arguments), api.item_of(operation)
    body = operation.body_value(arguments)
    values = body if isinstance(body, dict) else {}
    if item and operation.method == "POST":
        each_one = items or [values]
        return (
            [Touched(item, "add", address, each) for each in each_one]
            if all(isinstance(each, dict) for each in each_one)
            else []
        )
    action: Any = {"DELETE": "delete", "POST": "run"}.get(operation.method, "change")
    if item and items:
        return [_item(item, action, address, each) for each in items]
    reader = api.reader_of(operation)
    if reader is None or (
        item and reader.path == operation.path
    ):  # A collection, with no word of which rows.
        return []
    is_itself = reader.path == operation.path and (isinstance(body, dict) or action == "delete")
    return [Touched(reader, action if is_itself else "run", reader.check(address), values)]


def id_place(reader: ApiOperation) -> str:
    return [name for name, field in reader.fields.items() if field.place == "path"][-1]


def _item(reader: ApiOperation, action: Any, address: dict[str, Any], item: Any) -> Touched:
    place = id_place(reader)
    values = dict(item) if isinstance(item, dict) else {"id": item}
    id = values.pop("id") if "id" in values else values.pop(place, None)
    return Touched(reader, action, reader.check({**address, place: id}), values)


def _with_before(call: CallContext, thing: Touched) -> Touched:
    answer = read(call, thing)
    if answer.status == 429 or answer.status >= 500:
        raise ToolError(answer.error)
    return thing._replace(before=answer)


def read_back(call: CallContext, thing: Touched, answer: Answer) -> tuple[Touched, Answer]:
    """The thing where it is now. A change of a field that is in its address, such as a slug, moves it."""
    after = read(call, thing)
    if after.ok or thing.action == "delete":
        return thing, after
    with suppress(ToolError):
        moved = thing._replace(address=thing.reader.check(_new_address(thing, answer)))
        there = read(call, moved)
        if there.ok and isinstance(there.data, dict) and _is_same(thing, there.data):
            return moved, there
    return thing, after


def _new_address(thing: Touched, answer: Answer) -> dict[str, Any]:
    """By the answer, since the site may tidy a slug, or else by what was sent."""
    answered = answer.data if isinstance(answer.data, list) else [answer.data]
    own = [each for each in answered if isinstance(each, dict) and _is_same(thing, each)]
    now = {**thing.values, **(own[0] if len(own) == 1 else {})}
    address = {}
    for place, old in thing.address.items():
        holders = [name for name, value in thing.data.items() if str(value) == str(old)]
        names = [place] if place in holders else holders
        address[place] = next((now[name] for name in names if str(now.get(name, old)) != str(old)), old)
    return address


def _is_same(thing: Touched, data: Mapping[str, Any]) -> bool:
    """A `PATCH` may change the id itself, where that is a code that people choose."""
    return data.get("id") in (thing.data.get("id"), thing.values.get("id", thing.data.get("id")))


def read(call: CallContext, thing: Touched) -> Answer:
    call.progress.next_row()
    return call.send(thing.reader.request(thing.address))
