"""Ranks code pages by how much like real language each makes a file's bytes read.

General detectors need a paragraph, and a sheet often has one accented word. So each word is weighed by the
letter sequences of each language that the code page serves, learnt from Django's own translations.
"""

import codecs
import functools
import math
import re
import struct
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import django

WESTERN = "de fr es pt it nl sv da fi ca is"
CENTRAL = "pl cs sk hu sl hr ro"
# Each with its languages, and a handicap for being rarer than Windows' Western page (a natural logarithm).
CODE_PAGES = {
    "cp1252": (WESTERN, 0),
    "cp1250": (CENTRAL, 2),
    "cp1251": ("ru uk bg sr", 2),
    "cp1253": ("el", 4),
    "cp1254": ("tr", 4),
    "cp1255": ("he", 4),
    "cp1256": ("ar fa", 4),
    "cp1257": ("lt lv et", 5),
    "cp874": ("th", 4),
    "cp932": ("ja", 2),
    "gb18030": ("zh_Hans", 2),
    "cp949": ("ko", 2),
    "cp950": ("zh_Hant", 3),
    "mac_roman": (WESTERN, 6),
    "cp850": (WESTERN, 7),
    "iso8859_2": (CENTRAL, 7),
    "cp852": (CENTRAL, 8),
    "cp866": ("ru", 9),
    "koi8_r": ("ru", 7),
    "euc_jp": ("ja", 7),
}
# The translations use too few of these scripts' characters; the national standards list the everyday ones.
EVERYDAY = {
    "ja": ("euc_jp", [0xA4, 0xA5, *range(0xB0, 0xD0)]),
    "zh_Hans": ("gb2312", list(range(0xB0, 0xD8))),
    "zh_Hant": ("big5", list(range(0xA4, 0xC7))),
    "ko": ("euc_kr", list(range(0xB0, 0xC9))),
}
RARE_LETTERS = {
    "fr": "âçëîïôûœ",
    "cs": "ůň",
    "nl": "ëï",
    "es": "ñü",
    "uk": "їєґ",
}  # Rarer there than in life.
# English borrows these, so one of them may be all that a file has outside ASCII.
LOANWORDS = {"fr": "naïve naïveté café résumé cliché façade fiancée déjà crème", "es": "jalapeño piñata"}
CATALOGUES = ("conf", "contrib/admin", "contrib/auth")
JOINERS = "’–—…\u00a0、。，！？：；「」『』（）・《》"
COMMON_SIGNS = JOINERS + "‘“”„«»€£¥°©®™§·•×±½¼¾¿¡№µ²³ºª،؟\u3000"
LETTERS = re.compile(r"((?:(?![µºª²³¹¼½¾ˆˇ])[^\W\d_]|[\u0e31-\u0e3a\u0e47-\u0e4e])+)")
ALPHABETS = r"[\u0370-\u0e7f]"  # Greek to Thai: a text in these has words, with no Latin letters in them.
MIXED = re.compile(rf"(?<=[A-Za-z]){ALPHABETS}|{ALPHABETS}(?=[A-Za-z])")
LONE = re.compile(ALPHABETS)


class Reading(NamedTuple):
    score: float
    encoding: str
    words: tuple[str, ...]


class Language:
    """The chance of each letter after the two before it, with Witten-Bell smoothing."""

    def __init__(self, code: str) -> None:
        words = set(LETTERS.findall(_lower(_translations(code)))) | set(LOANWORDS.get(code, "").split())
        padded = "".join(f"  {word} " for word in words)
        self.counts = Counter(padded[at : at + size] for size in (1, 2, 3) for at in range(len(padded)))
        self.followers = Counter(sequence[:-1] for sequence in self.counts)
        self.total = len(padded) + 1
        everyday = _everyday(code)
        self.boost = {letter: 0.3 / len(everyday) for letter in everyday}
        self.boost |= dict.fromkeys(RARE_LETTERS.get(code, ""), 3e-3)

    def score(self, word: str) -> float:
        padded = f"  {_lower(word)} "
        return sum(math.log(self._chance(padded[at - 2 : at + 1])) for at in range(2, len(padded)))

    def _chance(self, sequence: str) -> float:
        letter = sequence[-1]
        chance = self.counts[letter] / self.total + (1e-3 if letter.isascii() else 3e-6)
        chance += self.boost.get(letter, 0)
        for before in (sequence[1:2], sequence[:2]):
            if seen := self.counts[before]:
                # Doubled, because the words of a program's messages are less varied than people's.
                variety = 2 * self.followers[before] + 5
                chance = (self.counts[before + letter] + variety * chance) / (seen + variety)
        return chance


