"""The scheduler's filters that need only one node, for the extender's many quick questions."""

from collections.abc import Collection

from devices.inventory.objects import Pod
from devices.topology import Snapshot, constraints
from devices.topology.demand import Demand, ports_clash


def objection(snapshot: Snapshot, pod: Pod, demand: Demand, by_dra: Collection[str]) -> bool:
    """Whether selectors, taints, totals or host ports rule the node out.

    A resource that is served `by_dra` has no total on a node where no plugin offers it.
    """
    allocatable = dict(snapshot.allocatable)
    requests = tuple(e for e in demand.requests if e[0] not in by_dra or allocatable.get(e[0]))
    return bool(
        constraints.scheduler_objection(pod.spec, snapshot.node)
        or constraints.overdrawn(requests, dict(snapshot.used), allocatable)
        or ports_clash(demand.host_ports, snapshot.host_ports)
    )
