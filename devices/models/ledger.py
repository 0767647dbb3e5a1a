"""What happened. These rows name observed things by natural keys, and so outlive them."""

import secrets

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from devices.inventory.severity import Severity
from devices.models.clusters import Cluster


def new_id() -> str:
    return secrets.token_hex(10)


class Finding(models.Model):
    """Something that an operator should look at. It closes when its cause goes."""

    id = models.TextField(primary_key=True, default=new_id)
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="findings")
    origin = models.TextField(help_text="The check that raises and closes it.")
    scope = models.TextField(help_text="What that check judges at one time, such as a device.")
    key = models.TextField(help_text="Identifies it among the open findings of its origin.")

    kind = models.TextField()
    severity = models.IntegerField(choices=[(s.value, s.name.title()) for s in Severity])
    subject = models.TextField()
    message = models.TextField()
    next_step = models.TextField()
    evidence = models.JSONField()
    namespace = models.TextField(help_text="If set, only those who see it see the finding.")
    node = models.TextField()
    device_id = models.TextField()
    slot_id = models.TextField()
    namespaces = models.TextField(
        db_default="", default="", help_text="Those that it harms, each between spaces."
    )
    part_of = models.TextField(
        db_default="", default="", help_text="The id of the finding that tells of its cause."
    )

    opened_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)
    returns = models.IntegerField(db_default=0, default=0, help_text="How often it came back.")
    returned_at = models.DateTimeField(null=True)
    cleared_at = models.DateTimeField(null=True, help_text="Set while it is only held open.")
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.TextField(default="")
    note = models.TextField(default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["origin", "scope", "key"],
                condition=models.Q(closed_at=None),
                name="one_open_finding",
            )
        ]
        indexes = [
            models.Index(fields=["closed_at", "-severity", "-opened_at"]),
            models.Index(fields=["device_id", "closed_at"]),
            models.Index(fields=["node", "closed_at"]),
        ]

    def __str__(self) -> str:
        return f"{self.kind}: {self.subject}"


class JobState(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Job(models.Model):
    """Background work. The row is the queue's truth: a broker may lose or repeat its message."""

    id = models.TextField(primary_key=True, default=new_id)
    kind = models.TextField()
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="jobs")
    parameters = models.JSONField()
    author = models.TextField()
    scopes = models.JSONField(help_text="The author's roles when it was submitted.")

    state = models.TextField(choices=JobState, default=JobState.QUEUED)
    attempt = models.IntegerField(default=0)
    progress = models.FloatField(default=0, help_text="From 0 to 1.")
    result = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    error = models.TextField(default="")
    created_at = models.DateTimeField(auto_now_add=True)
    heard_at = models.DateTimeField(help_text="When it was last sent to, or heard from, a worker.")
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["state", "heard_at"])]

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"


class AuditEntry(models.Model):
    """One edit, or one write to a cluster. It outlives the cluster and the user."""

    at = models.DateTimeField(auto_now_add=True, db_index=True)
    actor = models.TextField()
    token = models.TextField(db_default="", default="", help_text="The name and id of one used.")
    action = models.TextField(help_text="A noun and a verb: `binding.apply`.")
    subject = models.TextField()
    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, related_name="+")
    cluster_name = models.TextField()
    namespace = models.TextField()
    before = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    after = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    reason = models.TextField()

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.subject}"
