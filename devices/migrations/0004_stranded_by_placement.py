"""Nodes get a count of what is stranded, and pods their volumes. Sync fills both in."""

from typing import Any

from django.db import migrations, models


def read_again(apps: Any, schema_editor: Any) -> None:
    Node, Outdated, Source = (
        apps.get_model("devices", name) for name in ("Node", "Outdated", "Source")
    )
    database = schema_editor.connection.alias
    nodes = Node.objects.using(database).values_list("id", "cluster_id", "name")
    Outdated.objects.using(database).bulk_create(
        (
            Outdated(id=pk, cluster_id=cluster, kind="nodes", name=name)
            for pk, cluster, name in nodes
        ),
        batch_size=500,
        ignore_conflicts=True,
    )
    Source.objects.using(database).filter(kind="pods").update(cursor="")


class Migration(migrations.Migration):
    dependencies = [
        ("devices", "0003_hide_stored_secrets"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="noderesource",
            name="devices_nod_source_ac5253_idx",
        ),
        migrations.AddField(
            model_name="noderesource",
            name="stranded",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="noderesource",
            index=models.Index(
                fields=[
                    "source",
                    "cluster",
                    "resource",
                    "total",
                    "healthy",
                    "held",
                    "reserved",
                    "free",
                    "stranded",
                ],
                name="devices_nod_source_9a830d_idx",
            ),
        ),
        migrations.RunPython(read_again, migrations.RunPython.noop),
    ]
