"""Opens the input, and hands it to the reader for what it holds, whatever its name says."""

import contextlib
import io
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ai.batch.reading.common import MAX_FILE_BYTES, MAX_LINES, MAX_ROWS, MIB, Note, Options, Record
from ai.batch.reading.delimited import as_prompts, has_header, read_text
from ai.batch.reading.encoding import find_encoding
from ai.batch.reading.header import SAMPLE_ROWS
from ai.batch.reading.json_rows import is_json, read_json
from ai.batch.reading.records import lines, plain
from ai.core.errors import Invalid, TooLarge

FOREIGN = {
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    rb"%PDF-": "a PDF document",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a": "compressed",
    rb"\{\\rtf": "rich text",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"PAR1\x15|SQLite format 3\x00": "a database file",
}
FILLED_LINE_END = re.compile(r"\n(?<=[^\s,;|]\n)")
MARKUP = re.compile(r"\W*<(!doctype html|html|\?xml|table)\b", re.IGNORECASE)


@contextlib.contextmanager
def opened(name: str) -> Iterator[IO[bytes]]:
    """The input as a file that can be read more than once."""
    with contextlib.ExitStack() as stack:
        try:
            file: IO[bytes] = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
            status = None if name == "-" else os.fstat(file.fileno())
            if status and stat.S_ISREG(status.st_mode):
                _check_size(status.st_size)
            else:
                file = _copy(file, stack.enter_context(tempfile.TemporaryFile()))
        except OSError as error:
            raise Invalid(f"Cannot read {name}: {error.strerror}.") from error
        yield file


def _copy(stream: IO[bytes], file: IO[bytes]) -> IO[bytes]:
    while block := stream.read(MIB):
        file.write(block)
        _check_size(file.tell())
    file.seek(0)
    return file


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge(f"The input is larger than the limit of {MAX_FILE_BYTES // MIB} MiB. Split it.")


def is_workbook(file: IO[bytes]) -> bool:
    file.seek(0)
    return file.read(4) == b"PK\x03\x04"


def records(
    file: IO[bytes], name: str, options: Options, wanted: frozenset[str], note: Note
) -> Iterator[Record]:
    if is_workbook(file):
        from ai.batch.reading.sheets import read_workbook  # openpyxl is slow to import.

        yield from read_workbook(file, options, wanted, note)
        return
    _refuse_foreign(file)
    if options.sheet is not None:
        raise Invalid("Only a workbook has sheets, and this file is text. Leave out --sheet.")
    encoding = find_encoding(file, options.encoding, note)
    with io.TextIOWrapper(file, encoding) as text:
        _check_length(text)
        match options.format or _format(text, Path(name).suffix.lower(), options, wanted):
            case "json":
                yield from read_json(text, wanted)
            case "lines":
                yield from as_prompts(plain(lines(text)))
            case kind:
                yield from read_text(text, options, wanted, note, is_table=kind == "table")


def _check_length(text: IO[str]) -> None:
    """Counting is far quicker than reading the rows up to their limit."""
    text.seek(0)
    all_lines = filled_lines = 0
    has_quotes = False
    while block := text.read(MIB):
        all_lines += block.count("\n")
        filled_lines += len(FILLED_LINE_END.findall(block))
        has_quotes |= '"' in block
        if all_lines > MAX_LINES:
            raise TooLarge(f"The input has more than the limit of {MAX_LINES:,} lines. Split it.")
        if filled_lines > MAX_ROWS + SAMPLE_ROWS and not has_quotes:  # Only quotes let a row span lines.
            raise TooLarge(f"The input has more than the limit of {MAX_ROWS:,} rows. Split it.")


def _refuse_foreign(file: IO[bytes]) -> None:
    file.seek(0)
    head = file.read(32)
    for start, kind in FOREIGN.items():
        if re.match(start, head):
            raise Invalid(f"The file is {kind}. Save it as .xlsx with no password, CSV or plain text.")


def _format(text: io.TextIOWrapper, ending: str, options: Options, wanted: frozenset[str]) -> str:
    text.seek(0)
    head = text.read(200).lstrip("\ufeff \t\n")
    if ending in (".json", ".jsonl", ".ndjson"):
        return "table" if head[:1] not in "{[" and has_header(text, wanted) else "json"
    if options.delimiter is None and is_json(text, wanted):
        return "json"
    if ending not in (".txt", "") and MARKUP.match(head):
        raise Invalid("The file is a web page or XML. Open it in a spreadsheet and save it as .xlsx or CSV.")
    if ending in (".xlsx", ".xlsm", ".xls") and head and not has_header(text, wanted):
        raise Invalid("The file is text, not a workbook. Rename it to .csv or .txt, or use --format.")
    is_table = ending in (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xls") or wanted != {"prompt"}
    return "table" if is_table else "text"
