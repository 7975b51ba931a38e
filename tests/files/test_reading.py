"""What a file's bytes become, and each refusal with its cause."""

import datetime
import io
import zipfile

import pytest
from PIL import Image

from ai.core.errors import Invalid, TooLarge
from ai.files import reading, storing
from tests.files.samples import pdf, picture, workbook

PRICES = "name;price\nZoë Müller from Köln;12,50 €\nJosé García from Málaga;3 €\n"
BOOK = workbook(Prices=[["a", 1]])


def read(name, data):
    return storing.check(name, io.BytesIO(data)).content


def refusal(kind, name, data):
    with pytest.raises(kind, match=f"^{name}: ") as refused:
        read(name, data)
    return str(refused.value)


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("cp1252", "\r")])
def test_text_is_the_same_however_it_was_saved(encoding, end):
    assert read("p.csv", PRICES.replace("\n", end).encode(encoding))[:2] == ("text/csv", PRICES)


def test_the_content_decides_the_kind():
    assert read("photo.txt", picture(format="JPEG")).media_type == "image/jpeg"
    assert read("drawing.png", b"<svg onload='alert(1)'/>").media_type == "text/plain"
    assert read("notes.txt", b"RIFF is a container.").media_type == "text/plain"
    assert read("a", picture(format="WEBP")).media_type == "image/webp"
    assert read("notes.md", b"A PDF begins with %PDF-1.7.").media_type == "text/plain"


def test_a_workbook_is_its_visible_sheets_and_says_what_is_not_there():
    orders = [["item", "due"], ["nuts, salted", datetime.date(2024, 3, 1)]]
    book = workbook(Orders=orders, Sums=[["=1+1"]], Secret=[["salary"]], hidden=["Secret"])
    assert read("o.xlsx", book).text.splitlines() == [
        "[Sheet Orders]",
        "item,due",
        '"nuts, salted",2024-03-01',
        "[Sheet Sums]",
        "=1+1",
        "[Formulas that were never calculated are kept as text: there are 1.]",
        "[Hidden sheets are left out: there are 1.]",
    ]


def test_a_pdfs_pages_with_no_text_are_named():
    content = read("a.pdf", pdf("First", "", "Third"))
    assert content.pages == 3 and content.text.startswith(
        "[Page 1]\nFirst\n[Page 2]\n(This page has no text."
    )
    assert read("scan.pdf", pdf("", "")).text == ""


def test_a_pdf_that_opens_with_no_password_is_read():
    assert "Open" in read("a.pdf", pdf("Open", password="")).text


def test_a_large_or_turned_picture_gets_a_small_upright_copy():
    turned = Image.Exif()
    turned[0x0112] = 6
    assert Image.open(io.BytesIO(read("a.png", picture((4000, 100))).small)).size == (2000, 50)
    assert Image.open(io.BytesIO(read("a.jpg", picture((40, 10), "JPEG", exif=turned)).small)).size == (
        10,
        40,
    )
    assert read("a.png", picture()).small == b""


def test_a_scan_in_16_bits_keeps_its_greys():
    Image.new("I;16", (2100, 8), 100 * 256).save(scan := io.BytesIO(), "PNG")
    assert Image.open(io.BytesIO(read("a.png", scan.getvalue()).small)).getpixel((0, 0)) == (100, 100, 100)


def test_an_animation_that_ends_anywhere_is_read_or_called_damaged():
    data = picture(format="GIF", save_all=True, append_images=[Image.new("RGB", (8, 8), "red")])
    causes = set()
    for end in range(6, len(data)):
        try:
            read("a.gif", data[:end])
        except Invalid as error:
            causes.add(str(error).partition(",")[0])
    assert causes == {"a.gif: This picture is damaged"}


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("empty.txt", b"", "is empty"),
        ("program.exe", b"MZ" + bytes(range(256)) * 8, "cannot be read"),
        ("cut.png", picture((99, 99))[:60], "picture is damaged"),
        ("cut.pdf", pdf("Text")[:200], "PDF is damaged"),
        ("none.pdf", pdf(), "no pages"),
        ("locked.pdf", pdf("Text", password="secret"), "encrypted"),
        ("cut.xlsx", BOOK[:300], "is damaged"),
        ("locked.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_its_cause(name, data, cause):
    assert cause in refusal(Invalid, name, data)


def test_the_limits_on_size_and_text():
    assert "at most 10 MiB" in refusal(TooLarge, "a.txt", b"a" * (10 * 2**20 + 1))
    assert "10,000,000 characters" in refusal(TooLarge, "a.txt", b"a" * (reading.MAX_CHARACTERS + 1))


def test_the_limit_on_pixels():
    assert "40 million pixels" in refusal(TooLarge, "a.png", picture((8000, 5001), mode="1"))


def test_the_limits_on_a_pdfs_pages_and_their_unpacked_size():
    assert "at most 500 pages, and this has 501" in refusal(TooLarge, "a.pdf", pdf(*[""] * 501))
    assert "Page 2 unpacks to more than 5 MiB" in refusal(TooLarge, "a.pdf", pdf("a", "a" * 5 * 2**20))


def test_the_limit_on_a_workbooks_unpacked_size():
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(BOOK)) as book, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in book.namelist():
            padding = b" " * reading.MAX_WORKBOOK_BYTES if name.endswith("sheet1.xml") else b""
            new.writestr(name, book.read(name) + padding, compresslevel=1)
    assert "unpacks to more than the limit of 50 MiB" in refusal(TooLarge, "a.xlsx", packed.getvalue())


@pytest.mark.parametrize(
    ("step", "data"), [("_joined", pdf("Text")), ("_small_copy", picture((2100, 2)))], ids=["pdf", "picture"]
)
def test_a_fault_of_ours_is_not_blamed_on_the_file(monkeypatch, step, data):
    monkeypatch.setattr(reading, step, None)
    with pytest.raises(TypeError):
        read("file", data)
