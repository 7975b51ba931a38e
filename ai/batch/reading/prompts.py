"""Makes each row's prompt, from one column or from a template."""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ai.batch.reading.common import Options, Record, fold, listed, tidy
from ai.core.errors import Invalid
from ai.files.common import Unreadable, quoted

# Braces around quotes or line breaks are no placeholder, so a template can show the model some JSON.
TOKEN = re.compile(r'(\{\{|\}\}|\{[^{}"\n]+\})')


class NoPrompt(Invalid):
    """The row has other values, but none for the prompt."""


class Placeholder(NamedTuple):
    name: str


class PromptBuilder:
    def __init__(self, options: Options) -> None:
        self.is_template = options.template is not None
        self.is_default = options.template is None and options.column is None
        self.parts: list[str | Placeholder] = (
            [Placeholder(options.column or "prompt")]
            if options.template is None
            else list(_parse(options.template))
        )
        self.names = [part.name for part in self.parts if isinstance(part, Placeholder)]
        if options.template is not None and not options.template.strip():
            raise Invalid("The template is empty.")
        if not self.names and options.files is None:
            raise Invalid("The template names no column, so all prompts would be the same. Add a {column}.")
        self.wanted = frozenset(map(fold, self.names or [options.files or ""]))

    def begin(self, first: Record) -> None:
        """Settle on the only column, or refuse a file that lacks the wanted ones."""
        columns = tuple(first.values)
        missing = [name for name in self.names if not _matching(columns, name)]
        if not missing:
            return
        if self.is_default and len(columns) == 1:
            self.names, self.parts = [columns[0]], [Placeholder(columns[0])]
            return
        advice = "Choose one with --column, or several with --template."
        if self.is_template:
            advice = "Correct the template, or write {{ and }} for braces that are meant as text."
        raise Invalid(
            f"There is no column {quoted(missing[0])}. {first.place} has {listed(columns)}. {advice}"
        )

    def prompt(self, record: Record) -> str:
        texts = {name: self._text(record, name) for name in self.names}
        if texts and not any(texts.values()):
            raise NoPrompt(f"{record.place} has nothing in {listed(texts)}.")
        return "".join(texts[part.name] if isinstance(part, Placeholder) else part for part in self.parts)

    def _text(self, record: Record, name: str) -> str:
        value = self._value(record, name)
        if isinstance(value, Unreadable):
            raise Invalid(f"{record.place}, column {quoted(name)}: {value.reason}")
        if isinstance(value, str):
            # Text copied from a web page has no other spaces. Among ordinary ones, they are meant.
            return tidy(value if " " in value else value.replace("\u00a0", " "))
        if isinstance(value, dict | list) and not self.is_template:
            raise Invalid(
                f"{record.place} has a list or an object in {quoted(name)}, not text. "
                "To send it as JSON, name it in a --template."
            )
        return "" if value is None else json.dumps(value, ensure_ascii=False)

    def _value(self, record: Record, name: str) -> Any:
        columns = _matching(tuple(record.values), name)
        if not columns:
            raise NoPrompt(f"{record.place} has no {quoted(name)}.")
        if name in columns and not self.is_default:
            return record.values[name]
        value = record.values[columns[0]]
        if any(record.values[column] != value for column in columns[1:]):
            raise Invalid(
                f"{record.place} has different values in {listed(columns)}. "
                "Name one, in its exact spelling, with --column or --template."
            )
        return value


@functools.lru_cache(maxsize=256)
def _matching(columns: tuple[str, ...], name: str) -> list[str]:
    return [column for column in columns if fold(column) == fold(name)]


def _parse(template: str) -> Iterator[str | Placeholder]:
    open_pairs = 0
    for position, token in enumerate(TOKEN.split(template)):
        if position % 2 == 0:
            yield token
        elif token == "{{":
            open_pairs += 1
            yield "{"
        elif token == "}}":
            yield "}" if open_pairs else token  # With no `{{` before it, it ends nested JSON.
            open_pairs = max(0, open_pairs - 1)
        else:
            yield Placeholder(token[1:-1].strip())
