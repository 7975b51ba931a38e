"""Turns a file's bytes into text."""

import re
from typing import NamedTuple

from ai.core.errors import Invalid
from ai.files.common import Note, quoted
from ai.files.encodings import detect, plain_lines

OPENING_FENCE = re.compile(r"```\w* *(?=\n)")


class Text(NamedTuple):
    content: str
    encoding: str
    has_mixed_line_ends: bool


def decode(data: bytes, given_encoding: str | None, note: Note) -> Text:
    """The text with LF line ends, whichever the file has."""
    encoding = given_encoding or _detect(data)
    try:
        raw = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise Invalid(
            f"Line {line} is not valid {encoding}. Mend it, or name the file's encoding with --encoding."
        ) from None
    except (LookupError, ValueError):
        raise Invalid(f"There is no encoding {quoted(encoding)}. Try utf-8, utf-16 or cp1252.") from None
    content = _without_wrapping(plain_lines(raw))
    if not given_encoding and not encoding.startswith("utf-8") and (sample := _sample(content)):
        note(f"Read as {encoding}, in which {sample}. If that is wrong, use --encoding.")
    return Text(content, encoding, 0 < raw.count("\r\n") < raw.count("\n"))


def _detect(data: bytes) -> str:
    encoding, media_type = detect(data)
    if encoding is None:
        raise Invalid(
            f"The file is not text ({media_type}). Save it as CSV, or as .xlsx with no password; "
            "the old .xls cannot be read. If it is text, name its encoding with --encoding."
        )
    return encoding


def _without_wrapping(text: str) -> str:
    """Drops DOS's end-of-file mark, and the code fence of text copied from a chat."""
    text = text.removesuffix("\x1a")
    fence = OPENING_FENCE.match(text)
    return text[fence.end() :].rstrip().removesuffix("\n```") if fence else text


def _sample(text: str) -> str | None:
    """The first place outside ASCII, since that is where a wrong encoding shows."""
    found = re.search(r"[^\x00-\x7f].{0,30}", text)
    if found is None:
        return None
    before = text[max(0, found.start() - 20) : found.start()].rpartition("\n")[2]
    line = text.count("\n", 0, found.start()) + 1
    return f"line {line} has {quoted(before + found[0])}"
