"""One row for each object that sync has seen, holding the parts of it that we read."""

import hashlib
from functools import cached_property
from typing import Any

import msgspec
from django.db import models
from django.db.models.functions import Now

from devices.inventory import akri, report, zones
from devices.inventory import objects as kubernetes
from devices.inventory.events import Kind
from devices.inventory.scheduling import OPTIONAL_KINDS
from devices.inventory.slots import AgentState
from devices.models.clusters import Cluster
from devices.models.indexes import SubstringIndex, WideIndex

OWNER = ("namespace", "owner_name", "owner_kind", "cluster")


def stable_id(*parts: str | int) -> str:
    """An opaque, URL-safe id that depends only on natural keys, and so survives a resync."""
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=12).hexdigest()


def unindexed_cluster() -> "models.ForeignKey[Cluster]":
    """For large tables that are read in the order of another index, which then holds the cluster.

    SQLite takes any index for a selective one. It would choose the cluster's, and sort every row.
    """
    return models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)


class Mirrored(models.Model):
    """A row that can be rebuilt from the cluster. Only the holder of its SyncLease writes it."""

    id = models.TextField(primary_key=True)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    digest = models.TextField(help_text="Of the row's content; an equal row is not written again.")

    class Meta:
        abstract = True


class Observed(Mirrored):
    name = models.TextField()
    body = models.TextField(help_text="JSON; `parsed` decodes it.")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    @cached_property
    def parsed(self) -> Any:
        raise NotImplementedError

    @property
    def whole(self) -> Any:
        """The object, with its metadata."""
        return self.parsed


class Node(Observed):
    ready = models.BooleanField()
    unschedulable = models.BooleanField()
    kubelet_version = models.TextField()

    # The rest is derived, from its report and pods. Empty settings are unknown.
    agent = models.TextField(db_default=AgentState.NONE.value)
    topology_policy = models.TextField(db_default="")
    topology_scope = models.TextField(db_default="")
    pool = models.TextField(db_default="", help_text="The label that names its pool or zone.")
    generation = models.BigIntegerField(db_default=0, help_text="Rises with each change on it.")
    needs_rebuild = models.BooleanField(
        db_column="promises_changed",
        db_default=False,
        help_text="Set by the ledger, for the Observer to rebuild the node.",
    )

    class Meta:
        indexes = [
            models.Index(fields=["name", "cluster"]),
            models.Index(fields=["cluster", "name", "generation", "digest"]),
            models.Index(fields=["cluster", "ready", "agent", "pool", "id"]),
            models.Index(
                fields=["cluster"], condition=models.Q(needs_rebuild=True), name="promised_nodes"
            ),
        ]

    @cached_property
    def parsed(self) -> kubernetes.Node:
        return msgspec.json.decode(self.body, type=kubernetes.Node)


class NodeReport(Observed):
    report_digest = models.TextField(help_text="As the agent states it.")
    changed_at = models.DateTimeField(auto_now=True, help_text="When we saw this content.")
    heartbeat_at = models.DateTimeField(
        db_column="vouched_at", null=True, help_text="When a Lease last vouched for it."
    )
    heartbeat_until = models.DateTimeField(db_column="vouched_until", null=True)
    fresh = models.BooleanField(db_default=False)

    class Meta:
        indexes = [
            models.Index(fields=["name", "cluster"]),
            models.Index(fields=["cluster", "fresh", "heartbeat_until"]),
        ]

    @cached_property
    def parsed(self) -> report.Report:
        return msgspec.json.decode(self.body, type=report.Report)

    @property
    def whole(self) -> report.NodeReport:
        return report.NodeReport(kubernetes.Metadata(self.name), self.report_digest, self.parsed)


class NodeTopology(Observed):
    """A NodeResourceTopology."""

    class Meta:
        indexes = [models.Index(fields=["name", "cluster"])]

    @cached_property
    def parsed(self) -> zones.NodeResourceTopology:
        return msgspec.json.decode(self.body, type=zones.NodeResourceTopology)


class AgentLease(Observed):
    """Times are ours, not the node's, and stay empty until we have seen the Lease change."""

    report_digest = models.TextField()
    renewed_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["name", "cluster"])]

    @cached_property
    def parsed(self) -> kubernetes.Lease:
        return msgspec.json.decode(self.body, type=kubernetes.Lease)


class Pod(Observed):
    """A pod. Pages group these rows by owner."""

    cluster = unindexed_cluster()
    uid = models.TextField()
    namespace = models.TextField()
    node = models.TextField(help_text="Its name; empty while the pod is unscheduled.")
    owner_kind = models.TextField()
    owner_name = models.TextField()
    phase = models.TextField()
    reason = models.TextField()
    finished = models.BooleanField()
    created_at = models.DateTimeField(null=True)
    requests = models.JSONField(help_text="Effective requests for extended resources.")
    claims = models.TextField(db_default="", help_text="Its ResourceClaims' names, with spaces.")
    wants_devices = models.BooleanField()
    search = models.TextField(help_text="`namespace/name`, in lower case.")

    class Meta:
        db_table = "devices_workload"
        indexes = [
            models.Index(fields=["node", "cluster"]),
            models.Index(fields=["created_at", *OWNER, "name", "id"]),
            models.Index(fields=["phase", *OWNER, "name", "id"]),
            SubstringIndex(fields=["name", "id", "search"], name="pod_search"),
            # Counts and searches read this alone, in place of the far wider table.
            models.Index(
                fields=[*OWNER, "phase", "reason", "wants_devices", "name", "id", "created_at"]
            ),
            models.Index(fields=OWNER, condition=~models.Q(claims=""), name="pods_with_claims"),
            WideIndex(
                fields=[*OWNER, "wants_devices", "finished", "id", "requests"],
                condition=models.Q(wants_devices=True),
                name="requests_by_owner",
            ),
        ]

    @cached_property
    def parsed(self) -> kubernetes.Pod:
        return msgspec.json.decode(self.body, type=kubernetes.Pod)


class DeviceConfiguration(Observed):
    """An Akri Configuration, redacted."""

    namespace = models.TextField()
    handler = models.TextField()
    capacity = models.IntegerField()

    @cached_property
    def parsed(self) -> akri.Configuration:
        return msgspec.json.decode(self.body, type=akri.Configuration)


class DeviceInstance(Observed):
    """An Akri Instance, redacted. Its Device has the same id."""

    namespace = models.TextField()
    configuration = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["name", "cluster"])]

    @cached_property
    def parsed(self) -> akri.Instance:
        return msgspec.json.decode(self.body, type=akri.Instance)


class SchedulingObject(Observed):
    """A Namespace, a ResourceQuota or the like. They are only ever read a whole kind at a time."""

    cluster = unindexed_cluster()
    kind = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["cluster", "kind", "id", "digest"])]

    @cached_property
    def parsed(self) -> Any:
        return msgspec.json.decode(self.body, type=OPTIONAL_KINDS[Kind(self.kind)])


class Outdated(models.Model):
    """A node, Instance or pool whose derived rows must be rebuilt. It outlives a crash."""

    id = models.TextField(primary_key=True, help_text="The Node's or DeviceInstance's.")
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    kind = models.TextField()
    name = models.TextField()
    since = models.DateTimeField(db_default=Now(), help_text="It may lie ahead.")

    class Meta:
        indexes = [models.Index(fields=["cluster", "kind", "since"])]

    def __str__(self) -> str:
        return self.name
