"""What follows from the observed objects, in the form that pages and filters need."""

from django.db import models

from devices.models.indexes import SubstringIndex
from devices.models.observed import Mirrored, Node, unindexed_cluster


class NumaNode(Mirrored):
    node = models.ForeignKey(Node, models.CASCADE, related_name="numa_nodes")
    number = models.IntegerField()
    cpus = models.IntegerField(null=True, help_text="Null is unknown.")
    memory_bytes = models.BigIntegerField(null=True)
    resources = models.JSONField(help_text="Resource to total, healthy, held and free.")

    class Meta:
        ordering = ["number"]


COUNTS = ("total", "healthy", "held", "reserved", "free", "stranded")


class NodeResource(Mirrored):
    """A node's count of one extended resource, or of pinned CPUs. Null is unknown.

    For Akri these are the kubelet's counts, which repeat a shared device on every node and each
    slot under two names. Add up Akri's slots instead.
    """

    cluster = unindexed_cluster()
    node = models.ForeignKey(Node, models.CASCADE, related_name="resources")
    resource = models.TextField()
    source = models.TextField()
    model = models.TextField(db_default="", help_text="What the node's labels say of a GPU.")
    gpu_model = models.TextField(db_default="", help_text="Empty unless it is a plugin's GPU.")
    gpus = models.FloatField(db_default=0, help_text="How much of a whole GPU one unit is.")
    total = models.BigIntegerField()
    healthy = models.BigIntegerField()
    held = models.BigIntegerField()
    reserved = models.BigIntegerField()
    free = models.BigIntegerField(null=True)
    largest_request = models.BigIntegerField(null=True)
    stranded = models.BigIntegerField(null=True)

    class Meta:
        ordering = ["resource"]
        indexes = [
            models.Index(fields=["resource", "cluster"]),
            models.Index(fields=["source", "cluster", "resource", "gpu_model", *COUNTS]),
        ]


GPU_COUNTS = ("total", "held", "reserved", "free", "stranded", "unhealthy", "unknown")


class GpuCount(Mirrored):
    """A node's GPUs of one model from one source, in whole GPUs."""

    cluster = unindexed_cluster()
    origin = models.TextField(db_index=True, help_text="The id of its Node, or of its Pool.")
    node = models.ForeignKey(
        Node,
        models.DO_NOTHING,
        related_name="gpu_counts",
        db_constraint=False,
        db_index=False,
        help_text="A pool's may be missing. It is empty if several nodes reach them.",
    )
    source = models.TextField()
    model = models.TextField()
    total = models.FloatField()
    held = models.FloatField()
    reserved = models.FloatField()
    free = models.FloatField()
    stranded = models.FloatField()
    unhealthy = models.FloatField(help_text="They may be held too.")
    unknown = models.FloatField()

    class Meta:
        indexes = [
            models.Index(fields=["model", "source", "cluster", *GPU_COUNTS]),
            models.Index(fields=["node", "model", "source", *GPU_COUNTS]),
        ]


