"""NodeResourceTopology: an exporter's counts by NUMA node, with neither ids nor holders."""

import re
from contextlib import suppress
from typing import Any

from devices.inventory.base import KubeValue, Value
from devices.inventory.objects import Metadata
from devices.inventory.quantity import parse_quantity

MAX_AMOUNT = 2**53
_POLICIES = {
    "None": "none",
    "BestEffort": "best-effort",
    "Restricted": "restricted",
    "SingleNUMANode": "single-numa-node",
}
_OLD_POLICY = re.compile(rf"({'|'.join(_POLICIES)})(?:(Container|Pod)Level)?")
_NUMA_ZONE = re.compile(r"\D*(\d{1,3})", re.ASCII)


class Supply(Value, frozen=True):
    """Whole CPUs, bytes or devices."""

    capacity: int
    allocatable: int
    available: int

    @property
    def held(self) -> int:
        return self.allocatable - self.available


class Attribute(KubeValue, frozen=True):
    name: str
    value: Any = ""


class ZoneResource(KubeValue, frozen=True):
    name: str
    # Quantities, as strings or numbers. A bad one spoils only its own resource.
    capacity: Any = None
    allocatable: Any = None
    available: Any = None

    def supply(self) -> Supply | None:
        with suppress(ValueError):
            given = (self.capacity, self.allocatable, self.available)
            capacity, allocatable, available = (int(parse_quantity(str(each))) for each in given)
            if 0 <= available <= allocatable <= MAX_AMOUNT and capacity <= MAX_AMOUNT:
                return Supply(max(capacity, allocatable), allocatable, available)
        return None


class Zone(KubeValue, frozen=True):
    name: str
    type: str = ""
    resources: tuple[ZoneResource, ...] = ()

    @property
    def number(self) -> int | None:
        """None for a socket, a cache or any other zone that is no NUMA node."""
        match = _NUMA_ZONE.fullmatch(self.name)
        return int(match[1]) if match and self.type == "Node" else None


class NodeResourceTopology(KubeValue, frozen=True):
    """Named after its Node."""

    metadata: Metadata
    zones: tuple[Zone, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    topology_policies: tuple[str, ...] = ()  # the older way to state policy and scope

    def policy(self) -> tuple[str, str]:
        """The Topology Manager's policy and scope; both are empty if it does not say."""
        stated = {each.name: str(each.value) for each in self.attributes}
        if policy := stated.get("topologyManagerPolicy"):
            return policy, stated.get("topologyManagerScope") or "container"
        for old in filter(None, map(_OLD_POLICY.fullmatch, self.topology_policies)):
            return _POLICIES[old[1]], (old[2] or "container").lower()
        return "", ""

    def supplies(self) -> dict[int, dict[str, Supply]]:
        """By NUMA node, in order, and resource. What cannot be read is left out."""
        by_number = {zone.number: zone for zone in self.zones if zone.number is not None}
        return {
            number: {each.name: supply for each in zone.resources if (supply := each.supply())}
            for number, zone in sorted(by_number.items())
        }

    def problems(self) -> list[str]:
        return [
            f"{zone.name}: the capacity, allocatable and available {each.name} make no sense"
            for zone in self.zones
            for each in zone.resources
            if zone.number is not None and each.supply() is None
        ]
