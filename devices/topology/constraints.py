"""What keeps a pod off a node apart from alignment, as the scheduler and the kubelet see it."""

import re
from collections.abc import Iterable, Mapping

from devices.inventory.dra import CLASS_PREFIX
from devices.inventory.objects import MIRROR_OF, Node, Pod, PodSpec, Taint, Toleration
from devices.inventory.quantity import is_extended
from devices.inventory.selectors import required_nodes
from devices.topology.demand import Amounts, Demand
from devices.topology.manager import Failure

_CRITICAL_PRIORITY = 2_000_000_000
_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")  # with no leading zero or plus sign
_FIT_ORDER = {"pods": 0, "cpu": 1, "memory": 2, "ephemeral-storage": 3}
_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")
_MEMORY_PRESSURE = Taint("node.kubernetes.io/memory-pressure", "NoSchedule")
CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


def is_static(pod: Pod) -> bool:
    return MIRROR_OF in pod.metadata.annotations


def is_critical(pod: Pod) -> bool:
    return pod.spec.priority >= _CRITICAL_PRIORITY or is_static(pod)


def is_movable(pod: Pod) -> bool:
    """Whether it could run on another node."""
    return not is_static(pod) and pod.owner[0] != "DaemonSet"


def selects(spec: PodSpec, node: Node) -> bool:
    """Whether the node meets the pod's node selector and required node affinity."""
    name, labels = node.metadata.name, node.metadata.labels
    if not spec.node_selector.items() <= labels.items():
        return False
    required = required_nodes(spec.affinity) if spec.affinity else None
    return required is None or required.selects(name, labels)


def tolerates(tolerations: Iterable[Toleration], taint: Taint) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and _accepts(each, taint.value)
        for each in tolerations
    )


def _accepts(toleration: Toleration, value: str) -> bool:
    if toleration.operator not in ("Gt", "Lt"):
        return toleration.operator == "Exists" or toleration.value == value
    if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(toleration.value)):
        return False
    excess = int(value) - int(toleration.value)
    return excess > 0 if toleration.operator == "Gt" else excess < 0


def scheduler_objection(spec: PodSpec, node: Node) -> str:
    """Why the scheduler would pass over the node, however much room it had; or nothing."""
    if spec.node_name not in ("", node.metadata.name):
        return "the pod names another node"
    if not selects(spec, node):
        return "its labels do not match the pod's node selector or affinity"
    if node.spec.unschedulable and not tolerates(spec.tolerations, CORDON):
        return "it is cordoned"
    if taint := untolerated(spec, node.spec.taints, "NoSchedule", "NoExecute"):
        return f"the pod does not tolerate its taint {taint.key}:{taint.effect}"
    return ""


def overdrawn(
    requests: Amounts, used: Mapping[str, int], allocatable: Mapping[str, int]
) -> Failure | None:
    """The first resource whose total is short."""
    for name, wanted in sorted(requests, key=lambda entry: _FIT_ORDER.get(entry[0], 4)):
        taken, capacity = used.get(name, 0), allocatable.get(name, 0)
        if wanted and wanted > capacity - taken:
            message = (
                f"Node didn't have enough resource: {name}, "
                f"requested: {wanted}, used: {taken}, capacity: {capacity}"
            )
            return Failure(f"OutOf{name}", message, name)
    return None


def advertised(requests: Amounts, allocatable: Mapping[str, int]) -> Amounts:
    """The kubelet, unlike the scheduler, overlooks an extended resource that the node lacks."""
    return tuple(
        (name, count)
        for name, count in requests
        if name in allocatable or not (is_extended(name) or name.startswith(CLASS_PREFIX))
    )


def under_pressure(pod: Pod, demand: Demand, node: Node) -> Failure | None:
    """The eviction manager's objection, which comes before any allocation."""
    active = [c.type for c in node.status.conditions if c.type in _PRESSURES and c.status == "True"]
    if not active or is_critical(pod):
        return None
    best_effort = not {"cpu", "memory"} & dict(demand.requests).keys()
    if active == ["MemoryPressure"] and (
        not best_effort or tolerates(pod.spec.tolerations, _MEMORY_PRESSURE)
    ):
        return None
    return Failure("Evicted", f"The node had condition: [{' '.join(active)}]. ")


def wrong_system(spec: PodSpec, node: Node) -> Failure | None:
    if spec.os and spec.os.name != (node.status.node_info.operating_system or "linux"):
        return Failure(
            "PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS"
        )
    return None


def misplaced(pod: Pod, node: Node, port_clash: bool) -> Failure | None:
    """The scheduler's checks that the kubelet repeats, after node fit."""
    # Every real node has labels; a dump may leave them out.
    if node.metadata.labels and not selects(pod.spec, node):
        reason, problem = "NodeAffinity", "didn't match Pod's node affinity/selector"
    elif port_clash:
        reason, problem = "NodePorts", "didn't have free ports for the requested pod ports"
    elif not is_static(pod) and untolerated(pod.spec, node.spec.taints, "NoExecute"):
        reason, problem = "TaintToleration", "had taints that the pod didn't tolerate"
    else:
        return None
    return Failure(reason, f"Predicate {reason} failed: node(s) {problem}")


def untolerated(spec: PodSpec, taints: Iterable[Taint], *effects: str) -> Taint | None:
    return next(
        (t for t in taints if t.effect in effects and not tolerates(spec.tolerations, t)), None
    )
