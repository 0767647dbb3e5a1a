"""What the witnesses say: Akri's bookings, each kubelet's report, and the pods."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from devices.inventory.akri import RESOURCE_PREFIX, Instance, booking_in
from devices.inventory.base import Value
from devices.inventory.grants import PodGrants, occupancy
from devices.inventory.objects import Node, Pod
from devices.inventory.quantity import amounts, is_extended
from devices.inventory.report import Report

ADMISSION_ERROR = "UnexpectedAdmissionError"  # a plugin refused, or had no healthy device


class PodName(Value, frozen=True, order=True):
    node: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Use(Value, frozen=True):
    """A device id that a kubelet has given to a pod."""

    pod: PodName
    resource: str
    id: str
    # Only an init container had it. The kubelet keeps it for the pod, but Akri's clean-up cannot
    # see that and may release it. So it protects a booking, and never calls for one.
    exited: bool = False


class Request(Value, frozen=True):
    pod: PodName
    resource: str
    uid: str
    created_at: datetime | None


class Holder(Value, frozen=True):
    pod: PodName
    booking: str  # what `deviceUsage` should say
    exited: bool = False


class NodeEvidence(Value, frozen=True, kw_only=True):
    """By default, that of a node of which nothing is left."""

    name: str
    exists: bool = False
    not_ready: bool = False
    capacity: dict[str, int] = {}
    allocatable: dict[str, int] = {}

    has_agent: bool = False
    heartbeat_at: datetime | None = None  # the report is true as of then; None unless it is fresh
    heard_since: datetime | None = None  # when the agent's last silence ended
    offered: dict[str, dict[str, bool]] = {}  # resource to id to health
    uses: tuple[Use, ...] = ()
    annotated: tuple[tuple[str, Holder], ...] = ()  # by slot, from the container runtime

    requests: tuple[Request, ...] = ()  # of unfinished pods
    unreported: tuple[Request, ...] = ()  # those of them that the report does not account for
    refused: tuple[Request, ...] = ()  # of pods that failed admission
    mapped: frozenset[tuple[str, str]] = frozenset()  # resource and id of its `C:` bookings

    @property
    def fresh(self) -> bool:
        return self.heartbeat_at is not None

    def unmapped(self, resource: str) -> list[Use]:
        """Its uses of a Configuration's resource that lead to no slot."""
        named = {holder.booking for _, holder in self.annotated}
        return [
            use
            for use in self.uses
            if use.resource == resource
            and (resource, use.id) not in self.mapped
            and f"C:{use.id}:{self.name}" not in named
        ]


def node_evidence(
    name: str,
    node: Node | None,
    report: Report | None,
    pods: Collection[Pod],
    *,
    heartbeat_at: datetime | None,
    heard_since: datetime | None = None,
) -> NodeEvidence:
    """`pods` are those bound to the node that ask for devices, finished ones too."""
    known = report or Report()
    if any(each.source == "size" and RESOURCE_PREFIX in each.message for each in known.problems):
        heartbeat_at = None  # The agent left one of Akri's resources out.
    # A kubelet may run a pod that was deleted by force, but only a fresh report can show that.
    admitted = [each for each in occupancy(known, pods).admitted if each.pod or heartbeat_at]
    granted = {each.pod.metadata.uid: _granted(each) for each in admitted if each.pod}
    asked = [(pod, *request) for pod in pods for request in _requests(name, pod)]
    offered: dict[str, dict[str, bool]] = {}
    for device in known.devices:
        offered.setdefault(device.resource, {})[device.id] = device.healthy
    conditions = node.status.conditions if node else ()
    return NodeEvidence(
        name=name,
        exists=node is not None,
        not_ready=any(each.type == "Ready" and each.status != "True" for each in conditions),
        capacity=amounts(node.status.capacity) if node else {},
        allocatable=amounts(node.status.allocatable) if node else {},
        has_agent=report is not None,
        heartbeat_at=heartbeat_at,
        heard_since=heard_since,
        offered=offered,
        uses=tuple(use for each in admitted for use in _uses(name, each)),
        annotated=tuple(_annotated(name, known)) if heartbeat_at else (),
        requests=tuple(request for pod, request, _ in asked if not pod.finished),
        # The kubelet lists a pod before it has allocated to it, so being listed is not enough.
        unreported=tuple(
            request
            for pod, request, count in asked
            if not pod.finished and granted.get(request.uid, Counter())[request.resource] < count
        ),
        refused=tuple(request for pod, request, _ in asked if pod.status.reason == ADMISSION_ERROR),
    )


