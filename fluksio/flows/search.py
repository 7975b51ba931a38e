"""Finds flows by their words. It compares in Python, since databases differ on case and accents."""

import unicodedata
from collections.abc import Iterable

from .models import Version

# Unicode does not split these into a letter and an accent.
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"})


def matching(versions: Iterable[Version], query: str) -> list[Version]:
    """Those that have each word of the query somewhere in their name, title or description."""
    words = _folded(query).split()
    texts = ((each, _folded(f"{each.flow.name} {each.title} {each.description}")) for each in versions)
    return [version for version, text in texts if all(word in text for word in words)]


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
