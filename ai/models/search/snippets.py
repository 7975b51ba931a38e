"""Finds a search's words in a message, and cuts out the text around them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, filterfalse, groupby
from typing import TypedDict

from ai.models.search import words

_BEFORE = 30
_LENGTH = 140
_ANY_MARKS = f"[{words.MARKS}]*"
# Its groups are the marks of bold, struck or code text, of a fence, and of a heading.
_MARKUP = re.compile(r"(\*\*|~~|`)[^\s`*].{0,200}?(?<!\s)(\1)|^(`{3,}\w*|#{1,6} )", re.MULTILINE)
_SPACES = re.compile(r"\s+")

Span = tuple[int, int]


class Piece(TypedDict):
    text: str
    marked: bool


class Wanted:
    """The words of one search. Markdown's marks may stand between the letters of a word that has none."""

    def __init__(self, search: str) -> None:
        self.words = words.words_of(search)
        self._patterns = {word: re.compile(_pattern(word)) for word in self.words}
        # Marks that are searched for must not also count as a gap, or the pattern could try very many ways.
        self._has_marks = bool(set("".join(self.words)) & set(words.MARKS + "#"))
        gap = r"\s+" if self._has_marks else rf"[\s{words.MARKS}]+"
        self._phrase = re.compile(gap.join(map(_pattern, words.fold(search).split())))

    def words_in(self, folded: str) -> set[str]:
        return {word for word, pattern in self._patterns.items() if pattern.search(folded)}

    def is_whole_in(self, folded: str) -> bool:
        return bool(self._phrase.search(folded))

    def snippet(self, text: str) -> list[Piece]:
        text = words.compose(text)
        folded = words.fold(text)
        # Where each letter ends in the folded text, since folding can drop a letter or make several of it.
        ends: Sequence[int] = range(1, len(text) + 1)
        if not text.isascii():
            ends = list(accumulate(map(len, map(words.fold_letter, text))))

        def span(found: re.Match[str]) -> Span:
            return bisect_right(ends, found.start()), bisect_left(ends, found.end()) + 1

        patterns = self._patterns.values()
        longest_first = sorted(patterns, key=lambda pattern: -len(pattern.pattern))
        best = next(found for each in (self._phrase, *longest_first) if (found := each.search(folded)))
        start, end = _around(text, *span(best))
        within = ends[start - 1] if start else 0, ends[end - 1]
        spans = [span(found) for pattern in patterns for found in pattern.finditer(folded, *within)]
        marked = {at for each in spans for at in range(*each)}
        return _pieces(text, start, end, marked, kept=marked if self._has_marks else set())


def _pieces(text: str, start: int, end: int, marked: set[int], kept: set[int]) -> list[Piece]:
    """On one line, and without those of Markdown's marks that are not `kept`."""
    markup = _MARKUP.finditer(text, max(start - _LENGTH, 0), end + _LENGTH)
    hidden = {at for found in markup for group in (1, 2, 3) for at in range(*found.span(group))} - kept
    runs = groupby(filterfalse(hidden.__contains__, range(start, end)), key=marked.__contains__)
    pieces = [
        Piece(text=_SPACES.sub(" ", "".join(map(text.__getitem__, run))), marked=is_marked)
        for is_marked, run in runs
    ]
    more = [Piece(text="…", marked=False)]
    return more * (start > 0) + pieces + more * (end < len(text))


def _pattern(word: str) -> str:
    return re.escape(word) if set(word) & set(words.MARKS) else _ANY_MARKS.join(map(re.escape, word))


def _around(text: str, first: int, last: int) -> Span:
    """Begins and ends between words, where the text has spaces."""
    start = max(first - _BEFORE, 0)
    if start and (space := text.find(" ", start, first)) >= 0:
        start = space + 1
    last = min(last, first + 2 * words.MAX_SEARCH_CHARACTERS)
    end = min(max(start + _LENGTH, last), len(text))
    if end < len(text) and (space := text.rfind(" ", last, end)) >= 0:
        end = space
    return start, end
