"""How much of each resource a node, and each of its NUMA nodes, has free."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping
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


Units = Mapping[str, Mapping[Unit, int]]  # by resource, how many are alike


def units_of(facts: NodeFacts, reserved: Container[DeviceKey] = ()) -> Units:
    units: defaultdict[str, dict[Unit, int]] = defaultdict(Counter)
    held = facts.sightings()
    for each in known_ids(facts, held):
        key, homes = (each.resource, each.id), each.numa_nodes or ()
        units[each.resource][Unit(homes, each.healthy, key in held, key in reserved)] += 1
    if cpus := _pinnable(facts, reserved):
        units[PINNED_CPUS] = cpus
    return units


def node_counts(facts: NodeFacts, units: Units) -> dict[str, Counts]:
    """By resource. Those that no agent reports are counted from the Node's status and its pods."""
    capacity = amounts(facts.node.status.capacity)
    allocatable = amounts(facts.node.status.allocatable)
    waiting = facts.unreported_requests() if units else Counter[str]()
    counts = {
        resource: _count(own, facts.fresh, capacity.get(resource, 0), waiting[resource])
        for resource, own in units.items()
    }
    if unreported := [name for name in capacity if is_extended(name) and name not in units]:
        requests = [pod.node_requests() for pod in facts.pods if not pod.finished]
        for resource in unreported:
            healthy = allocatable.get(resource, 0)
            held = sum(each.get(resource, 0) for each in requests)
            counts[resource] = Counts(capacity[resource], healthy, held, max(healthy - held, 0))
    return counts


def numa_counts(units: Units, numa_node: int, fresh: bool) -> dict[str, Counts]:
    local = {
        name: {u: n for u, n in own.items() if numa_node in u.numa_nodes}
        for name, own in units.items()
    }
    return {resource: _count(own, fresh) for resource, own in local.items() if own}


def _count(units: Mapping[Unit, int], fresh: bool, capacity: int = 0, reserved: int = 0) -> Counts:
    idle = sum(n for unit, n in units.items() if unit.healthy and not unit.held)
    reserved = min(max(reserved, sum(n for unit, n in units.items() if unit.reserved)), idle)
    return Counts(
        # The kubelet counts unhealthy devices, but hides them.
        total=max(capacity, sum(units.values())),
        healthy=sum(n for unit, n in units.items() if unit.healthy),
        held=sum(n for unit, n in units.items() if unit.held),
        free=idle - reserved if fresh else None,
        reserved=reserved,
    )


def _pinnable(facts: NodeFacts, reserved: Container[DeviceKey]) -> dict[Unit, int]:
    if facts.report is None:
        return {}
    homes = {cpu.id: (cpu.numa_node,) for cpu in facts.report.cpus}
    held = {cpu for pod in facts.occupancy.admitted for g in pod.grants for cpu in g.cpu_ids}
    alike = Counter(
        (homes.get(cpu, ()), True, cpu in held, (PINNED_CPUS, str(cpu)) in reserved)
        for cpu in facts.report.allocatable_cpus
    )
    return {Unit(*fields): count for fields, count in alike.items()}
