"""Akri's slots. A node's count of them misleads in both directions.

Every node that reaches a device counts its slots as its own. A Configuration's resource counts one
free slot of each device, however many there are, and also those that ended pods have left booked.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Self

from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.base import Value
from devices.inventory.objects import Pod
from devices.inventory.slots import Device, SlotState, Witness
from devices.scheduler.reasons import SLOTS, Reason, doubt
from devices.topology.demand import Amounts

_WITHOUT_A_POD = (SlotState.RELEASING, SlotState.LEAKED)


class SharedDevice(Value, frozen=True):
    """An Akri device, which pods share by its slots."""

    name: str
    configuration: str
    nodes: frozenset[str]
    free: int
    holders: tuple[str, ...] = ()  # a pod's uid for each slot that one is known to use
    unknown: int = 0  # slots that may be free
    # A node for each slot that only it can take, by the device's name.
    reusable: tuple[str, ...] = ()
    lingering: tuple[str, ...] = ()  # a node for each that Akri has yet to release

    @classmethod
    def of(cls, device: Device) -> Self:
        holders, reusable, lingering = [], [], []
        for slot in device.slots:
            pods = [seen.pod_uid for seen in slot.sightings if seen.pod_uid]
            holders += pods
            for booking in (seen for seen in slot.sightings if seen.witness == Witness.AKRI):
                idle = slot.state in _WITHOUT_A_POD
                if booking.resource != device.resource:
                    lingering += [booking.node] * idle
                # Without an agent, the node's own count tells whether a pod has it.
                elif idle or not (pods or device.shared):
                    reusable.append(booking.node)
        states = Counter(slot.state for slot in device.slots)
        return cls(
            device.name,
            device.configuration,
            frozenset(device.nodes),
            states[SlotState.FREE],
            tuple(holders),
            states[SlotState.UNKNOWN],
            tuple(reusable),
            tuple(lingering),
        )


def asks_akri(requests: Amounts) -> bool:
    return any(count and name.startswith(RESOURCE_PREFIX) for name, count in requests)


class SharedSlots:
    def __init__(self, devices: Iterable[SharedDevice]) -> None:
        self.free: Counter[str] = Counter()  # by device; or by `device/node` if reusable there
        self._offered: defaultdict[str, defaultdict[str, list[SharedDevice]]]  # by resource, node
        self._offered = defaultdict(lambda: defaultdict(list))
        self._held: dict[str, list[str]] = {}
        for device in devices:
            for uid in device.holders:
                self._held.setdefault(uid, []).append(device.name)
            self.free[device.name] = device.free
            self.free.update(f"{device.name}/{node}" for node in device.reusable)
            for name in (device.name, device.configuration):
                for node in device.nodes:
                    self._offered[RESOURCE_PREFIX + name][node].append(device)

    def among(self, requests: Amounts) -> Amounts:
        return tuple((name, count) for name, count in requests if count and name in self._offered)

    def held_by(self, pod: Pod) -> list[str]:
        """A device for each slot that it has."""
        return self._held.get(pod.metadata.uid, [])

    def serving(self, requests: Amounts) -> set[frozenset[str]]:
        """The sets of several nodes that share the devices behind these requests."""
        reached = (own for name, _ in requests for own in self._offered[name].values())
        return {device.nodes for own in reached for device in own if len(device.nodes) > 1}

    def unlisted(self, resource: str) -> Iterator[tuple[str, int]]:
        """Each node, with the free slots that a Configuration offers there only one by one."""
        for node, reached in self._offered[resource].items():
            own = (each for each in reached if RESOURCE_PREFIX + each.name != resource)
            if further := sum(max(each.free - 1, 0) for each in own):
                yield node, further

    def book(self, node: str, requests: Amounts) -> tuple[Reason | None, list[str]]:
        """A key of `free` for each slot that the pod would get. It takes none of them."""
        booked: list[str] = []
        unsure = None
        for resource, count in requests:
            reached, own = self._offered[resource].get(node, []), resource[len(RESOURCE_PREFIX) :]
            by_name = any(each.name == own for each in reached)
            keys = [each.name for each in reached] + [f"{own}/{node}"] * by_name
            left = [key for key in keys for _ in range(self.free[key] - booked.count(key))]
            if not by_name:
                left = list(dict.fromkeys(left))  # By a Configuration, each is another device.
            lingering = sum(len(each.lingering) for each in reached)
            if reached and len(left) + sum(each.unknown for each in reached) < count:
                return Reason(SLOTS, _shortage(resource, count, reached, len(left), lingering)), []
            if reached and len(left) < count:
                unsure = doubt(SLOTS, f"it is not known whether a slot of {resource} is free")
            elif not by_name and any(node in each.lingering for each in reached):
                text = f"the kubelet may pick a slot of {resource} that Akri has yet to release"
                unsure = doubt(SLOTS, text)
            booked += left[:count]
        return unsure, booked


def _shortage(
    resource: str, count: int, reached: list[SharedDevice], free: int, lingering: int
) -> str:
    shared = any(len(each.nodes) > 1 for each in reached)
    text = f"the pod requests {count} {resource}; "
    text += f"its nodes share {free} free" if shared else f"Akri has {free} free on the node"
    return text + (f", and {lingering} still booked for a pod that has ended" if lingering else "")
