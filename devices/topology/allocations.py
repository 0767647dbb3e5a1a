"""From a node's report, and what its pods hold, to the state of its resource managers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.objects import Node
from devices.inventory.quantity import amounts, is_extended
from devices.inventory.report import WHOLE_POD, Device, Grant, KubeletSettings, MemoryBlock, Report
from devices.topology import memory_manager
from devices.topology.cpu_manager import CpuManager, reserved_cpus
from devices.topology.device_manager import Spread, Stock
from devices.topology.hints import Distances
from devices.topology.layout import Layout, layout_of
from devices.topology.manager import Kubelet
from devices.topology.masks import MAX_NUMA_NODES, from_bits
from devices.topology.memory_manager import Block, MemoryManager
from devices.topology.rules import ACROSS_NUMA, NONE, Rules, Undecidable, read_rules

MAX_CPUS = 4096
MAX_HOMES = 256

# A problem of this source says that unhealthy devices were neither listed nor counted.
UNCOUNTED = "unhealthy_devices"


class TooWide(Undecidable):
    """The machine is past a stated limit."""


def restore_kubelet(node: Node, report: Report, grants: Sequence[Grant]) -> Kubelet:
    """`grants` are those of the pods that the kubelet counts as active. Raises Undecidable."""
    problems = {problem.source: problem.message for problem in report.problems}
    settings = report.settings
    if settings is None:
        raise _unread("the kubelet's settings", problems.get("settings"))
    rules = read_rules(settings, node.status.node_info.kubelet_version)
    for source in problems.keys() & {"allocatable_resources", "pod_resources"}:
        raise _unread(f"the kubelet's {source.replace('_', ' ')}", problems[source])
    aligns = rules.policy != NONE or rules.static_cpu or rules.static_memory
    if aligns and not (report.numa_nodes and report.cpus):
        raise _unread("the machine's NUMA nodes and CPUs", problems.get("sysfs"))
    _check_size(report, rules)
    layout = layout_of(tuple(each.id for each in report.numa_nodes), report.cpus if aligns else ())
    return Kubelet(
        layout,
        rules,
        _distances(report) if rules.closest else None,
        _cpu(layout, rules, report, settings, grants) if rules.static_cpu else None,
        _memory(layout, report, settings, grants) if rules.static_memory else None,
        _stocks(layout, node, report, grants, UNCOUNTED in problems),
    )


def _unread(what: str, why: str | None) -> Undecidable:
    return Undecidable(f"{what} could not be read ({why})" if why else f"{what} are not reported")


def _check_size(report: Report, rules: Rules) -> None:
    enumerates = rules.policy != NONE or rules.static_memory or ACROSS_NUMA in rules.cpu_options
    for what, count, limit in (
        ("NUMA nodes", len(report.numa_nodes) if enumerates else 0, MAX_NUMA_NODES),
        ("CPUs", len(report.cpus), MAX_CPUS),
    ):
        if count > limit:
            raise TooWide(f"the machine has {count} {what}, more than the limit of {limit}")


def _distances(report: Report) -> Distances:
    distances = tuple(node.distances for node in report.numa_nodes)
    if any(len(row) != len(distances) for row in distances):
        raise Undecidable("prefer-closest-numa-nodes is on, but NUMA distances are not reported")
    return distances


def _cpu(
    layout: Layout, rules: Rules, report: Report, settings: KubeletSettings, grants: Iterable[Grant]
) -> CpuManager:
    if report.allocatable_cpus:
        reserved = layout.cpus & ~from_bits(report.allocatable_cpus)
    else:
        reserved = reserved_cpus(layout, settings, rules)
    held = from_bits(cpu for grant in grants for cpu in grant.cpu_ids)
    return CpuManager(layout, rules.cpu_options, reserved, layout.cpus & ~reserved & ~held)


def _memory(
    layout: Layout, report: Report, settings: KubeletSettings, grants: Sequence[Grant]
) -> MemoryManager:
    def blocks(counted: Counter[MemoryBlock]) -> list[Block]:
        return [Block(layout.mask_of(b.numa_nodes), b.type, b.size) for b in counted.elements()]

    if any(grant.container == WHOLE_POD and grant.memory for grant in grants):
        raise Undecidable(
            "memory is pinned for a whole pod (spec.resources), which is not modelled"
        )
    held = Counter(block for grant in grants for block in grant.memory)
    if tuple(state.numa_node for state in report.memory) == layout.numa_ids:
        groups = (layout.mask_of(state.cells) for state in report.memory)
        booked = Counter(b for pod in report.checkpointed.values() for g in pod for b in g.memory)
        # The checkpoint goes on counting pods that have ended, until the next admission.
        manager = memory_manager.from_checkpoint(report.memory, groups)
        manager, unbooked = manager.release(blocks(booked - held)), held - booked
    else:
        manager, unbooked = memory_manager.from_hardware(report.numa_nodes, settings), held
    for block in blocks(unbooked):
        if block.mask.bit_count() != 1 or not layout.ids_of(block.mask):
            raise Undecidable(
                "some pinned memory spans NUMA nodes, and the memory manager's checkpoint, "
                "which says how it is split, could not be read"
            )
        manager = manager.charge(block)
    return manager


def _stocks(
    layout: Layout, node: Node, report: Report, grants: Iterable[Grant], uncounted: bool
) -> tuple[Stock, ...]:
    capacity, allocatable = amounts(node.status.capacity), amounts(node.status.allocatable)
    held: defaultdict[str, set[str]] = defaultdict(set)
    for grant in grants:
        for resource, ids in grant.devices.items():
            held[resource].update(ids)
    # Only a device plugin's resource has a capacity that is not allocatable.
    devices: dict[str, list[Device]] = {
        resource: []
        for resource, count in capacity.items()
        if is_extended(resource) and count and not allocatable.get(resource)
    }
    for device in report.devices:
        devices.setdefault(device.resource, []).append(device)
    if uncounted:  # As many again may be hidden, which is enough to narrow any request.
        capacity = {resource: 2 * len(listed) for resource, listed in devices.items()} | capacity
    return tuple(
        _stock(layout, resource, devices[resource], held[resource], capacity)
        for resource in sorted(devices)
    )


def _stock(
    layout: Layout,
    resource: str,
    devices: Sequence[Device],
    held: set[str],
    capacity: Mapping[str, int],
) -> Stock:
    totals: Counter[int] = Counter()
    free: Counter[int] = Counter()
    kinds = Counter((d.numa_nodes, d.healthy and d.id not in held) for d in devices)
    for (numa_nodes, is_free), count in kinds.items():
        if numa_nodes is not None or is_free:
            home = layout.mask_of(numa_nodes or ())
            totals[home] += count
            free[home] += count * is_free
    if len(totals) > MAX_HOMES:
        raise TooWide(f"{resource} lies on more than the limit of {MAX_HOMES} sets of NUMA nodes")
    homes = tuple(sorted(totals))
    unlocated = max(capacity.get(resource, 0), len(devices)) - totals.total()
    return Stock(
        resource,
        homes,
        totals=tuple(totals[home] for home in homes),
        # Akri marks slots unhealthy while other nodes use them, and never gives any a topology.
        unlocated=0 if resource.startswith(RESOURCE_PREFIX) else unlocated,
        healthy=sum(device.healthy for device in devices),
        held=len(held),
        free=free.total(),
        spreads=(Spread(tuple(free[home] for home in homes), (0,) * len(homes)),),
    )
