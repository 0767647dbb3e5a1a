"""Devices, each with its slots."""

from datetime import datetime
from operator import attrgetter

from django.db.models import Exists, OuterRef, Q, QuerySet

from devices import models
from devices.chunks import grouped
from devices.core.filters import ClusterFilters, Flag, OneOf, Text, or_few
from devices.core.labels import Labels, with_labels
from devices.core.listing import Listing, Row
from devices.core.reading import RESTS_ON, Reading, earliest
from devices.fleet.queries.aliases import labels_of
from devices.fleet.queries.device_search import devices_called, devices_matching
from devices.fleet.queries.gpus import model_meant, round_gpus
from devices.fleet.queries.service import MARKED, Service, marked_as, services_of
from devices.fleet.queries.slots import (
    Slot,
    describe_slots,
    nodes_of,
    offering,
    reached_from,
    seen_by,
    shown_as,
    visible_slots,
)
from devices.fleet.queries.utilisation import Utilisation, utilisation_of
from devices.inventory.slots import DeviceSource, SlotState
from devices.sources import hardware


class Capacity(Row, frozen=True):
    """`stated` is the driver's quantity, and the rest are numbers. Null is unknown."""

    stated: str
    total: float | None
    used: float | None


class Device(Row, frozen=True):
    """`free` counts slots, and is null if unknown.

    `namespace` and `configuration` are Akri's. `pool`, `classes`, `capacity` and `notes` are DRA's,
    whose attributes are the `properties`. `model` describes it. `gpu_model` is empty unless it
    is a GPU, or a part of one; `gpus` says how much of one.
    """

    id: str
    name: str
    alias: str
    note: str
    label_version: int
    cluster: str
    source: DeviceSource
    resource: str
    shared: bool
    nodes: list[str]
    numa_nodes: list[int]
    namespace: str
    configuration: str
    properties: dict[str, str]
    model: str
    gpu_model: str
    gpus: float
    pool: str
    classes: list[str]
    capacity: dict[str, Capacity]
    notes: list[str]
    free: int | None
    slots: list[Slot]
    utilisation: Utilisation | None
    service: Service | None
    stale: bool
    last_seen: datetime | None


class DeviceFilters(ClusterFilters):
    sorts = {"name": "name", "resource": "order", "node": "node", "source": "source"}

    name = Text("The device's name or alias.", method="called")
    node = Text("A node that reaches it.", method="on_node")
    resource = Text("A resource name that it can be requested by.", method="of_resource")
    model = Text("A GPU's model.", method="of_model")
    selector = Labels("A label selector for a node that reaches it.", method="on_nodes")
    configuration = Text("The name of its Akri Configuration.")
    pool = Text("Its DRA pool, as `driver/name`.")
    source = OneOf(DeviceSource, "Where it is described.")
    shared = Flag("Whether several nodes can reach it.")
    state = OneOf(SlotState, "The state of one of its slots.", method="in_state")
    service = OneOf(
        MARKED, "Its service state; `away` is out of service or in repair.", method="marked"
    )
    namespace = Text("A holder's namespace.", method="held_by")
    pod = Text("A holder's pod.", method="held_by")
    q = Text("Words in its name, alias, resource, nodes or properties.", method="search")

    def called(self, rows: QuerySet, _: str, name: str) -> QuerySet:
        return rows.filter(pk__in=devices_called(name))

    def on_node(self, rows: QuerySet, _: str, node: str) -> QuerySet:
        return rows.filter(pk__in=reached_from(node))

    def on_nodes(self, rows: QuerySet, _: str, selector: str) -> QuerySet:
        nodes = with_labels(models.Node.objects.all(), selector)
        same_cluster = models.Node.objects.filter(
            name=OuterRef("node"), cluster=OuterRef("cluster"), pk__in=nodes.values("pk")
        )
        attached = models.Attachment.objects.filter(
            Exists(same_cluster), node__in=nodes.values("name")
        )
        return rows.filter(pk__in=attached.values("device"))

    def of_model(self, rows: QuerySet, _: str, model: str) -> QuerySet:
        return rows.filter(gpu_model=model_meant(self.reading, model))

    def of_resource(self, rows: QuerySet, _: str, resource: str) -> QuerySet:
        return rows.filter(offering(resource))

    def in_state(self, rows: QuerySet, _: str, state: str) -> QuerySet:
        slots = visible_slots(self.reading).filter(device=OuterRef("pk"), shown=state)
        ids = shown_as(self.reading, state).values_list("device_id", flat=True)
        return rows.filter(or_few(Q(Exists(slots)), ids))

    def marked(self, rows: QuerySet, _: str, state: str) -> QuerySet:
        return rows.filter(pk__in=marked_as(*MARKED[state]))

    def held_by(self, rows: QuerySet, field: str, value: str) -> QuerySet:
        sightings = seen_by(self.reading.viewer, **{field: value})
        return rows.filter(pk__in=sightings.values("slot__device_id"))

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(devices_matching(text))


def _describe(reading: Reading, devices: list[models.Device]) -> list[Device]:
    ids = {device.pk for device in devices}
    stored = list(visible_slots(reading).filter(device_id__in=ids))
    slots = grouped(describe_slots(reading, stored), attrgetter("device_id"))
    labels = labels_of(devices)
    slotless = nodes_of(ids - slots.keys())
    utilisation = utilisation_of(reading, devices)
    services = services_of(ids)

    def describe(device: models.Device) -> Device:
        own, label = slots.get(device.pk, []), labels.get(device.pk)
        lapses = reading.lapses(device.cluster_id, RESTS_ON[device.source])
        lapses += [slot.last_seen for slot in own if slot.stale]
        states = [slot.state for slot in own]
        return Device(
            id=device.pk,
            name=device.name,
            alias=label.alias if label else "",
            note=label.note if label else "",
            label_version=label.version if label else 0,
            cluster=reading.cluster_names[device.cluster_id],
            source=DeviceSource(device.source),
            resource=device.resource,
            shared=device.shared,
            nodes=own[0].nodes if own else slotless.get(device.pk, []),
            numa_nodes=device.numa_nodes,
            namespace=device.namespace,
            configuration=device.configuration,
            properties=device.properties,
            model=hardware.summary(device.properties),
            gpu_model=device.gpu_model,
            gpus=round_gpus(device.gpus),
            pool=device.pool,
            classes=device.classes.split(),
            capacity={name: Capacity(**amounts) for name, amounts in device.capacity.items()},
            notes=device.notes,
            free=None if SlotState.UNKNOWN in states else states.count(SlotState.FREE),
            slots=own,
            utilisation=utilisation.get(device.pk),
            service=services.get(device.pk),
            stale=bool(lapses),
            last_seen=earliest(lapses),
        )

    return [describe(device) for device in devices]


DEVICES = Listing(
    noun="device",
    row=Device,
    filters=DeviceFilters,
    order=("order", "id"),
    visible=lambda reading: models.Device.objects.filter(reading.viewer.in_clusters()),
    describe=_describe,
)
