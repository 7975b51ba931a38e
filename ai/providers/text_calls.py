"""Reads an answer that is nothing but calls to offered tools, as a server with no tool parser sends it."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ai.providers import call_markup as markup
from ai.providers.call_markup import MAX_NAME, offered_name
from ai.providers.interface import MAX_CALLS, unusable_call
from ai.providers.json_text import objects, string
from ai.providers.literals import read_keywords, read_parameter, read_value

# Each offered tool's name, with the schemas of its parameters.
Offered = Mapping[str, Mapping[str, Any]]

MAX_TOKENS_IN_A_ROW = 16  # Past this the model is only repeating itself.

_SPACE = re.compile(r"\s*")
_NAME = re.compile(rf"[\w.:/-]{{0,{MAX_NAME}}}")
_CALL_ID = re.compile(r"\w*")
_NOT_MARKUP = re.compile(r"[^<`]*")
_STRING = r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?"""
_PART = re.compile(rf"""(?P<key>{_STRING})(?P<colon>\s*+:\s*+(?P<value>{_STRING})?)?|[][{{}}()<`]""", re.S)
_FIRST_KEY = re.compile(r"""\{\s*(?:["']|\Z)""")
_STATED_NAME = re.compile(rf"""\b(?:{"|".join(markup.NAME_KEYS)})["']?\s*+:\s*+["']([^"']*)""")
_STATED_ARGUMENTS = re.compile(rf"""["'](?:{"|".join(markup.ARGUMENT_KEYS)})["']\s*+:""")


