"""The rules for an Akri Instance as a whole, and the judgement of it with all its slots."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from devices.findings.rules import FindingKind
from devices.inventory.objects import Metadata
from devices.repairs.rules.evidence import Holder, InstanceEvidence, NodeEvidence, PodName
from devices.repairs.rules.faults import (
    GRACE,
    OLD_GRACE,
    Clocks,
    Fault,
    Judgement,
    Memory,
    Statement,
    api_server,
    kubelet,
)
from devices.repairs.rules.plans import Action, plan_for
from devices.repairs.rules.slots import SlotCase
from devices.text.wording import few

RECREATION_SHOWN_FOR = 4  # grace periods
REMEMBERED_FOR = timedelta(hours=1)
_DEVICE_NODE = re.compile(r"UDEV_DEVNODE(_\d+)?")
_NODE_NAME = re.compile(r"[a-z0-9.-]+")


def judge_instance(
    evidence: InstanceEvidence,
    memory: Memory,
    *,
    now: datetime,
    grace: timedelta | None = None,
) -> Judgement:
    instance = evidence.instance
    metadata, usage = instance.metadata, instance.spec.device_usage
    if grace is None:
        grace = GRACE if instance.sparse else OLD_GRACE
    clocks = Clocks(memory, now, grace)
    holders = evidence.holders(usage)
    cases = (
        SlotCase(evidence, clocks, slot, holders.get(slot, []))
        for slot in dict.fromkeys([*usage, *holders])
    )
    faults = [fault for case in cases if (fault := case.judge())]

    existing = [node.name for node in evidence.nodes.values() if node.exists]
    faults += _stuck_deletion(metadata, "Instance", existing, clocks)
    faults += _capacity_drift(evidence, clocks)
    if instance.sparse:
        for node in map(evidence.node, sorted(set(instance.spec.nodes))):
            faults += _stale_peer(evidence, node, holders, clocks)

    lost = memory.lost if memory.uid == metadata.uid else memory.booked
    if lost and clocks.lasted(f"recreated {metadata.uid}", RECREATION_SHOWN_FOR * grace):
        lost = ()
    if lost:
        faults.append(_recreated(metadata, lost))

    path, users = _path_of(evidence), _users(evidence, holders)
    paths = {uid: memory.paths.get(uid, path) for uid in users} if path else {}
    faults += (
        _path_moved(metadata, users[uid], old, path) for uid, old in paths.items() if old != path
    )

    booked = tuple(sorted(slot for slot, value in usage.items() if value))
    return Judgement(faults, Memory(clocks.running, metadata.uid, booked, lost, paths), clocks.due)


def judge_absent(memory: Memory, *, now: datetime) -> Judgement | None:
    """A deleted Instance is remembered for a while, as it may be created again."""
    clocks = Clocks(memory, now, GRACE)
    if clocks.lasted("absent", REMEMBERED_FOR):
        return None
    return Judgement([], replace(memory, clocks=clocks.running), clocks.due)


def judge_configuration(
    metadata: Metadata,
    nodes: Collection[str],
    memory: Memory,
    *,
    now: datetime,
    grace: timedelta | None = None,
) -> Judgement:
    """`nodes` are those of its finalizers that exist."""
    clocks = Clocks(memory, now, GRACE if grace is None else grace)
    faults = list(_stuck_deletion(metadata, "Configuration", nodes, clocks))
    return Judgement(faults, Memory(clocks.running), clocks.due)


def node_finalizers(metadata: Metadata) -> list[str]:
    """Each of Akri's agents adds its node's bare name. Others' finalizers have a domain."""
    if metadata.deletion_timestamp is None:
        return []
    return [name for name in metadata.finalizers if _NODE_NAME.fullmatch(name) and name != "orphan"]


def _stuck_deletion(
    metadata: Metadata, kind: str, existing: Collection[str], clocks: Clocks
) -> Iterator[Fault]:
    for node in node_finalizers(metadata):
        clocks.look_again(clocks.now + clocks.skew)  # Nothing else ties it to that node.
        if node not in existing and clocks.lasted(f"finalizer {node}", clocks.skew):
            yield Fault(
                kind=FindingKind.STUCK_DELETION,
                subject=metadata.name,
                key=node,
                message=f"{kind} {metadata.name} cannot be deleted: it waits for the agent on "
                f"{node}, which no longer exists.",
                statements=(
                    Statement(f"{kind} {metadata.name}", f"Being deleted, with finalizer {node}."),
                    api_server(f"There is no Node {node}."),
                ),
                node=node,
                plan=plan_for(Action.UNFINALIZE, metadata, node, plural=f"{kind.lower()}s"),
            )


