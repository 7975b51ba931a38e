"""A site of notes, with a briefing and a guide. It counts what really ran, for each user."""

import threading
from collections import Counter, defaultdict
from typing import Any

from django.db import connection
from pydantic import BaseModel, Field

from ai.tools import Function, Toolbox, ToolError

NOTES = defaultdict(list)
RUNS = defaultdict(Counter)
GUIDE = {"layout": "Rows are counted from the top."}


def briefing(user):
    """The user's notes. Some words in them make it misbehave."""
    RUNS[user.pk]["briefing"] += 1
    notes = NOTES[user.pk]
    if "raise" in notes:
        raise RuntimeError("a private word")
    if "bad query" in notes:
        connection.cursor().execute("SELECT * FROM no_such_table")
    if "hang" in notes:
        threading.Event().wait(600)
    if "endless" in notes:
        return iter(lambda: "One more note.", None)
    return "\n".join(notes[1:]) if "as text" in notes else notes or None


def list_notes(user) -> list:
    RUNS[user.pk]["list_notes"] += 1
    return NOTES[user.pk]


def read_note(user, number: int, hint: Any = None) -> dict:
    RUNS[user.pk]["read_note"] += 1
    if number >= len(NOTES[user.pk]):
        raise ToolError("There is no such note.")
    return {"text": NOTES[user.pk][number]}


def add_note(user, text: str) -> dict:
    RUNS[user.pk]["add_note"] += 1
    if not text.strip():
        raise ToolError("A note needs text.")
    NOTES[user.pk].append(text)
    return {"notes": len(NOTES[user.pk])}


def remove_note(user, number: int) -> dict:
    RUNS[user.pk]["remove_note"] += 1
    return {"removed": NOTES[user.pk].pop(number)}


class Cell(BaseModel):
    row: int = Field(description="Counted from one")
    text: str


def draw_table(user, title: str, cells: list[Cell]) -> dict:
    return {"cells": len(cells)}


def count_runs(user) -> dict:
    return RUNS[user.pk]


toolbox = Toolbox(
    Function(list_notes, reads=True),
    Function(read_note, reads=True, examples={"What is my first note?": {"number": 0}}),
    Function(add_note, safe=True),
    remove_note,
    Function(draw_table, safe=True, guide=GUIDE),
    Function(count_runs, reads=True),
    briefing=briefing,
)
