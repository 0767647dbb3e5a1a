"""Capacity that is free but out of reach, and pods whose parts lie apart."""

from collections.abc import Container, Iterable, Mapping
from functools import cache, lru_cache

from devices.inventory.report import Grant, Report
from devices.topology.admission import without
from devices.topology.cpu_manager import CpuManager
from devices.topology.device_manager import Stock
from devices.topology.hints import Hints, preferred_hint
from devices.topology.masks import Space
from devices.topology.rules import FULL_CORES, Rules
from devices.topology.snapshot import Snapshot, World


def largest_request(snapshot: Snapshot, resource: str) -> int | None:
    """The most of one resource, taken by itself, that a container would surely be given now.

    For `cpu` that is exclusive CPUs. None is unknown. Under `restricted`, a smaller request can
    be refused where this one is admitted, because it has to fit on fewer NUMA nodes.
    """
    if snapshot.missing or not snapshot.complete or snapshot.omits(resource):
        return None
    allocatable = dict(snapshot.allocatable).get(resource, 0)
    answers = {_largest(world, resource, allocatable) for world in snapshot.worlds}
    for terms in snapshot.terms:
        if terms.resource == resource and terms.doubt:
            return None
        if terms.resource == resource and (terms.one_share or terms.maybe_one_share):
            answers.add(1)
    return None if None in answers else min(answer or 0 for answer in answers)


def stranded(
    snapshot: Snapshot, free: Mapping[str, int], largest_now: Mapping[str, int | None]
) -> dict[str, int | None]:
    """By resource, how much larger a request would be admitted if the node's pods were packed.

    What even the idle node cannot give to one container is the machine's shape, and not counted.
    `largest_now` has each resource's `largest_request`.
    """
    allocatable, used = dict(snapshot.allocatable), dict(snapshot.used)
    idle = cache(lambda: without(snapshot, snapshot.tenants))

    def count(resource: str) -> int | None:
        left = allocatable.get(resource, 0) - used.get(resource, 0)
        usable, largest = free[resource], largest_now[resource]
        if largest is None:
            return None
        if resource == "cpu" and snapshot.kubelet and (cpu := snapshot.kubelet.cpu):
            step = cpu.layout.threads if FULL_CORES in cpu.options else 1
            usable = min(usable, left // 1000) // step * step
        if usable <= largest or not snapshot.tenants:
            return 0
        ceiling = largest_request(idle(), resource)
        return None if ceiling is None else max(min(usable, ceiling) - largest, 0)

    return {resource: count(resource) for resource in free}


def _largest(world: World, resource: str, allocatable: int) -> int | None:
    kubelet, room = world.kubelet, max(0, allocatable - dict(world.used).get(resource, 0))
    if kubelet is None:
        return None
    masks = kubelet.layout.masks if kubelet.rules.strict else None
    if resource == "cpu":
        if (cpu := kubelet.cpu) is None:
            return None
        return _most_cpus(cpu, min(cpu.usable(), room // 1000), masks, kubelet.rules)
    stock = kubelet.stock(resource)
    if stock is None:
        return room
    return _most_devices(stock, masks, kubelet.rules) if masks else stock.free


def _accepted(masks: Space, hints: Hints | None, rules: Rules) -> bool:
    return hints is None or preferred_hint(masks, [hints], single=rules.single) is not None


@lru_cache(maxsize=4096)
def _most_cpus(cpu: CpuManager, ceiling: int, masks: Space | None, rules: Rules) -> int:
    if rules.single:
        ceiling = min(ceiling, max(cpu.layout.count_by_node(cpu.free)))
    step = cpu.layout.threads if FULL_CORES in cpu.options else 1
    counts = range(ceiling - ceiling % step, 0, -step)
    return next((n for n in counts if not masks or _accepted(masks, cpu.hints(n), rules)), 0)


@lru_cache(maxsize=4096)
def _most_devices(stock: Stock, masks: Space, rules: Rules) -> int | None:
    stock = stock.settled()
    for count in range(stock.free, 0, -1):
        lists = stock.alternatives(masks, count, rules.hints_only_device_hosts)
        accepted = [_accepted(masks, hints, rules) for hints, _ in lists]
        if all(accepted):
            return None if stock.truncated else count
        if any(accepted) and stock.unlocated:
            return None
    return 0


class Locator:
    """Says where on a machine a container's CPUs, memory and devices are."""

    def __init__(self, report: Report) -> None:
        self._cpus = {cpu.id: cpu.numa_node for cpu in report.cpus}
        self._devices = {(each.resource, each.id): each.numa_nodes for each in report.devices}

    def units(self, grant: Grant) -> Mapping[str, list[tuple[int, ...]]]:
        """By resource, the NUMA nodes of each CPU, device or block whose place is known."""
        found: dict[str, list[tuple[int, ...]]] = {
            "cpu": [(self._cpus[cpu],) for cpu in grant.cpu_ids if cpu in self._cpus],
            **{block.type: [block.numa_nodes] for block in grant.memory if block.size},
            **{
                resource: [at for name in ids if (at := self._devices.get((resource, name)))]
                for resource, ids in grant.devices.items()
            },
        }
        return {resource: homes for resource, homes in found.items() if homes}

    def numa_nodes(self, grants: Iterable[Grant], only: Container[str] | None = None) -> list[int]:
        """Every NUMA node that the grants touch, with any resource or with `only` these."""
        units = (entry for grant in grants for entry in self.units(grant).items())
        homes = (home for name, own in units if only is None or name in only for home in own)
        return sorted({numa_id for home in homes for numa_id in home})

    def misaligned(self, grants: Iterable[Grant]) -> bool:
        """Whether a container has one resource on a NUMA node where it has none of another.

        Resources that are all spread over the same nodes are aligned, and so are two containers
        that each keep to a node of their own. A device on two nodes is local to both.
        """
        for grant in grants:
            units = self.units(grant).values()
            spans = [{node for home in homes for node in home} for homes in units]
            if any(span.isdisjoint(home) for span in spans for homes in units for home in homes):
                return True
        return False
