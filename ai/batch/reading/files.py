"""Finds and checks the files that a row names in the column of `--files`."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from ai.batch.reading.common import Record, fold, listed
from ai.core.errors import AssistantError, Invalid, TooLarge
from ai.files import storing
from ai.files.common import quoted
from ai.models.file import MAX_FILES


class RowFile(NamedTuple):
    name: str
    path: str
    digest: str  # Of its bytes, when they were checked.


def load(name: str, path: str) -> tuple[storing.Checked, str]:
    """The file as an upload would be checked, and its digest."""
    try:
        with Path(path).open("rb") as source:
            checked = storing.check(name, source)
    except OSError as error:
        raise Invalid(f"Cannot read {name}: {error.strerror}.") from error
    return checked, hashlib.sha256(checked.data).hexdigest()


class FileFinder:
    def __init__(self, column: str, input_name: str) -> None:
        self._column = column
        self._folder = Path(input_name).parent.resolve()  # For "-", that is the current folder.
        self._digests: dict[str, str] = {}  # By path, since many rows may name the same file.

    def files(self, record: Record) -> list[RowFile]:
        try:
            names = list(dict.fromkeys(self._names(record)))
            if len(names) > MAX_FILES:
                raise TooLarge(f"A row may have at most {MAX_FILES} files, and this has {len(names):,}.")
            return [self._checked(name) for name in names]
        except AssistantError as refusal:
            raise type(refusal)(f"{record.place}, column {quoted(self._column)}: {refusal}") from None

    def check_column(self, columns: list[str]) -> None:
        """After the last row, since in JSON a row with no files may leave the column out."""
        if fold(self._column) not in map(fold, columns):
            raise Invalid(
                f"There is no column {quoted(self._column)} for --files. The input has {listed(columns)}."
            )

    def _names(self, record: Record) -> list[str]:
        alike = (value for name, value in record.values.items() if fold(name) == fold(self._column))
        value = record.values.get(self._column, next(alike, None))
        if value is None:
            return []
        names = re.split(r"[;\r\n]", value) if isinstance(value, str) else value
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise Invalid("Give a path, or a list of paths.")
        # Explorer's "Copy as path" adds the quotes, and Windows has the backslashes.
        return [name.strip().strip('"').replace("\\", "/") for name in names if name.strip()]

    def _checked(self, name: str) -> RowFile:
        # Whoever wrote the input must not get the machine's other files sent, also not through a link.
        path = Path(os.path.realpath(self._folder / name.replace("\0", "")))
        if not path.is_relative_to(self._folder):
            raise Invalid(f"{quoted(name)} is outside the input's folder, {self._folder}. Move it there.")
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long.)
            raise Invalid(f"There is no file {quoted(name)} in {self._folder}.")
        if str(path) not in self._digests:
            self._digests[str(path)] = load(name, str(path))[1]
        return RowFile(Path(name).name, str(path), self._digests[str(path)])
