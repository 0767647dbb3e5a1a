import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("devices", "0004_stranded_by_placement"),
    ]

    operations = [
        migrations.CreateModel(
            name="Installation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("home", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="RemovedCluster",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("uid", models.TextField()),
                ("removed_at", models.DateTimeField()),
                ("namespaces", models.JSONField(help_text="The name of the team that owned each.")),
                ("writes_forbidden", models.BooleanField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="charge",
            name="held_charges",
        ),
        migrations.AddField(
            model_name="charge",
            name="for_pod",
            field=models.TextField(
                default="",
                help_text="The key of the pod whose extended resource this claim says it serves.",
            ),
        ),
        migrations.AddField(
            model_name="charge",
            name="via_claim",
            field=models.TextField(
                default="",
                help_text="The name of the claim that serves this pod's extended resources.",
            ),
        ),
        migrations.AddField(
            model_name="cluster",
            name="writes_forbidden",
            field=models.BooleanField(
                default=False,
                help_text="Only an administrator can turn writes on again, not the flag.",
            ),
        ),
        migrations.AlterField(
            model_name="gap",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="devices.cluster",
            ),
        ),
        migrations.AlterField(
            model_name="holding",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="devices.cluster",
            ),
        ),
        migrations.AddIndex(
            model_name="charge",
            index=models.Index(
                condition=models.Q(
                    ("closed_at", None), models.Q(("for_pod", ""), ("via_claim", ""), _negated=True)
                ),
                fields=["team"],
                name="paired_charges",
            ),
        ),
        migrations.AddField(
            model_name="gap",
            name="removed",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="devices.removedcluster",
            ),
        ),
        migrations.AddField(
            model_name="holding",
            name="removed",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="devices.removedcluster",
            ),
        ),
    ]
