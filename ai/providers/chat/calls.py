"""Sorts the entries of `tool_calls` deltas into calls, trusting neither index nor id alone."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ai.core.text import clean, clean_json, to_json
from ai.providers.call_markup import MAX_NAME, offered_name
from ai.providers.chat.arguments import Arguments
from ai.providers.chat.echo import CALL_FIELDS, weigh
from ai.providers.interface import MAX_CALLS, MAX_PART_BYTES, ProviderError, unusable_call
from ai.providers.json_text import string


@dataclass(frozen=True, slots=True)
class Entry:
    index: int | None
    id: str
    name: str
    fragment: str
    extras: dict[str, Any]

    @property
    def opens_object(self) -> bool:
        return self.fragment.lstrip().startswith("{")


@dataclass(eq=False)
class StreamedCall:
    index: int | None
    id: str = ""
    name: str = ""
    arguments: Arguments = field(default_factory=Arguments)
    extras: dict[str, Any] = field(default_factory=dict)
    may_repeat: "StreamedCall | None" = (
        None  # An earlier call. This one may turn out to be that call sent again.
    )


class CallTooLarge(Exception):
    """A call's arguments would not fit in an event."""


class StreamedCalls:
    """`offered` are the tools' names, if known. `seed` makes invented ids differ between requests."""

    def __init__(self, offered: Collection[str] = (), seed: int = 0) -> None:
        self.size = 0
        self._offered = offered
        self._seed = seed
        self._calls: list[StreamedCall] = []
        self._by_index: dict[int, StreamedCall] = {}
        self._by_id: dict[str, StreamedCall] = {}

    def __bool__(self) -> bool:
        return bool(self._calls)

    @property
    def all_closed(self) -> bool:
        return all(call.arguments.closed and not call.arguments.is_placeholder for call in self._calls)

    def add(self, raw: dict[str, Any]) -> None:
        entry = _read_entry(raw)
        if not (entry.id or entry.name or entry.fragment or entry.extras):
            return
        call = self._addressed(entry)
        if call is None or self._starts_another(call, entry):
            call = self._open(entry, after=call)
        if entry.index is not None:
            self._by_index[entry.index] = call
        self._extend(call, entry)

    def in_wire_form(self) -> list[dict[str, Any]]:
        made: list[dict[str, Any]] = []
        values: dict[StreamedCall, dict[str, Any]] = {}
        taken: set[str] = set()
        for call in self._in_order():
            text, values[call] = _resolve(call)
            if call.may_repeat and _is_replay(call, call.may_repeat, values):
                continue
            call_id = call.id if call.id and call.id not in taken else self._invent_id(len(made), call, text)
            taken.add(call_id)
            function = {"name": offered_name(call.name, self._offered) or call.name, "arguments": text}
            made.append({"id": call_id, "type": "function", "function": function, **clean_json(call.extras)})
        return made

    def _in_order(self) -> list[StreamedCall]:
        calls = [call for call in self._calls if call.name or call.arguments.begun]
        if len({call.index for call in calls} - {None}) == len(calls):
            calls.sort(key=lambda call: call.index or 0)
        return calls

    def _addressed(self, entry: Entry) -> StreamedCall | None:
        """The call that this entry points at, if any."""
        named = self._by_id.get(entry.id)
        latest = self._calls[-1] if self._calls else None
        if entry.index is None or (named and named.index in (entry.index, None)):
            return named or latest
        if entry.index in self._by_index:
            return self._by_index[entry.index]
        if entry.name or (entry.id and not named):
            return None
        # A new index with no name: some providers number every fragment.
        call = named or latest
        return None if call and call.arguments.begun and entry.opens_object else call

    def _starts_another(self, call: StreamedCall, entry: Entry) -> bool:
        if not (entry.name and call.name):
            return False
        arguments = call.arguments
        new_id = bool(entry.id and call.id and entry.id != call.id)
        if entry.name != call.name:
            return new_id or arguments.begun or not self._continues_name(call.name, entry.name)
        if new_id:
            return not entry.fragment or arguments.closed or (arguments.begun and entry.opens_object)
        if arguments.is_placeholder and (call.id or not entry.fragment.endswith("}")):
            return False
        return arguments.closed and (entry.opens_object or not entry.fragment)

    def _continues_name(self, name: str, piece: str) -> bool:
        return name not in self._offered or bool(offered_name(name + piece, self._offered))

    def _open(self, entry: Entry, after: StreamedCall | None) -> StreamedCall:
        if len(self._calls) >= MAX_CALLS:
            raise ProviderError(f"The model asked for more than {MAX_CALLS} tools at once. Ask for less.")
        call = StreamedCall(entry.index)
        if after and after.name == entry.name and entry.id in ("", after.id):
            call.may_repeat = after.may_repeat if after.may_repeat and not after.arguments.begun else after
        self._calls.append(call)
        return call

    def _extend(self, call: StreamedCall, entry: Entry) -> None:
        if entry.id and not call.id:
            call.id = entry.id
            self._by_id[entry.id] = call
            self.size += len(entry.id)
        if entry.name and entry.name != call.name:
            call.name = entry.name if entry.name.startswith(call.name) else call.name + entry.name
            self.size += len(entry.name)
            if len(call.name) > MAX_NAME:
                raise unusable_call("a tool whose name is far too long")
        if entry.fragment:
            before = call.arguments.size
            call.arguments.add(entry.fragment)
            self.size += call.arguments.size - before
        for name, value in entry.extras.items():
            if value != call.extras.get(name):
                self.size += weigh(value)
                call.extras[name] = value

    def _invent_id(self, position: int, call: StreamedCall, arguments: str) -> str:
        """Nine letters and digits, which is all that Mistral takes."""
        return hashlib.sha256(f"{self._seed} {position} {call.name} {arguments}".encode()).hexdigest()[:9]


def _read_entry(raw: dict[str, Any]) -> Entry:
    function = raw["function"] if isinstance(raw.get("function"), dict) else raw
    index, call_id, arguments = raw.get("index"), raw.get("id"), function.get("arguments")
    if isinstance(index, str) and index.isdecimal() and len(index) < 10:
        index = int(index)
    try:
        fragment = (
            arguments if isinstance(arguments, str) else "" if arguments is None else to_json(arguments)
        )
    except ValueError:
        raise unusable_call("a tool with arguments that are nested too deeply") from None
    return Entry(
        index=index if isinstance(index, int) else None,
        id=str(call_id) if isinstance(call_id, int) else clean(string(call_id)),
        name=clean(string(function.get("name"))).strip(),
        fragment=fragment,
        extras={name: raw[name] for name in CALL_FIELDS if raw.get(name)},
    )


def _resolve(call: StreamedCall) -> tuple[str, dict[str, Any]]:
    if not call.name:
        raise unusable_call("a tool without naming it")
    try:
        text, value = call.arguments.resolve()
    except ValueError:
        raise unusable_call(f"the tool {call.name} with arguments that are not a valid JSON object") from None
    if len(to_json(value).encode()) > MAX_PART_BYTES:
        raise CallTooLarge
    return text, value


def _is_replay(call: StreamedCall, earlier: StreamedCall, values: dict[StreamedCall, dict[str, Any]]) -> bool:
    """Two equal calls that each came whole and with no id are two calls; any other repeat is one."""
    same = values[call] == values.get(earlier) and (bool(earlier.id) or len(earlier.arguments.fragments) > 1)
    return same or not call.arguments.begun
