"""The parts of Kueue's objects that say why a job is queued, in v1beta2 and v1beta1."""

from typing import Any

from devices.inventory.base import KubeValue
from devices.inventory.objects import Condition, Metadata, condition_of

GROUP = "kueue.x-k8s.io"
VERSIONS = ("v1beta2", "v1beta1")


class Labelled(KubeValue, frozen=True):
    labels: dict[str, str] = {}


class PodTemplate(KubeValue, frozen=True):
    metadata: Labelled = Labelled()
    spec: dict[str, Any] = {}  # stored without all that a Pod does not keep


class TopologyRequest(KubeValue, frozen=True):
    required: str = ""


class PodSet(KubeValue, frozen=True):
    template: PodTemplate
    name: str = "main"
    count: int = 1
    min_count: int | None = None
    topology_request: TopologyRequest = TopologyRequest()


class WorkloadSpec(KubeValue, frozen=True):
    pod_sets: tuple[PodSet, ...] = ()
    queue_name: str = ""
    active: bool = True


class AdmissionCheck(KubeValue, frozen=True):
    name: str
    state: str = ""
    message: str = ""


class PodSetRequest(KubeValue, frozen=True):
    resources: dict[str, Any] = {}


class WorkloadStatus(KubeValue, frozen=True):
    conditions: tuple[Condition, ...] = ()
    admission_checks: tuple[AdmissionCheck, ...] = ()
    resource_requests: tuple[PodSetRequest, ...] = ()  # after Kueue's own transformations


class Workload(KubeValue, frozen=True):
    metadata: Metadata
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    def has(self, condition: str) -> bool:
        return condition_of(self.status.conditions, condition).status == "True"

    @property
    def queued(self) -> bool:
        over = self.has("Admitted") or self.has("Finished") or self.metadata.deletion_timestamp
        # Its job has given up its quota on purpose, and Kueue does not queue it again.
        on_hold = condition_of(self.status.conditions, "QuotaReserved").reason == "OnHold"
        return not (over or on_hold)

    @property
    def owner(self) -> tuple[str, str]:
        """The job that it stands for. Pod groups and LeaderWorkerSets do not control theirs."""
        owners = sorted(self.metadata.owner_references, key=lambda o: (not o.controller, o.kind))
        return (owners[0].kind, owners[0].name) if owners else ("Workload", self.metadata.name)


class LocalQueueSpec(KubeValue, frozen=True):
    cluster_queue: str = ""
    stop_policy: str = "None"


class LocalQueue(KubeValue, frozen=True):
    metadata: Metadata
    spec: LocalQueueSpec = LocalQueueSpec()


class ResourceQuota(KubeValue, frozen=True):
    name: str
    nominal_quota: Any = 0
    borrowing_limit: Any = None


class FlavorQuotas(KubeValue, frozen=True):
    name: str
    resources: tuple[ResourceQuota, ...] = ()


class ResourceGroup(KubeValue, frozen=True):
    flavors: tuple[FlavorQuotas, ...] = ()


class ClusterQueueSpec(KubeValue, frozen=True):
    resource_groups: tuple[ResourceGroup, ...] = ()
    cohort_name: str = ""
    cohort: str = ""  # its name in v1beta1
    stop_policy: str = "None"

    @property
    def any_cohort(self) -> str:
        return self.cohort_name or self.cohort


class ResourceUsage(KubeValue, frozen=True):
    name: str
    total: Any = 0
    borrowed: Any = 0


class FlavorUsage(KubeValue, frozen=True):
    name: str
    resources: tuple[ResourceUsage, ...] = ()


class ClusterQueueStatus(KubeValue, frozen=True):
    conditions: tuple[Condition, ...] = ()
    flavors_reservation: tuple[FlavorUsage, ...] | None = None
    pending_workloads: int | None = None


class ClusterQueue(KubeValue, frozen=True):
    metadata: Metadata
    spec: ClusterQueueSpec = ClusterQueueSpec()
    status: ClusterQueueStatus = ClusterQueueStatus()


class FlavorSpec(KubeValue, frozen=True):
    node_labels: dict[str, str] = {}


class ResourceFlavor(KubeValue, frozen=True):
    metadata: Metadata
    spec: FlavorSpec = FlavorSpec()
