"""Nodes get a count of what is stranded, and pods their volumes. Sync fills both in."""

from typing import Any

from django.db import migrations, models


def read_again(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    nodes, sources = (apps.get_model("devices", name).objects for name in ("Node", "Source"))
    nodes.using(database).update(promises_changed=True)  # The Observer rebuilds these.
    sources.using(database).filter(kind="pods").update(cursor="")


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