def _capacity_drift(evidence: InstanceEvidence, clocks: Clocks) -> Iterator[Fault]:
    instance, configured = evidence.instance, evidence.configured_capacity
    name, configuration = instance.metadata.name, instance.spec.configuration_name
    wanted = instance.capacity if configured is None else configured
    behind = {
        node.name: count
        for node in map(evidence.node, sorted(set(instance.spec.nodes)))
        if (count := node.capacity.get(instance.resource)) and count != wanted
    }
    if wanted == instance.capacity and not behind:
        return
    if not clocks.lasted(f"drift {wanted}", clocks.grace):
        return
    counts = {"the Instance": instance.capacity} if wanted != instance.capacity else behind
    lagging = few(f"{who} has {count}" for who, count in counts.items())
    declared = "Missing." if configured is None else f"Capacity is {configured}."
    yield Fault(
        kind=FindingKind.CAPACITY_DRIFT,
        subject=name,
        message=f"{name} should have a capacity of {wanted}, but {lagging}.",
        names={"configuration": configuration},
        statements=(
            Statement(f"Configuration {configuration}", declared),
            Statement(f"Instance {name}", f"Capacity is {instance.capacity}."),
            *(Statement(f"Node {node}", f"Capacity is {count}.") for node, count in behind.items()),
        ),
    )


def _stale_peer(
    evidence: InstanceEvidence, node: NodeEvidence, holders: dict[str, list[Holder]], clocks: Clocks
) -> Iterator[Fault]:
    """An agent copies only the keys that are present, so it misses a release."""
    instance = evidence.instance
    usage, name = instance.spec.device_usage, instance.metadata.name
    if node.not_ready or node.capacity.get(instance.resource) != instance.capacity:
        return
    expected = sum(usage.get(slot, "") in ("", node.name) for slot in instance.slot_names)
    advertised = node.allocatable.get(instance.resource, 0)
    if advertised >= expected:
        return
    # Without a report we know how many slots it withholds, but not which.
    healthy = node.offered.get(instance.resource, {}) if node.fresh else {}
    free = (slot for slot in instance.slot_names if slot not in usage and slot not in holders)
    slots = [slot for slot in free if not healthy.get(slot)]
    if not slots or not clocks.lasted(f"stale {node.name} {few(slots)}", clocks.grace):
        return
    slot = slots[0] if len(slots) == 1 else ""
    offer = f"{advertised} of {instance.capacity}"
    yield Fault(
        kind=FindingKind.STALE_PEER,
        subject=slot or name,
        key=node.name,
        message=f"{node.name} offers {offer} slots of {name}, though it could offer {expected}. "
        "Its Akri agent has missed a release, or has stopped.",
        statements=(
            Statement(f"Instance {name}", f"Free: {few(slots)}."),
            Statement(f"Node {node.name}", f"{offer} {instance.resource} are allocatable."),
        ),
        node=node.name,
        slot=slot,
        plan=plan_for(Action.REFRESH, instance.metadata, *slots),
    )


def _recreated(metadata: Metadata, lost: tuple[str, ...]) -> Fault:
    return Fault(
        kind=FindingKind.RECREATED,
        subject=metadata.name,
        message=f"{metadata.name} was deleted and created again, and its bookings went with it.",
        statements=(
            Statement("The former Instance", f"Booked: {few(lost)}."),
            Statement(f"Instance {metadata.name}", f"Its UID is now {metadata.uid}."),
        ),
    )


def _path_of(evidence: InstanceEvidence) -> str:
    """A group's device nodes are numbered in no stable order, so only the set counts."""
    properties = evidence.instance.spec.broker_properties
    return ", ".join(sorted(v for name, v in properties.items() if _DEVICE_NODE.fullmatch(name)))


def _users(evidence: InstanceEvidence, holders: dict[str, list[Holder]]) -> dict[str, PodName]:
    """By uid. A request for the Instance's own resource needs no report to be placed."""
    holding = {holder.pod for slot in holders.values() for holder in slot}
    return {
        request.uid: request.pod
        for node in evidence.nodes.values()
        for request in node.requests
        if request.pod in holding or request.resource == evidence.instance.resource
    }


def _path_moved(metadata: Metadata, pod: PodName, old: str, new: str) -> Fault:
    return Fault(
        kind=FindingKind.PATH_MOVED,
        subject=metadata.name,
        key=str(pod),
        message=f"{metadata.name} moved from {old} to {new} while {pod} was using it.",
        statements=(
            Statement(f"Instance {metadata.name}", f"The device is at {new}."),
            kubelet(pod.node, f"{pod} has had it since it was at {old}."),
        ),
        node=pod.node,
        pods=(pod,),
    )
