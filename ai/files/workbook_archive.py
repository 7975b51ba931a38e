"""Checks each part of a workbook before openpyxl reads it, since openpyxl sets no limits of its own."""

import contextlib
import io
import zipfile
from typing import IO, Any
from xml.parsers import expat

from ai.core.errors import Invalid, TooLarge
from ai.files.common import MIB

MAX_ELEMENTS = 2_000_000
MAX_DEPTH = 64


class CheckedArchive(zipfile.ZipFile):
    def __init__(self, data: bytes, most_unpacked: int) -> None:
        super().__init__(io.BytesIO(data))
        self._most_unpacked = most_unpacked
        self.scans: dict[str, PartScan] = {}
        self._unpacked = 0

    def open(self, name: Any, *args: Any, **kwargs: Any) -> IO[bytes]:
        if name not in self.scans:
            self._unpacked += self.getinfo(name).file_size  # zipfile keeps a part to this declared size.
            if self._unpacked > self._most_unpacked:
                raise TooLarge(
                    f"The workbook unpacks to more than the limit of {self._most_unpacked // MIB} MiB. "
                    "Save the one sheet as CSV, or split it."
                )
            with super().open(name) as part:
                self.scans[name] = PartScan(part)
        return super().open(name, *args, **kwargs)


class PartScan:
    """One pass over a part's XML. It also collects the facts that openpyxl loses or gives too late."""

    def __init__(self, part: IO[bytes]) -> None:
        self.merged_ranges: list[str] = []  # The file lists them after all the rows.
        self.awaits_calculation = False  # openpyxl says True where the file says nothing.
        self.format_codes: set[str] = set()  # openpyxl takes some of these for the short date.
        self._held = 0
        self._held_at_start: list[int] = []
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.StartDoctypeDeclHandler = _refuse_doctype
        with contextlib.suppress(expat.ExpatError):  # If the part has to be XML, openpyxl reports this.
            while block := part.read(MIB):
                parser.Parse(block)
                if part.tell() - parser.CurrentByteIndex > 4 * MIB:  # A long tag takes quadratic time.
                    raise TooLarge("The workbook's XML has a longer tag than any spreadsheet's.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._held += 1
        self._held_at_start.append(self._held)
        if self._held > MAX_ELEMENTS or len(self._held_at_start) > MAX_DEPTH:
            raise TooLarge(
                f"The workbook's XML is longer than {MAX_ELEMENTS:,} elements or deeper than {MAX_DEPTH}. "
                "Save the one sheet as CSV, or split it."
            )
        if tag.endswith("mergeCell"):
            self.merged_ranges.append(attributes["ref"])
        elif "formatCode" in attributes:
            self.format_codes.add(attributes["formatCode"])
        elif attributes.get("fullCalcOnLoad") in ("1", "true"):
            self.awaits_calculation = True

    def _end(self, tag: str) -> None:
        held = self._held_at_start.pop()
        if tag.rpartition(":")[2] in ("row", "si"):  # openpyxl frees what is in a row or a shared string.
            self._held = held


def _refuse_doctype(*declaration: object) -> None:
    """Its entities could multiply the text."""
    raise Invalid("The workbook's XML has a DOCTYPE, which no spreadsheet writes. Save it again.")
