"""The parts of further objects that decide whether a pod is created, and where it may run."""

from typing import Any

from devices.inventory import kueue, warnings
from devices.inventory.base import KubeValue
from devices.inventory.dra import DeviceTaintRule, ResourceClaimTemplate
from devices.inventory.events import Kind
from devices.inventory.networks import NetworkAttachmentDefinition
from devices.inventory.objects import Metadata, Toleration
from devices.inventory.selectors import NodeSelector, Requirement

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"

Quantities = dict[str, Any]  # YAML leaves a plain number unquoted


class Namespace(KubeValue, frozen=True):
    metadata: Metadata


class VolumeClaimSpec(KubeValue, frozen=True):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None
    volume_name: str = ""


class VolumeClaimStatus(KubeValue, frozen=True):
    phase: str = ""


class PersistentVolumeClaim(KubeValue, frozen=True):
    metadata: Metadata
    spec: VolumeClaimSpec = VolumeClaimSpec()
    status: VolumeClaimStatus = VolumeClaimStatus()

    @property
    def bound(self) -> bool:
        completed = BIND_COMPLETED in self.metadata.annotations or self.status.phase == "Bound"
        return bool(self.spec.volume_name and completed)


class VolumeNodeAffinity(KubeValue, frozen=True):
    required: NodeSelector | None = None


class VolumeSpec(KubeValue, frozen=True):
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()


class PersistentVolume(KubeValue, frozen=True):
    metadata: Metadata
    spec: VolumeSpec = VolumeSpec()


class StorageClass(KubeValue, frozen=True):
    metadata: Metadata
    volume_binding_mode: str = "Immediate"


class LimitRangeItem(KubeValue, frozen=True):
    type: str
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}
    max_limit_request_ratio: Quantities = {}


class LimitRangeSpec(KubeValue, frozen=True):
    limits: tuple[LimitRangeItem, ...] | None = None


class LimitRange(KubeValue, frozen=True):
    metadata: Metadata
    spec: LimitRangeSpec = LimitRangeSpec()


class Scope(KubeValue, frozen=True):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()

    def holds(self, scopes: dict[str, str]) -> bool:
        return Requirement(self.scope_name, self.operator, self.values).holds(scopes)


class ScopeSelector(KubeValue, frozen=True):
    match_expressions: tuple[Scope, ...] = ()


class QuotaSpec(KubeValue, frozen=True):
    hard: Quantities = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class QuotaStatus(KubeValue, frozen=True):
    used: Quantities = {}


class ResourceQuota(KubeValue, frozen=True):
    metadata: Metadata
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()


class Overhead(KubeValue, frozen=True):
    pod_fixed: Quantities = {}


class RuntimeScheduling(KubeValue, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(KubeValue, frozen=True):
    metadata: Metadata
    overhead: Overhead = Overhead()
    scheduling: RuntimeScheduling = RuntimeScheduling()


class PriorityClass(KubeValue, frozen=True):
    metadata: Metadata
    value: int = 0
    global_default: bool = False


SCHEDULING_KINDS: dict[Kind, type] = {
    Kind.TAINT_RULES: DeviceTaintRule,
    Kind.CLAIM_TEMPLATES: ResourceClaimTemplate,
    Kind.NAMESPACES: Namespace,
    Kind.VOLUME_CLAIMS: PersistentVolumeClaim,
    Kind.VOLUMES: PersistentVolume,
    Kind.STORAGE_CLASSES: StorageClass,
    Kind.LIMIT_RANGES: LimitRange,
    Kind.QUOTAS: ResourceQuota,
    Kind.RUNTIME_CLASSES: RuntimeClass,
    Kind.PRIORITY_CLASSES: PriorityClass,
    Kind.NETWORKS: NetworkAttachmentDefinition,
}
# Only predictions and explanations need these, so Slotboard works without the right to read them.
OPTIONAL_KINDS: dict[Kind, type] = SCHEDULING_KINDS | {
    Kind.WARNINGS: warnings.Event,
    Kind.QUEUED: kueue.Workload,
    Kind.LOCAL_QUEUES: kueue.LocalQueue,
    Kind.CLUSTER_QUEUES: kueue.ClusterQueue,
    Kind.FLAVORS: kueue.ResourceFlavor,
}
