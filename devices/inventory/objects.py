"""The parts of Pods, Nodes and Leases that Slotboard reads.

Only declared fields are decoded, so environments, commands and volumes' sources, which may hold
secrets, are never built, let alone stored.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from msgspec import field

from devices.inventory.base import KubeValue
from devices.inventory.quantity import amount, amounts

MIRROR_OF = "kubernetes.io/config.mirror"
DEFAULT_SCHEDULER = "default-scheduler"
# Jobs whose pods belong to a controller in between, and the label that names the whole.
_WHOLE_JOBS = (
    ("Job", "jobset.sigs.k8s.io/jobset-name", "JobSet"),
    ("Job", "training.kubeflow.org/job-name", "MPIJob"),
    ("StatefulSet", "leaderworkerset.sigs.k8s.io/name", "LeaderWorkerSet"),
)
_QOS = ("cpu", "memory")  # the resources that decide a pod's class of service


class OwnerReference(KubeValue, frozen=True):
    kind: str
    name: str
    uid: str = ""
    api_version: str = ""
    controller: bool = False


class Metadata(KubeValue, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    finalizers: tuple[str, ...] = ()
    deletion_grace_period_seconds: int = 0

    @property
    def controller(self) -> OwnerReference | None:
        return next((each for each in self.owner_references if each.controller), None)


class Condition(KubeValue, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


def condition_of(conditions: Iterable[Condition], kind: str) -> Condition:
    return next((each for each in conditions if each.type == kind), Condition(kind, ""))


class ClaimUse(KubeValue, frozen=True):
    name: str  # of an entry in the pod's `resourceClaims`
    request: str = ""  # empty for all the claim's


class Resources(KubeValue, frozen=True):
    requests: dict[str, str] = {}
    limits: dict[str, str] = {}
    claims: tuple[ClaimUse, ...] = ()


class Port(KubeValue, frozen=True):
    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class Container(KubeValue, frozen=True):
    name: str
    resources: Resources = Resources()
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()

    @property
    def requests(self) -> dict[str, int]:
        """What it requests; a missing request defaults to the limit."""
        return amounts(self.resources.limits | self.resources.requests)

    @property
    def limits(self) -> dict[str, int]:
        return amounts(self.resources.limits)

    @property
    def guaranteed(self) -> bool:
        """Whether it requests CPU and memory, and each at its limit."""
        try:
            requests, limits = self.requests, self.resources.limits
            return all(0 < amount(name, limits[name]) == requests[name] for name in _QOS)
        except (KeyError, ValueError):  # Kubernetes also takes limits too vast for us to read.
            return False


class Toleration(KubeValue, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class Named(KubeValue, frozen=True):
    name: str


class PodClaim(KubeValue, frozen=True):
    name: str
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class Present(KubeValue, frozen=True):
    """A field of which only the presence matters."""


class VolumeClaimSource(KubeValue, frozen=True):
    claim_name: str = ""  # empty for one that a controller is yet to make


class Volume(KubeValue, frozen=True):
    persistent_volume_claim: VolumeClaimSource | None = None
    ephemeral: Present | None = None

    @property
    def persistent(self) -> bool:
        return self.persistent_volume_claim is not None or self.ephemeral is not None


class PodSpec(KubeValue, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    node_name: str = ""
    resources: Resources | None = None
    overhead: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    affinity: dict[str, Any] = {}
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[dict[str, Any], ...] = ()
    scheduling_gates: tuple[Named, ...] = ()
    resource_claims: tuple[PodClaim, ...] = ()
    priority: int = 0
    host_network: bool = False
    os: Named | None = None
    volumes: tuple[Volume, ...] = ()
    scheduler_name: str = DEFAULT_SCHEDULER
    runtime_class_name: str = ""
    priority_class_name: str = ""
    active_deadline_seconds: int | None = None

    def admission_order(self) -> Iterator[tuple[Container, bool]]:
        """Each container, and whether it is an init container that exits (not a sidecar)."""
        for container in self.init_containers:
            yield container, container.restart_policy != "Always"
        for container in self.containers:
            yield container, False

    @property
    def guaranteed(self) -> bool:
        """Whether every container is, which is what the kubelet pins CPUs and memory for."""
        return all(container.guaranteed for container, _ in self.admission_order())

    @property
    def pod_level(self) -> bool:
        """Whether it has requests or limits for the pod as a whole."""
        return bool(self.resources and (self.resources.requests or self.resources.limits))

    def effective(self, needs: Callable[[Container], Mapping[str, int]]) -> dict[str, int]:
        """Kubernetes' rule: the most that the containers which run at one time need."""
        running: dict[str, int] = {}
        peak: dict[str, int] = {}
        for container, exits in self.admission_order():
            for resource, need in needs(container).items():
                together = running.get(resource, 0) + need
                if together > peak.get(resource, 0):
                    peak[resource] = together
                if not exits:
                    running[resource] = together
        return peak

    def requests(self) -> dict[str, int]:
        """What the pod takes from a node's allocatable: pod-level requests and overhead count."""
        total = self.effective(lambda container: container.requests)
        if not (self.resources or self.overhead):
            return total
        total |= amounts(self.resources.requests) if self.resources else {}
        return dict(Counter(total) + Counter(amounts(self.overhead)))


