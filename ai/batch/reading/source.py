"""Loads the input, and hands it to the reader for what it holds, whatever its name says."""

import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from ai.batch.reading.common import MAX_FILE_BYTES, MAX_LINES, MAX_ROWS, Options, Record
from ai.batch.reading.decoding import decode
from ai.batch.reading.delimited import begins_with_header
from ai.batch.reading.header import SAMPLE_ROWS
from ai.batch.reading.json_rows import is_json, read_json
from ai.batch.reading.text_rows import read_lines, read_text
from ai.core.errors import Invalid, TooLarge
from ai.files.common import MIB, Note

FILLED_LINE_END = re.compile(r"\n(?<=[^\s,;|]\n)")
MARKUP = re.compile(r"\W*<(!doctype html|html|\?xml|table)\b", re.IGNORECASE)
WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls")


def load(name: str) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Invalid(f"Cannot read {name}: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise TooLarge(f"The input is larger than the limit of {MAX_FILE_BYTES // MIB} MiB. Split it.")
    return data


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def records(data: bytes, name: str, options: Options, wanted: frozenset[str], note: Note) -> Iterator[Record]:
    if is_workbook(data):
        from ai.batch.reading.sheets import read_workbook  # openpyxl is slow to import.

        return read_workbook(data, options, wanted, note)
    text = decode(data, options.encoding, note)
    if options.sheet is not None:
        raise Invalid("Only a workbook has sheets, and this file is text. Leave out --sheet.")
    _check_length(text.content)
    match options.format or _format(text.content, Path(name).suffix.lower(), options, wanted):
        case "json":
            return read_json(text.content, wanted)
        case "lines":
            return read_lines(text.content)
        case kind:
            return read_text(text, options, wanted, note, is_table=kind == "table")


def _check_length(text: str) -> None:
    """Counting is far quicker than reading the rows up to their limit."""
    if text.count("\n") > MAX_LINES:
        raise TooLarge(f"The input has more than the limit of {MAX_LINES:,} lines. Split it.")
    # Only quotes let a row span lines.
    if '"' not in text and len(FILLED_LINE_END.findall(text)) > MAX_ROWS + SAMPLE_ROWS:
        raise TooLarge(f"The input has more than the limit of {MAX_ROWS:,} rows. Split it.")


def _format(text: str, ending: str, options: Options, wanted: frozenset[str]) -> str:
    head = text[:200].lstrip()
    if head.startswith("{\\rtf"):
        raise Invalid("The file is rich text. Save it as plain text.")
    if ending in (".json", ".jsonl", ".ndjson"):
        return "table" if head[:1] not in "{[" and begins_with_header(text, wanted) else "json"
    if options.delimiter is None and is_json(text, wanted):
        return "json"
    if ending not in (".txt", "") and MARKUP.match(head):
        raise Invalid("The file is a web page or XML. Open it in a spreadsheet and save it as .xlsx or CSV.")
    if ending in WORKBOOK_ENDINGS and head and not begins_with_header(text, wanted):
        raise Invalid("The file is text, not a workbook. Rename it to .csv or .txt, or use --format.")
    is_table = ending in (".csv", ".tsv", ".tab", *WORKBOOK_ENDINGS) or wanted != {"prompt"}
    return "table" if is_table else "text"
