"""The database's index of the search blocks' terms: FTS5 on SQLite, and a tsvector's on PostgreSQL."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db import connection, connections, models, transaction
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from ai.models.search.words import Term

_FTS = "ai_searchblock_fts"
_PAGES = 200  # How many pages one step of a merge writes.
_ADD = f"INSERT INTO {_FTS} (rowid, terms) VALUES (new.id, new.terms);"
_REMOVE = f"INSERT INTO {_FTS} ({_FTS}, rowid, terms) VALUES ('delete', old.id, old.terms);"
_TRIGGERS = {"insert": _ADD, "delete": _REMOVE, "update": _REMOVE + _ADD}


class TermsField(models.TextField):
    """Terms with spaces between them, which is also how PostgreSQL reads a tsvector."""

    def db_type(self, connection: Any) -> str:
        return "tsvector" if connection.vendor == "postgresql" else "text"


class Block(NamedTuple):
    thread: str
    first_turn: int
    last_turn: int


def owner_term(owner_id: Any) -> str:
    """Each block has it, so that the index itself passes over other users' blocks. No word's is as long."""
    return "\ue041" + hashlib.sha256(str(owner_id).encode()).hexdigest()[:12]


def blocks_with(owner_id: Any, terms: Sequence[Term], *, only_one: bool = False) -> list[Block]:
    """The owner's blocks that have all the terms. Call it in a transaction."""
    terms = [Term(owner_term(owner_id), is_beginning=False), *terms]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # The planner overlooks that terms are stored out of line, and would read them all.
            cursor.execute("SET LOCAL enable_seqscan = off")
            query = " & ".join(f"'{term.text}'{':*' * term.is_beginning}" for term in terms)
            rows = "ai_searchblock WHERE terms @@ %s::tsquery"
        else:
            query = " AND ".join(f'"{term.text}"{"*" * term.is_beginning}' for term in terms)
            rows = f"{_FTS} JOIN ai_searchblock ON id = {_FTS}.rowid WHERE {_FTS} MATCH %s"
        cursor.execute(f"SELECT thread_id, first_turn, last_turn FROM {rows}{' LIMIT 1' * only_one}", [query])
        return list(map(Block._make, cursor.fetchall()))


def merge_some(*, begin: bool = False) -> bool:
    """One step of merging SQLite's index into a single part. Returns whether there was nothing left to do."""
    with connection.cursor() as cursor:
        before = connection.connection.total_changes
        cursor.execute(f"INSERT INTO {_FTS} ({_FTS}, rank) VALUES ('merge', %s)", [-1 if begin else _PAGES])
        return bool(connection.connection.total_changes - before < 2)  # The command itself counts as one.


def create(db: Any) -> None:
    with db.cursor() as cursor:
        if db.vendor == "postgresql":
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")  # No index can be made while checks are due.
            # Each search reads the whole list of pending entries, so keep that short.
            cursor.execute(
                f"CREATE INDEX {_FTS} ON ai_searchblock USING gin (terms) WITH (gin_pending_list_limit = 256)"
            )
            return
        cursor.execute(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS {_FTS} USING fts5"
            "(terms, content=ai_searchblock, content_rowid=id, tokenize=ascii, detail=none, columnsize=0)"
        )
        for event, action in _TRIGGERS.items():
            cursor.execute(
                f"CREATE TRIGGER IF NOT EXISTS {_FTS}_{event} AFTER {event} ON ai_searchblock "
                f"BEGIN {action} END"
            )
        cursor.execute(f"INSERT INTO {_FTS} ({_FTS}) VALUES ('rebuild')")


def drop(db: Any) -> None:
    with db.cursor() as cursor:
        if db.vendor == "postgresql":
            cursor.execute(f"DROP INDEX IF EXISTS {_FTS}")
            return
        for event in _TRIGGERS:
            cursor.execute(f"DROP TRIGGER IF EXISTS {_FTS}_{event}")
        cursor.execute(f"DROP TABLE IF EXISTS {_FTS}")


@receiver(post_migrate)
def _restore_triggers(app_config: Any, using: str, **kwargs: object) -> None:
    """A migration alters an SQLite table by making it anew, which drops its triggers."""
    db = connections[using]
    if app_config.name != "ai" or db.vendor != "sqlite":
        return
    with db.cursor() as cursor:
        cursor.execute("SELECT name FROM sqlite_master")
        names = {name for (name,) in cursor.fetchall()}
    if _FTS in names and not names >= {f"{_FTS}_{event}" for event in _TRIGGERS}:
        with transaction.atomic(using):
            create(db)
