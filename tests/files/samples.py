"""Small files of each kind."""

import io

import openpyxl
import pypdf
from PIL import Image
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def picture(size=(8, 8), format="PNG", mode="RGB", **options):
    saved = io.BytesIO()
    Image.new(mode, size).save(saved, format, **options)
    return saved.getvalue()


def _entries(**entries):
    return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})


def pdf(*pages, password=None):
    """Each of `pages` is its text. An empty one stands for a scan."""
    writer, saved = pypdf.PdfWriter(), io.BytesIO()
    font = _entries(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page = writer.add_blank_page(200, 200)
        if text:
            drawing = DecodedStreamObject()
            drawing.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET".encode())
            page[NameObject("/Resources")] = _entries(Font=_entries(F1=font))
            page.replace_contents(drawing.flate_encode())
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(saved)
    return saved.getvalue()


def workbook(hidden=(), **sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()
