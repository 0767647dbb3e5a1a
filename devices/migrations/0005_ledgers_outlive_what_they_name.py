import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("devices", "0004_stranded_by_placement"),
    ]

    operations = [
        migrations.CreateModel(
            name="DailyHours",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("team", models.TextField()),
                ("organisation", models.TextField(help_text="The team's parent at the time.")),
                ("cluster", models.TextField()),
                ("namespace", models.TextField()),
                ("resource", models.TextField()),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField(db_index=True)),
                ("day", models.DateField()),
                ("hours", models.FloatField(default=0)),
                ("uncertain_hours", models.FloatField(default=0)),
            ],
        ),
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
        migrations.CreateModel(
            name="RetiredCharge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("team", models.TextField()),
                ("organisation", models.TextField(help_text="The team's parent at the time.")),
                ("cluster", models.TextField()),
                ("namespace", models.TextField()),
                ("resource", models.TextField()),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField(db_index=True)),
                ("amount", models.BigIntegerField()),
                ("unseen_since", models.DateTimeField(null=True)),
            ],
            options={
                "abstract": False,
            },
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
            name="unseen_since",
            field=models.DateTimeField(
                help_text="If set, it ended at an unknown time between this and `closed_at`.",
                null=True,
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
                condition=models.Q(("held_since__isnull", False)),
                fields=[
                    "team",
                    "cluster",
                    "namespace",
                    "resource",
                    "closed_at",
                    "held_since",
                    "amount",
                    "unseen_since",
                ],
                name="held_charges",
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
        migrations.AddConstraint(
            model_name="dailyhours",
            constraint=models.UniqueConstraint(
                fields=("day", "team", "organisation", "cluster", "namespace", "resource"),
                name="one_daily_total",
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
