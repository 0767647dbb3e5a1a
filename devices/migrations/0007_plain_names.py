"""New names in Python. Every table, column and index keeps its own."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("devices", "0006_switches_stay_put"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel(
                    old_name="Workload",
                    new_name="Pod",
                ),
                migrations.RenameModel(
                    old_name="Review",
                    new_name="ReconcileRequest",
                ),
                migrations.RenameModel(
                    old_name="Source",
                    new_name="SyncSource",
                ),
                migrations.RenameField(
                    model_name="nodereport",
                    old_name="vouched_at",
                    new_name="heartbeat_at",
                ),
                migrations.RenameField(
                    model_name="nodereport",
                    old_name="vouched_until",
                    new_name="heartbeat_until",
                ),
                migrations.RenameField(
                    model_name="node",
                    old_name="promises_changed",
                    new_name="needs_rebuild",
                ),
                migrations.RenameField(
                    model_name="pool",
                    old_name="doubted_since",
                    new_name="missing_since",
                ),
                migrations.RenameField(
                    model_name="assignment",
                    old_name="workload_id",
                    new_name="pod_id",
                ),
                migrations.RemoveIndex(
                    model_name="assignment",
                    name="misaligned_pods",
                ),
                migrations.RemoveIndex(
                    model_name="assignment",
                    name="pods_only_pinned",
                ),
                migrations.RemoveIndex(
                    model_name="node",
                    name="promised_nodes",
                ),
                migrations.RemoveIndex(
                    model_name="nodereport",
                    name="devices_nod_cluster_91960d_idx",
                ),
                migrations.AlterField(
                    model_name="assignment",
                    name="pod_id",
                    field=models.TextField(
                        db_column="workload_id",
                        db_index=True,
                        help_text="Empty if the pod is not known.",
                    ),
                ),
                migrations.AlterField(
                    model_name="node",
                    name="needs_rebuild",
                    field=models.BooleanField(
                        db_column="promises_changed",
                        db_default=False,
                        help_text="Set by the ledger, for the Observer to rebuild the node.",
                    ),
                ),
                migrations.AlterField(
                    model_name="nodereport",
                    name="heartbeat_at",
                    field=models.DateTimeField(
                        db_column="vouched_at",
                        help_text="When a Lease last vouched for it.",
                        null=True,
                    ),
                ),
                migrations.AlterField(
                    model_name="nodereport",
                    name="heartbeat_until",
                    field=models.DateTimeField(db_column="vouched_until", null=True),
                ),
                migrations.AlterField(
                    model_name="pool",
                    name="missing_since",
                    field=models.DateTimeField(
                        db_column="doubted_since",
                        help_text="When slices or devices went missing.",
                        null=True,
                    ),
                ),
                migrations.AddIndex(
                    model_name="assignment",
                    index=models.Index(
                        condition=models.Q(("misaligned", True)),
                        fields=["pod_id"],
                        name="misaligned_pods",
                    ),
                ),
                migrations.AddIndex(
                    model_name="assignment",
                    index=models.Index(
                        condition=models.Q(("devices", {})),
                        fields=["pod_id"],
                        name="pods_only_pinned",
                    ),
                ),
                migrations.AddIndex(
                    model_name="node",
                    index=models.Index(
                        condition=models.Q(("needs_rebuild", True)),
                        fields=["cluster"],
                        name="promised_nodes",
                    ),
                ),
                migrations.AddIndex(
                    model_name="nodereport",
                    index=models.Index(
                        fields=["cluster", "fresh", "heartbeat_until"],
                        name="devices_nod_cluster_91960d_idx",
                    ),
                ),
                migrations.AlterModelTable(
                    name="pod",
                    table="devices_workload",
                ),
                migrations.AlterModelTable(
                    name="reconcilerequest",
                    table="devices_review",
                ),
                migrations.AlterModelTable(
                    name="syncsource",
                    table="devices_source",
                ),
            ],
        ),
    ]
