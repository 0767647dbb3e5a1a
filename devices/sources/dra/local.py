"""What DRA adds to one node: devices to count, and what each pod there holds of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from devices.inventory import report
from devices.inventory.grants import PodGrants
from devices.inventory.objects import Pod
from devices.inventory.report import Grant
from devices.inventory.slots import Counts, SlotState


class Unit(NamedTuple):
    driver: str
    name: str
    numa_nodes: tuple[int, ...]
    pcie_root: str | None
    states: Collection[str]  # of its slots
    held: bool


class Hold(NamedTuple):
    namespace: str
    pod: str
    pod_uid: str
    container: str
    driver: str
    device: str


def count(units: Iterable[Unit]) -> Counts:
    """Whole devices: one that has any share taken is not free."""
    tally: Counter[str] = Counter()
    for unit in units:
        healthy = SlotState.UNHEALTHY not in unit.states
        free = set(unit.states) == {SlotState.FREE}
        reserved = healthy and not unit.held and not free
        kinds = {"healthy": healthy, "held": unit.held, "free": free, "reserved": reserved}
        tally.update(["total", *(kind for kind, holds in kinds.items() if holds)])
    return Counts(tally["total"], tally["healthy"], tally["held"], tally["free"], tally["reserved"])


@dataclass
class Local:
    """`units` leave out devices that several nodes reach, which belong to no node's count."""

    units: list[Unit] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)

    def counts(self, numa_node: int | None = None) -> dict[str, Counts]:
        """By driver, on the whole node or on one NUMA node."""
        by_driver: defaultdict[str, list[Unit]] = defaultdict(list)
        for unit in self.units:
            if numa_node is None or numa_node in unit.numa_nodes:
                by_driver[unit.driver].append(unit)
        return {driver: count(own) for driver, own in by_driver.items()}

    def numa_nodes(self) -> set[int]:
        return {number for unit in self.units for number in unit.numa_nodes}

    def located(self) -> tuple[report.Device, ...]:
        """Where each device is. NVIDIA's driver long stated only a GPU's PCIe root, but all that
        is under one root is on one NUMA node, so a NIC beside the GPU tells."""
        roots = {u.pcie_root: u.numa_nodes for u in self.units if u.pcie_root and u.numa_nodes}
        return tuple(
            report.Device(u.driver, u.name, u.numa_nodes or roots.get(u.pcie_root or "", ()))
            for u in self.units
        )

    def added_to(self, admitted: Iterable[PodGrants], pods: Iterable[Pod]) -> list[PodGrants]:
        """The kubelet's grants, with DRA's devices among them."""
        by_uid = {pod.metadata.uid: pod for pod in pods}
        entries = {(e.namespace, e.name, e.pod.metadata.uid if e.pod else ""): e for e in admitted}
        for hold in self.holds:
            key = hold.namespace, hold.pod, hold.pod_uid
            entry = entries.get(key) or PodGrants(*key[:2], by_uid.get(hold.pod_uid), ())
            grants = {grant.container: grant for grant in entry.grants}
            grant = grants.get(hold.container, Grant(hold.container))
            names = (*grant.devices.get(hold.driver, ()), hold.device)
            grants[hold.container] = replace(grant, devices=grant.devices | {hold.driver: names})
            entries[key] = replace(entry, grants=tuple(grants.values()))
        return list(entries.values())

    def as_one(self, entry: PodGrants) -> Grant:
        """A pod's DRA devices together: a claim is the pod's, whichever container opens it."""
        drivers = {hold.driver for hold in self.holds}
        devices: defaultdict[str, tuple[str, ...]] = defaultdict(tuple)
        for grant in entry.grants:
            for driver in drivers & grant.devices.keys():
                devices[driver] += grant.devices[driver]
        return Grant("", devices=devices)
