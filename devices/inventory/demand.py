"""What an object takes from its team's quota."""

from collections import Counter
from datetime import datetime, timedelta
from enum import StrEnum

from msgspec.structs import replace

from devices.inventory.base import Value
from devices.inventory.dra import ResourceClaim, Result
from devices.inventory.objects import Container, Pod, PodSpec
from devices.inventory.quantity import is_extended
from devices.inventory.rejections import was_rejected
from devices.inventory.resizes import as_allocated, is_infeasible
from devices.inventory.slots import PINNED_CPUS

RESERVATION_ANNOTATION = "slotboard.dev/reservation"
EXTENDED_CLAIM_ANNOTATION = "resource.kubernetes.io/extended-resource-claim"
RESIZED_TO = ".resized-to-"  # in the uid of a resize's charge, between the pod's and a CPU count
MAX_DEMAND = 10**12  # above every limit, yet small enough that sums fit the database's integers


class Ending(StrEnum):
    """Why a charge was closed."""

    FINISHED = "finished"
    REFUSED = "refused"
    DELETED = "deleted"
    CHANGED = "changed"  # its amount, or its namespace's team
    NEVER_CREATED = "never_created"
    RELEASED = "released"
    EXPIRED = "expired"


class QuotaDemand(Value, frozen=True, kw_only=True):
    kind: str
    uid: str
    namespace: str
    name: str
    amounts: dict[str, int]
    draws_on: str = ""  # a reservation's key or id
    for_pod: str = ""  # a claim's: the uid of the pod whose extended resources it says it serves
    via_claim: str = ""  # a pod's: the name of the claim that the scheduler made for those
    gated: bool = False  # waiting in a queue, where it takes nothing yet
    held: bool = False
    node: str = ""  # a pod's
    owner: tuple[str, str] | None = None  # a pod's: its kind and name
    results: tuple[tuple[str, Result], ...] = ()  # a claim's devices, each with its class
    held_since: datetime | None = None
    ending: Ending | None = None
    ended_at: datetime | None = None
    deleted_at: datetime | None = None  # when its grace period was to end
    unseen_since: datetime | None = None  # if this is the first news after a break, its start

    @property
    def due(self) -> dict[str, int]:
        return {} if self.gated or self.ending else self.amounts


def key_of(cluster_id: int, uid: str) -> str:
    """What ledgers know an object by."""
    return f"{cluster_id}/{uid}"


def pod_demand(pod: Pod, *, deleted: bool = False) -> QuotaDemand:
    ending = Ending.DELETED if deleted else None
    if pod.finished:
        ending = Ending.REFUSED if was_rejected(pod) else Ending.FINISHED
    times = {(c.type, c.status): c.last_transition_time for c in pod.status.conditions}
    ended_at = finished_at(pod)
    if pod.status.phase == "Succeeded":
        ended_at = ended_at or times.get(("Ready", "False"))
    served = pod.status.extended_resource_claim_status
    return QuotaDemand(
        kind="Pod",
        uid=pod.metadata.uid,
        namespace=pod.metadata.namespace,
        name=pod.metadata.name,
        amounts=_held_or_wanted(pod),
        draws_on=pod.metadata.annotations.get(RESERVATION_ANNOTATION, "").strip(),
        gated=bool(pod.spec.scheduling_gates),
        held=bool(pod.spec.node_name),
        node=pod.spec.node_name,
        owner=pod.owner,
        held_since=pod.status.start_time or times.get(("PodScheduled", "True")),
        ending=ending,
        ended_at=ended_at,
        deleted_at=pod.metadata.deletion_timestamp if deleted else None,
        via_claim=served.resource_claim_name if served else "",
    )


def _held_or_wanted(pod: Pod) -> dict[str, int]:
    """A pod keeps its pinned CPUs until the kubelet grants a resize, which it may never do."""
    allocated = as_allocated(pod)
    held = amounts_of(allocated)
    if allocated is pod.spec or is_infeasible(pod):
        return held
    return dict(Counter(held) | Counter(amounts_of(pod.spec)))


def resize_demand(old: Pod, new: Pod) -> QuotaDemand:
    """What a resize adds. It is charged by itself, until sync sees the pod's new size."""
    wanted, demand = amounts_of(new.spec), pod_demand(old)
    return replace(
        demand,
        uid=f"{demand.uid}{RESIZED_TO}{wanted.get(PINNED_CPUS, 0)}",
        amounts=dict(Counter(wanted) - Counter(demand.amounts)),
        draws_on="",
    )


def finished_at(pod: Pod) -> datetime | None:
    """When a finished pod's last container stopped, if the kubelet saw each one stop."""
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    ends = [each.state.terminated.finished_at for each in statuses if each.state.terminated]
    known = [end for end in ends if end and end.year > 1970]
    return max(known) if pod.finished and known and known == ends else None


def stopped_by_deletion(pod: Pod) -> bool:
    """The kubelet gives such a pod a final phase too, going by its containers' exit codes."""
    metadata, end = pod.metadata, finished_at(pod)
    if metadata.deletion_timestamp is None:
        return False
    grace = timedelta(seconds=metadata.deletion_grace_period_seconds)
    return end is None or end >= metadata.deletion_timestamp - grace


def claim_demand(claim: ResourceClaim, *, deleted: bool = False) -> QuotaDemand:
    """By device class.

    The scheduler's claim for an extended resource counts too, or that name would be a way round
    the class's limit. So would the annotation that marks such a claim, which anyone can set.
    """
    metadata = claim.metadata
    pods = (owner.uid for owner in metadata.owner_references if owner.kind == "Pod")
    return QuotaDemand(
        kind="ResourceClaim",
        uid=metadata.uid,
        namespace=metadata.namespace,
        name=metadata.name,
        amounts={name: min(count, MAX_DEMAND) for name, count in claim.amounts().items()},
        draws_on=metadata.annotations.get(RESERVATION_ANNOTATION, "").strip(),
        for_pod=next(pods, "") if EXTENDED_CLAIM_ANNOTATION in metadata.annotations else "",
        held=claim.status.allocation is not None,
        results=tuple((claim.class_of(r), r) for r in claim.results if not claim.only_watches(r)),
        ending=Ending.DELETED if deleted else None,
    )


def amounts_of(spec: PodSpec) -> dict[str, int]:
    """Its devices, and the CPUs that the static policy would pin. Raises ValueError."""
    wanted = {name: count for name, count in spec.requests().items() if is_extended(name)}
    if spec.guaranteed and not spec.pod_level:  # The CPU manager skips pod-level resources.
        wanted |= spec.effective(_whole_cpus)
    return {name: min(count, MAX_DEMAND) for name, count in wanted.items() if count > 0}


def _whole_cpus(container: Container) -> dict[str, int]:
    cpus, fraction = divmod(container.requests["cpu"], 1000)
    return {} if fraction else {PINNED_CPUS: cpus}
