"""Devices' service states, which operators set."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from operator import itemgetter
from typing import Any, NamedTuple

from django.db.models import QuerySet

from devices import models
from devices.chunks import grouped
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.inventory.events import Kind
from devices.models.health import OUT_OF_SERVICE, ServiceState
from devices.models.observed import stable_id

MARKED = {state: (state,) for state in ServiceState.values} | {"away": OUT_OF_SERVICE}


class Service(Row, frozen=True):
    """`allocatable` says that it is marked out of service, yet new pods can still be given it."""

    id: str
    state: str
    since: datetime
    allocatable: bool


def out_of_service() -> QuerySet[models.Device]:
    """The devices that are marked out of service, or sent for repair, and are still listed."""
    return models.Device.objects.filter(pk__in=marked_as(*OUT_OF_SERVICE))


class MarkedGpus(NamedTuple):
    cluster_id: int
    node_id: str  # as a GpuCount has it
    model: str
    state: str
    gpus: float


def marked_slots(reading: Reading) -> Iterator[MarkedGpus]:
    """The slots of the GPUs that are out of service."""
    slots = models.Slot.objects.filter(device__in=marked_as(*OUT_OF_SERVICE), device__gpus__gt=0)
    rows = slots.order_by().values_list(
        "device", "cluster", "device__node", "device__gpu_model", "device__gpus", "state", "gpus"
    )
    for own in grouped(rows, itemgetter(0)).values():
        _, cluster_id, node, model, size, *_ = own[0]
        node_id = node and stable_id(reading.cluster_names.get(cluster_id, ""), Kind.NODES, node)
        # Beside a DRA device's shares, a slot of no size stands for what is left.
        left = max(size - sum(gpus for *_, gpus in own), 0)
        for *_, state, gpus in own:
            yield MarkedGpus(cluster_id, node_id, model, state, gpus or left)


def marked_as(*states: str) -> QuerySet[models.ServiceRecord, Any]:
    """Device ids, for `pk__in`."""
    return models.ServiceRecord.objects.filter(state__in=states).values("device_id")


def services_of(device_ids: Iterable[str]) -> dict[str, Service]:
    """By device id, for those that are marked and not back."""
    marked = models.ServiceRecord.objects.filter(device_id__in=device_ids)
    records = list(marked.exclude(state=ServiceState.BACK))
    exposed = allocatable([each.device_id for each in records if each.state in OUT_OF_SERVICE])
    return {
        each.device_id: Service(each.pk, each.state, each.since, each.device_id in exposed)
        for each in records
    }


def allocatable(device_ids: list[str]) -> set[str]:
    """Those that are healthy and untainted, and that a node without a cordon reaches."""
    if not device_ids:
        return set()
    offered = models.Slot.objects.filter(device__in=device_ids, healthy=True).values("device")
    reached = models.Attachment.objects.filter(device__in=offered)
    cordoned = models.Node.objects.filter(name__in=reached.values("node"), unschedulable=True)
    closed = set(cordoned.values_list("cluster", "name"))
    places = reached.values_list("device", "cluster", "node")
    return {device for device, cluster, node in places if (cluster, node) not in closed}
