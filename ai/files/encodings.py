"""What every reader of text files does first."""

from ai.core.text import clean


def detect(data: bytes) -> tuple[str | None, str | None]:
    """The encoding, which is None if the data is not text, and the media type."""
    import chardet  # Imported late, since few processes need it.

    found = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data) + 1,  # The only accent may be in the last row.
        prefer_superset=True,
        compat_names=False,
    )
    return found["encoding"], found["mime_type"]


def plain_lines(text: str) -> str:
    """Text that can be stored, with LF line ends and no byte-order mark."""
    return clean(text).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
