"""Names for what a pod would be given, so that a prediction can be drawn like a fact."""

from collections import defaultdict

from devices.inventory.report import Grant, MemoryBlock
from devices.topology.device_manager import suitability
from devices.topology.manager import Course
from devices.topology.masks import bits
from devices.topology.snapshot import Snapshot


def predicted_grants(snapshot: Snapshot, course: Course) -> tuple[Grant, ...]:
    layout = course.kubelet.layout
    wanted = {resource for placement in course.placements for resource, _ in placement.ask.devices}
    free = _free_devices(snapshot, wanted) if wanted else {}
    reusable: defaultdict[str, list[str]] = defaultdict(list)
    grants = []
    for placement in course.placements:
        ask, devices = placement.ask, {}
        for resource, count in ask.devices:
            pool = free[resource]
            tiers = {
                at: suitability(layout.mask_of(at), placement.hint.mask) for at in {*pool.values()}
            }
            ranked = [*reusable[resource], *sorted(pool, key=lambda name: tiers[pool[name]])]
            devices[resource] = chosen = tuple(ranked[:count])
            fresh = [name for name in chosen if pool.pop(name, None) is not None]
            reusable[resource] = (reusable[resource] + fresh)[0 if ask.exits else count :]
        pinned = layout.ids_of(placement.memory)
        memory = tuple(MemoryBlock(*block, pinned) for block in ask.memory if not ask.exits)
        if placement.cpus or devices or memory:
            grants.append(Grant(ask.container, tuple(bits(placement.cpus)), devices, memory))
    return tuple(grants)


def _free_devices(snapshot: Snapshot, wanted: set[str]) -> dict[str, dict[str, tuple[int, ...]]]:
    """By resource and id, each free device's NUMA nodes."""
    free: dict[str, dict[str, tuple[int, ...]]] = {resource: {} for resource in wanted}
    for device in snapshot.report.devices if snapshot.report else ():
        if device.healthy and device.resource in wanted:
            free[device.resource][device.id] = device.numa_nodes or ()
    for grant in (grant for tenant in snapshot.tenants for grant in tenant.grants):
        for resource in wanted & grant.devices.keys():
            for name in grant.devices[resource]:
                free[resource].pop(name, None)
    return free