class HeldText:
    """Holds back the start of an answer while it may still prove to be calls."""

    def __init__(self, offered: Offered) -> None:
        self.holding = bool(offered)
        self._offered = offered
        self._pieces: list[str] = []
        self._size = self._next_look = 0

    def add(self, piece: str) -> list[str]:
        """The pieces that can be shown now."""
        self._pieces.append(piece)
        self._size += len(piece)
        if self._size < self._next_look:
            return []
        # Each look reads from the start, so a long text gets fewer looks, which keeps the time linear.
        self._next_look = self._size + (self._size // 8 if self._size > 256 else 0)
        try:
            _CallParser("".join(self._pieces), self._offered, whole=False).read()
        except _Text:
            return self.release()
        except _Unfinished:
            pass
        return []

    def release(self) -> list[str]:
        pieces, self._pieces, self.holding = self._pieces, [], False
        return pieces


def read_calls(answer: str, offered: Offered) -> list[dict[str, Any]]:
    """Each call's `name` and `arguments`, or none for text. Raises `ProviderError` for a botched call."""
    reader = _CallParser(answer, offered, whole=True)
    try:
        reader.read()
    except _Text:
        return []
    for call in reader.calls:
        if call["arguments"] is None:
            raise unusable_call(f"the tool {call['name']} in a form that cannot be read")
    return reader.calls


class _Text(Exception):
    """The answer is not only calls to offered tools, whatever may follow."""


class _Unfinished(Exception):
    """The text so far could still turn out to be calls."""


class _CallParser:
    """Parses text as calls. A malformed one gets None as its arguments. If prose follows, all is text."""

    def __init__(self, text: str, offered: Offered, *, whole: bool) -> None:
        self.calls: list[dict[str, Any]] = []
        self._text = text
        self._offered = offered
        self._whole = whole
        self._at = 0
        self._marked = self._listed = False

    def read(self) -> None:
        while self._skip_markup() and len(self.calls) <= MAX_CALLS:
            if self._next == "{":
                self._read_object()
            elif self.calls and (self._next == "}" or (self._marked and self._next == '"')):
                self._match(_NOT_MARKUP)  # The model closed its brackets too often or too soon.
                self.calls[-1]["arguments"] = None
            else:
                self._read_named_call()

    def _skip_markup(self) -> bool:
        """Says whether anything is left."""
        for _ in range(MAX_TOKENS_IN_A_ROW):
            token = self._token(markup.OPENINGS + markup.ENDINGS if self.calls else markup.OPENINGS)
            if not token:
                return bool(self._next)
            if token == "[" and self._listed and not self.calls:
                raise _Text
            self._marked |= token in markup.MARKERS
            self._listed |= token == "["
        raise _Text

    def _read_object(self) -> None:
        if not (self._marked or _FIRST_KEY.match(self._text, self._at)):
            raise _Text
        source = self._bracketed(self._check_member)
        try:
            value = read_value(source)
        except ValueError:
            names = filter(self._offered.__contains__, _STATED_NAME.findall(source))
            if not (self._marked or _STATED_ARGUMENTS.search(source)):
                raise _Text from None
            self.calls.append({"name": self._tool(next(names, "")), "arguments": None})
        else:
            self._add_object(value, depth=2)

    def _check_member(self, key: str, value: str) -> None:
        """Lets other JSON go at its first telling key, long before it is complete."""
        if key not in markup.KEYS and not self._marked:
            raise _Text
        if key in markup.NAME_KEYS and len(value) > 1 and value[0] == value[-1]:
            self._tool(value[1:-1])

    def _add_object(self, value: object, depth: int) -> None:
        if not isinstance(value, dict) or not (self._marked or value.keys() <= markup.KEYS):
            raise _Text
        if depth and (inner := [each for key in markup.WRAPPER_KEYS for each in objects(value.get(key))]):
            for each in inner:
                self._add_object(each, depth - 1)
            return
        name = self._tool(next((string(value[key]) for key in markup.NAME_KEYS if key in value), ""))
        given = [value[key] for key in markup.ARGUMENT_KEYS if key in value]
        if not (self._marked or (given and _is_arguments(given[0]))):
            raise _Text
        # With no arguments but other keys, those may be the arguments, and must not be dropped.
        arguments = (given[0] or {}) if given else {} if value.keys() <= markup.KEYS else None
        self.calls.append({"name": name, "arguments": arguments})

    def _read_named_call(self) -> None:
        if not (self._marked or self._listed):
            raise _Text
        word = self._match(_NAME)
        if self._marked or any(name.startswith(word) for name in self._offered):
            self._wait_at_end()
        name = self._tool(word)
        if not (self._marked or self._next == "("):
            raise _Text
        while token := self._token((*markup.AFTER_NAME, "[CALL_ID]")):
            if token == "[CALL_ID]":
                self._match(_CALL_ID)
        try:
            arguments = self._read_arguments(name)
        except ValueError:
            arguments = None
        self.calls.append({"name": name, "arguments": arguments})

    def _read_arguments(self, name: str) -> Any:
        if self._next == "{":
            return read_value(self._bracketed())
        if self._next == "(":
            return read_keywords(self._bracketed())
        if self._match(_NOT_MARKUP):
            self._wait_at_end()
            raise ValueError("Words in place of arguments.") if self._next else _Text
        arguments, botched = {}, False
        while opening := self._token(markup.PARAMETERS):
            key, value = map(self._up_to, markup.PARAMETERS[opening])
            key = key.partition("<")[0].strip()
            botched |= opening in value  # It ran on into the next one.
            arguments[key] = read_parameter(value, self._offered[name].get(key))
        return None if botched else arguments

    def _tool(self, name: str) -> str:
        if tool := offered_name(name, self._offered):
            return tool
        raise _Text

    @property
    def _next(self) -> str:
        return self._text[self._at : self._at + 1]

    def _wait_at_end(self) -> None:
        if not (self._next or self._whole):
            raise _Unfinished

    def _match(self, pattern: re.Pattern[str]) -> str:
        found = match[0] if (match := pattern.match(self._text, self._at)) else ""
        self._at += len(found)
        return found

    def _token(self, tokens: Collection[str]) -> str:
        """Takes the longest of `tokens` that comes next, if any does."""
        self._match(_SPACE)
        ahead = self._text[self._at : self._at + 64]
        if not self._whole and any(token != ahead and token.startswith(ahead) for token in tokens):
            raise _Unfinished
        token = max(filter(ahead.startswith, tokens), key=len, default="")
        self._at += len(token)
        return token

    def _up_to(self, ending: str) -> str:
        start, end = self._at, self._text.find(ending, self._at)
        self._at = len(self._text) if end < 0 else end + len(ending)
        if end < 0:
            self._wait_at_end()
            raise ValueError(f"No {ending}.")
        return self._text[start:end]

    def _bracketed(self, on_member: Callable[[str, str], None] | None = None) -> str:
        """Takes all up to the matching bracket, or to the markup that comes where that is missing."""
        start, depth = self._at, 0
        for part in _PART.finditer(self._text, start):
            if not part["key"]:
                is_markup = part[0] in "<`"
                depth += 1 if part[0] in "[{(" else -1
                if is_markup or not depth:
                    self._at = part.start() if is_markup else part.end()
                    return self._text[start : self._at]
            elif on_member and depth == 1 and part["colon"]:
                on_member(part["key"][1:-1], part["value"] or "")
        self._at = len(self._text)
        self._wait_at_end()
        return self._text[start:]


def _is_arguments(value: object) -> bool:
    return isinstance(value, dict) or value in (None, "", []) or string(value).lstrip().startswith("{")
