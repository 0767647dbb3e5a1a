"""Devices that were unplugged, replaced, or left with their node."""

from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from devices import models
from devices.core.filters import ClusterFilters, Text, words_of
from devices.core.listing import Listing, Row
from devices.core.reading import Reading
from devices.fleet.queries.aliases import labels_of
from devices.fleet.queries.device_search import former_called
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.slots import DeviceSource
from devices.sources import hardware


class FormerDevice(Row, frozen=True):
    """As it was when it left. `successor` is the id of the device that took its place."""

    id: str
    name: str
    alias: str
    note: str
    cluster: str
    source: DeviceSource
    resource: str
    node: str | None
    numa_nodes: list[int]
    properties: dict[str, str]
    model: str
    gone_at: datetime
    successor: str | None


class FormerFilters(ClusterFilters):
    name = Text("The device's name or alias.", method="called")
    node = Text("The node that it was in.")
    q = Text("Words in its name, alias, resource, nodes or properties.", method="search")

    def called(self, rows: QuerySet, _: str, name: str) -> QuerySet:
        return rows.filter(pk__in=former_called(name))

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        its = {key: OuterRef(key) for key in ("cluster", "source", "key")}
        for word in words_of(text):
            has = Q(search__contains=word.removeprefix(RESOURCE_PREFIX) or word)
            rows = rows.filter(has | Exists(models.DeviceLabel.objects.filter(has, **its)))
        return rows


def _describe(reading: Reading, rows: list[models.FormerDevice]) -> list[FormerDevice]:
    labels = labels_of(rows)
    return [
        FormerDevice(
            id=row.pk,
            name=row.name,
            alias=labels[row.pk].alias if row.pk in labels else "",
            note=labels[row.pk].note if row.pk in labels else "",
            cluster=reading.cluster_names[row.cluster_id],
            source=DeviceSource(row.source),
            resource=row.resource,
            node=row.node or None,
            numa_nodes=row.numa_nodes,
            properties=row.properties,
            model=hardware.summary(row.properties),
            gone_at=row.gone_at,
            successor=row.successor or None,
        )
        for row in rows
    ]


FORMER_DEVICES = Listing(
    noun="former device",
    row=FormerDevice,
    filters=FormerFilters,
    order=("-gone_at", "id"),
    visible=lambda reading: models.FormerDevice.objects.filter(reading.viewer.in_clusters()),
    describe=_describe,
)
