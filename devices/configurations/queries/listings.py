"""Akri's Configurations, with the devices that each has found."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.db.models import Count, QuerySet

from devices import models
from devices.configurations.rules.edits import version_of
from devices.core.filters import ClusterFilters, Name, Text, containing
from devices.core.listing import Listing, Row
from devices.core.reading import Reading, earliest
from devices.fleet.queries.slots import visible_slots
from devices.fleet.queries.totals import Total, akri_sums, total_of
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.events import Kind


class Configuration(Row, frozen=True):
    """Secrets in it are redacted. `capacity` is the number of slots of each device."""

    id: str
    name: str
    namespace: str
    cluster: str
    resource: str
    handler: str
    discovery_details: str
    discovery_properties: list[dict[str, Any]]
    capacity: int
    broker_properties: dict[str, str]
    version: str
    devices: int
    slots: Total
    stale: bool
    last_seen: datetime | None


class ConfigurationFilters(ClusterFilters):
    name = Name("The Configuration's name.")
    namespace = Text("Its namespace.")
    handler = Text("Its discovery handler, such as udev.")
    q = Text("Words in its name, namespace, resource or handler.", method="search")

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        text = text.lower().replace(RESOURCE_PREFIX, " ").replace("/", " ")
        return rows.filter(containing(text, "name", "namespace", "handler"))


def _visible(reading: Reading) -> QuerySet[models.DeviceConfiguration]:
    return models.DeviceConfiguration.objects.filter(reading.viewer.in_clusters())


def _describe(reading: Reading, rows: list[models.DeviceConfiguration]) -> list[Configuration]:
    found = models.Device.objects.filter(
        cluster_id__in={row.cluster_id for row in rows},
        configuration__in={row.name for row in rows},
    )
    groups = found.values_list("cluster_id", "namespace", "configuration").annotate(Count("pk"))
    devices = {group[:3]: group[3] for group in groups}
    slots = akri_sums(visible_slots(reading).filter(device__in=found))

    def describe(row: models.DeviceConfiguration) -> Configuration:
        spec, key = row.parsed.spec, (row.cluster_id, row.namespace, row.name)
        lapses = reading.lapses(row.cluster_id, (Kind.CONFIGURATIONS, Kind.INSTANCES))
        return Configuration(
            id=row.pk,
            name=row.name,
            namespace=row.namespace,
            cluster=reading.cluster_names[row.cluster_id],
            resource=RESOURCE_PREFIX + row.name,
            handler=row.handler,
            discovery_details=spec.discovery_handler.discovery_details,
            discovery_properties=list(spec.discovery_handler.discovery_properties or ()),
            capacity=row.capacity,
            broker_properties=spec.broker_properties or {},
            version=version_of(row.parsed),
            devices=devices.get(key, 0),
            slots=total_of(RESOURCE_PREFIX + row.name, slots.get(key, Counter())),
            stale=bool(lapses),
            last_seen=earliest(lapses),
        )

    return [describe(row) for row in rows]


CONFIGURATIONS = Listing(
    noun="Configuration",
    row=Configuration,
    filters=ConfigurationFilters,
    order=("name", "id"),
    visible=_visible,
    describe=_describe,
)
