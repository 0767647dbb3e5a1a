"""What a refused container asked for, what each NUMA node has, and who holds the rest."""

from collections import Counter
from functools import reduce
from operator import add, and_

from devices.inventory.quantity import is_memory
from devices.topology.demand import Ask
from devices.topology.manager import Failure, Kubelet
from devices.topology.snapshot import Snapshot
from devices.topology.stranded import Locator
from devices.topology.verdict import Need, NumaSupply, Obstacle, PodName

MAX_OBSTACLES = 50


def needs_of(kubelet: Kubelet, ask: Ask, failure: Failure) -> tuple[Need, ...]:
    widths = {hints.resource: hints.width for hints in failure.lists}
    blocking = _blocking(kubelet, ask, failure)
    return tuple(
        Need(
            ask.container, name, amount, widths.get(name), name in blocking, _supply(kubelet, name)
        )
        for name, amount in ask.amounts.items()
    )


def _blocking(kubelet: Kubelet, ask: Ask, failure: Failure) -> set[str]:
    """The resource at fault; or if each would fit alone, a smallest set that do not together."""
    if failure.resource:
        together = is_memory(failure.resource)  # The memory manager places all types as one.
        return {kind for kind, _ in ask.memory} if together else {failure.resource}
    lists = list(failure.lists)
    if alone := {hints.resource for hints in lists if not kubelet.preferred((hints,))}:
        return alone
    for hints in reversed(failure.lists):
        others = [each.preferred for each in lists if each is not hints]
        if others and not reduce(and_, others):
            lists.remove(hints)
    return {hints.resource for hints in lists}


def _supply(kubelet: Kubelet, resource: str) -> tuple[NumaSupply, ...]:
    """Free amounts include what the pod's own init containers leave for reuse."""
    layout, cpu, memory = kubelet.layout, kubelet.cpu, kubelet.memory
    if stock := kubelet.stock(resource):
        spread = stock.settled().spreads[0]
        rows = zip(stock.homes, stock.totals, map(add, spread.free, spread.reusable), strict=True)
        return tuple(NumaSupply(layout.ids_of(home), total, free) for home, total, free in rows)
    totals, free = [], []
    if resource == "cpu" and cpu:
        totals = layout.count_by_node(layout.cpus)
        free = layout.count_by_node(cpu.free | cpu.reusable)
    elif memory:
        totals, free = list(memory.by_node(resource, idle=True)), list(memory.by_node(resource))
        for block in memory.reusable:
            free[block.mask.bit_length() - 1] += block.size if block.type == resource else 0
    rows = zip(layout.numa_ids, totals, free, strict=True)
    return tuple(NumaSupply((numa_id,), total, left) for numa_id, total, left in rows if total)


def holders(snapshot: Snapshot, resources: set[str]) -> tuple[Obstacle, ...]:
    """The pods that have been given any of these resources, those with most first."""
    if not (snapshot.report and resources):
        return ()
    locator, found = Locator(snapshot.report), []
    for tenant in snapshot.tenants:
        # A later container may have the same CPUs and devices as an init container.
        units = {("cpu", str(cpu)) for grant in tenant.grants for cpu in grant.cpu_ids}
        units |= {(r, name) for g in tenant.grants for r, ids in g.devices.items() for name in ids}
        holds = Counter(resource for resource, _ in units)
        for grant in tenant.grants:
            holds.update({block.type: block.size for block in grant.memory})
        relevant: dict[str, int | float] = {r: holds[r] for r in sorted(resources) if holds[r]}
        if relevant:
            name = PodName(tenant.namespace, tenant.name)
            found.append(
                Obstacle(name, relevant, tuple(locator.numa_nodes(tenant.grants, resources)))
            )
    return _most_first(found)


def requesters(snapshot: Snapshot, resource: str) -> tuple[Obstacle, ...]:
    """The pods that count against the node's total of a resource."""
    in_units = (lambda millicores: millicores / 1000) if resource == "cpu" else int
    return _most_first(
        [
            Obstacle(PodName(tenant.namespace, tenant.name), {resource: in_units(amount)}, ())
            for tenant in snapshot.tenants
            if (amount := dict(tenant.requests).get(resource))
        ]
    )


def _most_first(found: list[Obstacle]) -> tuple[Obstacle, ...]:
    found.sort(key=lambda each: (-sum(each.holds.values()), str(each.pod)))
    return tuple(found[:MAX_OBSTACLES])
