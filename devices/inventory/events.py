"""What a cluster tells us, in the form in which sync hands it over."""

from enum import StrEnum

from msgspec import Raw

from devices.inventory.base import Value


class Kind(StrEnum):
    """A source: one kind of object that is listed and watched."""

    NODES = "nodes"
    PODS = "pods"
    REPORTS = "nodereports"
    LEASES = "leases"
    CONFIGURATIONS = "configurations"
    INSTANCES = "instances"
    TOPOLOGIES = "noderesourcetopologies"
    CLASSES = "deviceclasses"
    SLICES = "resourceslices"
    RESOURCE_CLAIMS = "resourceclaims"
    TAINT_RULES = "devicetaintrules"
    CLAIM_TEMPLATES = "resourceclaimtemplates"
    NAMESPACES = "namespaces"
    VOLUME_CLAIMS = "persistentvolumeclaims"
    VOLUMES = "persistentvolumes"
    STORAGE_CLASSES = "storageclasses"
    LIMIT_RANGES = "limitranges"
    QUOTAS = "resourcequotas"
    RUNTIME_CLASSES = "runtimeclasses"
    PRIORITY_CLASSES = "priorityclasses"
    NETWORKS = "network-attachment-definitions"
    WARNINGS = "events"
    QUEUED = "workloads"
    LOCAL_QUEUES = "localqueues"
    CLUSTER_QUEUES = "clusterqueues"
    FLAVORS = "resourceflavors"


class SourceState(StrEnum):
    PENDING = "pending"
    LISTING = "listing"
    WATCHING = "watching"
    ABSENT = "absent"  # its CRD is not installed, so there are no such objects
    FORBIDDEN = "forbidden"
    FAILING = "failing"
    PAUSED = "paused"


class Listed(Value, frozen=True):
    """One page of a list. Objects that no page had are gone, once the last has come."""

    kind: Kind
    items: list[Raw]
    first: bool
    last: bool
    cursor: str  # the resource version to watch from


class Changed(Value, frozen=True):
    """A watch event: an object was added, modified or deleted."""

    kind: Kind
    item: Raw
    deleted: bool
    cursor: str


class Heard(Value, frozen=True):
    """News of the source itself. With WATCHING, proof that its objects are current."""

    kind: Kind
    state: SourceState
    detail: str = ""  # for people: the error, or the missing RBAC rule
    cursor: str | None = None  # a bookmark; empty to forget the cursor, None to keep it


Event = Listed | Changed | Heard
