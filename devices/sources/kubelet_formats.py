"""The kubelet's own formats: PodResources replies as proto-JSON, and its three checkpoints.

Go writes an empty list or map as `null`, hence the optional collections.
"""

from msgspec import field

from devices.inventory.base import KubeValue, Value
from devices.inventory.report import CpuId, MemoryTable, NumaId

CPU_CHECKPOINT = "cpu_manager_state"
MEMORY_CHECKPOINT = "memory_manager_state"
DEVICE_CHECKPOINT = "kubelet_internal_checkpoint"


class TopologyNode(Value, frozen=True):
    id: int = field(default=0, name="ID")


class Topology(Value, frozen=True):
    nodes: tuple[TopologyNode, ...] | None = None


class Located(Value, frozen=True, kw_only=True):
    topology: Topology | None = None

    @property
    def numa_nodes(self) -> tuple[int, ...]:
        nodes = self.topology.nodes if self.topology else None
        return tuple(sorted({node.id for node in nodes or () if node.id >= 0}))


class DeviceGroup(Located, frozen=True):
    resource_name: str
    device_ids: tuple[str, ...] | None = None


class MemoryGroup(Located, frozen=True):
    memory_type: str
    size: int = 0


class Resources(Value, frozen=True):
    """A container's resources, or the node's allocatable ones."""

    name: str = ""
    devices: tuple[DeviceGroup, ...] | None = None
    cpu_ids: tuple[CpuId, ...] | None = None
    memory: tuple[MemoryGroup, ...] | None = None


class PodResources(Value, frozen=True):
    name: str
    namespace: str
    containers: tuple[Resources, ...] | None = None
    # What is pinned for the pod as a whole. These include what its containers have of their own.
    cpu_ids: tuple[CpuId, ...] | None = None
    memory: tuple[MemoryGroup, ...] | None = None


class CpuCheckpoint(KubeValue, frozen=True):
    policy_name: str
    default_cpu_set: str = ""
    entries: dict[str, dict[str, str]] | None = None


class MemoryEntry(KubeValue, frozen=True):
    type: str
    size: int
    numa_affinity: tuple[NumaId, ...] | None = None


class MemoryAllocations(KubeValue, frozen=True):
    number_of_assignments: int = 0
    memory_map: dict[str, MemoryTable] | None = None
    cells: tuple[NumaId, ...] | None = None


class MemoryCheckpoint(KubeValue, frozen=True):
    policy_name: str
    machine_state: dict[NumaId, MemoryAllocations] | None = None
    entries: dict[str, dict[str, tuple[MemoryEntry, ...] | None]] | None = None


class DeviceEntry(Value, frozen=True):
    pod_uid: str = field(name="PodUID")
    container: str = field(name="ContainerName")
    resource: str = field(name="ResourceName")
    ids: dict[int, tuple[str, ...]] | None = field(name="DeviceIDs")  # by NUMA node; -1 for none


class DeviceData(Value, frozen=True, rename="pascal"):
    pod_device_entries: tuple[DeviceEntry, ...] | None = None
    registered_devices: dict[str, tuple[str, ...] | None] | None = None  # healthy when written


class DeviceCheckpoint(Value, frozen=True, rename="pascal"):
    data: DeviceData
