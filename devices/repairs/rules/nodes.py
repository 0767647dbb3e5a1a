"""The rules for what one node's pods hold, and for what a pod asks."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta

from devices.findings.rules import USUAL, FindingKind
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.objects import Pod
from devices.inventory.quantity import is_extended
from devices.repairs.rules.evidence import NodeEvidence, Use
from devices.repairs.rules.faults import (
    GRACE,
    SKEW,
    Clocks,
    Fault,
    Judgement,
    Memory,
    Statement,
    api_server,
    kubelet,
)


def judge_node(
    node: NodeEvidence,
    memory: Memory,
    *,
    instances: Collection[str],
    configurations: Collection[str],
    now: datetime,
    grace: timedelta | None = None,
) -> Judgement:
    """`instances` and `configurations` are the resource names of those that exist."""
    clocks = Clocks(memory, now, GRACE if grace is None else grace)
    if not node.exists or node.not_ready:
        return Judgement([], Memory())
    faults = list(_plugins_gone(node, clocks))
    for use in node.uses if node.fresh else ():
        if use.exited or use.resource in instances:
            continue
        if use.resource in configurations:
            fault = _lost_mapping(node, use) if use in node.unmapped(use.resource) else None
        else:
            fault = _held_device(node, use)
        if fault and clocks.lasted(f"{fault.kind} {use.id} {fault.key}", clocks.skew, node):
            faults.append(fault)
    return Judgement(faults, Memory(clocks.running), clocks.due)


def _lost_mapping(node: NodeEvidence, use: Use) -> Fault:
    return _of_use(
        FindingKind.LOST_MAPPING,
        use,
        f"{use.pod} on {node.name} holds {use.id} of {use.resource}, but no Instance says which "
        "slot that is. Another pod may be given the same one.",
        Statement("Akri's Instances", f"No slot is booked as C:{use.id}:{node.name}."),
    )


def _held_device(node: NodeEvidence, use: Use) -> Fault | None:
    ids = node.offered.get(use.resource, {})
    held = f"{use.pod} on {node.name} holds {use.id} of {use.resource}"
    if use.resource.startswith(RESOURCE_PREFIX):
        missing = Statement("Akri", "No Instance or Configuration has that name.")
    elif ids.get(use.id):
        return None
    elif use.id in ids and node.capacity.get(use.resource, 0) > sum(ids.values()):
        # The kubelet hides both, but goes on counting an unhealthy device in its capacity.
        return None  # The health check reports it.
    else:
        missing = Statement("Device plugin", f"It lacks {use.id}. {_counts(node, use.resource)}")
    return _of_use(FindingKind.VANISHED, use, f"{held}, which no longer exists.", missing)


def _of_use(kind: FindingKind, use: Use, message: str, other: Statement) -> Fault:
    return Fault(
        kind=kind,
        subject=use.id,
        key=f"{use.resource} {use.pod}",
        message=message,
        statements=(kubelet(use.pod.node, f"{use.pod} holds {use.id}."), other),
        node=use.pod.node,
        slot="" if use.resource.startswith(RESOURCE_PREFIX) else use.id,
        resource=use.resource,
        pods=(use.pod,),
    )


def _plugins_gone(node: NodeEvidence, clocks: Clocks) -> Iterator[Fault]:
    """When a plugin stops, its devices turn unhealthy; five minutes on, the capacity is zero.

    A capacity of zero that no pod misses is a plugin that was uninstalled.
    """
    for resource, capacity in node.capacity.items():
        if not is_extended(resource) or resource.startswith(RESOURCE_PREFIX):
            continue
        pods = sorted(request.pod for request in node.requests if request.resource == resource)
        offered = node.fresh and any(node.offered.get(resource, {}).values())
        if offered or node.allocatable.get(resource) or not (capacity or pods):
            continue
        if clocks.lasted(f"plugin {resource}", clocks.skew):
            yield Fault(
                kind=FindingKind.PLUGIN_GONE,
                case="in_use" if pods else USUAL,
                subject=f"{resource} on {node.name}",
                message=f"{node.name} offers no {resource}: its device plugin has stopped, or "
                "all its devices have failed.",
                statements=(
                    Statement(f"Node {node.name}", _counts(node, resource)),
                    api_server(f"Pods there that ask for it: {len(pods)}."),
                ),
                node=node.name,
                resource=resource,
            )


def _counts(node: NodeEvidence, resource: str) -> str:
    allocatable, capacity = node.allocatable.get(resource, 0), node.capacity.get(resource, 0)
    return f"{allocatable} of {capacity} {resource} are allocatable."


def repeated_resources(pod: Pod) -> dict[str, tuple[str, str]]:
    """Akri's resources that a container would inherit from an init container, with those two."""
    first: dict[str, str] = {}
    repeated = {}
    for container, exits in pod.spec.admission_order() if pod.spec.init_containers else ():
        for resource, count in container.requests.items():
            if count and resource in first:
                repeated[resource] = first[resource], container.name
            elif count and exits and resource.startswith(RESOURCE_PREFIX):
                first[resource] = container.name
    return repeated


def judge_workload(
    pods: Iterable[Pod], configurations: Collection[str], *, now: datetime
) -> Judgement:
    """The pods of one owner make one finding for each resource."""
    faults = {fault.key: fault for pod in pods for fault in _repeated(pod, configurations)}
    return Judgement(list(faults.values()), Memory(), now + SKEW)  # Configurations come and go.


def _repeated(pod: Pod, configurations: Collection[str]) -> Iterator[Fault]:
    """The kubelet asks twice for one id, and a Configuration's plugin refuses the second time."""
    (kind, name), namespace = pod.owner, pod.metadata.namespace
    for resource, (init, main) in repeated_resources(pod).items():
        if resource in configurations:
            yield Fault(
                kind=FindingKind.REPEATED_REQUEST,
                subject=f"{namespace}/{name}",
                key=resource,
                message=f"{kind} {namespace}/{name} asks for {resource} in both {init} and "
                f"{main}, so it will fail admission.",
                statements=(
                    api_server(f"Init container {init} and container {main} ask for {resource}."),
                    Statement("Akri", f"{resource} is a Configuration's, and gives an id once."),
                ),
            )
