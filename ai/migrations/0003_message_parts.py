"""Stores each message as a list of parts, in place of the fields of Chat Completions."""

import json
from collections.abc import Iterator
from typing import Any

from django.db import migrations, models

BATCH = 500

Row = dict[str, Any]
Made = dict[tuple[int, int], str]  # Each call's id, by its message and its position there.
Answered = dict[int, tuple[str, str]]  # Each call's id and state, by the message that holds its result.


def batches(apps: Any, connection: Any) -> Iterator[tuple[list[Row], Made, Answered]]:
    """Every message with the calls that it made or answers, a bounded number at a time."""
    messages = apps.get_model("ai", "Message").objects.using(connection.alias).order_by("pk")
    calls = apps.get_model("ai", "Call").objects.using(connection.alias)
    last = 0
    while rows := list(messages.filter(pk__gt=last).values()[:BATCH]):
        span = rows[0]["id"], rows[-1]["id"]
        made = calls.filter(message__id__range=span).values_list("message", "position", "pk")
        answered = calls.filter(reply__id__range=span).values_list("reply", "pk", "state")
        yield rows, {row[:2]: row[2] for row in made}, {row[0]: row[1:] for row in answered}
        last = span[1]


def update(connection: Any, columns: tuple[str, ...], rows: list[Any]) -> None:
    changes = ", ".join(f"{column} = %s" for column in columns)
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE ai_message SET {changes} WHERE id = %s", rows)


def parts_of(row: Row, made: Made, answered: Answered) -> list[Row]:
    if row["role"] == "tool":
        call_id, state = answered.get(row["id"], ("", "unknown"))
        return [{"type": "result", "call_id": call_id, "content": row["content"], "failed": state != "ok"}]
    prose = (("reasoning", row["reasoning"]), ("text", row["content"]))
    parts: list[Row] = [{"type": kind, "text": text} for kind, text in prose if text]
    opaque = {"type": "opaque", "maker": row["origin"]}
    for position, call in enumerate(row["tool_calls"] or ()):
        call_id = made.get((row["id"], position), f"{row['id']}.{position}")
        extras = {name: value for name, value in call.items() if name not in ("type", "function")}
        parts += [
            {"type": "call", **call["function"], "id": call_id},
            {**opaque, "data": extras, "call_id": call_id},
        ]
    if row["echo"]:
        parts.append({**opaque, "data": row["echo"], "call_id": ""})
    return parts


def to_parts(apps: Any, editor: Any) -> None:
    for rows, made, answered in batches(apps, editor.connection):
        converted = [
            (
                json.dumps(parts_of(row, made, answered)),
                "" if row["role"] == "tool" else row["content"],
                row["id"],
            )
            for row in rows
        ]
        update(editor.connection, ("parts", "content"), converted)


def fields_of(row: Row) -> tuple[Any, ...]:
    def of(kind: str) -> list[Row]:
        return [part for part in row["parts"] if part["type"] == kind]

    opaque = {part["call_id"]: part["data"] for part in of("opaque")}
    calls = [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": call["arguments"]},
        }
        | opaque.get(call["id"], {})
        for call in of("call")
    ]
    return (
        row["content"] + "".join(part["content"] for part in of("result")),
        "".join(part["text"] for part in of("reasoning")),
        json.dumps(calls) if calls else None,
        json.dumps(opaque[""]) if "" in opaque else None,
        next((part["maker"] for part in of("opaque")), ""),
        row["id"],
    )


def from_parts(apps: Any, editor: Any) -> None:
    for rows, _made, _answered in batches(apps, editor.connection):
        columns = ("content", "reasoning", "tool_calls", "echo", "origin")
        update(editor.connection, columns, [fields_of(row) for row in rows])


class Migration(migrations.Migration):
    dependencies = [("ai", "0002_tool_calling")]

    operations = [
        migrations.AddField("message", "parts", models.JSONField(default=list)),
        migrations.RunPython(to_parts, from_parts),
        migrations.RemoveField("message", "reasoning"),
        migrations.RemoveField("message", "tool_calls"),
        migrations.RemoveField("message", "echo"),
        migrations.RemoveField("message", "origin"),
        migrations.RenameField("message", "content", "search_text"),
    ]
