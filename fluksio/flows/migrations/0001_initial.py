import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Flow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveIntegerField(default=0)),
                ("published", models.PositiveIntegerField(null=True)),
                ("deleted", models.BooleanField(default=True)),
                ("name", models.CharField(max_length=64, unique=True)),
                ("revision", models.PositiveIntegerField(default=0)),
            ],
            options={
                "verbose_name": "flow",
                "verbose_name_plural": "flows",
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveIntegerField(default=0)),
                ("published", models.PositiveIntegerField(null=True)),
                ("deleted", models.BooleanField(default=True)),
                ("through_assistant", models.BooleanField(default=False)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("number", models.PositiveIntegerField()),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("save", "Save"),
                            ("publish", "Publish"),
                            ("restore", "Restore"),
                            ("delete", "Delete"),
                            ("undo", "Undo"),
                        ],
                        max_length=10,
                    ),
                ),
                ("in_effect", models.PositiveIntegerField()),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "flow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="revisions", to="flows.flow"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("flow", "number"), name="flows_one_revision_a_number")
                ],
            },
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("through_assistant", models.BooleanField(default=False)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("number", models.PositiveIntegerField()),
                ("document", models.JSONField()),
                ("issues", models.JSONField(default=list)),
                ("restored_from", models.PositiveIntegerField(null=True)),
                ("title", models.TextField()),
                ("description", models.TextField(default="")),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "flow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="flows.flow"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("flow", "number"), name="flows_one_version_a_number")
                ],
            },
        ),
    ]
