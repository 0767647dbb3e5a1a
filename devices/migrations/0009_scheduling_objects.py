"""A table for the scheduler's further kinds, and a new list of those that now keep more fields."""

from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def list_again(apps: Any, editor: Any) -> None:
    sources = apps.get_model("devices", "SyncSource").objects.using(editor.connection.alias)
    sources.filter(kind__in=["pods", "resourceslices", "resourceclaims"]).update(cursor="")


class Migration(migrations.Migration):
    dependencies = [("devices", "0008_assumed_pod")]

    operations = [
        migrations.CreateModel(
            name="SchedulingObject",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                ("name", models.TextField()),
                ("body", models.TextField(help_text="JSON; `parsed` decodes it.")),
                ("kind", models.TextField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["cluster", "kind", "id", "digest"],
                        name="devices_sch_cluster_58fbc6_idx",
                    )
                ],
            },
        ),
        migrations.RunPython(list_again),
    ]
