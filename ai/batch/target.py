"""The output file: written whole or not at all, and never over an input."""

import contextlib
import io
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ai.batch.formats import WRITERS, Records
from ai.core.errors import Invalid
from ai.files.common import Note


def check_target(name: str, inputs: Iterable[str]) -> None:
    """Refuses now what would fail after the last row."""
    if Path(name).suffix.lower() not in WRITERS:
        raise Invalid(f"The name of the output must end in .jsonl, .csv or .xlsx, and {name} does not.")
    try:
        path = Path(os.path.realpath(name))
        if path.exists():
            _check_existing(path, inputs)
        with _beside(path):
            pass
    except OSError as error:
        raise Invalid(f"Cannot write {name}: {error.strerror}.") from error


def _check_existing(path: Path, inputs: Iterable[str]) -> None:
    for name in inputs:
        with contextlib.suppress(io.UnsupportedOperation, FileNotFoundError):
            if os.path.samestat(
                path.stat(), os.fstat(sys.stdin.fileno()) if name == "-" else Path(name).stat()
            ):
                raise Invalid(f"The output would replace the input, {path.name}. Give --out another name.")
    if not path.is_file():
        raise Invalid(f"Cannot write {path}: it is not an ordinary file.")
    path.open("r+b").close()  # Fails if it is read-only or, on Windows, open in Excel.


@contextlib.contextmanager
def _beside(path: Path) -> Iterator[Path]:
    temporary = path.with_name(f".ai-batch-{secrets.token_hex(4)}.tmp")
    temporary.touch(exist_ok=False)
    try:
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


def write_file(name: str, columns: Sequence[str], records: Records, note: Note) -> None:
    path = Path(os.path.realpath(name))  # Through a link, not over it.
    with _beside(path) as temporary:
        if path.exists():
            shutil.copymode(path, temporary)
        with temporary.open("wb") as file:
            WRITERS[Path(name).suffix.lower()](file, columns, records, note)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