def _requests(node: str, pod: Pod) -> Iterator[tuple[Request, int]]:
    metadata = pod.metadata
    name = PodName(node, metadata.namespace, metadata.name)
    for resource, count in pod.node_requests().items():
        if count and is_extended(resource):
            yield Request(name, resource, metadata.uid, metadata.creation_timestamp), count


def _uses(node: str, entry: PodGrants) -> list[Use]:
    exiting = entry.exited
    exited: dict[tuple[str, str], bool] = {}
    for grant in entry.grants:
        for key in ((resource, each) for resource, ids in grant.devices.items() for each in ids):
            exited[key] = exited.get(key, True) and grant.container in exiting
    pod = PodName(node, entry.namespace, entry.name)
    return [Use(pod, *key, exited=gone) for key, gone in exited.items()]


def _granted(entry: PodGrants) -> Counter[str]:
    return Counter(use.resource for use in _uses("", entry))


def _annotated(node: str, report: Report) -> Iterator[tuple[str, Holder]]:
    for each in report.slot_annotations or ():
        # Up to Akri 0.10 the value repeats the slot, and every booking is of the Instance.
        booking = each.value if each.value.startswith("C:") else node
        yield each.slot, Holder(PodName(node, each.namespace, each.pod), booking)


def mappings(instances: Iterable[Instance]) -> dict[str, frozenset[tuple[str, str]]]:
    """By node, the ids of Configuration resources that these Instances lead to a slot."""
    found: dict[str, set[tuple[str, str]]] = {}
    for instance in instances:
        for value in instance.spec.device_usage.values():
            if (booking := booking_in(value)) and booking.virtual_id:
                key = instance.configuration_resource, booking.virtual_id
                found.setdefault(booking.node, set()).add(key)
    return {node: frozenset(keys) for node, keys in found.items()}


class InstanceEvidence(Value, frozen=True):
    instance: Instance
    nodes: dict[str, NodeEvidence]  # all that reach, book or use it, or have a finalizer on it
    configured_capacity: int | None = None  # None if its Configuration is missing
    idle_since: dict[str, datetime] = {}  # by slot; a pod may come and go between judgements

    @property
    def resources(self) -> tuple[str, str]:
        return self.instance.resource, self.instance.configuration_resource

    def node(self, name: str) -> NodeEvidence:
        return self.nodes.get(name) or NodeEvidence(name=name)

    def holders(self, usage: dict[str, str]) -> dict[str, list[Holder]]:
        """The pods in each slot. `usage` leads from a Configuration's ids to slots."""
        instance = self.instance
        behind: dict[str, list[str]] = {}
        for slot, value in usage.items():
            behind.setdefault(value, []).append(slot)
        found: dict[str, dict[PodName, Holder]] = {}
        for node in self.nodes.values():
            for slot, holder in node.annotated:
                if slot.rpartition("-")[0] == instance.metadata.name:
                    found.setdefault(slot, {})[holder.pod] = holder
            for use in node.uses:
                if use.resource == instance.resource:
                    booking, slots = node.name, [use.id]
                elif use.resource == instance.configuration_resource:
                    booking = f"C:{use.id}:{node.name}"
                    slots = behind.get(booking, [])
                else:
                    continue
                for slot in slots:
                    found.setdefault(slot, {})[use.pod] = Holder(use.pod, booking, use.exited)
        return {slot: [pods[pod] for pod in sorted(pods)] for slot, pods in found.items()}
