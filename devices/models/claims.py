"""Pods' claims on nodes, and the pods that wait for room."""

from django.db import models

from devices.models.clusters import Cluster
from devices.models.observed import unindexed_cluster


class ClaimState(models.TextChoices):
    ASSUMED = "assumed"
    CONFIRMED = "confirmed"
    RELEASED = "released"


class Termination(models.TextChoices):
    STOPPED = "stopped", "stopped"
    TIMED_OUT = "timed_out", "timed out"
    PREEMPTED = "preempted", "preempted"
    REPLACED = "replaced", "replaced"
    FAILED_TO_BIND = "failed_to_bind", "failed to bind"
    REFUSED_BY_KUBELET = "refused_by_kubelet", "refused by the kubelet"
    NODE_REMOVED = "node_removed", "node removed"


class Claim(models.Model):
    """One pod's place on a node. A pod has one row, however often it is placed."""

    id = models.TextField(primary_key=True, help_text="The same as its pod's Workload has.")
    cluster = unindexed_cluster()
    uid = models.TextField()
    namespace = models.TextField()
    pod = models.TextField()
    node = models.TextField()
    resources = models.JSONField(help_text="Devices and pinned CPUs, by resource.")
    numa_nodes = models.JSONField(help_text="Predicted while assumed, then as reported.")
    by_extender = models.BooleanField(default=False)
    assumed_pod = models.TextField(
        db_column="promise",
        default="",
        help_text="The pod as it will be bound, until sync sees the binding.",
    )

    state = models.TextField(choices=ClaimState)
    termination_type = models.TextField(choices=Termination, default="")
    life = models.JSONField(default=list, help_text="Its latest steps, oldest first.")
    assumed_at = models.DateTimeField()
    deadline = models.DateTimeField(null=True, help_text="Only while it is assumed.")
    bound_at = models.DateTimeField(null=True, help_text="When sync saw the binding.")
    confirmed_at = models.DateTimeField(null=True)
    released_at = models.DateTimeField(null=True)
    revived_at = models.DateTimeField(null=True, help_text="When its pod turned up after all.")

    class Meta:
        indexes = [
            models.Index(fields=["-assumed_at", "id", "cluster", "namespace", "pod", "node"]),
            models.Index(fields=["pod"]),
            models.Index(fields=["node", "state"]),
            models.Index(fields=["state", "termination_type", "released_at"]),
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.pod}"

    @property
    def open(self) -> bool:
        return self.state in (ClaimState.ASSUMED, ClaimState.CONFIRMED)


class Wait(models.Model):
    """A pod for which the extender's filter left no node."""

    id = models.TextField(primary_key=True, help_text="The same as its pod's Workload has.")
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    since = models.DateTimeField()
    refused_at = models.DateTimeField()
    offered = models.TextField(help_text="A digest of the nodes that the scheduler offered.")
    prompted_at = models.DateTimeField(null=True, help_text="When we last asked for a retry.")
    prompted_for = models.TextField(default="", help_text="A digest of the room there was then.")

    def __str__(self) -> str:
        return self.id
