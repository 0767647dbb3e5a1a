"""The one shape that every source's devices take."""

from enum import StrEnum

from devices.inventory.base import Value

# Not a Kubernetes resource: the name under which exclusive CPUs are counted beside devices.
PINNED_CPUS = "pinned-cpus"


class DeviceSource(StrEnum):
    PLUGIN = "plugin"
    AKRI = "akri"
    DRA = "dra"


class SlotState(StrEnum):
    FREE = "free"
    HELD = "held"
    RESERVED = "reserved"
    RELEASING = "releasing"
    LEAKED = "leaked"
    CONFLICT = "conflict"
    UNHEALTHY = "unhealthy"
    UNKNOWN = "unknown"


class AgentState(StrEnum):
    NONE = "none"  # the node has no report
    FRESH = "fresh"
    SILENT = "silent"  # it has one, but no current Lease confirms it


class Witness(StrEnum):
    KUBELET = "kubelet"
    AKRI = "akri"
    DRA = "dra"


class Sighting(Value, frozen=True):
    """One witness's word on who holds a slot. Akri names only the node."""

    witness: Witness
    node: str
    resource: str  # the name that the slot was requested by
    namespace: str = ""
    pod: str = ""
    pod_uid: str = ""
    container: str = ""
    claim: str = ""  # DRA's; it names no pod while it is reserved for none
    consumed: dict[str, str] = {}  # a share's amounts


class Slot(Value, frozen=True):
    name: str
    state: SlotState
    sightings: tuple[Sighting, ...] = ()
    healthy: bool = True
    stale: bool = False  # the agent that spoke for it has fallen silent
    gpus: float = 0  # how much of a whole GPU it is


class Capacity(Value, frozen=True):
    """An amount that a DRA device has. None is unknown."""

    stated: str
    total: float | None
    used: float | None

    @property
    def left(self) -> float | None:
        return None if self.total is None or self.used is None else self.total - self.used


class Device(Value, frozen=True):
    source: DeviceSource
    key: str  # unique within a cluster and source
    name: str
    resource: str
    nodes: tuple[str, ...]
    slots: tuple[Slot, ...]
    numa_nodes: tuple[int, ...] = ()
    shared: bool = False
    namespace: str = ""
    configuration: str = ""
    properties: dict[str, str] = {}
    gpu_model: str = ""  # empty unless it is a GPU, or a part of one
    gpus: float = 0
    pool: str = ""  # this and the rest are DRA's
    classes: tuple[str, ...] = ()
    capacity: dict[str, Capacity] = {}
    notes: tuple[str, ...] = ()


class Counts(Value, frozen=True):
    """How much of one resource a node or NUMA node has. None is unknown."""

    total: int
    healthy: int
    held: int
    free: int | None
    reserved: int = 0  # asked for by pods that are bound here, but not yet reported
