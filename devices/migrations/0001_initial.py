import django.core.serializers.json
import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models

import devices.models.indexes
import devices.models.ledger


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("quotas", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Cluster",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=100, unique=True)),
                (
                    "uid",
                    models.TextField(
                        default="", help_text="Its kube-system namespace's, once reached."
                    ),
                ),
                (
                    "kubeconfig",
                    models.TextField(default="", help_text="A path; empty for kubectl's rules."),
                ),
                ("context", models.TextField(default="")),
                (
                    "credential",
                    models.TextField(
                        default="", help_text="An upload, sealed; replaces those two."
                    ),
                ),
                ("credential_expires_at", models.DateTimeField(null=True)),
                (
                    "server",
                    models.TextField(default="", help_text="The upload's address, to show."),
                ),
                ("demo", models.BooleanField(default=False)),
                ("paused", models.BooleanField(default=False)),
                ("allow_writes", models.BooleanField(default=False)),
                (
                    "auto_repair",
                    models.BooleanField(default=False, help_text="Free leaked slots unasked."),
                ),
                (
                    "on_command_line",
                    models.BooleanField(default=False, help_text="Named at the last start."),
                ),
                (
                    "writes_by_flag",
                    models.BooleanField(default=False, help_text="Writes end with the flag."),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Explanation",
            fields=[
                (
                    "id",
                    models.TextField(
                        help_text="The digest of its body.", primary_key=True, serialize=False
                    ),
                ),
                ("body", models.TextField(help_text="A Verdict as JSON, with every pod named.")),
                ("used_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="FeedHead",
            fields=[
                (
                    "stream",
                    models.TextField(
                        help_text="A cluster's id, or `global`.", primary_key=True, serialize=False
                    ),
                ),
                ("sequence", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="SignInAttempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.TextField(db_index=True, help_text="A keyed hash of what was typed."),
                ),
                ("address", models.TextField(db_index=True)),
                ("at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Team",
            fields=[
                (
                    "consumer_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="quotas.consumer",
                    ),
                ),
                (
                    "mode",
                    models.TextField(
                        choices=[("off", "Off"), ("warn", "Warn"), ("enforce", "Enforce")],
                        default="enforce",
                    ),
                ),
                ("version", models.IntegerField(default=1, help_text="Rises with each edit.")),
                (
                    "surveyed",
                    models.BigIntegerField(default=-1, help_text="The generation last sampled."),
                ),
            ],
            bases=("quotas.consumer",),
        ),
        migrations.CreateModel(
            name="Change",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("stream", models.TextField()),
                ("sequence", models.BigIntegerField()),
                ("topics", models.JSONField()),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("stream", "sequence"), name="one_change")
                ],
            },
        ),
        migrations.CreateModel(
            name="Coverage",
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
                ("until", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="SyncLease",
            fields=[
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="devices.cluster",
                    ),
                ),
                ("epoch", models.BigIntegerField(default=0)),
                ("expires_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(auto_now_add=True, db_index=True)),
                ("actor", models.TextField()),
                ("action", models.TextField(help_text="A noun and a verb: `binding.apply`.")),
                ("subject", models.TextField()),
                ("cluster_name", models.TextField()),
                ("namespace", models.TextField()),
                (
                    "before",
                    models.JSONField(
                        encoder=django.core.serializers.json.DjangoJSONEncoder, null=True
                    ),
                ),
                (
                    "after",
                    models.JSONField(
                        encoder=django.core.serializers.json.DjangoJSONEncoder, null=True
                    ),
                ),
                ("reason", models.TextField()),
                (
                    "cluster",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Device",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                ("source", models.TextField()),
                ("key", models.TextField(help_text="Unique within the cluster and source.")),
                ("name", models.TextField()),
                ("resource", models.TextField()),
                (
                    "node",
                    models.TextField(help_text="The name of its only node; empty if it is shared."),
                ),
                ("shared", models.BooleanField()),
                ("namespace", models.TextField(help_text="Akri's; otherwise empty.")),
                ("configuration", models.TextField(help_text="Akri's; otherwise empty.")),
                ("numa_nodes", models.JSONField()),
                ("properties", models.JSONField()),
                (
                    "pool",
                    models.TextField(
                        db_default="", help_text="DRA's, as `driver/name`; otherwise empty."
                    ),
                ),
                (
                    "classes",
                    models.TextField(db_default="", help_text="DRA's, each between spaces."),
                ),
                ("capacity", models.JSONField(default=dict)),
                ("notes", models.JSONField(default=list)),
                (
                    "order",
                    models.TextField(
                        help_text="Sorts by resource, node and name, numbers by value."
                    ),
                ),
                (
                    "search",
                    models.TextField(
                        help_text="Name, resource, nodes and properties, in lower case."
                    ),
                ),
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
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                ("node", models.TextField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attachments",
                        to="devices.device",
                    ),
                ),
            ],
            options={
                "ordering": ["node"],
            },
        ),
        migrations.CreateModel(
            name="DeviceClass",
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
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="DeviceConfiguration",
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
                ("namespace", models.TextField()),
                ("handler", models.TextField()),
                ("capacity", models.IntegerField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="DeviceInstance",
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
                ("namespace", models.TextField()),
                ("configuration", models.TextField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DeviceLabel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.TextField()),
                ("key", models.TextField(help_text="The device's.")),
                ("alias", models.TextField()),
                ("note", models.TextField()),
                ("search", models.TextField(help_text="Both, in lower case.")),
                ("version", models.IntegerField(default=0)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Finding",
            fields=[
                (
                    "id",
                    models.TextField(
                        default=devices.models.ledger.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("origin", models.TextField(help_text="The check that raises and closes it.")),
                (
                    "scope",
                    models.TextField(
                        help_text="What that check judges at one time, such as a device."
                    ),
                ),
                (
                    "key",
                    models.TextField(
                        help_text="Identifies it among the open findings of its origin."
                    ),
                ),
                ("kind", models.TextField()),
                (
                    "severity",
                    models.IntegerField(choices=[(1, "Info"), (2, "Warning"), (3, "Critical")]),
                ),
                ("subject", models.TextField()),
                ("message", models.TextField()),
                ("next_step", models.TextField()),
                ("evidence", models.JSONField()),
                (
                    "namespace",
                    models.TextField(help_text="If set, only those who see it see the finding."),
                ),
                ("node", models.TextField()),
                ("device_id", models.TextField()),
                ("slot_id", models.TextField()),
                ("opened_at", models.DateTimeField()),
                ("closed_at", models.DateTimeField(null=True)),
                ("acknowledged_at", models.DateTimeField(null=True)),
                ("acknowledged_by", models.TextField(default="")),
                ("note", models.TextField(default="")),
                (
                    "cluster",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="findings",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Gap",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("node", models.TextField(help_text="Empty for the whole cluster.")),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField(null=True)),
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
        ),
        migrations.CreateModel(
            name="GpuUsage",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                ("percent", models.IntegerField()),
                ("idle_since", models.DateTimeField(null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Holding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("place", models.TextField(help_text="The device's id; for CPUs, the node's.")),
                ("slot_id", models.TextField(help_text="Empty for CPUs.")),
                ("slot", models.TextField()),
                ("device", models.TextField()),
                ("resource", models.TextField()),
                ("cpus", models.TextField(help_text="Each id between commas: `,2,3,`.")),
                ("node", models.TextField()),
                ("namespace", models.TextField()),
                (
                    "pod",
                    models.TextField(
                        help_text="Empty for a booking of Akri's that no pod explains."
                    ),
                ),
                ("pod_uid", models.TextField()),
                ("container", models.TextField()),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField(null=True)),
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
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("issuer", models.TextField()),
                ("subject", models.TextField()),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IdleHold",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                ("device_id", models.TextField()),
                ("namespace", models.TextField()),
                ("pod", models.TextField()),
                ("pod_uid", models.TextField()),
                (
                    "since",
                    models.DateTimeField(help_text="Both idle and held by this pod from then on."),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.TextField(
                        default=devices.models.ledger.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("kind", models.TextField()),
                ("parameters", models.JSONField()),
                ("author", models.TextField()),
                ("scopes", models.JSONField(help_text="The author's roles when it was submitted.")),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                    ),
                ),
                ("attempt", models.IntegerField(default=0)),
                ("progress", models.FloatField(default=0, help_text="From 0 to 1.")),
                (
                    "result",
                    models.JSONField(
                        encoder=django.core.serializers.json.DjangoJSONEncoder, null=True
                    ),
                ),
                ("error", models.TextField(default="")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "heard_at",
                    models.DateTimeField(
                        help_text="When it was last sent to, or heard from, a worker."
                    ),
                ),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("group", models.TextField()),
                ("confirmed_at", models.DateTimeField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Node",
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
                ("ready", models.BooleanField()),
                ("unschedulable", models.BooleanField()),
                ("kubelet_version", models.TextField()),
                ("agent", models.TextField(db_default="none")),
                ("topology_policy", models.TextField(db_default="")),
                ("topology_scope", models.TextField(db_default="")),
                (
                    "generation",
                    models.BigIntegerField(db_default=0, help_text="Rises with each change on it."),
                ),
                (
                    "promises_changed",
                    models.BooleanField(
                        db_default=False,
                        help_text="Set by the ledger, for the Observer to rebuild the node.",
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Assignment",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                (
                    "workload_id",
                    models.TextField(db_index=True, help_text="Empty if the pod is not known."),
                ),
                ("namespace", models.TextField()),
                ("pod", models.TextField()),
                ("cpu_ids", models.JSONField()),
                ("devices", models.JSONField(help_text="Resource to ids.")),
                ("memory", models.JSONField(help_text="Memory type to bytes.")),
                ("numa_nodes", models.JSONField()),
                ("misaligned", models.BooleanField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="assignments",
                        to="devices.node",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="NodeReport",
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
                ("report_digest", models.TextField(help_text="As the agent states it.")),
                (
                    "changed_at",
                    models.DateTimeField(auto_now=True, help_text="When we saw this content."),
                ),
                (
                    "vouched_at",
                    models.DateTimeField(help_text="When a Lease last vouched for it.", null=True),
                ),
                ("vouched_until", models.DateTimeField(null=True)),
                ("fresh", models.BooleanField(db_default=False)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="NodeResource",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                ("resource", models.TextField()),
                ("source", models.TextField()),
                (
                    "model",
                    models.TextField(
                        db_default="", help_text="What the node's labels say of a GPU."
                    ),
                ),
                ("total", models.BigIntegerField()),
                ("healthy", models.BigIntegerField()),
                ("held", models.BigIntegerField()),
                ("reserved", models.BigIntegerField()),
                ("free", models.BigIntegerField(null=True)),
                ("largest_request", models.BigIntegerField(null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="resources",
                        to="devices.node",
                    ),
                ),
            ],
            options={
                "ordering": ["resource"],
            },
        ),
        migrations.CreateModel(
            name="NodeTopology",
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
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="NumaNode",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                ("number", models.IntegerField()),
                ("cpus", models.IntegerField(help_text="Null is unknown.", null=True)),
                ("memory_bytes", models.BigIntegerField(null=True)),
                (
                    "resources",
                    models.JSONField(help_text="Resource to total, healthy, held and free."),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="numa_nodes",
                        to="devices.node",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Outdated",
            fields=[
                (
                    "id",
                    models.TextField(
                        help_text="The Node's or DeviceInstance's.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("kind", models.TextField()),
                ("name", models.TextField()),
                (
                    "since",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        help_text="It may lie ahead.",
                    ),
                ),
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
        ),
        migrations.CreateModel(
            name="Pool",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                ("key", models.TextField(help_text="`driver/name`.")),
                ("resource", models.TextField(help_text="Its driver.")),
                ("source", models.TextField()),
                ("node", models.TextField(help_text="Empty unless all its devices are on one.")),
                ("generation", models.BigIntegerField()),
                ("slices", models.IntegerField()),
                ("expected_slices", models.BigIntegerField()),
                ("total", models.IntegerField()),
                ("healthy", models.IntegerField()),
                ("held", models.IntegerField()),
                ("reserved", models.IntegerField()),
                ("free", models.IntegerField()),
                (
                    "doubted_since",
                    models.DateTimeField(
                        help_text="When slices or devices went missing.", null=True
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Problem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.TextField(help_text="The source's.")),
                ("key", models.TextField(help_text="The object's, within its source.")),
                ("subject", models.TextField()),
                ("message", models.TextField()),
                ("seen_at", models.DateTimeField(auto_now_add=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="problems",
                        to="devices.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["kind", "subject", "id"],
            },
        ),
        migrations.CreateModel(
            name="Prometheus",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.TextField()),
                (
                    "credential",
                    models.TextField(help_text="An Authorization header, sealed; or empty."),
                ),
                ("ca_certificate", models.TextField()),
                (
                    "labels",
                    models.JSONField(help_text="What marks this cluster's series among others'."),
                ),
                ("asked_at", models.DateTimeField(null=True)),
                ("read_at", models.DateTimeField(null=True)),
                ("error", models.TextField(default="", help_text="Why the last attempt failed.")),
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="prometheus",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rejection",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("uid", models.TextField()),
                ("namespace", models.TextField()),
                ("pod", models.TextField()),
                ("owner_kind", models.TextField()),
                ("owner_name", models.TextField()),
                ("node", models.TextField()),
                ("reason", models.TextField()),
                ("message", models.TextField(help_text="The kubelet's.")),
                (
                    "group",
                    models.TextField(help_text="Equal for one cluster, owner, node and reason."),
                ),
                ("at", models.DateTimeField()),
                (
                    "pending",
                    models.BooleanField(
                        help_text="Its node was not known well enough to explain it yet."
                    ),
                ),
                (
                    "witnessed",
                    models.BooleanField(
                        help_text="It was explained as it happened, not afterwards."
                    ),
                ),
                (
                    "agrees",
                    models.BooleanField(
                        help_text="With the kubelet; null if we cannot say.", null=True
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
                (
                    "explanation",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="rejections",
                        to="devices.explanation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Repair",
            fields=[
                (
                    "id",
                    models.TextField(
                        default=devices.models.ledger.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("target", models.TextField(help_text="The object, and its slots or finalizer.")),
                ("plan", models.JSONField()),
                ("author", models.TextField()),
                ("reason", models.TextField()),
                ("automatic", models.BooleanField()),
                ("created_at", models.DateTimeField(db_index=True)),
                ("phase", models.TextField()),
                ("phase_since", models.DateTimeField()),
                (
                    "races",
                    models.IntegerField(
                        default=0, help_text="Writes that lost to somebody else's."
                    ),
                ),
                (
                    "turn",
                    models.IntegerField(
                        default=0, help_text="Rises with each worker that takes it."
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        db_index=True, help_text="Null once it has ended.", null=True
                    ),
                ),
                ("message", models.TextField(default="")),
                ("outcome", models.TextField(default="")),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="repairs",
                        to="devices.cluster",
                    ),
                ),
                (
                    "finding",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="repairs",
                        to="devices.finding",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ResourceClaim",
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
                ("namespace", models.TextField()),
                ("state", models.TextField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ResourceSlice",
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
                ("pool", models.TextField(help_text="`driver/name`.")),
                (
                    "shared",
                    models.BooleanField(
                        help_text="Whether nodes' labels decide who reaches its devices."
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("kind", models.TextField()),
                ("name", models.TextField()),
                (
                    "memory",
                    models.TextField(
                        db_default="{}", help_text="JSON that the last judgement left."
                    ),
                ),
                ("due_at", models.DateTimeField(null=True)),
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
        ),
        migrations.CreateModel(
            name="Slot",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                ("source", models.TextField()),
                ("name", models.TextField()),
                ("order", models.TextField(help_text="The device's order, then the slot's.")),
                ("state", models.TextField()),
                (
                    "fault",
                    models.TextField(
                        help_text="A state that overrides `state` while a finding stands."
                    ),
                ),
                ("healthy", models.BooleanField()),
                (
                    "stale",
                    models.BooleanField(help_text="The agent that spoke for it has fallen silent."),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="slots",
                        to="devices.device",
                    ),
                ),
            ],
            options={
                "ordering": ["order"],
            },
        ),
        migrations.CreateModel(
            name="Sighting",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                ("witness", models.TextField()),
                ("node", models.TextField()),
                (
                    "resource",
                    models.TextField(help_text="The name that the slot was requested by."),
                ),
                ("namespace", models.TextField()),
                ("pod", models.TextField(help_text="Empty for Akri, which names only the node.")),
                ("pod_uid", models.TextField()),
                ("container", models.TextField()),
                (
                    "claim",
                    models.TextField(db_default="", help_text="The ResourceClaim's name, for DRA."),
                ),
                ("consumed", models.JSONField(default=dict, help_text="A share's amounts.")),
                (
                    "since",
                    models.DateTimeField(auto_now_add=True, help_text="When we first saw it."),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
                (
                    "slot",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sightings",
                        to="devices.slot",
                    ),
                ),
            ],
            options={
                "ordering": ["since", "node", "pod"],
            },
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.TextField()),
                ("state", models.TextField(default="pending")),
                ("detail", models.TextField(default="")),
                ("cursor", models.TextField(default="")),
                (
                    "listed_at",
                    models.DateTimeField(help_text="When a list was last stored whole.", null=True),
                ),
                (
                    "heard_at",
                    models.DateTimeField(
                        help_text="When it was last known to be current.", null=True
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sources",
                        to="devices.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="RoleGrant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("group", models.TextField(blank=True, db_index=True)),
                (
                    "role",
                    models.IntegerField(
                        choices=[(1, "Viewer"), (2, "Operator"), (3, "Administrator")]
                    ),
                ),
                ("namespace", models.CharField(blank=True, max_length=63)),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="devices.cluster",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="grants",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="grants",
                        to="devices.team",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reservation",
            fields=[
                (
                    "id",
                    models.TextField(
                        default=devices.models.ledger.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("key", models.TextField()),
                ("resources", models.JSONField()),
                ("author", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reservations",
                        to="devices.team",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="NamespaceOwner",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=63)),
                ("since", models.DateTimeField(auto_now_add=True)),
                (
                    "probed_at",
                    models.DateTimeField(help_text="When a dry run was last sent.", null=True),
                ),
                (
                    "reached_at",
                    models.DateTimeField(help_text="Empty unless the last one arrived.", null=True),
                ),
                ("probe_error", models.TextField(default="")),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="namespaces",
                        to="devices.team",
                    ),
                ),
            ],
            options={
                "ordering": ["cluster_id", "name"],
            },
        ),
        migrations.CreateModel(
            name="Charge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.TextField(
                        help_text="The cluster's id and object's UID, or a reservation's id."
                    ),
                ),
                ("resource", models.TextField()),
                ("amount", models.BigIntegerField()),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("reserved", "Reserved"),
                            ("admitted", "Admitted"),
                            ("pending", "Pending"),
                            ("held", "Held"),
                        ]
                    ),
                ),
                (
                    "kind",
                    models.TextField(help_text="Pod, Reservation, or another kind of object."),
                ),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                (
                    "draws_on",
                    models.TextField(help_text="The key of the team's reservation that it names."),
                ),
                ("opened_at", models.DateTimeField()),
                (
                    "held_since",
                    models.DateTimeField(help_text="Device-hours start here.", null=True),
                ),
                ("expires_at", models.DateTimeField(help_text="A reservation's.", null=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("reason", models.TextField(help_text="Why it was closed.")),
                (
                    "cluster",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="charges",
                        to="devices.team",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("digest", models.CharField(max_length=64, unique=True)),
                (
                    "role",
                    models.IntegerField(
                        choices=[(1, "Viewer"), (2, "Operator"), (3, "Administrator")], default=3
                    ),
                ),
                ("namespace", models.CharField(blank=True, max_length=63)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("used_at", models.DateTimeField(null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="UsageSample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("resource", models.TextField()),
                (
                    "at",
                    models.DateTimeField(
                        help_text="The start of an interval in which usage changed."
                    ),
                ),
                ("used", models.BigIntegerField()),
                ("held", models.BigIntegerField()),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="samples",
                        to="devices.team",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Wait",
            fields=[
                (
                    "id",
                    models.TextField(
                        help_text="The same as its pod's Workload has.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("since", models.DateTimeField()),
                ("refused_at", models.DateTimeField()),
                (
                    "offered",
                    models.TextField(help_text="A digest of the nodes that the scheduler offered."),
                ),
                (
                    "prompted_at",
                    models.DateTimeField(help_text="When we last asked for a retry.", null=True),
                ),
                (
                    "prompted_for",
                    models.TextField(default="", help_text="A digest of the room there was then."),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Workload",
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
                ("uid", models.TextField()),
                ("namespace", models.TextField()),
                (
                    "node",
                    models.TextField(help_text="Its name; empty while the pod is unscheduled."),
                ),
                ("owner_kind", models.TextField()),
                ("owner_name", models.TextField()),
                ("phase", models.TextField()),
                ("reason", models.TextField()),
                ("finished", models.BooleanField()),
                ("created_at", models.DateTimeField(null=True)),
                (
                    "requests",
                    models.JSONField(help_text="Effective requests for extended resources."),
                ),
                ("wants_devices", models.BooleanField()),
                ("search", models.TextField(help_text="`namespace/name`, in lower case.")),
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
        ),
        migrations.CreateModel(
            name="Claim",
            fields=[
                (
                    "id",
                    models.TextField(
                        help_text="The same as its pod's Workload has.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("uid", models.TextField()),
                ("namespace", models.TextField()),
                ("pod", models.TextField()),
                ("node", models.TextField()),
                ("resources", models.JSONField(help_text="Devices and pinned CPUs, by resource.")),
                (
                    "numa_nodes",
                    models.JSONField(help_text="Predicted while assumed, then as reported."),
                ),
                ("by_extender", models.BooleanField(default=False)),
                (
                    "promise",
                    models.TextField(
                        default="",
                        help_text="The pod as it will be bound, until sync sees the binding.",
                    ),
                ),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("assumed", "Assumed"),
                            ("confirmed", "Confirmed"),
                            ("released", "Released"),
                        ]
                    ),
                ),
                (
                    "termination_type",
                    models.TextField(
                        choices=[
                            ("stopped", "stopped"),
                            ("timed_out", "timed out"),
                            ("preempted", "preempted"),
                            ("replaced", "replaced"),
                            ("failed_to_bind", "failed to bind"),
                            ("refused_by_kubelet", "refused by the kubelet"),
                            ("node_removed", "node removed"),
                        ],
                        default="",
                    ),
                ),
                (
                    "life",
                    models.JSONField(default=list, help_text="Its latest steps, oldest first."),
                ),
                ("assumed_at", models.DateTimeField()),
                (
                    "deadline",
                    models.DateTimeField(help_text="Only while it is assumed.", null=True),
                ),
                (
                    "bound_at",
                    models.DateTimeField(help_text="When sync saw the binding.", null=True),
                ),
                ("confirmed_at", models.DateTimeField(null=True)),
                ("released_at", models.DateTimeField(null=True)),
                (
                    "revived_at",
                    models.DateTimeField(help_text="When its pod turned up after all.", null=True),
                ),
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
                        fields=["-assumed_at", "id", "cluster", "namespace", "pod", "node"],
                        name="devices_cla_assumed_a147ca_idx",
                    ),
                    models.Index(fields=["pod"], name="devices_cla_pod_e23b28_idx"),
                    models.Index(fields=["node", "state"], name="devices_cla_node_18a06d_idx"),
                    models.Index(
                        fields=["state", "termination_type", "released_at"],
                        name="devices_cla_state_785160_idx",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Binding",
            fields=[
                (
                    "id",
                    models.TextField(
                        default=devices.models.ledger.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                ("workload_kind", models.TextField()),
                ("workload_name", models.TextField()),
                ("container", models.TextField()),
                ("node_selector", models.TextField()),
                ("choices", models.JSONField(help_text="Each role's Choice.")),
                (
                    "subjects",
                    models.TextField(
                        help_text="Its devices' ids and Configurations' names, by line."
                    ),
                ),
                ("version", models.IntegerField(default=1)),
                ("updated_by", models.TextField()),
                ("updated_at", models.DateTimeField()),
                (
                    "written",
                    models.BooleanField(
                        default=False, help_text="The workload may have our fields."
                    ),
                ),
                ("deleting", models.BooleanField(default=False)),
                ("error", models.TextField(default="", help_text="Why the last write failed.")),
                ("error_code", models.TextField(default="")),
                ("state", models.TextField(default="pending")),
                ("message", models.TextField(default="")),
                (
                    "reached",
                    models.BooleanField(
                        default=False, help_text="The template has had this revision."
                    ),
                ),
                ("observed", models.JSONField(default=dict, help_text="An Observation.")),
                (
                    "check_at",
                    models.DateTimeField(db_index=True, help_text="When to judge its state again."),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="bindings",
                        to="devices.cluster",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("namespace", "name", "cluster"), name="one_binding"
                    ),
                    models.UniqueConstraint(
                        fields=("cluster", "namespace", "workload_kind", "workload_name"),
                        name="one_binding_for_a_workload",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Allocation",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.TextField(
                        help_text="Of the row's content; an equal row is not written again."
                    ),
                ),
                ("claim_id", models.TextField(db_index=True)),
                ("pool", models.TextField()),
                ("device_id", models.TextField(db_index=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["pool", "cluster"], name="devices_all_pool_6e9cd6_idx")
                ],
            },
        ),
        migrations.CreateModel(
            name="AgentLease",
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
                ("report_digest", models.TextField()),
                ("renewed_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["name", "cluster"], name="devices_age_name_dc506d_idx")
                ],
            },
        ),
        migrations.CreateModel(
            name="Denial",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.TextField()),
                ("owner_kind", models.TextField()),
                ("owner_name", models.TextField()),
                ("count", models.BigIntegerField(default=0)),
                ("message", models.TextField()),
                ("last_at", models.DateTimeField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.cluster",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("cluster", "namespace", "owner_kind", "owner_name"),
                        name="one_denial",
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="device",
            index=models.Index(fields=["name", "cluster"], name="devices_dev_name_75405a_idx"),
        ),
        migrations.AddIndex(
            model_name="device",
            index=models.Index(
                fields=["key", "cluster", "source"], name="devices_dev_key_6584fb_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="device",
            index=models.Index(fields=["pool", "cluster"], name="devices_dev_pool_b4bc3b_idx"),
        ),
        migrations.AddIndex(
            model_name="device",
            index=models.Index(
                fields=["configuration", "cluster"], name="devices_dev_configu_d59c10_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="device",
            index=devices.models.indexes.SubstringIndex(
                fields=["order", "id", "cluster", "source", "shared", "resource", "search"],
                name="device_search",
            ),
        ),
        migrations.AddIndex(
            model_name="device",
            index=models.Index(fields=["node", "cluster"], name="devices_dev_node_d2be14_idx"),
        ),
        migrations.AddIndex(
            model_name="attachment",
            index=models.Index(fields=["node", "cluster"], name="devices_att_node_396804_idx"),
        ),
        migrations.AddIndex(
            model_name="deviceinstance",
            index=models.Index(fields=["name", "cluster"], name="devices_dev_name_adafc6_idx"),
        ),
        migrations.AddConstraint(
            model_name="devicelabel",
            constraint=models.UniqueConstraint(
                fields=("key", "cluster", "source"), name="one_device_label"
            ),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(
                fields=["closed_at", "-severity", "-opened_at"],
                name="devices_fin_closed__2fb33b_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(
                fields=["device_id", "closed_at"], name="devices_fin_device__0ccd22_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(fields=["node", "closed_at"], name="devices_fin_node_6a7e82_idx"),
        ),
        migrations.AddConstraint(
            model_name="finding",
            constraint=models.UniqueConstraint(
                condition=models.Q(("closed_at", None)),
                fields=("origin", "scope", "key"),
                name="one_open_finding",
            ),
        ),
        migrations.AddIndex(
            model_name="gap",
            index=models.Index(fields=["node", "cluster"], name="devices_gap_node_639017_idx"),
        ),
        migrations.AddConstraint(
            model_name="gap",
            constraint=models.UniqueConstraint(
                condition=models.Q(("until", None)), fields=("cluster", "node"), name="one_open_gap"
            ),
        ),
        migrations.AddIndex(
            model_name="holding",
            index=models.Index(fields=["-since", "-id"], name="devices_hol_since_2b55df_idx"),
        ),
        migrations.AddIndex(
            model_name="holding",
            index=models.Index(fields=["place", "-since"], name="devices_hol_place_9099f2_idx"),
        ),
        migrations.AddIndex(
            model_name="holding",
            index=models.Index(
                condition=models.Q(("until", None)), fields=["place"], name="open_holdings"
            ),
        ),
        migrations.AddIndex(
            model_name="holding",
            index=models.Index(fields=["slot"], name="devices_hol_slot_a25b77_idx"),
        ),
        migrations.AddIndex(
            model_name="holding",
            index=models.Index(fields=["slot_id"], name="devices_hol_slot_id_8046f6_idx"),
        ),
        migrations.AddIndex(
            model_name="holding",
            index=models.Index(fields=["device"], name="devices_hol_device_88e043_idx"),
        ),
        migrations.AddIndex(
            model_name="holding",
            index=models.Index(fields=["node"], name="devices_hol_node_d186e6_idx"),
        ),
        migrations.AddIndex(
            model_name="holding",
            index=models.Index(fields=["pod"], name="devices_hol_pod_6fa101_idx"),
        ),
        migrations.AddConstraint(
            model_name="identity",
            constraint=models.UniqueConstraint(fields=("issuer", "subject"), name="one_identity"),
        ),
        migrations.AddIndex(
            model_name="idlehold",
            index=models.Index(fields=["since", "id"], name="devices_idl_since_9a0380_idx"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["state", "heard_at"], name="devices_job_state_6866de_idx"),
        ),
        migrations.AddIndex(
            model_name="node",
            index=models.Index(fields=["name", "cluster"], name="devices_nod_name_31edaa_idx"),
        ),
        migrations.AddIndex(
            model_name="node",
            index=models.Index(
                fields=["cluster", "name", "generation", "digest"],
                name="devices_nod_cluster_c53eb3_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="node",
            index=models.Index(
                fields=["cluster", "ready", "agent"], name="devices_nod_cluster_1c0e13_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="node",
            index=models.Index(
                condition=models.Q(("promises_changed", True)),
                fields=["cluster"],
                name="promised_nodes",
            ),
        ),
        migrations.AddIndex(
            model_name="assignment",
            index=models.Index(
                condition=models.Q(("misaligned", True)),
                fields=["workload_id"],
                name="misaligned_pods",
            ),
        ),
        migrations.AddIndex(
            model_name="assignment",
            index=models.Index(
                condition=models.Q(("devices", {})), fields=["workload_id"], name="pods_only_pinned"
            ),
        ),
        migrations.AddIndex(
            model_name="nodereport",
            index=models.Index(fields=["name", "cluster"], name="devices_nod_name_4f5b43_idx"),
        ),
        migrations.AddIndex(
            model_name="nodereport",
            index=models.Index(
                fields=["cluster", "fresh", "vouched_until"], name="devices_nod_cluster_91960d_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="noderesource",
            index=models.Index(
                fields=["resource", "cluster"], name="devices_nod_resourc_bd82d7_idx"
            ),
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
                    "largest_request",
                ],
                name="devices_nod_source_ac5253_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="nodetopology",
            index=models.Index(fields=["name", "cluster"], name="devices_nod_name_9effe4_idx"),
        ),
        migrations.AddIndex(
            model_name="outdated",
            index=models.Index(
                fields=["cluster", "kind", "since"], name="devices_out_cluster_6bd739_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="pool",
            index=models.Index(fields=["key", "id"], name="devices_poo_key_f21509_idx"),
        ),
        migrations.AddIndex(
            model_name="pool",
            index=models.Index(fields=["key", "cluster"], name="devices_poo_key_068769_idx"),
        ),
        migrations.AddIndex(
            model_name="problem",
            index=models.Index(
                fields=["cluster", "kind", "key"], name="devices_pro_cluster_a28c7d_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="rejection",
            index=models.Index(fields=["-at", "id"], name="devices_rej_at_f661ca_idx"),
        ),
        migrations.AddIndex(
            model_name="rejection",
            index=models.Index(fields=["group", "at"], name="devices_rej_group_14e226_idx"),
        ),
        migrations.AddIndex(
            model_name="rejection",
            index=models.Index(fields=["uid"], name="devices_rej_uid_2e2086_idx"),
        ),
        migrations.AddIndex(
            model_name="rejection",
            index=models.Index(
                condition=models.Q(("pending", True)), fields=["node"], name="unexplained"
            ),
        ),
        migrations.AddConstraint(
            model_name="repair",
            constraint=models.UniqueConstraint(
                condition=models.Q(("finished_at", None)),
                fields=("cluster", "target"),
                name="one_running_repair",
            ),
        ),
        migrations.AddIndex(
            model_name="resourceclaim",
            index=models.Index(
                fields=["namespace", "name", "id"], name="devices_res_namespa_37a37f_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="resourceslice",
            index=models.Index(fields=["pool", "cluster"], name="devices_res_pool_cd96f2_idx"),
        ),
        migrations.AddIndex(
            model_name="resourceslice",
            index=models.Index(fields=["cluster", "shared"], name="devices_res_cluster_d1e574_idx"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["cluster", "due_at"], name="devices_rev_cluster_13911f_idx"),
        ),
        migrations.AddIndex(
            model_name="slot",
            index=models.Index(
                fields=["order", "id", "cluster"], name="devices_slo_order_c1b177_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="slot",
            index=models.Index(fields=["name"], name="devices_slo_name_0aad4e_idx"),
        ),
        migrations.AddIndex(
            model_name="slot",
            index=models.Index(
                fields=["state", "fault", "stale", "source", "cluster"],
                name="devices_slo_state_e058ce_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="slot",
            index=models.Index(
                condition=models.Q(("source", "akri")), fields=["source"], name="akri_slots"
            ),
        ),
        migrations.AddIndex(
            model_name="sighting",
            index=models.Index(fields=["pod"], name="devices_sig_pod_02042e_idx"),
        ),
        migrations.AddIndex(
            model_name="sighting",
            index=models.Index(fields=["node", "cluster"], name="devices_sig_node_bc1624_idx"),
        ),
        migrations.AddConstraint(
            model_name="source",
            constraint=models.UniqueConstraint(fields=("cluster", "kind"), name="one_source"),
        ),
        migrations.AddConstraint(
            model_name="rolegrant",
            constraint=models.CheckConstraint(
                condition=models.Q(("namespace", ""), ("cluster__isnull", False), _connector="OR"),
                name="namespace_has_cluster",
            ),
        ),
        migrations.AddConstraint(
            model_name="rolegrant",
            constraint=models.CheckConstraint(
                condition=models.Q(("team", None), ("cluster", None), _connector="OR"),
                name="team_or_cluster",
            ),
        ),
        migrations.AddConstraint(
            model_name="rolegrant",
            constraint=models.CheckConstraint(
                condition=models.Q(("user", None), ("group", ""), _connector="XOR"),
                name="user_or_group",
            ),
        ),
        migrations.AddIndex(
            model_name="reservation",
            index=models.Index(
                condition=models.Q(("closed_at", None)),
                fields=["expires_at"],
                name="open_reservations",
            ),
        ),
        migrations.AddConstraint(
            model_name="reservation",
            constraint=models.UniqueConstraint(fields=("team", "key"), name="one_reservation"),
        ),
        migrations.AddConstraint(
            model_name="namespaceowner",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="one_owner"),
        ),
        migrations.AddIndex(
            model_name="charge",
            index=models.Index(
                condition=models.Q(("closed_at", None)),
                fields=["team", "resource", "state", "expires_at", "amount"],
                name="open_charges",
            ),
        ),
        migrations.AddIndex(
            model_name="charge",
            index=models.Index(
                condition=models.Q(("closed_at", None), ("cluster__isnull", False)),
                fields=["cluster", "namespace", "name"],
                name="open_charges_by_place",
            ),
        ),
        migrations.AddIndex(
            model_name="charge",
            index=models.Index(
                condition=models.Q(("closed_at", None)),
                fields=["namespace", "name", "id"],
                name="listed_charges",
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
                ],
                name="held_charges",
            ),
        ),
        migrations.AddIndex(
            model_name="charge",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", False)),
                fields=["closed_at"],
                name="closed_charges",
            ),
        ),
        migrations.AddConstraint(
            model_name="charge",
            constraint=models.UniqueConstraint(
                condition=models.Q(("closed_at", None)),
                fields=("key", "resource"),
                name="one_charge",
            ),
        ),
        migrations.AddConstraint(
            model_name="usagesample",
            constraint=models.UniqueConstraint(
                fields=("team", "resource", "at"), name="one_sample"
            ),
        ),
        migrations.AddIndex(
            model_name="workload",
            index=models.Index(fields=["node", "cluster"], name="devices_wor_node_7bbb3c_idx"),
        ),
        migrations.AddIndex(
            model_name="workload",
            index=models.Index(
                fields=[
                    "created_at",
                    "namespace",
                    "owner_name",
                    "owner_kind",
                    "cluster",
                    "name",
                    "id",
                ],
                name="devices_wor_created_89df34_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="workload",
            index=models.Index(
                fields=["phase", "namespace", "owner_name", "owner_kind", "cluster", "name", "id"],
                name="devices_wor_phase_aa80c2_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="workload",
            index=devices.models.indexes.SubstringIndex(
                fields=["name", "id", "search"], name="pod_search"
            ),
        ),
        migrations.AddIndex(
            model_name="workload",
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
                ],
                name="devices_wor_namespa_ca2aa2_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="workload",
            index=devices.models.indexes.WideIndex(
                condition=models.Q(("wants_devices", True)),
                fields=[
                    "namespace",
                    "owner_name",
                    "owner_kind",
                    "cluster",
                    "wants_devices",
                    "finished",
                    "id",
                    "requests",
                ],
                name="requests_by_owner",
            ),
        ),
    ]
