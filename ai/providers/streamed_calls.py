"""Puts streamed calls together, trusting neither index nor id alone. Missing text is never made up."""

import contextlib
import hashlib
import itertools
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from ai.core.text import clean, clean_json, to_json
from ai.providers.call_markup import MAX_NAME, offered_name
from ai.providers.chat.echo import CALL_FIELDS, weigh
from ai.providers.interface import MAX_CALLS, MAX_PART_BYTES, ProviderError, unusable_call
from ai.providers.json_text import Brackets, parse_exactly, string

# A fragment that repeats this much text is starting over; a shorter repeat may be a nested object.
SURE_REPEAT = 256

_DECODER = json.JSONDecoder(strict=False)
_EMPTY = re.compile(r"\s*\{\s*\}\s*")
_SPACE = re.compile(r"\s*")


class Arguments:
    """One call's arguments. Fragments that a provider repeats are read only once."""

    def __init__(self) -> None:
        self.fragments: list[str] = []
        self.size = 0
        self.begun = False
        self._cumulative = True
        self._brackets = Brackets()
        self._followed = 0

    def add(self, fragment: str) -> None:
        if not self.begun and not fragment.strip():
            self.size += len(fragment)
            return
        self.begun = True
        if self.fragments and self._cumulative:
            previous = self.fragments[-1]
            self._cumulative = fragment.startswith(previous) or self.is_placeholder
            if self._cumulative and len(previous) >= SURE_REPEAT:
                self.fragments, self.size = [], 0
                self._brackets, self._followed = Brackets(), 0
        self.fragments.append(fragment)
        self.size += len(fragment)

    @property
    def is_placeholder(self) -> bool:
        """Some providers open every call with `{}` and send the real arguments after it."""
        return len(self.fragments) == 1 and bool(_EMPTY.fullmatch(self.fragments[0]))

    @property
    def closed(self) -> bool:
        for fragment in self.fragments[self._followed :]:
            self._brackets.feed(fragment)
        self._followed = len(self.fragments)
        return self._brackets.closed

    def resolve(self) -> tuple[str, dict[str, Any]]:
        """The text, as sent wherever that is valid, and its value. Raises ValueError if no reading works."""
        for text in self._readings():
            with contextlib.suppress(ValueError, RecursionError):
                return _as_object(text)
        raise ValueError("The arguments are not a JSON object.")

    def _readings(self) -> Iterator[str]:
        joined = "".join(self.fragments)
        yield joined
        with contextlib.suppress(ValueError, RecursionError):
            yield _only_value(joined)
        *earlier, last = list(itertools.dropwhile(_EMPTY.fullmatch, self.fragments)) or [""]
        if earlier and (self._cumulative or last.startswith("".join(earlier))):
            yield last


def _as_object(text: str) -> tuple[str, dict[str, Any]]:
    text = clean(text)
    value = parse_exactly(text or "null")
    if isinstance(value, str):  # Encoded twice.
        text = clean(value)
        value = parse_exactly(text.strip() or "null")
    if value in (None, []):  # PHP and Lua write an empty object as a list.
        return "{}", {}
    if not isinstance(value, dict):
        raise ValueError("Not an object.")
    cleaned = clean_json(value)
    return text if cleaned == value and _is_strict(text) else to_json(cleaned), cleaned


def _is_strict(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _only_value(text: str) -> str:
    """Of JSON values in a row, the one that is left without placeholders and repeats."""
    kept, kept_text, end = None, "{}", 0
    text = text.strip()
    while end < len(text):
        start = end
        value, end = _DECODER.raw_decode(text, start)
        if value not in ({}, None, "", kept):
            if kept is not None:
                raise ValueError("Two different values.")
            kept, kept_text = value, text[start:end]
        if space := _SPACE.match(text, end):
            end = space.end()
    return kept_text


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
    """Whether `call` is `earlier` sent again. Equal calls that each came whole and with no id are two."""
    same = values[call] == values.get(earlier) and (bool(earlier.id) or len(earlier.arguments.fragments) > 1)
    return same or not call.arguments.begun
