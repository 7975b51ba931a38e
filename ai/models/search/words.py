"""What counts as the same letters, and the terms under which a text is indexed.

A database's own parser finds whole words and their beginnings. We index every ending of every word instead,
so that a search for a beginning finds any part of a word. That also serves languages without spaces.
Changing what this module gives needs a migration that builds the index again.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

MAX_SEARCH_CHARACTERS = 200
MARKS = "*_~`"  # Markdown's, which a reader does not see.

# From each letter on, as much of its word as 12 bytes of UTF-8 hold.
_ENDINGS = re.compile(rb"(?![\x80-\xbf])(?=([^ ]{1,12})(?![\x80-\xbf]))")
_PAIRS = re.compile("(?=([^ ]{2}))")
_STRETCH = 4000
_UNSEEN = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff"  # Accents.
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"  # Hebrew and Arabic vowel marks.
    "\u00ad\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff]"  # Invisible characters.
)
_NARROW_KANA = re.compile("[\uff66-\uff9f]+")
# Unicode does not take these apart into a plain letter and an accent.
_PLAIN = str.maketrans(dict(zip("øłđħı‘’“”", "oldhi''\"\"", strict=True)) | {"æ": "ae", "œ": "oe"})
_MARK = re.compile(f"[{MARKS}]")
# Both databases take private-use characters for letters. So no term or query can hold their syntax.
_AS_LETTERS = {code: 0xE000 + code for code in range(128) if not (chr(code).isalnum() or code == ord(" "))}


class Term(NamedTuple):
    text: str
    is_beginning: bool


def compose(text: str) -> str:
    """Joins letters with the accents that follow them, so that each can be folded alone."""
    if text.isascii():
        return text
    widened = _NARROW_KANA.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    return unicodedata.normalize("NFC", widened)


def fold(text: str) -> str:
    """Without case and accents."""
    return text.lower() if text.isascii() else "".join(map(fold_letter, compose(text)))


@lru_cache(maxsize=2**15)
def fold_letter(letter: str) -> str:
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", letter).casefold())
    folded = unicodedata.normalize("NFC", _UNSEEN.sub("", apart)).translate(_PLAIN)
    return letter if folded.isspace() else folded  # An accent that stands alone stays itself.


def words_of(search: str) -> list[str]:
    return list(dict.fromkeys(fold(search).split()))


def terms_to_find(word: str) -> list[Term]:
    """A text that holds the word has all of these. For a long word, another text might too."""
    letters = word[:MAX_SEARCH_CHARACTERS].translate(_AS_LETTERS)
    if len(letters) <= 2:
        return [Term(letters, is_beginning=False)]
    encoded = letters.encode()
    endings = _ENDINGS.findall(encoded)
    last = next(each for each in endings if encoded.endswith(each))
    whole = [each for each in endings[::2] if not last.endswith(each)]
    return [Term(each.decode(), is_beginning=True) for each in dict.fromkeys([*whole, last])]


def stretches_of(text: str) -> list[str]:
    """The text, folded and cut into stretches that overlap by more than a search."""
    folded = fold(text)
    return [folded[at : at + _STRETCH + 2 * MAX_SEARCH_CHARACTERS] for at in range(0, len(folded), _STRETCH)]


def terms_of(folded: str) -> str:
    """With spaces between them. Letters and pairs are terms too, since too many endings begin with one."""
    words = " ".join({*folded.split(), *_MARK.sub("", folded).split()}).translate(_AS_LETTERS)
    endings = b" ".join(set(_ENDINGS.findall(words.encode()))).decode()
    return " ".join([endings, *{*words, *_PAIRS.findall(words)} - {" "}])
