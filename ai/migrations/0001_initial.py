import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import ai.models.ids
import ai.models.provider


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Instruction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(max_length=10000, verbose_name="text")),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
            ],
            options={
                "verbose_name": "extra instruction",
                "verbose_name_plural": "extra instructions",
                "ordering": ("pk",),
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="TurnRate",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("since", models.DateTimeField()),
                ("started", models.PositiveIntegerField(default=0)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Allowance",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("daily_tokens", models.PositiveBigIntegerField(verbose_name="tokens a day")),
                (
                    "group",
                    models.OneToOneField(
                        blank=True,
                        help_text="For each member. With neither a user nor a group, the allowance is everyone's.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="auth.group",
                        verbose_name="group",
                    ),
                ),
                (
                    "user",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "allowance",
                "verbose_name_plural": "allowances",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AuditRecord",
            fields=[
                (
                    "id",
                    models.CharField(max_length=24, primary_key=True, serialize=False, verbose_name="call"),
                ),
                ("thread_id", models.CharField(max_length=24, verbose_name="thread")),
                ("turn_id", models.CharField(max_length=24, verbose_name="turn")),
                ("name", models.CharField(max_length=100, verbose_name="tool")),
                ("arguments", models.JSONField(null=True, verbose_name="arguments")),
                (
                    "decision",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("", "none"),
                            ("approved", "approved"),
                            ("preapproved", "approved in advance"),
                            ("denied", "denied"),
                            ("expired", "expired"),
                            ("repeat", "not run again in a retry"),
                        ],
                        max_length=11,
                        verbose_name="decision",
                    ),
                ),
                ("decided", models.DateTimeField(null=True, verbose_name="decided")),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "not started"),
                            ("waiting", "waiting for a decision"),
                            ("running", "running"),
                            ("ok", "succeeded"),
                            ("failed", "failed"),
                            ("denied", "denied"),
                            ("unknown", "unknown"),
                        ],
                        default="pending",
                        max_length=7,
                        verbose_name="outcome",
                    ),
                ),
                ("undone", models.DateTimeField(null=True, verbose_name="undone")),
                (
                    "created",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, verbose_name="time"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "tool call",
                "verbose_name_plural": "audit trail",
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, verbose_name="file")),
                ("digest", models.CharField(max_length=64)),
                ("model", models.CharField(blank=True, max_length=320, verbose_name="model")),
                ("approved", models.JSONField(default=list, verbose_name="approved tools")),
                ("schema_digest", models.CharField(blank=True, max_length=64)),
                ("total", models.PositiveIntegerField(verbose_name="rows")),
                ("completed", models.PositiveIntegerField(default=0, verbose_name="completed")),
                ("failed", models.PositiveIntegerField(default=0, verbose_name="failed")),
                ("tokens", models.PositiveBigIntegerField(default=0, verbose_name="tokens")),
                ("runner", models.CharField(blank=True, max_length=24)),
                ("renewed", models.DateTimeField(null=True)),
                ("created", models.DateTimeField(default=django.utils.timezone.now, verbose_name="started")),
                (
                    "updated",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="last active"),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "batch",
                "verbose_name_plural": "batches",
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="DailyFailure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField(verbose_name="day")),
                ("cause", models.CharField(max_length=20, verbose_name="cause")),
                ("model", models.CharField(max_length=320, verbose_name="model")),
                ("turns", models.PositiveIntegerField(default=0, verbose_name="turns")),
            ],
            options={
                "verbose_name": "failures",
                "verbose_name_plural": "failures",
                "default_permissions": ("view",),
                "constraints": [
                    models.UniqueConstraint(fields=("day", "cause", "model"), name="ai_failure_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Provider",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                (
                    "api_base",
                    models.CharField(
                        max_length=500,
                        validators=[ai.models.provider.validate_address],
                        verbose_name="address",
                    ),
                ),
                ("sealed_key", models.TextField(blank=True, editable=False)),
                ("model", models.CharField(max_length=200, verbose_name="model")),
                (
                    "more_models",
                    models.TextField(
                        blank=True,
                        help_text="Other models that users may pick, one a line.",
                        verbose_name="more models",
                    ),
                ),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                ("is_default", models.BooleanField(default=False, verbose_name="default")),
                (
                    "context_tokens",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Learned from the provider's errors when empty. Set it for Ollama, which cuts silently.",
                        null=True,
                        verbose_name="context size in tokens",
                    ),
                ),
                (
                    "max_output_tokens",
                    models.PositiveIntegerField(
                        blank=True, null=True, verbose_name="longest answer in tokens"
                    ),
                ),
                ("temperature", models.FloatField(blank=True, null=True, verbose_name="temperature")),
                (
                    "tool_access",
                    models.CharField(
                        choices=[
                            ("all", "All tools"),
                            ("reads", "Only tools that change nothing"),
                            ("none", "No tools"),
                        ],
                        default="all",
                        max_length=5,
                        verbose_name="tools",
                    ),
                ),
                (
                    "notice",
                    models.CharField(
                        blank=True,
                        help_text="Shown to people who chat with this provider.",
                        max_length=500,
                        verbose_name="notice",
                    ),
                ),
                ("embedded", models.BooleanField(default=False, editable=False)),
                ("alive_until", models.DateTimeField(editable=False, null=True)),
                ("learned", models.JSONField(default=dict, editable=False)),
                (
                    "fallback",
                    models.ForeignKey(
                        blank=True,
                        help_text="Asked when this provider cannot be reached or stays busy.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="ai.provider",
                        verbose_name="fallback",
                    ),
                ),
            ],
            options={
                "verbose_name": "provider",
                "verbose_name_plural": "providers",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=ai.models.ids.new_id, max_length=24, primary_key=True, serialize=False
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("chat", "Chat"), ("default", "Default"), ("batch", "Batch")],
                        default="chat",
                        max_length=7,
                    ),
                ),
                ("title", models.CharField(blank=True, max_length=200)),
                ("context", models.TextField(blank=True)),
                ("archived", models.BooleanField(default=False)),
                ("turn_count", models.PositiveIntegerField(default=0)),
                ("head", models.CharField(blank=True, max_length=24)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="BatchRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rows",
                        to="ai.batch",
                    ),
                ),
                (
                    "thread",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="ai.thread",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100, verbose_name="name")),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("hint", models.CharField(editable=False, max_length=4, verbose_name="ends in")),
                (
                    "created",
                    models.DateTimeField(
                        default=django.utils.timezone.now, editable=False, verbose_name="created"
                    ),
                ),
                ("expires", models.DateTimeField(blank=True, null=True, verbose_name="expires")),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "API token",
                "verbose_name_plural": "API tokens",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Turn",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=ai.models.ids.new_id, max_length=24, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("shown", models.BooleanField(default=True)),
                ("is_retry", models.BooleanField(default=False)),
                ("key", models.CharField(max_length=200, null=True)),
                ("model", models.CharField(max_length=320)),
                ("model_picked", models.BooleanField(default=False)),
                ("output_schema", models.JSONField(null=True)),
                ("preapproved", models.JSONField(default=list)),
                ("attended", models.BooleanField(default=True)),
                ("exempt", models.BooleanField(default=False)),
                ("status", models.CharField(default="running", max_length=9)),
                ("runner", models.CharField(blank=True, max_length=24)),
                ("renewed", models.DateTimeField(null=True)),
                ("stop_requested", models.BooleanField(default=False)),
                ("seq", models.PositiveIntegerField(default=0)),
                ("step", models.CharField(blank=True, max_length=24)),
                ("rounds", models.PositiveIntegerField(default=0)),
                ("text", models.TextField(blank=True)),
                ("output", models.JSONField(null=True)),
                ("finish", models.CharField(blank=True, max_length=14)),
                ("error", models.TextField(blank=True)),
                ("cause", models.CharField(blank=True, max_length=20)),
                ("prompt_tokens", models.PositiveBigIntegerField(null=True)),
                ("completion_tokens", models.PositiveBigIntegerField(null=True)),
                ("summary", models.TextField(blank=True)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended", models.DateTimeField(null=True)),
                (
                    "parent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ai.turn",
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="turns",
                        to="ai.thread",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("user", "User"), ("assistant", "Assistant"), ("tool", "Tool")], max_length=9
                    ),
                ),
                ("content", models.TextField(blank=True)),
                ("reasoning", models.TextField(blank=True)),
                ("partial", models.BooleanField(default=False)),
                ("tool_calls", models.JSONField(null=True)),
                ("echo", models.JSONField(null=True)),
                ("origin", models.CharField(blank=True, max_length=320)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "turn",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="messages", to="ai.turn"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="EventBatch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("seq", models.PositiveIntegerField()),
                ("last", models.PositiveIntegerField()),
                ("events", models.TextField()),
                ("pieces", models.BooleanField(default=False)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "turn",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ai.turn",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=ai.models.ids.new_id, max_length=24, primary_key=True, serialize=False
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("name", models.CharField(max_length=100)),
                ("arguments", models.JSONField()),
                ("known", models.BooleanField(default=True)),
                ("writes", models.BooleanField(default=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "not started"),
                            ("waiting", "waiting for a decision"),
                            ("running", "running"),
                            ("ok", "succeeded"),
                            ("failed", "failed"),
                            ("denied", "denied"),
                            ("unknown", "unknown"),
                        ],
                        default="pending",
                        max_length=7,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                ("preview", models.JSONField(null=True)),
                ("preview_state", models.TextField(blank=True)),
                ("asked", models.DateTimeField(null=True)),
                (
                    "decision",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("", "none"),
                            ("approved", "approved"),
                            ("preapproved", "approved in advance"),
                            ("denied", "denied"),
                            ("expired", "expired"),
                            ("repeat", "not run again in a retry"),
                        ],
                        max_length=11,
                    ),
                ),
                ("change", models.JSONField(null=True)),
                ("link", models.TextField(blank=True)),
                ("undo", models.JSONField(null=True)),
                ("undone", models.DateTimeField(null=True)),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="calls", to="ai.message"
                    ),
                ),
                (
                    "reply",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="answered",
                        to="ai.message",
                    ),
                ),
                (
                    "turn",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="calls", to="ai.turn"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="DailyUsage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField(db_index=True, verbose_name="day")),
                ("model", models.CharField(max_length=320, verbose_name="model")),
                ("turns", models.PositiveIntegerField(default=0, verbose_name="turns")),
                ("prompt_tokens", models.PositiveBigIntegerField(default=0, verbose_name="prompt tokens")),
                (
                    "completion_tokens",
                    models.PositiveBigIntegerField(default=0, verbose_name="answer tokens"),
                ),
                (
                    "estimated_tokens",
                    models.PositiveBigIntegerField(default=0, verbose_name="of which estimated"),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "usage",
                "verbose_name_plural": "usage",
                "default_permissions": ("view",),
                "constraints": [
                    models.UniqueConstraint(fields=("user", "day", "model"), name="ai_usage_once")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(fields=["owner", "-updated", "-id"], name="ai_thread_newest"),
        ),
        migrations.AddConstraint(
            model_name="thread",
            constraint=models.UniqueConstraint(
                condition=models.Q(("kind", "default")), fields=("owner",), name="ai_one_default_thread"
            ),
        ),
        migrations.AddConstraint(
            model_name="batchrow",
            constraint=models.UniqueConstraint(fields=("batch", "number"), name="ai_batch_row_number"),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(fields=["user", "status"], name="ai_turn_of_user"),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(condition=models.Q(("ended", None)), fields=["renewed"], name="ai_turn_open"),
        ),
        migrations.AddConstraint(
            model_name="turn",
            constraint=models.UniqueConstraint(fields=("thread", "number"), name="ai_turn_number"),
        ),
        migrations.AddConstraint(
            model_name="turn",
            constraint=models.UniqueConstraint(fields=("thread", "key"), name="ai_turn_key"),
        ),
        migrations.AddConstraint(
            model_name="turn",
            constraint=models.UniqueConstraint(
                condition=models.Q(("ended", None)), fields=("thread",), name="ai_one_open_turn"
            ),
        ),
        migrations.AddIndex(
            model_name="eventbatch",
            index=models.Index(fields=["turn", "last"], name="ai_batch_after"),
        ),
        migrations.AddIndex(
            model_name="eventbatch",
            index=models.Index(
                condition=models.Q(("pieces", True)), fields=["created"], name="ai_batch_prunable"
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("state", "waiting")), fields=["asked"], name="ai_call_waiting"
            ),
        ),
    ]
