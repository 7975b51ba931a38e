"""An .xlsx file's parts: its sheets, shared strings and number formats.

They are read from the XML, because openpyxl's streaming reader loses what decides a prompt: merged cells,
whether a formula was ever calculated, and text that looks like an escape.
"""

import posixpath
import zipfile
from collections.abc import Iterator
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, iterparse

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.escape import unescape

from ai.batch.reading.common import MAX_UNPACKED_BYTES, MIB
from ai.core.errors import Invalid, TooLarge
from ai.core.text import clean

# These look different in each country, and the file does not say how. ISO dates cannot be misread.
REGIONAL_FORMATS = {
    **dict.fromkeys([14, *range(27, 32), 36, *range(50, 59)], "yyyy-mm-dd"),
    **dict.fromkeys(range(32, 36), "hh:mm:ss"),
    22: "yyyy-mm-dd hh:mm",
}
CORRECTED_FORMATS = {44: '"$"#,##0.00;"$"(#,##0.00);"$"-', 47: "mm:ss.0"}  # openpyxl's have slips.
MAX_ELEMENTS = 200_000  # Held at once. A row of the widest sheet has a quarter of that.


class Sheet(NamedTuple):
    name: str
    part: str
    is_hidden: bool


class Workbook:
    def __init__(self, file: IO[bytes]) -> None:
        self.archive = zipfile.ZipFile(file)
        self.parts = {name.replace("\\", "/").lower(): name for name in self.archive.namelist()}
        self.unpacked: dict[str, int] = {}
        main = self._related("", "officeDocument")
        if not main or not (book := next(iter(main.values()))).endswith(".xml") or "word/" in book:
            raise Invalid("The file is an archive, but not an .xlsx workbook. Save it as .xlsx or CSV.")
        settings = {
            key: value in ("1", "true")
            for element in self.elements(book, "workbookPr", "calcPr")
            for key, value in element.attrib.items()
        }
        self.from_1904 = settings.get("date1904", False)
        self.awaits_calculation = settings.get("fullCalcOnLoad", False)
        self.sheets = list(self._sheets(book))
        self.strings = [
            text_of(item)
            for part in self._related(book, "sharedStrings").values()
            for item in self.elements(part, "si")
        ]
        self.formats = [
            code for part in self._related(book, "styles").values() for code in self._formats(part)
        ]

    def open(self, part: str) -> IO[bytes]:
        """Only parts that are read count towards the limit. zipfile keeps each to its declared size."""
        member = self.archive.getinfo(self.parts[part.lower()])
        self.unpacked[part] = member.file_size
        if sum(self.unpacked.values()) > MAX_UNPACKED_BYTES:
            raise TooLarge(
                f"The workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES // MIB} MiB. "
                "Save the one sheet as CSV, or split it."
            )
        with self.archive.open(member) as source:
            if b"<!DOCTYPE" in source.read(4096):  # Its entities could multiply the text.
                raise Invalid("The workbook's XML has a DOCTYPE, which no spreadsheet writes. Save it again.")
        return self.archive.open(member)

    def elements(self, part: str, *names: str) -> Iterator[Element]:
        """Each element of these names, whole and with no namespaces. All else is dropped as it is read."""
        path: list[Element] = []
        inside = held = 0
        with self.open(part) as source:
            for event, element in iterparse(source, ("start", "end")):
                if event == "start":
                    element.tag = element.tag.rpartition("}")[2]
                    path.append(element)
                    inside += element.tag in names
                    held += 1
                    if held > MAX_ELEMENTS or len(path) > 64:
                        raise TooLarge("The workbook's XML is wider or deeper than any spreadsheet's.")
                    continue
                path.pop()
                if element.tag in names:
                    inside -= 1
                    yield element
                if path and not inside:
                    del path[-1][:]
                    held = 0

    def _related(self, part: str, kind: str) -> dict[str, str]:
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing.lower() not in self.parts:
            return {}
        return {
            link.attrib["Id"]: posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"])).lstrip(
                "/"
            )
            for link in self.elements(listing, "Relationship")
            if link.attrib["Type"].endswith(f"/{kind}")
        }

    def _sheets(self, book: str) -> Iterator[Sheet]:
        parts = self._related(book, "worksheet")
        for sheet in self.elements(book, "sheet"):
            link = next((value for key, value in sheet.attrib.items() if key.endswith("}id")), "")
            if link in parts:
                yield Sheet(sheet.attrib["name"], parts[link], sheet.get("state", "visible") != "visible")

    def _formats(self, part: str) -> Iterator[str]:
        """Each cell style's format code, in the styles' order."""
        codes = {**BUILTIN_FORMATS, **CORRECTED_FORMATS, **REGIONAL_FORMATS}
        for group in self.elements(part, "numFmts", "cellXfs"):
            for item in group:
                number = int(item.get("numFmtId", 0))
                if group.tag == "numFmts":
                    codes[number] = item.get("formatCode", "General")
                else:
                    yield codes.get(number, "General")


def text_of(item: Element) -> str:
    """A string's runs, without the pronunciation guides that Japanese sheets carry."""
    runs = (child if child.tag == "t" else child.find("t") for child in item if child.tag in ("t", "r"))
    return unescaped("".join(run.text or "" for run in runs if run is not None))


def unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    return clean(unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
