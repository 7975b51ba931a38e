"""Reads and checks the whole input before any prompt is sent, and keeps its rows on disk."""

import contextlib
import hashlib
import json
import tempfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from ai.batch.reading import source
from ai.batch.reading.common import MAX_ROWS, MAX_SPOOL_BYTES, Options, Record, tidy
from ai.batch.reading.files import FileFinder, RowFile
from ai.batch.reading.prompts import NoPrompt, PromptBuilder
from ai.core.errors import Invalid, TooLarge
from ai.core.text import clean
from ai.engine.limits import MAX_MESSAGE_BYTES, MAX_MESSAGE_CHARACTERS
from ai.files.common import MAX_COLUMNS, MIB, Note


class Row(NamedTuple):
    number: int
    prompt: str
    place: str
    values: dict[str, Any]
    files: list[RowFile]


class Rows:
    """The input's rows, to go through any number of times, but one pass at a time."""

    def __init__(self, spool: IO[bytes], *, from_workbook: bool) -> None:
        self.from_workbook = from_workbook
        self.count = 0
        self.columns: list[str] = []
        self.prompt_column_differs = False
        self._known: set[str] = set()
        self._spool = spool
        self._hash = hashlib.sha256()

    @property
    def digest(self) -> str:
        """The same for the same prompts and files in the same order, however they were saved."""
        return self._hash.hexdigest()

    def __iter__(self) -> Iterator[Row]:
        self._spool.seek(0)
        for number, (prompt, place, values, files) in enumerate(map(json.loads, self._spool), 1):
            yield Row(number, prompt, place, values, [RowFile(*file) for file in files])

    def add(self, record: Record, prompt: str, files: list[RowFile]) -> None:
        encoded = json.dumps(prompt, ensure_ascii=False).encode()
        if len(prompt) > MAX_MESSAGE_CHARACTERS or len(encoded) > MAX_MESSAGE_BYTES:
            raise TooLarge(
                f"{record.place} has a prompt of {len(prompt):,} characters. The limit is "
                f"{MAX_MESSAGE_CHARACTERS:,} characters and {MAX_MESSAGE_BYTES // 1024} KiB."
            )
        self._hash.update(encoded)
        if files:  # With none, the digest is as it was before there were files, so old batches resume.
            self._hash.update(json.dumps([(file.name, file.digest) for file in files]).encode())
        line = json.dumps([prompt, *record, files], ensure_ascii=False)
        self._spool.write(line.encode(errors="surrogatepass") + b"\n")  # A folder's name need not be UTF-8.
        self.count += 1
        if self.count > MAX_ROWS:
            raise TooLarge(f"The input has more than the limit of {MAX_ROWS:,} rows. Split it.")
        if self._spool.tell() > MAX_SPOOL_BYTES:
            raise TooLarge(
                f"The rows come to more than the limit of {MAX_SPOOL_BYTES // MIB} MiB. Split them."
            )
        given = record.values.get("prompt", prompt)
        self.prompt_column_differs |= given != prompt and tidy(str(given)) != prompt
        self._add_columns(record)

    def _add_columns(self, record: Record) -> None:
        """A column that earlier rows lacked goes before the one that follows it in this row."""
        if self._known.issuperset(record.values):
            return
        self._known.update(record.values)
        if len(self._known) > MAX_COLUMNS:
            raise TooLarge(f"{record.place} passes the limit of {MAX_COLUMNS:,} columns.")
        positions = {name: position for position, name in enumerate(self.columns)}
        position = len(self.columns)
        for name in reversed(record.values):
            if name in positions:
                position = min(position, positions[name])
            else:
                self.columns.insert(position, name)


@contextlib.contextmanager
def read(name: str, options: Options, note: Note) -> Iterator[Rows]:
    """The rows of the file `name`, or of standard input for "-". Raises Invalid or TooLarge."""
    builder = PromptBuilder(options)
    finder = None if options.files is None else FileFinder(options.files, name)
    with tempfile.TemporaryFile() as spool:
        data = source.load(name)
        rows = Rows(spool, from_workbook=source.is_workbook(data))
        _fill(rows, source.records(data, name, options, builder.wanted, note), builder, finder, options, note)
        del data  # The batch may run for hours, and needs only the rows on disk.
        if not rows.count:
            raise Invalid("The input has no prompts: it is empty, or holds only a header.")
        if finder:
            finder.check_column(rows.columns)
        yield rows


def _fill(
    rows: Rows,
    records: Iterator[Record],
    builder: PromptBuilder,
    finder: FileFinder | None,
    options: Options,
    note: Note,
) -> None:
    skipped = 0
    for position, record in enumerate(records):
        if position == 0:
            builder.begin(record)
        try:
            prompt, files = clean(builder.prompt(record)), finder.files(record) if finder else []
            if not (builder.names or files):
                raise NoPrompt(f"{record.place} names no file.")
            rows.add(record, prompt, files)
        except NoPrompt as error:
            if not options.skip_empty:
                raise Invalid(f"{error} Fill it in, or leave such rows out with --skip-empty.") from None
            skipped += 1
    if skipped:
        note(f"Rows with no prompt are left out: there are {skipped:,}.")
