from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ai", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="provider",
            name="tool_calling",
            field=models.CharField(
                blank=True,
                choices=[("native", "The model's own"), ("constrained", "Constrained to a JSON Schema")],
                db_default="native",
                default="native",
                help_text="Constrained suits small models. The connection test says which way works.",
                max_length=11,
                verbose_name="tool calling",
            ),
        ),
        migrations.AlterField(
            model_name="auditrecord",
            name="decision",
            field=models.CharField(
                blank=True,
                choices=[
                    ("", "none"),
                    ("approved", "approved"),
                    ("preapproved", "approved in advance"),
                    ("denied", "denied"),
                    ("expired", "expired"),
                    ("repeat", "a repeat, not run again"),
                ],
                max_length=11,
                verbose_name="decision",
            ),
        ),
        migrations.AlterField(
            model_name="call",
            name="decision",
            field=models.CharField(
                blank=True,
                choices=[
                    ("", "none"),
                    ("approved", "approved"),
                    ("preapproved", "approved in advance"),
                    ("denied", "denied"),
                    ("expired", "expired"),
                    ("repeat", "a repeat, not run again"),
                ],
                max_length=11,
            ),
        ),
    ]
