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
    SILENT = "silent"  # it has one, but no Lease vouches for it


class Witness(StrEnum):
    KUBELET = "kubelet"
    AKRI = "akri"


class Sighting(Value, frozen=True):
    """One witness's word on who holds a slot. Akri names only the node."""

    witness: Witness
    node: str
    resource: str  # the name that the slot was requested by
    namespace: str = ""
    pod: str = ""
    pod_uid: str = ""
    container: str = ""


class Slot(Value, frozen=True):
    name: str
    state: SlotState
    sightings: tuple[Sighting, ...] = ()
    healthy: bool = True
    stale: bool = False  # the agent that spoke for it has fallen silent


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


class Counts(Value, frozen=True):
    """How much of one resource a node or NUMA node has. None is unknown."""

    total: int
    healthy: int
    held: int
    free: int | None
    reserved: int = 0  # asked for by pods that are bound here, but not yet reported
