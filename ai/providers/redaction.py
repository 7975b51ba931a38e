"""Takes a key out of text that a provider wrote, be it whole, cut short or partly masked."""

import re

HIDDEN = "[key]"
TELLING_LENGTH = 8  # A shorter run of a key's characters could be chance.
_MASKED = re.compile(r"(?<![\w-])([\w-]*)(?:[*•…]+|\.{3,})([\w-]*)")


def hide(key: str, text: str) -> str:
    if not key:
        return text
    if len(key) < TELLING_LENGTH:
        return re.sub(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", HIDDEN, text)
    text = _MASKED.sub(lambda match: HIDDEN if _masks(key, *match.groups()) else match[0], text)
    return _hide_runs(key, text)


def _masks(key: str, head: str, tail: str) -> bool:
    return len(head + tail) >= 4 and key.startswith(head) and key.endswith(tail)


def _hide_runs(key: str, text: str) -> str:
    runs = {key[at : at + TELLING_LENGTH] for at in range(len(key) - TELLING_LENGTH + 1)}
    kept = []
    hidden_until = -1
    for at, character in enumerate(text):
        if text[at : at + TELLING_LENGTH] in runs:
            if at > hidden_until:
                kept.append(HIDDEN)
            hidden_until = at + TELLING_LENGTH
        elif at >= hidden_until:
            kept.append(character)
    return "".join(kept)
