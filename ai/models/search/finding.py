"""Finds the threads that hold every word of a search, and the message in each that shows it best."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, TypedDict

from django.db import connection
from django.db.models import QuerySet

from ai.core.errors import Invalid
from ai.models import db
from ai.models.chat import NOT_INDEXED, Thread
from ai.models.search import full_text, words
from ai.models.search.full_text import Block
from ai.models.search.snippets import Piece, Wanted

_BLOCKS_TO_COMPARE = 3
_TURNS_AT_ONCE = 20
_MESSAGES = """
SELECT message.id, turn.id, turn.shown, message.search_text
FROM ai_turn turn JOIN ai_message message ON message.turn_id = turn.id
WHERE turn.thread_id = %s AND turn.number BETWEEN %s AND %s AND message.search_text <> ''
"""


class Match(TypedDict):
    turn: str
    message: str
    snippet: list[Piece]


class Found(NamedTuple):
    thread: Thread
    match: Match | None  # None where only the title holds the words.


class _Candidate(NamedTuple):
    """A message that holds some of the words. The fields are in the order in which they count."""

    word_count: int
    is_whole: bool
    is_shown: bool
    id: int
    turn: str
    text: str


def find(user: Any, threads: QuerySet[Thread], search: str, most: int) -> list[Found]:
    """The first of these threads of the user's that match, in their order."""
    if len(search) > words.MAX_SEARCH_CHARACTERS:
        raise Invalid(f"A search may have at most {words.MAX_SEARCH_CHARACTERS} characters.")
    with db.snapshot():
        return list(islice(_matching(user, threads, Wanted(search), most), most))


def _matching(user: Any, threads: QuerySet[Thread], wanted: Wanted, at_once: int) -> Iterator[Found]:
    if not (blocks := _blocks_by_thread(user, wanted)):
        return
    listed = (id for id in threads.values_list("pk", flat=True) if id in blocks)
    while ids := list(islice(listed, at_once)):
        rows = Thread.objects.in_bulk(ids)
        yield from filter(None, (_read(rows[id], blocks[id], wanted) for id in ids))


def _blocks_by_thread(user: Any, wanted: Wanted) -> dict[str, list[Block]]:
    """For each thread that may have every word: its blocks, once for each word in them."""
    recent = _not_indexed(user, wanted)

    def blocks_with(word: str, *, only_one: bool = False) -> list[Block]:
        return recent[word] + full_text.blocks_with(user.pk, words.terms_to_find(word), only_one=only_one)

    # A word that is nowhere settles it, before the many blocks of a common word are fetched.
    if len(wanted.words) > 1 and not all(blocks_with(word, only_one=True) for word in wanted.words):
        return {}
    blocks: dict[str, list[Block]] = {}
    for place, word in enumerate(wanted.words):
        earlier, blocks = blocks, defaultdict(list)
        for block in blocks_with(word):
            if not place or block.thread in earlier:
                blocks[block.thread].append(block)
        for thread, its in blocks.items():
            its += earlier.get(thread, ())
    return blocks


def _not_indexed(user: Any, wanted: Wanted) -> dict[str, list[Block]]:
    """Reads what the index lacks. That is many times faster than indexing it, and holds up no writer."""
    by_word = defaultdict(list)
    behind = Thread.objects.owned_by(user).filter(NOT_INDEXED)
    for id, title, indexed, count in behind.values_list("pk", "title", "indexed_turns", "turn_count"):
        for word in wanted.words_in(words.fold(title)):
            by_word[word].append(Block(id, 0, 0))
        for first in range(indexed + 1, count + 1, _TURNS_AT_ONCE):
            block = Block(id, first, first + _TURNS_AT_ONCE - 1)
            for word in {word for _, held in _candidates(block, wanted) for word in held}:
                by_word[word].append(block)
    return by_word


def _read(thread: Thread, blocks: list[Block], wanted: Wanted) -> Found | None:
    """The index can be wrong about a long word, so the text itself has the last say."""
    missing = set(wanted.words) - wanted.words_in(words.fold(thread.title))
    counts = Counter(block for block in blocks if block.last_turn)
    best = None
    for place, block in enumerate(sorted(counts, key=lambda each: (counts[each], each), reverse=True), 1):
        for candidate, held in _candidates(block, wanted):
            missing -= held
            best = max(best or candidate, candidate)
            if best.is_whole and best.is_shown:
                break
        if not missing and (place >= _BLOCKS_TO_COMPARE or (best and best.is_whole and best.is_shown)):
            break
    if missing:
        return None
    if not best:
        return Found(thread, None)
    return Found(thread, Match(turn=best.turn, message=str(best.id), snippet=wanted.snippet(best.text)))


def _candidates(block: Block, wanted: Wanted) -> Iterator[tuple[_Candidate, set[str]]]:
    """The block's messages that hold any of the words, newest first, each with those words."""
    with connection.cursor() as cursor:
        cursor.execute(_MESSAGES, list(block))  # The ORM would take longer to write this than it runs.
        rows = cursor.fetchall()
    for id, turn, shown, text in sorted(rows, reverse=True):
        folded = words.fold(text)
        if held := wanted.words_in(folded):
            yield _Candidate(len(held), wanted.is_whole_in(folded), bool(shown), id, turn, text), held
