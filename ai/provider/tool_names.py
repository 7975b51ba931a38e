"""Finds the offered tool in a name that has a chat template's tokens stuck to it."""

import re
from collections.abc import Collection

MAX_NAME = 256

_TOKEN = r"<[^<>]*>|\[[A-Z_]+\]|[\s\"'`]"
# Only namespaces that templates add. Any other may belong to a tool that was not offered.
_BEFORE = re.compile(
    rf"(?:<\|channel\|>\w*|{_TOKEN}|assistant\b|to=|function=|(?:functions?|tools?|default_api|call)[./:]+)*+"
)
_AFTER = re.compile(
    rf"(?:{_TOKEN}|</?[\w|]*|>|\(\)|:\d+|commentary|(?<=[\s>])(?:analysis|final|json|code))*+"
)


def offered_name(name: str, offered: Collection[str]) -> str | None:
    """The tool that `name` spells in full, with only markup around it. A near miss is no match."""
    if name in offered:
        return name
    if len(name) > MAX_NAME:
        return None
    matches = (
        tool
        for tool in offered
        for found in re.finditer(re.escape(tool), name)
        if _BEFORE.fullmatch(name, 0, found.start())
        and _AFTER.fullmatch(name, found.end())
        and not name.endswith("<|channel|>", 0, found.start())
    )
    return max(matches, key=len, default=None)
