"""A new name in Python. The column keeps its own."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("devices", "0007_plain_names"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField(
                    model_name="claim", old_name="promise", new_name="assumed_pod"
                ),
                migrations.AlterField(
                    model_name="claim",
                    name="assumed_pod",
                    field=models.TextField(
                        db_column="promise",
                        default="",
                        help_text="The pod as it will be bound, until sync sees the binding.",
                    ),
                ),
            ],
        ),
    ]
