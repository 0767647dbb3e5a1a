"""One resource's slots, added up."""

from collections import Counter, defaultdict

from django.db.models import Count, QuerySet

from devices.core.listing import Row
from devices.inventory.slots import DeviceSource, SlotState

TAKEN = (SlotState.HELD, SlotState.RELEASING, SlotState.LEAKED, SlotState.CONFLICT)


class Total(Row, frozen=True):
    """`free` counts only what is known to be free, and is null if all the rest is `unknown`.

    `by_node` says that the numbers are sums of nodes' counts, and not of listed slots.
    `gpu` says that they are GPUs, or parts of them.
    """

    resource: str
    total: int
    held: int
    reserved: int
    free: int | None
    stranded: int
    unhealthy: int
    unknown: int
    by_node: bool
    gpu: bool


def akri_sums(slots: QuerySet) -> dict[tuple[int, str, str], Counter[str]]:
    """Slots by cluster, namespace and Configuration. Nodes' counts would repeat shared ones."""
    groups = slots.filter(source=DeviceSource.AKRI).values_list(
        "cluster_id", "device__namespace", "device__configuration", "shown"
    )
    sums: dict[tuple[int, str, str], Counter[str]] = defaultdict(Counter)
    for cluster_id, namespace, name, state, count in groups.annotate(Count("pk")).order_by():
        field = "held" if state in TAKEN else state
        sums[cluster_id, namespace, name].update({"total": count, field: count})
    return sums


def total_of(resource: str, counts: Counter[str]) -> Total:
    return Total(
        resource=resource,
        total=counts["total"],
        held=counts["held"],
        reserved=counts["reserved"],
        free=None if counts["unknown"] and not counts["free"] else counts["free"],
        stranded=counts["stranded"],
        unhealthy=counts["unhealthy"],
        unknown=counts["unknown"],
        by_node=bool(counts["on_nodes"]),
        gpu=bool(counts["gpu"]),
    )
