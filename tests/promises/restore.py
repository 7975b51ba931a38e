"""Makes an empty database what a release left behind: its schema, and its rows."""

import json
from pathlib import Path

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor


def restore(path):
    dump = json.loads(Path(path).read_text(encoding="utf-8"))
    apps = MigrationExecutor(connection).migrate([tuple(node) for node in dump["migrations"]]).apps
    tables = {apps.get_model(label): rows for label, rows in dump["tables"].items()}
    with transaction.atomic(), connection.cursor() as cursor:
        for model, rows in tables.items():
            for row in rows:
                values = {name: model._meta.get_field(name).to_python(value) for name, value in row.items()}
                model(**values).save_base(raw=True)  # Raw, so that dates stay as they were.
        for statement in connection.ops.sequence_reset_sql(no_style(), list(tables)):
            cursor.execute(statement)
