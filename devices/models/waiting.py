"""Workloads that wait or have waited, and why."""

from django.db import models

from devices.models.clusters import Cluster
from devices.models.observed import OWNER


class Diagnosis(models.Model):
    """Why workloads of one shape wait. They share it, so a change is written once."""

    id = models.TextField(primary_key=True)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    body = models.TextField(help_text="JSON. It names pods of every namespace.")
    explained_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.id


class WorkloadWait(models.Model):
    """A time in which some of a workload's pods had not started."""

    id = models.TextField(primary_key=True)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    namespace = models.TextField()
    owner_kind = models.TextField()
    owner_name = models.TextField()
    since = models.DateTimeField()
    until = models.DateTimeField(null=True)
    exact = models.BooleanField(default=True, help_text="If not, it lasted at least until then.")
    wants_devices = models.BooleanField()
    pods = models.IntegerField(null=True, help_text="How many wait; null is unknown.")
    pod = models.TextField(help_text="The one that is explained, if any exists.")
    stage = models.TextField()
    message = models.TextField(help_text="Kubernetes' own.")
    shape = models.TextField(help_text="The id of its Diagnosis, while it lasts.")
    cause = models.TextField()
    outlook = models.TextField()
    cause_since = models.DateTimeField(help_text="When it came to have this cause and outlook.")
    agrees = models.BooleanField(null=True)
    summary = models.TextField(default="", help_text="Its last Diagnosis's, once it is over.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=OWNER, condition=models.Q(until=None), name="one_wait")
        ]
        indexes = [
            models.Index(fields=["until", "since", "id", "cluster", "namespace", "wants_devices"]),
            models.Index(fields=["owner_name", "namespace", "since"]),
        ]

    def __str__(self) -> str:
        return f"{self.owner_kind} {self.namespace}/{self.owner_name}"


class WaitCheck(models.Model):
    """When a cluster's waits were last checked. Moving `due_at` takes the next turn."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    checked_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.cluster_id)