class Assignment(Mirrored):
    """All that the kubelet has given to one pod."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="assignments")
    pod_id = models.TextField(
        db_column="workload_id", db_index=True, help_text="Empty if the pod is not known."
    )
    namespace = models.TextField()
    pod = models.TextField()
    cpu_ids = models.JSONField()
    devices = models.JSONField(help_text="Resource to ids.")
    memory = models.JSONField(help_text="Memory type to bytes.")
    numa_nodes = models.JSONField()
    misaligned = models.BooleanField()

    class Meta:
        indexes = [
            models.Index(
                fields=["pod_id"], condition=models.Q(misaligned=True), name="misaligned_pods"
            ),
            models.Index(
                fields=["pod_id"], condition=models.Q(devices={}), name="pods_only_pinned"
            ),
        ]


class Device(Mirrored):
    cluster = unindexed_cluster()
    source = models.TextField()
    key = models.TextField(help_text="Unique within the cluster and source.")
    name = models.TextField()
    resource = models.TextField()
    node = models.TextField(help_text="The name of its only node; empty if it is shared.")
    shared = models.BooleanField()
    namespace = models.TextField(help_text="Akri's; otherwise empty.")
    configuration = models.TextField(help_text="Akri's; otherwise empty.")
    numa_nodes = models.JSONField()
    properties = models.JSONField()
    gpu_model = models.TextField(db_default="", help_text="Empty unless it is a GPU.")
    gpus = models.FloatField(db_default=0, help_text="How much of a whole GPU it is.")
    pool = models.TextField(db_default="", help_text="DRA's, as `driver/name`; otherwise empty.")
    classes = models.TextField(db_default="", help_text="DRA's, each between spaces.")
    capacity = models.JSONField(default=dict)
    notes = models.JSONField(default=list)
    order = models.TextField(help_text="Sorts by resource, node and name, numbers by value.")
    search = models.TextField(help_text="Name, resource, nodes and properties, in lower case.")

    class Meta:
        indexes = [
            models.Index(fields=["name", "cluster"]),
            models.Index(fields=["key", "cluster", "source"]),
            models.Index(fields=["pool", "cluster"]),
            models.Index(fields=["configuration", "cluster"]),
            SubstringIndex(
                fields=["order", "id", "cluster", "source", "shared", "resource", "search"],
                name="device_search",
            ),
            models.Index(fields=["node", "cluster"]),
            models.Index(fields=["gpu_model", "order"]),
        ]

    def __str__(self) -> str:
        return self.name


class Attachment(Mirrored):
    """A node that reaches a device. It goes by name, as the Node may be missing."""

    device = models.ForeignKey(Device, models.CASCADE, related_name="attachments")
    node = models.TextField()

    class Meta:
        ordering = ["node"]
        indexes = [models.Index(fields=["node", "cluster"])]


class Slot(Mirrored):
    """One allocatable unit of a device.

    `state` is as last observed. Read it through `queries`, which turn free into unknown when the
    cluster is out of reach.
    """

    cluster = unindexed_cluster()
    device = models.ForeignKey(Device, models.CASCADE, related_name="slots")
    source = models.TextField()
    name = models.TextField()
    order = models.TextField(help_text="The device's order, then the slot's.")
    state = models.TextField()
    fault = models.TextField(help_text="A state that overrides `state` while a finding stands.")
    healthy = models.BooleanField()
    stale = models.BooleanField(help_text="The agent that spoke for it has fallen silent.")
    gpus = models.FloatField(db_default=0, help_text="How much of a whole GPU it is.")

    class Meta:
        ordering = ["order"]
        indexes = [
            models.Index(fields=["order", "id", "cluster"]),
            models.Index(fields=["name"]),
            models.Index(fields=["state", "fault", "stale", "source", "cluster"]),
            models.Index(fields=["source"], condition=models.Q(source="akri"), name="akri_slots"),
        ]

    def __str__(self) -> str:
        return self.name


class Sighting(Mirrored):
    """One witness's word on who holds a slot. Contradictions are stored too."""

    slot = models.ForeignKey(Slot, models.CASCADE, related_name="sightings")
    witness = models.TextField()
    node = models.TextField()
    resource = models.TextField(help_text="The name that the slot was requested by.")
    namespace = models.TextField()
    pod = models.TextField(help_text="Empty for Akri, which names only the node.")
    pod_uid = models.TextField()
    container = models.TextField()
    claim = models.TextField(db_default="", help_text="The ResourceClaim's name, for DRA.")
    consumed = models.JSONField(default=dict, help_text="A share's amounts.")
    since = models.DateTimeField(auto_now_add=True, help_text="When we first saw it.")

    class Meta:
        ordering = ["since", "node", "pod"]
        indexes = [models.Index(fields=["pod"]), models.Index(fields=["node", "cluster"])]
