"""What a map is made of."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from devices.fleet.queries.nodes import Counts
from frontend.cells import Cells


@dataclass(frozen=True)
class Placement:
    """CPUs and devices that a pod does not hold yet: dashed if simulated, hatched if reserved."""

    label: str
    state: Literal["simulated", "reserved"] = "simulated"
    cpu_ids: Collection[int] = ()
    devices: Mapping[str, Collection[str]] = field(default_factory=dict)  # resource to slot names


@dataclass
class Occupant:
    """A pod that holds something here. One that the viewer may not see has no key."""

    key: str
    name: str
    namespace: str
    tint: str
    misaligned: bool
    numa_nodes: list[int]
    containers: list[str]
    cpu_ids: list[int]
    devices: dict[str, list[str]]
    memory: dict[str, int]


@dataclass
class Thread:
    id: int
    state: str  # a slot's, `shared` or `simulated`
    title: str
    pod: str = ""
    tint: str = ""


Core = list[Thread]


@dataclass
class Segment:
    start: float  # percent
    width: float
    title: str
    pod: str
    tint: str


@dataclass
class MemoryBar:
    type: str
    size: int | None
    pinned: int | None  # None where the memory manager keeps no state
    segments: list[Segment]


@dataclass
class DeviceGroup:
    resource: str
    note: str  # the physical port, or the device that these are slots of
    cells: Cells


@dataclass
class Zone:
    number: int
    sockets: list[int]
    counts: dict[str, Counts]
    cores: list[Core]
    memory: list[MemoryBar]
    groups: list[DeviceGroup]
    note: str

    @property
    def cores_per_row(self) -> int:
        """The width that leaves the last row fullest. A narrow card wraps sooner."""
        return min((16, 14, 12, 10), key=lambda width: -len(self.cores) % width)


@dataclass
class NumaMap:
    cluster: str
    stale: bool
    zones: list[Zone]
    elsewhere: list[DeviceGroup]  # in no NUMA node, or in several
    occupants: list[Occupant]
    pins_no_memory: bool  # known for sure, from the kubelet's settings

    @property
    def columns(self) -> int:
        return min(len(self.zones), 4)

    @property
    def states(self) -> set[str]:
        """Those that are drawn, for the legend."""
        groups = [*self.elsewhere, *(group for zone in self.zones for group in zone.groups)]
        threads = (thread for zone in self.zones for core in zone.cores for thread in core)
        return {t.state for t in threads} | {c.state for g in groups for c in g.cells.all}
