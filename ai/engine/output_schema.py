"""Answers that must fit a user's JSON Schema. No schema may fetch anything or hang the server."""

import json
import re
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from ai.core.errors import Invalid, TooLarge
from ai.core.text import clean_json

MAX_SCHEMA_CHARACTERS = 50_000
_MOST_SECONDS = 2
_FENCE = re.compile(r"```[A-Za-z]*[ \t]*\n(.*?)```", re.DOTALL)
_MAPS_OF_NAMES = ("properties", "$defs", "definitions", "dependentSchemas", "dependencies")
_PLAIN_DATA = ("const", "enum", "default", "examples")


class Misfit(Exception):
    """The answer does not fit; the text says how."""


def check_schema(schema: Any) -> None:
    """Raises Invalid or TooLarge, naming the cause."""
    import jsonschema  # Slow to import, and few turns need it.
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema, dict):
        raise Invalid("The output schema must be a JSON object.")
    if len(json.dumps(schema)) > MAX_SCHEMA_CHARACTERS:
        raise TooLarge(f"The output schema may have at most {MAX_SCHEMA_CHARACTERS:,} characters.")
    try:
        jsonschema.validators.validator_for(clean_json(schema)).check_schema(schema)
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        for part in _subschemas(schema):
            _check_patterns(part)
            if isinstance(part.get("$ref"), str):
                resolver.lookup(part["$ref"])
    except jsonschema.SchemaError as error:
        raise Invalid(f"The output schema is not valid at {error.json_path}: {error.message[:300]}") from None
    except Unresolvable as error:
        raise Invalid(f"The output schema refers to {error.ref!r}, which is not within it.") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise Invalid(f"The output schema is not valid: {error}") from None


def _check_patterns(schema: dict[str, Any]) -> None:
    if "patternProperties" in schema:
        raise Invalid("The output schema may not use patternProperties. Name the properties.")
    if isinstance(schema.get("pattern"), str):
        try:
            _matcher(schema["pattern"])
        except SchemaError:
            raise Invalid(
                f"The output schema's pattern {schema['pattern']!r} is not supported: "
                "leave out look-around and back-references."
            ) from None


def _subschemas(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _subschemas(item)
    elif isinstance(value, dict):
        yield value
        for name, item in value.items():
            if name in _MAPS_OF_NAMES and isinstance(item, dict):
                yield from _subschemas(list(item.values()))
            elif name not in _PLAIN_DATA:
                yield from _subschemas(item)


def fit(answer: str, schema: dict[str, Any]) -> Any:
    """The answer's JSON value. Raises Misfit."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    value = _parse(answer)
    try:
        error = best_match(_validator(schema).iter_errors(value))
    except (RecursionError, Unresolvable, SchemaError):
        raise Misfit("the schema has a reference or a pattern that cannot be followed") from None
    if error:
        raise Misfit(f"at {error.json_path[:200]}, {error.message[-500:]}")
    return value


def _parse(answer: str) -> Any:
    """Models like to put words or a code fence around their JSON."""
    fenced = _FENCE.search(answer)
    braced = answer[answer.find("{") : answer.rfind("}") + 1]
    for text in [answer, *(fenced.groups() if fenced else ()), braced]:
        try:
            return clean_json(json.loads(text))
        except (ValueError, RecursionError):
            continue
    raise Misfit("it is not JSON")


def _validator(schema: dict[str, Any]) -> Any:
    from jsonschema import validators
    from referencing import Registry

    deadline = time.monotonic() + _MOST_SECONDS

    def timed(keyword: Callable[..., Any]) -> Callable[..., Any]:
        def check(validator: Any, value: Any, instance: Any, parent: dict[str, Any]) -> Any:
            if time.monotonic() > deadline:
                raise Misfit("checking it against the schema took too long")
            if "patternProperties" in parent:  # A `$ref` can lead into data that was not checked.
                raise Misfit("the schema may not use patternProperties")
            return keyword(validator, value, instance, parent)

        return check

    standard = validators.validator_for(schema)
    keywords = {**standard.VALIDATORS, "pattern": _pattern, "uniqueItems": _unique_items}
    ours = validators.extend(standard, {name: timed(keyword) for name, keyword in keywords.items()})
    return ours(_without_dialects(schema), registry=Registry())


def _without_dialects(value: Any) -> Any:
    """Drops each `$schema`, at which jsonschema would replace our keywords with its own."""
    if isinstance(value, list):
        return [_without_dialects(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {name: item for name, item in value.items() if not (name == "$schema" and isinstance(item, str))}
    return {name: _without_dialects(item) for name, item in kept.items()}


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if isinstance(instance, str) and not _matcher(pattern).isinstance_python(instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _unique_items(validator: Any, wanted: bool, instance: Any, schema: Any) -> Iterator[Exception]:
    """jsonschema's own compares every pair of objects, in one step that no deadline can interrupt."""
    from jsonschema import ValidationError

    if wanted and isinstance(instance, list) and len(set(map(_hashable, instance))) < len(instance):
        yield ValidationError("the list has equal items")


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((name, _hashable(item)) for name, item in value.items())
    if isinstance(value, list):
        return list, *map(_hashable, value)
    return isinstance(value, bool), value  # In Python, `True == 1`.


@lru_cache(maxsize=64)
def _matcher(pattern: str) -> SchemaValidator:
    # Rust's engine takes linear time, where Python's can backtrack for ever while it holds the GIL.
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
