"""Finds a provider's words and codes in an error body, whatever its shape."""

import contextlib
import html
import re
from dataclasses import dataclass, field
from typing import Any

from ai.core.text import clean
from ai.providers.json_text import parse, string

MAX_WORDS = 700  # Characters.
MAX_DEPTH = 8
MAX_ITEMS = 5
MAX_TEXT = 64 * 1024

WORD_FIELDS = (
    "error",
    "errors",
    "message",
    "msg",
    "detail",
    "details",
    "error_description",
    "error_message",
    "title",
)
WRAPPER_FIELDS = ("metadata", "raw", "innererror")
CODE_FIELDS = ("code", "type", "status", "status_code", "statusCode", "reason", "param", "error_type")

_TITLE = re.compile(r"<(?:title|h1)\b[^<>]*>([^<]*)", re.IGNORECASE)


@dataclass
class ErrorBody:
    sentences: list[str] = field(default_factory=list)
    codes: list[str] = field(default_factory=list)
    status: int | None = None  # An HTTP status given inside the body.
    context_tokens: int | None = None
    retry_delay: str = ""

    @property
    def words(self) -> str:
        """What to quote to a person."""
        words = "; ".join(dict.fromkeys(self.sentences or self.codes))
        return words if len(words) <= MAX_WORDS else words[:MAX_WORDS] + "…"

    @property
    def clues(self) -> str:
        """The text in which to search for the cause."""
        return " ".join(self.sentences + self.codes).lower()


def read_error_body(body: object) -> ErrorBody:
    """`body` is parsed JSON, or text that may be JSON, HTML or plain."""
    said = ErrorBody()
    _gather(said, body, MAX_DEPTH)
    return said


def _gather(said: ErrorBody, value: object, depth: int) -> None:
    if not depth or len(said.sentences) > MAX_ITEMS:
        return
    if isinstance(value, str):
        _gather_text(said, value[:MAX_TEXT].strip("\ufeff \t\r\n").removeprefix("data:").strip(), depth)
    elif isinstance(value, list):
        for item in value[:MAX_ITEMS]:
            _gather(said, item, depth - 1)
    elif isinstance(value, dict):
        _gather_codes(said, value)
        for name in WORD_FIELDS + WRAPPER_FIELDS:
            _gather(said, value.get(name), depth - 1)
        if isinstance(place := value.get("loc"), list) and said.sentences:
            path = ".".join(str(step) for step in place[:MAX_DEPTH] if isinstance(step, str | int))
            said.sentences[-1] += f" ({_tidy(path)})"


def _gather_text(said: ErrorBody, text: str, depth: int) -> None:
    if text.startswith(("{", "[")):  # Gateways pass on the real error as JSON inside a string.
        with contextlib.suppress(ValueError):
            before = len(said.sentences), len(said.codes)
            _gather(said, parse(text), depth - 1)
            if (len(said.sentences), len(said.codes)) != before:
                return
    if text.startswith("<"):
        title = _TITLE.search(text)
        text = f'a web page titled "{html.unescape(title[1]).strip()}"' if title else "a web page"
    if text:
        said.sentences.append(_tidy(text))


def _gather_codes(said: ErrorBody, error: dict[str, Any]) -> None:
    for name in CODE_FIELDS:
        code = error.get(name)
        if isinstance(code, int | str) and re.fullmatch(r"[45][0-9][0-9]", str(code)):
            said.status = said.status or int(code)
        elif string(code) and len(said.codes) < 4 * MAX_ITEMS:
            said.codes.append(_tidy(string(code)))
    if isinstance(limit := error.get("n_ctx"), int) and 0 < limit < 2**31:
        said.context_tokens = limit
    said.retry_delay = string(error.get("retryDelay")) or said.retry_delay


def _tidy(text: str) -> str:
    return " ".join(clean(text[: 4 * MAX_WORDS]).split())
