"""Devices' service states, which operators set."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from devices import models
from devices.core.listing import Row
from devices.models.health import OUT_OF_SERVICE, ServiceState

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
