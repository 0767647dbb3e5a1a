"""The scheduler's part: it looks at constraints and totals, and knows nothing of NUMA nodes."""

from msgspec.structs import replace

from devices.inventory.objects import Pod
from devices.scheduler.unmodelled import Surroundings
from devices.text.wording import sentence
from devices.topology import REFUSED, Snapshot, admit, constraints
from devices.topology.demand import Demand, demand_of
from devices.topology.sentences import short_total

CONSTRAINTS, TOTALS, KUBELET = "constraints", "totals", "kubelet"
MAX_PODS = 1000  # on one node


def objection(snapshot: Snapshot, pod: Pod, demand: Demand) -> tuple[str, str] | None:
    """The check at which the scheduler would rule the node out, and a sentence on why."""
    if why := constraints.scheduler_objection(pod.spec, snapshot.node):
        return CONSTRAINTS, f"The scheduler passes it over: {why}."
    used, allocatable = dict(snapshot.used), dict(snapshot.allocatable)
    if short := constraints.overdrawn(demand.requests, used, allocatable):
        why = short_total(short.resource, dict(demand.requests), used, allocatable)
        return TOTALS, sentence(why)
    if not demand.host_ports.isdisjoint(snapshot.host_ports):
        return TOTALS, "A host port that the pod needs is taken."
    return None


def doubts(
    snapshot: Snapshot, pod: Pod, around: Surroundings, *, moving: bool = False
) -> tuple[str, ...]:
    """What is not modelled and could rule the node out; nothing if a modelled rule does.

    A pod that is `moving` frees its shared devices for other nodes, whose counts say otherwise.
    """
    found, demand = around.unmodelled(pod, snapshot.node), demand_of(pod.spec)
    if not found or constraints.scheduler_objection(pod.spec, snapshot.node):
        return ()
    shares = (
        moving and around.shared & dict(demand.requests).keys() & dict(snapshot.allocatable).keys()
    )
    if shares or around.left_to_dra(pod, snapshot.node):
        return found
    refused = objection(snapshot, pod, demand) or admit(snapshot, pod).verdict == REFUSED
    return () if refused else found


def room(demand: Demand, snapshot: Snapshot, *, idle: bool = False) -> int:
    """How many such pods the node's totals allow."""
    used, allocatable = {} if idle else dict(snapshot.used), dict(snapshot.allocatable)
    left = ((allocatable.get(name, 0) - used.get(name, 0)) // n for name, n in demand.requests if n)
    return max(0, min(*left, 1 if demand.host_ports else MAX_PODS))


def unbound(pod: Pod) -> Pod:
    """The replacement of an evicted pod, which the scheduler is free to place."""
    return replace(pod, spec=replace(pod.spec, node_name=""))
