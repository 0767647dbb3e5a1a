"""What an object takes from its team's quota."""

from datetime import datetime
from enum import StrEnum

from devices.inventory.base import Value
from devices.inventory.dra import ResourceClaim
from devices.inventory.objects import Container, Pod, PodSpec
from devices.inventory.quantity import is_extended
from devices.inventory.slots import PINNED_CPUS

RESERVATION_ANNOTATION = "slotboard.dev/reservation"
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


class Demand(Value, frozen=True, kw_only=True):
    kind: str
    uid: str
    namespace: str
    name: str
    amounts: dict[str, int]
    draws_on: str = ""  # a reservation's key or id
    gated: bool = False  # waiting in a queue, where it takes nothing yet
    held: bool = False
    held_since: datetime | None = None
    ending: Ending | None = None
    ended_at: datetime | None = None

    @property
    def due(self) -> dict[str, int]:
        return {} if self.gated or self.ending else self.amounts


def pod_demand(pod: Pod, *, deleted: bool = False) -> Demand:
    ending = Ending.DELETED if deleted else None
    if pod.finished:
        ending = Ending.REFUSED if _refused(pod) else Ending.FINISHED
    times = {(c.type, c.status): c.last_transition_time for c in pod.status.conditions}
    return Demand(
        kind="Pod",
        uid=pod.metadata.uid,
        namespace=pod.metadata.namespace,
        name=pod.metadata.name,
        amounts=amounts_of(pod.spec),
        draws_on=pod.metadata.annotations.get(RESERVATION_ANNOTATION, "").strip(),
        gated=bool(pod.spec.scheduling_gates),
        held=bool(pod.spec.node_name),
        held_since=pod.status.start_time or times.get(("PodScheduled", "True")),
        ending=ending,
        ended_at=times.get(("Ready", "False")) if pod.status.phase == "Succeeded" else None,
    )


def claim_demand(claim: ResourceClaim, *, deleted: bool = False) -> Demand:
    """By device class.

    The scheduler's claim for an extended resource counts too, or that name would be a way round
    the class's limit. So would the annotation that marks such a claim, which anyone can set.
    """
    metadata = claim.metadata
    return Demand(
        kind="ResourceClaim",
        uid=metadata.uid,
        namespace=metadata.namespace,
        name=metadata.name,
        amounts={name: min(count, MAX_DEMAND) for name, count in claim.amounts().items()},
        draws_on=metadata.annotations.get(RESERVATION_ANNOTATION, "").strip(),
        held=claim.status.allocation is not None,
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


def _refused(pod: Pod) -> bool:
    reason = pod.status.reason
    return (
        pod.status.message.startswith("Pod was rejected")
        or reason.startswith("OutOf")
        or reason in ("UnexpectedAdmissionError", "TopologyAffinityError", "SMTAlignmentError")
    )
