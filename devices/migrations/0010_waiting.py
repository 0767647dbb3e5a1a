import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("devices", "0009_scheduling_objects"),
    ]

    operations = [
        migrations.CreateModel(
            name="Diagnosis",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("body", models.TextField(help_text="JSON. It names pods of every namespace.")),
                ("explained_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="WaitCheck",
            fields=[
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="devices.cluster",
                    ),
                ),
                ("checked_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="WorkloadWait",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("namespace", models.TextField()),
                ("owner_kind", models.TextField()),
                ("owner_name", models.TextField()),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField(null=True)),
                (
                    "exact",
                    models.BooleanField(
                        default=True, help_text="If not, it lasted at least until then."
                    ),
                ),
                ("wants_devices", models.BooleanField()),
                (
                    "pods",
                    models.IntegerField(help_text="How many wait; null is unknown.", null=True),
                ),
                ("pod", models.TextField(help_text="The one that is explained, if any exists.")),
                ("stage", models.TextField()),
                ("message", models.TextField(help_text="Kubernetes' own.")),
                ("shape", models.TextField(help_text="The id of its Diagnosis, while it lasts.")),
                ("cause", models.TextField()),
                ("outlook", models.TextField()),
                (
                    "cause_since",
                    models.DateTimeField(help_text="When it came to have this cause and outlook."),
                ),
                ("agrees", models.BooleanField(null=True)),
                (
                    "summary",
                    models.TextField(
                        default="", help_text="Its last Diagnosis's, once it is over."
                    ),
                ),
            ],
        ),
        migrations.RemoveIndex(
            model_name="pod",
            name="devices_wor_namespa_ca2aa2_idx",
        ),
        migrations.AddField(
            model_name="pod",
            name="claims",
            field=models.TextField(
                db_default="", help_text="Its ResourceClaims' names, with spaces."
            ),
        ),
        migrations.AddIndex(
            model_name="pod",
            index=models.Index(
                fields=[
                    "namespace",
                    "owner_name",
                    "owner_kind",
                    "cluster",
                    "phase",
                    "reason",
                    "wants_devices",
                    "name",
                    "id",
                    "created_at",
                ],
                name="devices_wor_namespa_818d44_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="pod",
            index=models.Index(
                condition=models.Q(("claims", ""), _negated=True),
                fields=["namespace", "owner_name", "owner_kind", "cluster"],
                name="pods_with_claims",
            ),
        ),
        migrations.AddField(
            model_name="diagnosis",
            name="cluster",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="devices.cluster"
            ),
        ),
        migrations.AddField(
            model_name="workloadwait",
            name="cluster",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="devices.cluster"
            ),
        ),
        migrations.AddIndex(
            model_name="workloadwait",
            index=models.Index(
                fields=["until", "since", "id", "cluster", "namespace", "wants_devices"],
                name="devices_wor_until_d2fc1e_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="workloadwait",
            index=models.Index(
                fields=["owner_name", "namespace", "since"], name="devices_wor_owner_n_f74dd7_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="workloadwait",
            constraint=models.UniqueConstraint(
                condition=models.Q(("until", None)),
                fields=("namespace", "owner_name", "owner_kind", "cluster"),
                name="one_wait",
            ),
        ),
    ]