def rank(words: Sequence[bytes], context: Sequence[str]) -> list[Reading]:
    """The different ways to read these words, likeliest first. `context` is ASCII words that stand near."""
    best: dict[tuple[str, ...], Reading] = {}
    for encoding, (languages, handicap) in CODE_PAGES.items():
        try:
            decoded = tuple(codecs.decode(word, encoding) for word in words)
        except UnicodeDecodeError:
            continue
        score = _score(decoded, context, [_language(code) for code in languages.split()]) - handicap
        if decoded not in best or score > best[decoded].score:
            best[decoded] = Reading(score, encoding, decoded)
    return sorted(best.values(), reverse=True)


def _score(words: Sequence[str], context: Sequence[str], languages: Sequence[Language]) -> float:
    """Most of a file is in one language, but any word may be a name from a neighbouring one."""
    totals, rest = [_context_score(context, language) for language in languages], 0.0
    for word in words:
        parts = LETTERS.split(word[:200])
        runs = parts[1::2]
        rest += _signs_score(parts) + sum(map(_capitals_score, runs)) - 8 * len(MIXED.findall(word))
        scores = [sum(map(language.score, runs)) for language in languages]
        borrowed = max(max(scores) - 3, sum(map(_name_score, runs)))
        totals = [total + max(score, borrowed) for total, score in zip(totals, scores, strict=True)]
    has_only_lone_letters = all(LONE.fullmatch(word) for word in words)
    return max(totals) + rest - 8 * has_only_lone_letters


def _context_score(context: Sequence[str], language: Language) -> float:
    """English words occur in files of every language, so only a better fit than English counts."""
    english = _language("en_GB")
    return min(12, sum(min(max(language.score(word) - english.score(word) - 2, 0), 4) for word in context))


def _name_score(word: str) -> float:
    """The score of a name that follows no language's rules."""
    return -4 - sum(3.3 if letter.isascii() else 7 if letter < "\u0250" else 15 for letter in word)


def _signs_score(parts: Sequence[str]) -> float:
    """`parts` are signs and letters in turn. Letters read as signs end up in the middle of words."""
    score = 0.0
    for position in range(0, len(parts), 2):
        touches = (position > 0) + (position < len(parts) - 1)
        for sign in parts[position]:
            if sign.isascii() or sign in JOINERS:
                score -= 5
            elif sign in "ºª²³°" and position < len(parts) - 1 and len(parts[position + 1]) > 1:
                score -= 16  # These follow a number or a word, and begin none.
            elif sign in COMMON_SIGNS:
                score -= 6 + (0, 1, 7)[touches]
            else:
                score -= 30 if unicodedata.category(sign).startswith("C") else 12 + 3 * touches
    return score


def _capitals_score(word: str) -> float:
    if word[1:] == word[1:].lower():
        return -1 if word[0].isupper() else 0
    return -4 if word.replace("ß", "").isupper() else -10


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower()  # Python would make two characters of it.


@functools.cache
def _language(code: str) -> Language:
    return Language(code)


def _translations(code: str) -> str:
    texts = []
    for folder in CATALOGUES:
        for path in Path(django.__file__).parent.glob(f"{folder}/locale/{code}/LC_MESSAGES/django.mo"):
            data = path.read_bytes()
            order = "<" if data.startswith(b"\xde\x12") else ">"
            (table,) = struct.unpack_from(f"{order}I", data, 16)
            (start,) = struct.unpack_from(f"{order}I", data, table + 12)  # Past the catalogue's header.
            texts.append(data[start:].decode(errors="ignore"))
    text = re.sub(r"%\(\w+\)\w|%\w|\{\w+\}|<[^>]*>", " ", " ".join(texts))
    return text.replace("ș", "ş").replace("ț", "ţ")  # The code pages have only these forms.


def _everyday(code: str) -> frozenset[str]:
    encoding, leads = EVERYDAY.get(code, ("ascii", []))
    pairs = (
        bytes([lead, trail]).decode(encoding, "replace") for lead in leads for trail in range(0x40, 0xFF)
    )
    return frozenset(character for character in pairs if character.isalpha())
