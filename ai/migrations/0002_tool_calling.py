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
    ]
