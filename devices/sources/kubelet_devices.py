"""Which devices a node has. The kubelet names only the healthy ones; the rest are inferred."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from devices.inventory.base import Value
from devices.inventory.report import Device
from devices.sources.kubelet_formats import DeviceData, DeviceGroup

Key = tuple[str, str]  # resource and id


class Counts(Value, frozen=True):
    """The Node's status, which trails PodResources by up to a status period."""

    capacity: dict[str, int]
    allocatable: dict[str, int]

    def unhealthy(self, resource: str, healthy: int) -> int | None:
        """How many devices are unhealthy, or None until the status has caught up."""
        if self.allocatable.get(resource, 0) != healthy:
            return None
        return max(0, self.capacity.get(resource, 0) - healthy)


def located(groups: Iterable[DeviceGroup]) -> dict[Key, tuple[int, ...]]:
    """Each device's NUMA nodes. PodResources lists a device once for each."""
    found: dict[Key, tuple[int, ...]] = {}
    for group in groups:
        numa_nodes = group.numa_nodes
        for device_id in group.device_ids or ():
            key = group.resource_name, device_id
            found[key] = tuple(sorted({*found[key], *numa_nodes})) if key in found else numa_nodes
    return found


def recorded(checkpoint: DeviceData) -> dict[Key, tuple[int, ...]]:
    """The NUMA nodes of each device that the checkpoint gives to a pod, living or not."""
    found: defaultdict[Key, set[int]] = defaultdict(set)
    for entry in checkpoint.pod_device_entries or ():
        for numa_node, ids in (entry.ids or {}).items():
            for device_id in ids:
                found[entry.resource, device_id].add(numa_node)
    return {key: tuple(sorted(n for n in nodes if n >= 0)) for key, nodes in found.items()}


def all_devices(
    *,
    healthy: Mapping[Key, tuple[int, ...]],
    certain: Iterable[Key],
    hints: Mapping[Key, tuple[int, ...] | None],
    previous: Iterable[Device],
    counts: Counts | None,
) -> list[Device]:
    """The healthy devices, and as unhealthy those others that still exist.

    `certain` devices exist on today's evidence. One known only from `hints` or `previous` is either
    unhealthy or gone, and only the Node's counts can tell which.
    """
    before = {(device.resource, device.id): device for device in previous}
    kept = set(certain) - healthy.keys()

    def unhealthy(key: Key) -> Device:
        known = before.get(key, Device(*key))
        numa_nodes = hints.get(key)
        if numa_nodes is None:
            numa_nodes = known.numa_nodes
        return replace(known, healthy=False, numa_nodes=numa_nodes)

    def rank(key: Key) -> int:
        """Likeliest to exist first: unhealthy already, healthy until now, a dead pod's."""
        return int(before[key].healthy) if key in before else 2

    doubtful: defaultdict[str, tuple[list[Device], ...]] = defaultdict(lambda: ([], [], []))
    for key in sorted((before.keys() | hints.keys()) - healthy.keys() - kept):
        doubtful[key[0]][rank(key)].append(unhealthy(key))

    devices = [Device(*key, numa_nodes) for key, numa_nodes in healthy.items()]
    devices += map(unhealthy, kept)
    for resource, ranks in doubtful.items():
        room = None
        if counts is not None:
            room = counts.unhealthy(resource, sum(key[0] == resource for key in healthy))
        if room is not None:
            room = max(0, room - sum(key[0] == resource for key in kept))
        for equals in ranks:
            survivors = _survivors(equals, room)
            devices += survivors
            room = None if room is None else room - len(survivors)
    return sorted(devices, key=lambda device: (device.resource, device.id))


def _survivors(equals: list[Device], room: int | None) -> list[Device]:
    if room is None or room >= len(equals):
        return equals
    if len({device.numa_nodes for device in equals}) == 1:
        return equals[:room]
    # Nothing says which of them went, so where the rest are is no longer known.
    return [replace(device, numa_nodes=None) for device in equals[:room]]
