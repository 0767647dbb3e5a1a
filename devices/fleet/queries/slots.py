"""Slots and their holders."""

from collections import Counter
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db.models import Case, Count, Exists, F, OuterRef, Q, QuerySet, TextField, Value, When

from devices import models
from devices.access import Viewer
from devices.chunks import grouped
from devices.core.filters import ClusterFilters, OneOf, Text, or_few
from devices.core.listing import Listing, Row
from devices.core.reading import RESTS_ON, Reading, earliest, last_heartbeats
from devices.fleet.queries.device_search import devices_called, devices_matching
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.slots import DeviceSource, SlotState, Witness


class Holder(Row, frozen=True):
    """Only `node` is given if the pod is `hidden` from the viewer, or none is seen to use it.

    For DRA, `claim` is the ResourceClaim, `resource` its class and `consumed` a share's amounts.
    """

    node: str
    namespace: str | None
    pod: str | None
    container: str | None
    resource: str
    since: datetime
    hidden: bool
    claim: str | None
    consumed: dict[str, str]


class Slot(Row, frozen=True):
    """One allocatable unit of a device. A `stale` slot is as it was `last_seen`, and never free."""

    id: str
    name: str
    cluster: str
    source: DeviceSource
    resource: str
    device: str
    device_id: str
    nodes: list[str]
    numa_nodes: list[int]
    state: SlotState
    healthy: bool
    holders: list[Holder]
    stale: bool
    last_seen: datetime | None


def visible_slots(reading: Reading) -> QuerySet:
    """With `shown`, the state to show: a fault comes first, and free needs current evidence."""
    shown = Case(
        When(~Q(fault=""), then=F("fault")),
        When(
            Q(state=SlotState.FREE) & (Q(stale=True) | reading.out_of_reach()),
            then=Value(SlotState.UNKNOWN.value),
        ),
        default=F("state"),
        output_field=TextField(),
    )
    return models.Slot.objects.filter(reading.viewer.in_clusters()).annotate(shown=shown)


def shown_as(reading: Reading, state: str) -> QuerySet:
    """The slots that are shown in a state, narrowed first by the columns of an index."""
    stored = [state, SlotState.FREE] if state == SlotState.UNKNOWN else [state]
    possible = Q(state__in=stored, fault="") | Q(state__in=list(SlotState), fault=state)
    return visible_slots(reading).filter(possible, shown=state).order_by()


def offering(resource: str) -> Q:
    """A filter for devices. Akri offers each under its own name and its Configuration's,
    and DRA under its driver's and its classes'."""
    if not resource.startswith(RESOURCE_PREFIX):
        of_class = Q(source=DeviceSource.DRA) & Q(classes__contains=f" {resource} ")
        return Q(resource=resource) | of_class
    name = resource.removeprefix(RESOURCE_PREFIX)
    return Q(resource=resource) | Q(Q(name=name) | Q(configuration=name), source=DeviceSource.AKRI)


def reached_from(node: str) -> QuerySet:
    """The ids of the devices that a node reaches."""
    return models.Attachment.objects.filter(node=node).values("device_id")


def free_akri_slots(reading: Reading, nodes: list[str]) -> Counter[tuple[int, str, str]]:
    """By cluster, node and either name of each Akri device, its slots that no node has taken."""
    attached = models.Attachment.objects.filter(node__in=nodes, device__source=DeviceSource.AKRI)
    unbooked = Q(
        device__slots__state__in=[SlotState.FREE, SlotState.UNKNOWN], device__slots__fault=""
    )
    groups = attached.filter(reading.viewer.in_clusters()).values_list(
        "cluster_id", "node", "device__name", "device__configuration"
    )
    counts: Counter[tuple[int, str, str]] = Counter()
    for cluster_id, node, *names, free in groups.annotate(
        free=Count("device__slots", filter=unbooked)
    ).order_by():
        counts.update({(cluster_id, node, RESOURCE_PREFIX + name): free for name in names})
    return counts


def seen_by(viewer: Viewer, **holder: str) -> QuerySet[models.Sighting]:
    return models.Sighting.objects.filter(viewer.in_namespaces(), **holder)


def _of_devices(slots: QuerySet, condition: Q) -> QuerySet:
    """A slot's order begins with its device's, so none comes before the first such device."""
    devices = models.Device.objects.filter(condition).order_by("order")
    common = Q(
        Exists(devices.filter(pk=OuterRef("device"))), order__gte=devices.values("order")[:1]
    )
    return slots.filter(or_few(common, devices.values_list("pk", flat=True), "device"))


