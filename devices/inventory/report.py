"""The NodeReport: all that only a program on the node can know.

This is a stored format. Fields may be added with defaults, and never renamed or removed. A report
holds no clock reading, so it is equal for as long as the node is.
"""

import hashlib
from typing import Annotated

import msgspec

from devices.inventory.base import KubeValue
from devices.inventory.objects import Metadata
from devices.inventory.quantity import MAX_CPU_ID

GROUP = "slotboard.dev"
VERSION = "v1"
PLURAL = "nodereports"
# Each agent's Lease is named after its node, and names the digest of its latest report.
LEASE_NAMESPACE = "slotboard"
LEASE_LABEL = "slotboard.dev/agent"
DIGEST_ANNOTATION = "slotboard.dev/report-digest"

WHOLE_POD = "(pod)"  # the container of a grant that all a pod's containers share
MAX_NUMA_ID = 1023
NumaId = Annotated[int, msgspec.Meta(ge=0, le=MAX_NUMA_ID)]
CpuId = Annotated[int, msgspec.Meta(ge=0, le=MAX_CPU_ID)]


class Cpu(KubeValue, frozen=True):
    id: CpuId
    core: int  # unique only within a socket
    socket: int
    numa_node: NumaId
    uncore_cache: int | None = None  # the L3 cache's id


class NumaNode(KubeValue, frozen=True):
    id: NumaId
    distances: tuple[int, ...] = ()  # to each NUMA node, in order of id
    memory_bytes: int | None = None  # includes hugepages
    hugepages: dict[str, int] = {}  # page size (`2Mi`) to number of pages


class MemoryReservation(KubeValue, frozen=True):
    numa_node: int
    limits: dict[str, str] = {}


class KubeletSettings(KubeValue, frozen=True):
    """The effective KubeletConfiguration.

    A default here is the kubelet's own, and applies because the whole configuration was read and
    left the field unset. Where it could not be read, the report has no settings at all.
    """

    topology_manager_policy: str = "none"
    topology_manager_scope: str = "container"
    topology_manager_policy_options: dict[str, str] = {}
    cpu_manager_policy: str = "none"
    cpu_manager_policy_options: dict[str, str] = {}
    reserved_system_cpus: str = msgspec.field(default="", name="reservedSystemCPUs")
    memory_manager_policy: str = "None"
    reserved_memory: tuple[MemoryReservation, ...] = ()
    kube_reserved: dict[str, str] = {}
    system_reserved: dict[str, str] = {}
    feature_gates: dict[str, bool] = {}


class PciFunction(KubeValue, frozen=True):
    address: str
    vendor: str = ""  # `0x15b3`
    device: str = ""
    driver: str = ""
    physical_function: str = ""  # for a virtual function, its parent's address
    port: str = ""  # the physical function's network interface


class Device(KubeValue, frozen=True):
    """One id of a device plugin."""

    resource: str
    id: str
    # Empty if the plugin gives no topology; None if it was never seen while healthy.
    numa_nodes: tuple[NumaId, ...] | None = None
    healthy: bool = True
    pci: PciFunction | None = None


class MemoryBlock(KubeValue, frozen=True):
    type: str  # `memory` or `hugepages-1Gi`
    size: int
    numa_nodes: tuple[NumaId, ...] = ()


class Grant(KubeValue, frozen=True):
    """What the kubelet gave to one container."""

    container: str
    cpu_ids: tuple[CpuId, ...] = ()
    devices: dict[str, tuple[str, ...]] = {}  # resource to ids
    memory: tuple[MemoryBlock, ...] = ()


class ListedPod(KubeValue, frozen=True):
    """A pod as PodResources lists it: no uid, no init containers, no empty grants."""

    namespace: str
    name: str
    grants: tuple[Grant, ...] = ()


class MemoryTable(KubeValue, frozen=True):
    allocatable: int
    free: int


class MemoryState(KubeValue, frozen=True):
    """The memory manager's state for one NUMA node, which still counts pods that have ended."""

    numa_node: NumaId
    tables: dict[str, MemoryTable] = {}  # by memory type
    cells: tuple[NumaId, ...] = ()  # the group that it belongs to
    assignments: int = 0


class SlotAnnotation(KubeValue, frozen=True):
    """An `akri.agent.slot*` annotation on a running container, as Akri before 0.13 sets."""

    slot: str
    value: str  # the slot again up to Akri 0.10; from 0.12, `<node>` or `C:<n>:<node>`
    namespace: str = ""
    pod: str = ""
    pod_uid: str = ""
    container: str = ""


class Problem(KubeValue, frozen=True):
    """Something that the agent could not read. What it would have told is unknown."""

    source: str  # `sysfs`, `settings`, `cpu_manager_state`, ...
    message: str


class Report(KubeValue, frozen=True):
    numa_nodes: tuple[NumaNode, ...] = ()
    cpus: tuple[Cpu, ...] = ()
    settings: KubeletSettings | None = None
    settings_source: str = ""  # `configz`, or the files and flags that were read
    allocatable_cpus: tuple[CpuId, ...] = ()  # those that can be pinned; empty without `static`
    devices: tuple[Device, ...] = ()
    listed: tuple[ListedPod, ...] = ()  # every pod that the kubelet has admitted
    # By pod uid. Includes init containers, and pods that ended since the last admission.
    checkpointed: dict[str, tuple[Grant, ...]] = {}
    memory: tuple[MemoryState, ...] = ()
    problems: tuple[Problem, ...] = ()
    # None unless the agent was given the container runtime's socket and could read it.
    slot_annotations: tuple[SlotAnnotation, ...] | None = None

    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self, order="sorted")).hexdigest()[:32]


class NodeReport(KubeValue, frozen=True):
    """The custom resource, named after its Node.

    The agent states the digest, so that a server of another release, whose Report has other
    fields, can still match it with the Lease's.
    """

    metadata: Metadata
    digest: str
    report: Report
