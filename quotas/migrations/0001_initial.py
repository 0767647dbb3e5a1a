import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Consumer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "family",
                    models.BigIntegerField(db_index=True, help_text="Its topmost ancestor's id."),
                ),
                (
                    "limits",
                    models.JSONField(default=dict, help_text="Resource name or pattern to amount."),
                ),
                (
                    "generation",
                    models.BigIntegerField(default=0, help_text="Rises when a check goes stale."),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="children",
                        to="quotas.consumer",
                    ),
                ),
            ],
        ),
    ]
