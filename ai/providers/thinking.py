"""Separates the thinking that a model writes into its text from the answer."""

import enum
import re

_NAMES = ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think", "THINK", "Thought")
_OPENING = {f"</{name}>": f"<{name}>" for name in _NAMES} | {
    "[/THINK]": "[THINK]",
    "◁/think▷": "◁think▷",
    "<|END_THINKING|>": "<|START_THINKING|>",
    "<|end_of_thought|>": "<|begin_of_thought|>",
    "<channel|>": "<|channel>thought",
}
# Harmony's closing token ends any message, so it says nothing of thinking when it comes alone.
_CLOSING = {opening: closing for closing, opening in _OPENING.items()} | {
    "<|channel|>analysis<|message|>": "<|end|>"
}
_FIRST_TAGS = (*_CLOSING, *_OPENING)
_HARMONY_ANSWER = "<|start|>assistant<|channel|>final<|message|>"
MAX_LEADING_SPACE = 64

_ANY_CLOSING = re.compile("|".join(map(re.escape, _OPENING)))
_QUOTED_OR_CLOSING = re.compile(
    r"(?P<fence>`{3,8}|~{3,8})(?s:.*?)(?:(?P=fence)|\Z)|``.*?``|`[^`\n]*`|(?<=\n\n)(?:(?: {4}|\t).*\n?)+"
    rf'|\\["\\]|"(?:[^"\\\n]|\\.)*+"|(?P<tag>{_ANY_CLOSING.pattern})'
)
_IN_A_SENTENCE = re.compile(
    rf"(?:{_ANY_CLOSING.pattern})[.,;:?)']|(?<=\w )(?:{_ANY_CLOSING.pattern})(?: [a-z]|\Z)"
)


class Place(enum.Enum):
    START = enum.auto()
    THINKING = enum.auto()
    AFTER_THINKING = enum.auto()
    ANSWER = enum.auto()


class ThinkTags:
    """Splits a leading block of thinking from the answer. Anywhere later, the tags are plain text."""

    def __init__(self) -> None:
        self.place = Place.START
        self.found = False
        self._closing = ""
        self._held: list[str] = []

    def split(self, piece: str) -> tuple[str, list[str]]:
        """The reasoning, and the pieces of the answer, that are certain now."""
        match self.place:
            case Place.START:
                return self._at_start(piece)
            case Place.THINKING:
                return self._in_block(piece)
            case Place.AFTER_THINKING:
                piece = self._after_block(piece)
        return "", [piece] if piece else []

    def flush(self) -> tuple[str, list[str]]:
        """Gives up waiting for the rest of a tag."""
        held, self._held = self._held, []
        return ("".join(held), []) if self.place is Place.THINKING else ("", held)

    def _at_start(self, piece: str) -> tuple[str, list[str]]:
        self._held.append(piece)
        text = "".join(self._held)
        start = text.lstrip()
        for tag in _FIRST_TAGS:
            if start.startswith(tag):
                self.found, self._closing, self._held = True, _CLOSING.get(tag, ""), []
                # A closing tag alone is left over from reasoning that came in a field of its own.
                self.place = Place.THINKING if self._closing else Place.AFTER_THINKING
                return self.split(start.removeprefix(tag))
            if tag.startswith(start) and len(text) <= MAX_LEADING_SPACE:
                return "", []
        self.place = Place.ANSWER
        return self.flush()

    def _in_block(self, piece: str) -> tuple[str, list[str]]:
        closing = self._closing
        reasoning, tag, rest = "".join([*self._held, piece]).partition(closing)
        self._held = []
        if tag:
            self.place = Place.AFTER_THINKING
            return reasoning, self.split(rest)[1]
        for start in range(max(0, len(reasoning) - len(closing)), len(reasoning)):
            if closing.startswith(reasoning[start:]):
                self._held = [reasoning[start:]]
                return reasoning[:start], []
        return reasoning, []

    def _after_block(self, piece: str) -> str:
        text = "".join([*self._held, piece]).lstrip("\r\n")
        if _HARMONY_ANSWER.startswith(text):
            self._held = [text] if text else []
            return ""
        self.place, self._held = Place.ANSWER, []
        return text.removeprefix(_HARMONY_ANSWER)


def split_at_closing_tag(text: str) -> tuple[str, str]:
    """The thinking and the answer, where the opening tag was in the prompt and only the closing one came."""
    if not _ANY_CLOSING.search(text):
        return "", text
    for match in _QUOTED_OR_CLOSING.finditer(text):
        if match["tag"] and not _IN_A_SENTENCE.match(text, match.start()):
            thought = text[: match.start()]
            if _OPENING[match["tag"]].removesuffix(">") in thought:
                break
            return thought, text[match.end() :].lstrip("\r\n")
    return "", text