class SlotFilters(ClusterFilters):
    name = Text("The slot's name.")
    node = Text("A node that reaches its device.", method="on_node")
    resource = Text("A resource name that it can be requested by.", method="of_resource")
    device = Text("Its device's name, alias or id.", method="of_device")
    source = OneOf(DeviceSource, "Where it is described.")
    state = OneOf(SlotState, "Its state.", method="in_state")
    namespace = Text("A holder's namespace.", method="held_by")
    pod = Text("A holder's pod.", method="held_by")
    q = Text("Words in its device's name, alias, resource, nodes or properties.", method="search")

    def on_node(self, rows: QuerySet, _: str, node: str) -> QuerySet:
        return rows.filter(device_id__in=reached_from(node))

    def of_resource(self, rows: QuerySet, _: str, resource: str) -> QuerySet:
        return _of_devices(rows, offering(resource))

    def of_device(self, rows: QuerySet, _: str, device: str) -> QuerySet:
        return rows.filter(device__in=devices_called(device))

    def in_state(self, rows: QuerySet, _: str, state: str) -> QuerySet:
        ids = shown_as(self.reading, state).values_list("pk", flat=True)
        return rows.filter(or_few(Q(shown=state), ids))

    def held_by(self, rows: QuerySet, field: str, value: str) -> QuerySet:
        return rows.filter(pk__in=seen_by(self.reading.viewer, **{field: value}).values("slot_id"))

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return _of_devices(rows, devices_matching(text))


def describe_slots(reading: Reading, slots: list[Any]) -> list[Slot]:
    """`slots` come from `visible_slots`."""
    device_ids = {slot.device_id for slot in slots}
    described = models.Device.objects.filter(pk__in=device_ids)
    devices = {
        row.pk: row
        for row in described.values_list("pk", "name", "resource", "numa_nodes", named=True)
    }
    nodes = nodes_of(device_ids)
    sightings = grouped(
        models.Sighting.objects.filter(slot__device_id__in=device_ids), attrgetter("slot_id")
    )
    silent = last_heartbeats(
        n for slot in slots if slot.stale for n in nodes.get(slot.device_id, [])
    )

    def describe(slot: Any) -> Slot:
        device, reaching = devices[slot.device_id], nodes.get(slot.device_id, [])
        lapses = reading.lapses(slot.cluster_id, RESTS_ON[slot.source])
        if slot.stale:
            lapses.append(earliest(silent.get((slot.cluster_id, node)) for node in reaching))
        return Slot(
            id=slot.pk,
            name=slot.name,
            cluster=reading.cluster_names[slot.cluster_id],
            source=DeviceSource(slot.source),
            resource=device.resource,
            device=device.name,
            device_id=slot.device_id,
            nodes=reaching,
            numa_nodes=device.numa_nodes,
            state=SlotState(slot.shown),
            healthy=slot.healthy,
            holders=_holders(reading.viewer, sightings.get(slot.pk, [])),
            stale=bool(lapses),
            last_seen=earliest(lapses),
        )

    # Sync may have removed a device since its slots were read.
    return [describe(slot) for slot in slots if slot.device_id in devices]


def nodes_of(device_ids: set[str]) -> dict[str, list[str]]:
    nodes: dict[str, list[str]] = {}
    attachments = models.Attachment.objects.filter(device_id__in=device_ids)
    for device_id, node in attachments.values_list("device_id", "node"):
        nodes.setdefault(device_id, []).append(node)
    return nodes


def _holders(viewer: Viewer, sightings: list[models.Sighting]) -> list[Holder]:
    """The pods, and each booking of Akri's that no pod on the booked node explains."""
    explained = {seen.node for seen in sightings if seen.witness != Witness.AKRI}
    return [
        _holder(viewer, seen)
        for seen in sightings
        if seen.witness != Witness.AKRI or seen.node not in explained
    ]


def _holder(viewer: Viewer, seen: models.Sighting) -> Holder:
    hidden = bool(seen.pod or seen.claim) and not viewer.sees(seen.cluster_id, seen.namespace)
    namespace, pod, container, claim = (
        None if hidden else name or None
        for name in (seen.namespace, seen.pod, seen.container, seen.claim)
    )
    return Holder(
        seen.node,
        namespace,
        pod,
        container,
        seen.resource,
        seen.since,
        hidden,
        claim,
        seen.consumed,
    )


SLOTS = Listing(
    noun="slot",
    row=Slot,
    filters=SlotFilters,
    order=("order", "id"),
    visible=visible_slots,
    describe=describe_slots,
)
