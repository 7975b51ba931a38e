import django.db.models.deletion
from django.db import migrations, models

import ai.models.search.full_text

NOT_INDEXED = ~models.Q(kind="batch") & (
    models.Q(indexed_turns__lt=models.F("turn_count")) | ~models.Q(indexed_title=models.F("title"))
)


class Migration(migrations.Migration):
    dependencies = [("ai", "0006_protocols_and_files")]

    operations = [
        migrations.AddField("thread", "indexed_title", models.CharField(blank=True, max_length=200)),
        migrations.AddField("thread", "indexed_turns", models.PositiveIntegerField(default=0)),
        migrations.AddIndex(
            "thread", models.Index(condition=NOT_INDEXED, fields=["owner"], name="ai_thread_not_indexed")
        ),
        migrations.CreateModel(
            name="SearchBlock",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("first_turn", models.PositiveIntegerField()),
                ("last_turn", models.PositiveIntegerField()),
                ("last_message", models.BigIntegerField()),
                ("terms", ai.models.search.full_text.TermsField()),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ai.thread",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [models.Index(fields=["thread", "last_message"], name="ai_searchblock_newest")],
            },
        ),
    ]