class RequestMapping(KubeValue, frozen=True):
    container_name: str = ""
    resource_name: str = ""
    request_name: str = ""


class ExtendedResourceClaim(KubeValue, frozen=True):
    """The claim that the scheduler made for extended resources that DRA serves on the node."""

    resource_claim_name: str = ""
    request_mappings: tuple[RequestMapping, ...] = ()


class Terminated(KubeValue, frozen=True):
    finished_at: datetime | None = None
    exit_code: int = 0
    reason: str = ""


class Waiting(KubeValue, frozen=True):
    reason: str = ""
    message: str = ""


class ContainerState(KubeValue, frozen=True):
    terminated: Terminated | None = None
    waiting: Waiting | None = None
    running: Present | None = None


class DeviceHealth(KubeValue, frozen=True):
    resource_id: str = field(default="", name="resourceID")
    health: str = ""


class AllocatedResource(KubeValue, frozen=True):
    name: str = ""  # an extended resource, or `claim:NAME/REQUEST`
    resources: tuple[DeviceHealth, ...] = ()

    @property
    def unhealthy(self) -> list[str]:
        return [each.resource_id for each in self.resources if each.health == "Unhealthy"]


class ContainerStatus(KubeValue, frozen=True):
    state: ContainerState = ContainerState()
    allocated_resources_status: tuple[AllocatedResource, ...] = ()
    name: str = ""
    allocated_resources: dict[str, str] = {}  # the requests that the kubelet has granted
    resources: Resources | None = None  # those that are in force
    restart_count: int = 0
    last_state: ContainerState = ContainerState()


class PodStatus(KubeValue, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    start_time: datetime | None = None
    conditions: tuple[Condition, ...] = ()
    extended_resource_claim_status: ExtendedResourceClaim | None = None
    resource_claim_statuses: tuple[PodClaim, ...] = ()
    nominated_node_name: str = ""
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    resize: str = ""
    allocated_resources: dict[str, str] = {}  # as a container's, for `spec.resources`
    resources: Resources | None = None

    def unhealthy_devices(self) -> list[tuple[str, str]]:
        """What the kubelet says has failed under the pod: each a resource or claim, and an id."""
        return [
            (resource.name, device)
            for container in (*self.init_container_statuses, *self.container_statuses)
            for resource in container.allocated_resources_status
            for device in resource.unhealthy
        ]


class Pod(KubeValue, frozen=True):
    metadata: Metadata
    spec: PodSpec
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def kubelet_uid(self) -> str:
        """The uid in the kubelet's checkpoints, which for a static pod is not its mirror's."""
        return self.metadata.annotations.get(MIRROR_OF, self.metadata.uid)

    @property
    def owner(self) -> tuple[str, str]:
        return owner_of(self.metadata, "Pod")

    @property
    def claim_names(self) -> list[str]:
        """Its ResourceClaims, as far as they have been made."""
        entries = (*self.spec.resource_claims, *self.status.resource_claim_statuses)
        return [entry.resource_claim_name for entry in entries if entry.resource_claim_name]

    def node_requests(self) -> dict[str, int]:
        """Its requests, less the extended resources that it gets through DRA."""
        requests = self.spec.requests()
        if claim := self.status.extended_resource_claim_status:
            for mapping in claim.request_mappings:
                requests.pop(mapping.resource_name, None)
        return requests


def owner_of(metadata: Metadata, kind: str) -> tuple[str, str]:
    """The workload as people think of it: a JobSet, say, and not one of its Jobs."""
    creator = creator_of(metadata, kind)
    for through, label, whole in _WHOLE_JOBS:
        if creator[0] == through and metadata.labels.get(label):
            return whole, metadata.labels[label]
    return creator


def creator_of(metadata: Metadata, kind: str) -> tuple[str, str]:
    """The kind and name of its controller, or its own. A Deployment stands for its ReplicaSets."""
    controller = metadata.controller
    if controller is None:
        return kind, metadata.name
    suffix = "-" + metadata.labels.get("pod-template-hash", "")
    if controller.kind == "ReplicaSet" and controller.name.endswith(suffix):
        return "Deployment", controller.name.removesuffix(suffix)
    return controller.kind, controller.name


class Taint(KubeValue, frozen=True):
    key: str
    effect: str
    value: str = ""


class NodeSpec(KubeValue, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeInfo(KubeValue, frozen=True):
    kubelet_version: str = ""
    architecture: str = ""
    operating_system: str = ""


class NodeStatus(KubeValue, frozen=True):
    capacity: dict[str, str] = {}
    allocatable: dict[str, str] = {}
    conditions: tuple[Condition, ...] = ()
    node_info: NodeInfo = NodeInfo()


class Node(KubeValue, frozen=True):
    metadata: Metadata
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def ready(self) -> bool:
        return any(c.type == "Ready" and c.status == "True" for c in self.status.conditions)


class LeaseSpec(KubeValue, frozen=True):
    renew_time: str = ""
    lease_duration_seconds: int = 40
    holder_identity: str | None = None

    @property
    def released(self) -> bool:
        """Kubernetes' way for a holder to say that it has left."""
        return self.holder_identity == ""


class Lease(KubeValue, frozen=True):
    metadata: Metadata
    spec: LeaseSpec = LeaseSpec()


def namespaced_name(metadata: Metadata) -> str:
    return f"{metadata.namespace}/{metadata.name}".lstrip("/")
