"""Akri's slots that several nodes share. Every one of those nodes counts them as its own."""

from collections import defaultdict
from collections.abc import Iterable

from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.objects import Pod
from devices.scheduler.cluster import SharedDevice
from devices.scheduler.reasons import SLOTS, Reason
from devices.topology.demand import Amounts


class SharedSlots:
    def __init__(self, devices: Iterable[SharedDevice]) -> None:
        self.free: dict[str, int] = {}  # by device
        self._offered: defaultdict[str, list[SharedDevice]] = defaultdict(list)  # by resource
        self._held: dict[str, list[str]] = {}
        for device in devices:
            for uid in device.holders:
                self._held.setdefault(uid, []).append(device.name)
            self.free[device.name] = device.free
            for name in (device.name, device.configuration):
                self._offered[RESOURCE_PREFIX + name].append(device)

    def among(self, requests: Amounts) -> Amounts:
        return tuple((name, count) for name, count in requests if count and name in self._offered)

    def held_by(self, pod: Pod) -> list[str]:
        """A device for each slot that it has."""
        return self._held.get(pod.metadata.uid, [])

    def serving(self, requests: Amounts) -> set[frozenset[str]]:
        """The sets of nodes that share the devices behind these requests."""
        return {device.nodes for name, _ in requests for device in self._offered[name]}

    def book(self, node: str, requests: Amounts) -> tuple[Reason | None, list[str]]:
        """A device for each slot that the pod would get. It takes none of them."""
        booked: list[str] = []
        for resource, count in requests:
            reached = [each.name for each in self._offered[resource] if node in each.nodes]
            left = [name for name in reached for _ in range(self.free[name] - booked.count(name))]
            if resource.removeprefix(RESOURCE_PREFIX) not in reached:
                left = list(dict.fromkeys(left))  # By a Configuration, each is another device.
            if reached and len(left) < count:
                text = f"the pod requests {count} {resource}; its nodes share {len(left)} free"
                return Reason(SLOTS, text), []
            booked += left[:count]
        return None, booked
