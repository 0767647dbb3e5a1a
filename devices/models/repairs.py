"""The reconciler's queue and memory, and its repairs."""

from functools import cached_property

import msgspec
from django.db import models

from devices.models.clusters import Cluster
from devices.models.ledger import Finding, new_id
from devices.repairs.rules.plans import Plan
from devices.repairs.rules.repair import Phase, Progress


class ReconcileRequest(models.Model):
    """One thing that the reconciler judges. Its id is the scope of that thing's findings."""

    id = models.TextField(primary_key=True)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    kind = models.TextField()
    name = models.TextField()
    memory = models.TextField(db_default="{}", help_text="JSON that the last judgement left.")
    due_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "devices_review"
        indexes = [models.Index(fields=["cluster", "due_at"])]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Repair(models.Model):
    """A repair and how far it has come, so that any worker can carry it on."""

    id = models.TextField(primary_key=True, default=new_id)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="repairs")
    finding = models.ForeignKey(Finding, models.CASCADE, related_name="repairs")
    target = models.TextField(help_text="The object, and its slots or finalizer.")
    plan = models.JSONField()
    author = models.TextField()
    reason = models.TextField()
    automatic = models.BooleanField()
    created_at = models.DateTimeField(db_index=True)

    phase = models.TextField()
    phase_since = models.DateTimeField()
    races = models.IntegerField(default=0, help_text="Writes that lost to somebody else's.")
    turn = models.IntegerField(default=0, help_text="Rises with each worker that takes it.")
    due_at = models.DateTimeField(null=True, db_index=True, help_text="Null once it has ended.")

    message = models.TextField(default="")
    outcome = models.TextField(default="")
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "target"],
                condition=models.Q(finished_at=None),
                name="one_running_repair",
            )
        ]

    def __str__(self) -> str:
        return self.target

    @cached_property
    def parsed(self) -> Plan:
        return msgspec.convert(self.plan, Plan)

    @property
    def progress(self) -> Progress:
        return Progress(Phase(self.phase), self.phase_since)
