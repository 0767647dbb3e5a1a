"""Snapshots of nodes without an agent, from their NodeResourceTopology.

The counts become a made-up report, so the same engine judges. Ids, cores and memory groups are
invented, which is why its verdicts are only estimates.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from devices.inventory.nodes import NodeFacts
from devices.inventory.objects import Node, Pod
from devices.inventory.quantity import is_extended, is_memory
from devices.inventory.report import (
    Cpu,
    Device,
    Grant,
    KubeletSettings,
    MemoryBlock,
    MemoryState,
    MemoryTable,
    NumaNode,
    Report,
)
from devices.inventory.zones import NodeResourceTopology, Supply
from devices.topology.admission import assume, in_creation_order, observed
from devices.topology.demand import demand_of
from devices.topology.plugins import terms_on
from devices.topology.snapshot import Snapshot, Tenant, reported

MAX_UNITS = 20_000  # CPUs and devices
USUAL_KUBELET = "v1.34"


def estimated(facts: NodeFacts, missing: str = "") -> Snapshot:
    """As `observed`, but where there is no agent it falls back on the exporter's counts."""
    if facts.report is not None or facts.zones is None:
        return observed(facts, missing)
    if missing := missing or _lack(facts.zones):
        return observed(facts, missing)
    machine = _Machine(facts.zones)
    counted, arriving = _split((pod for pod in facts.pods if not pod.finished), machine.held)
    tenants = [Tenant(pod.metadata.namespace, pod.metadata.name, pod) for pod in counted]
    node, terms = _versioned(facts.node), terms_on(facts)
    snapshot = reported(node, machine.report, tenants, unowned=(machine.held,), terms=terms)
    return assume(snapshot, arriving)


def _lack(zones: NodeResourceTopology) -> str:
    supplies = zones.supplies().values()
    units = sum(s.capacity for own in supplies for name, s in own.items() if _has_units(name))
    for lacking, what in (
        (not supplies, "lists no NUMA nodes"),
        (not zones.policy()[0], "states no topology policy"),
        (zones.problems(), "has counts that make no sense"),
        (units > MAX_UNITS, f"counts more than the limit of {MAX_UNITS:,} CPUs and devices"),
    ):
        if lacking:
            return f"no agent reports on this node, and its NodeResourceTopology {what}"
    return ""


def _has_units(resource: str) -> bool:
    return resource == "cpu" or is_extended(resource)


def _versioned(node: Node) -> Node:
    info = node.status.node_info
    info = replace(info, kubelet_version=info.kubelet_version or USUAL_KUBELET)
    return replace(node, status=replace(node.status, node_info=info))


def _split(pods: Iterable[Pod], held: Grant) -> tuple[list[Pod], list[Pod]]:
    """Exporters lag by a minute or so. Devices that they do not count yet are the newest pods'."""
    left = Counter({resource: len(ids) for resource, ids in held.devices.items()})
    counted, arriving = [], []
    for pod in in_creation_order(pods):
        wanted = Counter({name: n for name, n in demand_of(pod.spec).whole.devices if name in left})
        if wanted <= left:
            left.subtract(wanted)
            counted.append(pod)
        elif not pod.metadata.deletion_timestamp:
            arriving.append(pod)
    return counted, arriving


class _Machine:
    """A `report` with those counts, and one grant of all that is `held`."""

    def __init__(self, zones: NodeResourceTopology) -> None:
        self._cpus: list[Cpu] = []
        self._pinnable: list[int] = []
        self._pinned: list[int] = []
        self._devices: list[Device] = []
        self._taken: defaultdict[str, list[str]] = defaultdict(list)
        supplies, memory, blocks = zones.supplies(), [], []
        for number, own in supplies.items():
            self._add_cpus(number, own.get("cpu", Supply(1, 0, 0)))
            for resource in filter(is_extended, own):
                self._add_devices(number, resource, own[resource])
            kinds = {kind: supply for kind, supply in own.items() if is_memory(kind)}
            tables = {kind: MemoryTable(s.allocatable, s.allocatable) for kind, s in kinds.items()}
            memory.append(MemoryState(number, tables, (number,)))
            blocks += [MemoryBlock(kind, s.held, (number,)) for kind, s in kinds.items() if s.held]

        # The kubelet offers CPUs and memory by NUMA node only where it pins them.
        pins_memory = any(table.allocatable for each in memory for table in each.tables.values())
        policy, scope = zones.policy()
        self.report = Report(
            numa_nodes=tuple(map(NumaNode, supplies)),
            cpus=tuple(self._cpus),
            settings=KubeletSettings(
                topology_manager_policy=policy,
                topology_manager_scope=scope,
                cpu_manager_policy="static" if self._pinnable else "none",
                memory_manager_policy="Static" if pins_memory else "None",
            ),
            allocatable_cpus=tuple(self._pinnable),
            devices=tuple(self._devices),
            memory=tuple(memory),
        )
        taken = {resource: tuple(ids) for resource, ids in self._taken.items()}
        self.held = Grant("", tuple(self._pinned), taken, tuple(blocks))

    def _add_cpus(self, number: int, supply: Supply) -> None:
        ids = range(len(self._cpus), len(self._cpus) + supply.capacity)
        self._cpus += (Cpu(cpu, cpu, number, number) for cpu in ids)
        self._pinnable += ids[: supply.allocatable]
        self._pinned += ids[: supply.held]

    def _add_devices(self, number: int, resource: str, supply: Supply) -> None:
        ids = [f"{number}/{index}" for index in range(supply.capacity)]
        self._devices += (
            Device(resource, name, (number,), healthy=index < supply.allocatable)
            for index, name in enumerate(ids)
        )
        self._taken[resource] += ids[: supply.held]
