"""The scheduler's filters that need only one node, for the extender's many quick questions."""

from devices.inventory.objects import Pod
from devices.topology import Snapshot, constraints
from devices.topology.demand import Demand, ports_clash


def objection(snapshot: Snapshot, pod: Pod, demand: Demand) -> bool:
    """Whether selectors, taints, totals or host ports rule the node out."""
    return bool(
        constraints.scheduler_objection(pod.spec, snapshot.node)
        or constraints.overdrawn(demand.requests, dict(snapshot.used), dict(snapshot.allocatable))
        or ports_clash(demand.host_ports, snapshot.host_ports)
    )
