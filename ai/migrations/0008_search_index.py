"""Fills the search index from the chats that exist, a bounded number of messages at a time."""

from typing import Any

from django.db import migrations

from ai.models.search import full_text, indexing


def fill(apps: Any, editor: Any) -> None:
    threads = apps.get_model("ai", "Thread").objects.using(editor.connection.alias).order_by("pk")
    last = ""
    while ids := list(threads.filter(pk__gt=last).values_list("pk", flat=True)[: indexing.THREADS_A_STEP]):
        while not indexing.index_some(threads.filter(pk__in=ids)):
            pass
        last = ids[-1]
    full_text.create(editor.connection)  # Building it at the end is several times faster.


def drop(apps: Any, editor: Any) -> None:
    full_text.drop(editor.connection)


class Migration(migrations.Migration):
    dependencies = [("ai", "0007_search_blocks")]

    operations = [migrations.RunPython(fill, drop)]
