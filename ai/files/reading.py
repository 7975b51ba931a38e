"""Finds out what an attached file is from its content, checks its limits, and gets its text."""

import csv
import io
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

from ai.core.errors import AssistantError, Invalid, TooLarge
from ai.core.parts import NO_TEXT
from ai.core.text import clean
from ai.files.encodings import detect, plain_lines

if TYPE_CHECKING:
    from PIL.Image import Image

logger = logging.getLogger(__name__)

MAX_PIXELS = 40_000_000
MAX_PAGES = 500
MAX_CHARACTERS = 10_000_000
MAX_WORKBOOK_BYTES = 50 * 2**20  # Unpacked. Less than in a batch, since a request waits for it.
_MAX_PAGE_BYTES = 5 * 2**20  # Unpacked.
_MAX_PDF_SECONDS = 20
# Providers refuse or shrink anything larger.
_LONGEST_SIDE, _MOST_PICTURE_BYTES = 2000, 3 * 2**20
_PICTURE_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")
_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_KINDS = "Attach a picture (PNG, JPEG, GIF or WebP), a PDF, an .xlsx workbook or a text file."


class Content(NamedTuple):
    media_type: str
    text: str = ""
    pages: int = 0
    small: bytes = b""  # A JPEG of a picture that providers would not take as it is.


def read(name: str, data: bytes) -> Content:
    if not data:
        raise Invalid("The file is empty.")
    if data.startswith(_PICTURE_STARTS) or (data[:4], data[8:12]) == (b"RIFF", b"WEBP"):
        return _picture(data)
    if b"%PDF-" in data[:1024] and (data.startswith(b"%PDF-") or name.lower().endswith(".pdf")):
        return _pdf(data)
    if data.startswith(b"PK\x03\x04") and (b"xl/workbook" in data or name.lower().endswith(".xlsx")):
        return Content(_WORKBOOK, _joined(_sheets(data)))
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Invalid("This is an old Office file, or one with a password. Save it as .xlsx with none.")
    return _text(name, data)


def _text(name: str, data: bytes) -> Content:
    encoding, _ = detect(data)
    if encoding is None:
        raise Invalid(f"This kind of file cannot be read. {_KINDS}")
    text = plain_lines(data.decode(encoding, "replace"))
    return Content("text/csv" if PurePath(name).suffix.lower() == ".csv" else "text/plain", _joined([text]))


@contextmanager
def _refusing(damaged: str, limit: type[Exception], too_large: str) -> Iterator[None]:
    """Goes around calls of Pillow and pypdf alone, which raise any kind of error for a damaged file."""
    try:
        yield
    except AssistantError:
        raise
    except limit:
        raise TooLarge(too_large) from None
    except Exception:
        logger.info("A file was refused as damaged.", exc_info=True)
        raise Invalid(damaged) from None


def _picture(data: bytes) -> Content:
    from PIL import Image, ImageOps  # Imported late, like the other readers, since few processes need it.

    too_large = f"A picture may have at most {MAX_PIXELS // 10**6} million pixels. Make it smaller."
    damaged = f"This picture is damaged, or of another kind. {_KINDS}"
    with (
        _refusing(damaged, Image.DecompressionBombError, too_large),
        Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"]) as image,
    ):
        if image.width * image.height > MAX_PIXELS:
            raise TooLarge(too_large)
        image.load()
        # EXIF's tag 0x0112 is the orientation, and 1 means upright.
        is_odd = getattr(image, "is_animated", False) or image.getexif().get(0x0112, 1) != 1
        fits = max(image.size) <= _LONGEST_SIDE and len(data) <= _MOST_PICTURE_BYTES and not is_odd
        upright = None if fits else ImageOps.exif_transpose(image)
    media_type = "image/jpeg" if image.format == "MPO" else image.get_format_mimetype() or ""
    return Content(media_type, small=b"" if upright is None else _small_copy(upright))


def _small_copy(upright: "Image") -> bytes:
    from PIL import Image

    if upright.mode == "I;16":  # Converting would turn all but the darkest greys white.
        upright = upright.point(lambda grey: grey / 256)
    upright = upright.convert("RGBA")
    upright.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    small = io.BytesIO()
    Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB").save(
        small, "JPEG", quality=85
    )
    return small.getvalue()


def _pdf(data: bytes) -> Content:
    import pypdf

    with _reading_pdf():
        pdf = pypdf.PdfReader(io.BytesIO(data))
        if pdf.is_encrypted and not pdf.decrypt(""):
            raise Invalid("This PDF is encrypted. Save a copy with no password.")
        pages = list(pdf.pages)
    if not pages:
        raise Invalid("This PDF has no pages.")
    if len(pages) > MAX_PAGES:
        raise TooLarge(f"A PDF may have at most {MAX_PAGES} pages, and this has {len(pages):,}.")
    text = _joined(_pages(pages))
    is_scan = text.count(NO_TEXT) == len(pages)
    return Content("application/pdf", "" if is_scan else text, len(pages))


def _reading_pdf() -> AbstractContextManager[None]:
    from pypdf.errors import LimitReachedError

    return _refusing(
        "This PDF is damaged. Open it, and save or print it as a new PDF.",
        LimitReachedError,
        "This PDF unpacks to too much. Split it, or print it to a new PDF.",
    )


def _pages(pages: Iterable[Any]) -> Iterator[str]:
    give_up = time.monotonic() + _MAX_PDF_SECONDS

    def watch(*_: object) -> None:
        if time.monotonic() > give_up:
            raise TooLarge(f"Reading this PDF takes over {_MAX_PDF_SECONDS} seconds. Split it.")

    for number, page in enumerate(pages, 1):
        with _reading_pdf():
            if (drawing := page.get_contents()) is not None and len(drawing.get_data()) > _MAX_PAGE_BYTES:
                raise TooLarge(
                    f"Page {number} unpacks to more than {_MAX_PAGE_BYTES >> 20} MiB. Leave it out."
                )
            text = page.extract_text(visitor_operand_before=watch)
        yield f"[Page {number}]\n{clean(text).strip() or NO_TEXT}\n"


def _sheets(data: bytes) -> Iterator[str]:
    """Each visible sheet as CSV, with its cells as the sheet shows them."""
    from ai.files.workbook import Workbook

    workbook = Workbook(data, MAX_WORKBOOK_BYTES)
    for sheet in workbook.visible:
        yield f"[Sheet {clean(sheet.title)}]\n"
        notes: list[str] = []
        for row in workbook.rows(sheet, notes.append):
            line = io.StringIO()
            csv.writer(line, lineterminator="\n").writerow(row.cells)
            yield line.getvalue()
        yield from (f"[{note}]\n" for note in notes)
    if hidden := len(workbook.sheets) - len(workbook.visible):
        yield f"[Hidden sheets are left out: there are {hidden:,}.]\n"


def _joined(pieces: Iterable[str]) -> str:
    text = io.StringIO()
    for piece in pieces:
        text.write(piece)
        if text.tell() > MAX_CHARACTERS:
            raise TooLarge(f"A file may hold at most {MAX_CHARACTERS:,} characters of text. Split it.")
    return text.getvalue()
