"""Finds a text file's encoding, and refuses where two are about as likely."""

import codecs
import itertools
import re
from collections.abc import Iterator
from typing import IO

from ai.batch.reading import legibility
from ai.batch.reading.common import MIB, Note, quoted
from ai.core.errors import Invalid

MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # Before UTF-16, whose mark begins the same.
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
CONTROL = re.compile(r"[\x01-\x08\x0e-\x19\x1c-\x1f]")
# No code page uses a byte below 0x30 within a character, and only GB 18030 a digit.
WORD = re.compile(rb"(?:[\x81-\xfe][0-9][\x81-\xfe][0-9]|[\x40-\xff])+")
# Not "é »" or "é…”", which are Western text that happens to be valid UTF-8.
UTF8_LETTER = re.compile(
    rb"[\xc2-\xc5\xce\xd0\xd1][\x80-\xbf]|[\xe2-\xf0](?![\xa0\x85][\xbb\x94])[\x80-\xbf]{2}"
)
SAMPLE_BYTES = 2000


def find_encoding(file: IO[bytes], told: str | None, note: Note) -> str:
    """An encoding in which the whole file can be read."""
    file.seek(0)
    head = file.read(64 * 1024)
    marked = next((name for mark, name in MARKS.items() if head.startswith(mark)), None)
    encoding = _told(told, marked, head) if told else marked or _wide(head)
    if encoding is None:
        _refuse_binary(head)
        if _first_fault(file, "utf-8") is None:
            return "utf-8"
        encoding = _code_page(file, note)
    if line := _first_fault(file, encoding):
        raise Invalid(
            f"Line {line} is not valid {encoding}. Mend it, or name the file's encoding with --encoding."
        )
    return encoding


def _told(name: str, marked: str | None, head: bytes) -> str:
    try:
        "a".encode(name)  # Also refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise Invalid(f"There is no encoding {quoted(name)}. Try utf-8, utf-16 or cp1252.") from None
    name = codecs.lookup(name).name.removesuffix("-sig")
    if marked and not marked.startswith(name):
        raise Invalid(f"The file's byte-order mark says that it is {marked}. Leave out --encoding.")
    if name in ("utf-16", "utf-32"):
        return marked or _wide(head) or f"{name}-le"
    return name


def _wide(head: bytes) -> str | None:
    """UTF-16 or UTF-32 with no byte-order mark, told from narrow text that has a stray NUL."""
    low = len(re.findall(rb"[\x00-\x08\x0e]", head))
    if low * 5 < len(head) and (b"\0" not in head or _is_utf8(head[:-3]) or _mostly_ascii(head)):
        return None
    plain_characters = {}
    for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        try:
            text = codecs.getincrementaldecoder(name)().decode(head)
        except UnicodeDecodeError:
            continue
        if text and (text.count("\0") + len(CONTROL.findall(text))) * 20 < len(text):
            plain_characters[name] = sum(character < "\u0700" for character in text)
    if not any(plain_characters.values()):
        return None
    return max(plain_characters, key=plain_characters.__getitem__)


def _mostly_ascii(data: bytes) -> bool:
    return len(re.findall(rb"[a-z ]{4}", data)) * 4 > len(data) / 5


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _refuse_binary(head: bytes) -> None:
    if len(CONTROL.findall(head.decode("latin-1"))) > 2 + len(head) / 25:
        raise Invalid("The file is not text. Save it as .xlsx or CSV, or name its encoding with --encoding.")


def _first_fault(file: IO[bytes], encoding: str) -> int | None:
    """The line of the first byte that this encoding cannot read."""
    file.seek(0)
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        while block := file.read(MIB):
            line += _line_ends(decoder.decode(block))
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + _line_ends(error.object[: error.start].decode(encoding, "replace"))
    return None


def _line_ends(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _foreign_lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    file.seek(0)
    return ((number, line) for number, line in enumerate(file, 1) if not line.isascii())


def _sample(file: IO[bytes]) -> dict[bytes, int]:
    """The first different words that are not ASCII, each with its line."""
    words: dict[bytes, int] = {}
    size = 0
    for number, line in _foreign_lines(file):
        for match in WORD.finditer(line):
            if not match[0].isascii() and match[0] not in words:
                words[match[0]] = number
                size += len(match[0])
                if size > SAMPLE_BYTES:
                    return words
    return words


def _context(file: IO[bytes]) -> list[str]:
    text = b" ".join(line[:300] for _, line in itertools.islice(_foreign_lines(file), 10))
    return [word.decode() for word in dict.fromkeys(WORD.findall(text)) if word.isalpha()][:30]


def _is_partly_utf8(file: IO[bytes]) -> bool:
    """Any code page would turn the UTF-8 part to nonsense. Chinese and Korean bytes pass for it by chance."""
    good = bad = 0
    for _, line in _foreign_lines(file):
        text = line.decode(errors="replace")
        faults = text.count("\ufffd")
        letters = len(UTF8_LETTER.findall(line))
        if not faults and letters and (letters > 3 or re.search(r"[a-z][À-ž]|[À-ž][a-z]|[‐-›€]", text)):
            return True
        good, bad = good + letters, bad + faults
    return good >= bad


def _needed_lead(best: str, rival: str) -> float:
    """As a natural logarithm: 2.5 is twelve times as likely."""
    if {best, rival} <= {"gb18030", "cp949"}:
        return 5  # Nearly any bytes of one are everyday characters of the other.
    return 0.5 if best == "cp1252" else 2.5


def _code_page(file: IO[bytes], note: Note) -> str:
    words = _sample(file)
    readings = [] if _is_partly_utf8(file) else legibility.rank(list(words), _context(file))
    if not readings:
        return "utf-8"  # The caller names the line that is not.
    best = readings[0]
    if len(readings) > 1 and best.score - readings[1].score < _needed_lead(
        best.encoding, readings[1].encoding
    ):
        rival = readings[1]
        pairs = zip(words.values(), best.words, rival.words, strict=True)
        line, one, other = next(pair for pair in pairs if pair[1] != pair[2])
        raise Invalid(
            f"The encoding is unclear: line {line} has {quoted(one)} with --encoding {best.encoding}, "
            f"and {quoted(other)} with --encoding {rival.encoding}. Name the right one, or save as UTF-8."
        )
    note(
        f"Read as {best.encoding}, in which line {next(iter(words.values()))} has {quoted(best.words[0])}. "
        "If that is wrong, use --encoding."
    )
    return best.encoding
