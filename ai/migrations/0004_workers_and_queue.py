from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import ai.core.text


def forget_context_sizes(apps: Any, schema_editor: Any) -> None:
    """A stored size may be a guess from one thread's text. A provider that states its limit will again."""
    for provider in apps.get_model("ai", "Provider").objects.using(schema_editor.connection.alias):
        for facts in provider.learned.values():
            facts.pop("context_tokens", None)
        provider.save(update_fields=["learned"])


class Migration(migrations.Migration):
    dependencies = [
        ("ai", "0003_message_parts"),
    ]

    operations = [
        migrations.CreateModel(
            name="WorkerLease",
            fields=[
                ("id", models.CharField(max_length=24, primary_key=True, serialize=False)),
                ("renewed", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="thread",
            name="context_tokens",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="pending_version",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="turn",
            name="left_fragment",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="turn",
            name="notes",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="turn",
            name="steered_at",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="turn",
            name="unheard",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="turn",
            name="workers_lost",
            field=models.PositiveSmallIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="message",
            name="role",
            field=models.CharField(
                choices=[
                    ("user", "User"),
                    ("assistant", "Assistant"),
                    ("tool", "Tool"),
                    ("steer", "Steer"),
                    ("cut", "Cut"),
                ],
                max_length=9,
            ),
        ),
        migrations.CreateModel(
            name="QueuedTurn",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=ai.core.text.new_id, max_length=24, primary_key=True, serialize=False
                    ),
                ),
                ("place", models.PositiveIntegerField()),
                ("key", models.CharField(max_length=200, null=True)),
                ("question", models.JSONField()),
                ("model", models.CharField(max_length=320)),
                ("attended", models.BooleanField(default=True)),
                ("withdrawn", models.BooleanField(default=False)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="queue", to="ai.thread"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        condition=models.Q(("withdrawn", False)), fields=["thread"], name="ai_queued"
                    )
                ],
                "constraints": [models.UniqueConstraint(fields=("thread", "key"), name="ai_queued_key")],
            },
        ),
        migrations.CreateModel(
            name="Steer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=200, null=True)),
                ("unheard", models.TextField(blank=True)),
                (
                    "turn",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steers",
                        to="ai.turn",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("turn", "key"), name="ai_steer_key")],
            },
        ),
        migrations.RunPython(forget_context_sizes, migrations.RunPython.noop),
    ]
