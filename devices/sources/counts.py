"""How much of each resource a node, and each of its NUMA nodes, has free."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from devices.inventory.nodes import DeviceKey, NodeFacts
from devices.inventory.quantity import amounts, is_extended
from devices.inventory.slots import PINNED_CPUS, Counts
from devices.sources.plugin import known_ids


class Unit(NamedTuple):
    """One device id, or one CPU that can be pinned."""

    numa_nodes: tuple[int, ...]
    healthy: bool
    held: bool
    reserved: bool  # the engine expects it to go to a pod that is not reported yet


def units_of(facts: NodeFacts, reserved: Container[DeviceKey] = ()) -> dict[str, list[Unit]]:
    units: defaultdict[str, list[Unit]] = defaultdict(list)
    held = facts.sightings()
    for each in known_ids(facts, held):
        key, homes = (each.resource, each.id), each.numa_nodes or ()
        units[each.resource].append(Unit(homes, each.healthy, key in held, key in reserved))
    if cpus := list(_pinnable(facts, reserved)):
        units[PINNED_CPUS] = cpus
    return units


def node_counts(facts: NodeFacts, units: dict[str, list[Unit]]) -> dict[str, Counts]:
    """By resource. Those that no agent reports are counted from the Node's status and its pods."""
    capacity = amounts(facts.node.status.capacity)
    allocatable = amounts(facts.node.status.allocatable)
    waiting = facts.unreported_requests()
    counts = {
        resource: _count(own, facts.fresh, capacity.get(resource, 0), waiting[resource])
        for resource, own in units.items()
    }
    if unreported := [name for name in capacity if is_extended(name) and name not in units]:
        requests = [pod.spec.requests() for pod in facts.pods if not pod.finished]
        for resource in unreported:
            healthy = allocatable.get(resource, 0)
            held = sum(each.get(resource, 0) for each in requests)
            counts[resource] = Counts(capacity[resource], healthy, held, max(healthy - held, 0))
    return counts


def numa_counts(units: dict[str, list[Unit]], numa_node: int, fresh: bool) -> dict[str, Counts]:
    local = {name: [u for u in own if numa_node in u.numa_nodes] for name, own in units.items()}
    return {resource: _count(own, fresh) for resource, own in local.items() if own}


def _count(units: Sequence[Unit], fresh: bool, capacity: int = 0, reserved: int = 0) -> Counts:
    idle = sum(unit.healthy and not unit.held for unit in units)
    reserved = min(max(reserved, sum(unit.reserved for unit in units)), idle)
    return Counts(
        total=max(capacity, len(units)),  # The kubelet counts unhealthy devices, but hides them.
        healthy=sum(unit.healthy for unit in units),
        held=sum(unit.held for unit in units),
        free=idle - reserved if fresh else None,
        reserved=reserved,
    )


def _pinnable(facts: NodeFacts, reserved: Container[DeviceKey]) -> Iterator[Unit]:
    if facts.report is None:
        return
    homes = {cpu.id: (cpu.numa_node,) for cpu in facts.report.cpus}
    held = {cpu for pod in facts.occupancy.admitted for g in pod.grants for cpu in g.cpu_ids}
    for cpu in facts.report.allocatable_cpus:
        yield Unit(homes.get(cpu, ()), True, cpu in held, (PINNED_CPUS, str(cpu)) in reserved)
