"""A small edit: one piece of a flow's JSON, such as a number or a row, is replaced by another."""

import json
import re
from typing import Any

import pydantic
from django.utils.translation import gettext as _

from .engine.values import as_json
from .errors import Invalid
from .schemas import FlowDocument

_CONTEXT_CHARACTERS = 30
_MOST_SHOWN = 5
_TOKEN = re.compile(r"\\.|\d+\.\d+|\w+|\S")


def replaced(document: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    """Raises Invalid unless `old` is at exactly one place, and the result has the shape of a flow."""
    text = as_json(_shaped(document))
    start, end = _only_place(text, old)
    # Inside a string `new` is text, whatever quotes it holds. Elsewhere it is JSON.
    for written in (_escaped(new), new):
        try:
            edited = _shaped(json.loads(text[:start] + written + text[end:], parse_constant=int))
        except pydantic.ValidationError as error:
            fault = f"{'.'.join(map(str, error.errors()[0]['loc']))}: {error.errors()[0]['msg']}"
        except (ValueError, RecursionError):
            fault = _("it is no longer valid JSON")
        else:
            return _without_stale_requires(edited, document)
    raise Invalid(_("With `new` in place of `old`, the flow is broken: %s.") % fault)


def _shaped(document: object) -> dict[str, Any]:
    """With its keys in the order in which the API gives them."""
    return FlowDocument.model_validate(document).model_dump(exclude_none=True)


def _escaped(text: str) -> str:
    return as_json(text)[1:-1]


def _only_place(text: str, old: str) -> tuple[int, int]:
    places = _places(text, old) or _places(text, _escaped(old))
    if not places:
        raise Invalid(_("`old` is not in the flow. Read the flow, and copy the text to replace exactly."))
    if len(places) > 1:
        around = (text[max(start - _CONTEXT_CHARACTERS, 0) : end + 5] for start, end in places[:_MOST_SHOWN])
        detail = _("`old` is in the flow %(count)s times. Give more of the text around it: %(places)s")
        raise Invalid(detail % {"count": len(places), "places": " | ".join(around)})
    return places[0]


def _places(text: str, old: str) -> list[tuple[int, int]]:
    """Only whole words and numbers count, so 4 is not in 48 or 4.90. Spaces between them may differ."""
    tokens = list(_TOKEN.finditer(text))
    wanted = [token[0] for token in _TOKEN.finditer(old)]
    # A search in the joined tokens takes linear time, whatever they are.
    joined, needle = ("\0" + "\0".join(each) + "\0" for each in ([token[0] for token in tokens], wanted))
    places: list[tuple[int, int]] = []
    counted = index = 0
    while wanted and (found := joined.find(needle, counted + bool(places))) >= 0:
        index, counted = index + joined.count("\0", counted, found), found
        places.append((tokens[index].start(), tokens[index + len(wanted) - 1].end()))
    return places


def _without_stale_requires(edited: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
    """A node whose logic changed has its `requires` worked out anew."""
    earlier = {node["id"]: node["params"] for node in before["nodes"]}
    for node in edited["nodes"]:
        if node["params"] != earlier.get(node["id"]):
            node["requires"] = []
    return edited
