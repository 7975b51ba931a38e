import pytest

TABLE = "id,prompt\r\n1,{}\r\n"
SHORT_TEXTS = {
    "cp1252": ["café", "Grüße", "10 – 20", "it’s", "„groß“", "20°C", "¿Qué año?"],
    "cp1250": ["Dobrý večer", "Łódź", "Proszę o pomoc", "Kde je nádraží?", "Mulţumesc"],
    "cp1251": ["Как дела?", "Що це таке?"],
    "cp1253": ["Καλημέρα"],
    "cp1254": ["Teşekkürler", "İstanbul"],
    "cp1255": ["שלום"],
    "cp1256": ["مرحبا"],
    "cp932": ["こんにちは", "日本語"],
    "gbk": ["你好", "这是什么？"],
    "cp949": ["안녕하세요", "서울"],
    "cp950": ["這是什麼？"],
}
EASILY_MISTAKEN = {
    "cp1252": ["très", "naïve", "£5", "È vero", "à la"],
    "cp1250": ["Győr"],
    "cp1251": ["Да", "ПРИВЕТ"],
    "mac_roman": ["Grüße aus Köln"],
    "cp850": ["Grüße aus Köln"],
    "cp866": ["Сколько стоит доставка?"],
}


@pytest.mark.parametrize(("encoding", "texts"), SHORT_TEXTS.items())
def test_a_few_words_in_a_code_page_are_read_rightly_and_the_choice_is_told(read, encoding, texts):
    for text in texts:
        assert read.prompts("in.csv", TABLE.format(text).encode(encoding)) == [text]
    assert len(read.notes) == len(texts) and "--encoding" in read.said


@pytest.mark.parametrize(("encoding", "texts"), EASILY_MISTAKEN.items())
def test_a_guess_is_shown_with_a_sample_and_the_option_settles_it(read, encoding, texts):
    for text in texts:
        content = TABLE.format(text).encode(encoding)
        (guess,) = read.prompts("in.csv", content)
        assert f"line 2 has {'1,' + guess!r}" in read.notes[-1] and "--encoding" in read.notes[-1]
        assert read.prompts("in.csv", content, encoding=encoding) == [text]


def test_french_quotation_marks_are_not_taken_for_utf_8(read):
    text = "Le mode «\u00a0activé\u00a0» reste\nC'est très utile"
    assert read.prompts("in.txt", text.encode("cp1252")) == text.split("\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_unicode_is_read_with_or_without_its_mark(read, encoding, mark):
    for texts in (
        ["plain"],
        ["10 – 20 👩‍💻", "café"],
        ["Привет", "Как дела?"],
        ["这是什么东西呢", "上海在哪里呢"],
    ):
        assert read.prompts("in.txt", (mark + "\r\n".join(texts)).encode(encoding)) == texts


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_stray_nul_does_not_make_a_file_utf_16(read, encoding):
    content = ("where is the café\0\n" + "when does it open\n" * 10).encode(encoding)
    assert read.prompts("in.txt", content) == ["where is the café", *["when does it open"] * 10]


def test_text_that_is_taken_for_binary_is_read_once_its_encoding_is_named(read):
    content = "Привет".encode("utf-16-le")
    assert "--encoding" in read.refusal("in.txt", content)
    assert read.prompts("in.txt", content, encoding="utf-16-le") == ["Привет"]


def test_two_files_joined_in_different_encodings_are_not_read_in_silence(read):
    content = "café\nthé\n".encode() + "crème brûlée\n".encode("cp1252")
    read.prompts("in.txt", content)
    assert "line 1 has 'cafÃ©'" in read.said
    assert "Line 3 is not valid utf-8" in read.refusal("in.txt", content, encoding="utf-8")


@pytest.mark.parametrize(
    "content",
    [
        "one\ntwo\nПривет".encode()[:-1],
        "one\ntwo\nthree".encode("utf-16")[:-1],
    ],
    ids=["cut UTF-8", "cut UTF-16"],
)
def test_damaged_text_is_refused_with_its_line(read, content):
    assert "Line 3" in read.refusal("in.txt", content)


def test_one_accent_far_down_a_file_is_found(read):
    assert read.prompts("in.txt", (("x" * 999 + "\n") * 1100 + "café\n").encode("cp1252"))[-1] == "café"


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("klingon", "no encoding"), ("hex", "no encoding"), ("ascii", "Line 1 is not valid")],
)
def test_a_wrong_encoding_option_is_refused(read, encoding, cause):
    assert cause in read.refusal("in.txt", "café".encode("utf-8-sig"), encoding=encoding)
