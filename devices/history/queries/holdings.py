"""Who held a slot or a pinned CPU, and when we could not have known."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from devices import models
from devices.chunks import grouped
from devices.core.filters import ClusterFilters, Text, Time, named
from devices.core.listing import Listing, Row
from devices.core.reading import Reading
from devices.errors import Invalid
from devices.fleet.queries.device_search import devices_called
from devices.fleet.queries.gpus import models_ever
from devices.inventory.quantity import parse_cpu_list
from devices.inventory.slots import PINNED_CPUS
from devices.models.history import Historic
from devices.sources.gpus import meant

MAX_CPUS_ASKED = 512


class PastHolder(Row, frozen=True):
    """Only `node` is given if the pod is `hidden` from the viewer, or none was seen to use it."""

    node: str
    namespace: str | None
    pod: str | None
    container: str | None
    hidden: bool


class Holding(Row, frozen=True):
    """`until` is null while it lasts. With `gaps`, a part of that time went unobserved."""

    id: str
    cluster: str
    slot: str
    slot_id: str | None
    device: str | None
    device_id: str | None
    resource: str
    model: str
    cpu_ids: list[int]
    holder: PastHolder
    since: datetime
    until: datetime | None
    gaps: bool


class ObservationGap(Row, frozen=True):
    """A time in which a node's agent was silent. Without `node`, the cluster went unobserved."""

    cluster: str
    node: str | None
    since: datetime
    until: datetime | None


def lasting_past(moment: datetime) -> Q:
    return Q(until=None) | Q(until__gt=moment)


class PeriodFilters(ClusterFilters):
    at = Time("Those that include this time.", method="including", past=True)
    since = Time("Those that last past this time.", method="after", past=True)
    until = Time("Those that begin before this time.", field_name="since", lookup_expr="lt")

    def in_cluster(self, rows: QuerySet, _: str, name: str) -> QuerySet:
        removed = models.RemovedCluster.objects.filter(name=name).values_list("pk", flat=True)
        own = super().in_cluster(rows, _, name)
        return own | rows.filter(removed__in=ids) if (ids := list(removed)) else own

    def including(self, rows: QuerySet, _: str, moment: datetime) -> QuerySet:
        # Pages show whole seconds, and a row's own time must find it.
        end = moment if moment.microsecond else moment + timedelta(microseconds=999_999)
        return rows.filter(lasting_past(moment), since__lte=end)

    def after(self, rows: QuerySet, _: str, moment: datetime) -> QuerySet:
        return rows.filter(lasting_past(moment))


class HoldingFilters(PeriodFilters):
    slot = Text("The slot's name or id, or its device's name or alias.", method="of_slot")
    device = Text("The device's name or id.", method="of_device")
    node = Text("The holder's node.")
    cpu = Text("The id of a pinned CPU, or several such as 8-11.", method="of_cpu")
    resource = Text("The name that it was requested by, or pinned-cpus.")
    model = Text("A GPU's model.", method="of_model")
    namespace = Text("The holder's namespace.", method="held_by")
    pod = Text("The holder's pod.", method="held_by")

    def of_slot(self, rows: QuerySet, _: str, slot: str) -> QuerySet:
        of_device = named("device", slot) | Q(place__in=devices_called(slot))
        return rows.filter(named("slot", slot) | Q(slot_id=slot) | of_device)

    def of_device(self, rows: QuerySet, _: str, device: str) -> QuerySet:
        return rows.filter(named("device", device) | Q(place__in=[device, *devices_called(device)]))

    def of_model(self, rows: QuerySet, _: str, model: str) -> QuerySet:
        return rows.filter(model__iexact=meant(model, models_ever()))

    def of_cpu(self, rows: QuerySet, _: str, cpu: str) -> QuerySet:
        try:
            ids = parse_cpu_list(cpu.lower().removeprefix("cpus"))
        except ValueError:
            ids = ()
        if not 0 < len(ids) <= MAX_CPUS_ASKED:
            raise Invalid(fields={"cpu": "Give the number of one CPU, or a few such as 8-11."})
        held = Q(*(("cpus__contains", f",{each},") for each in ids), _connector=Q.OR)
        return rows.filter(held, resource=PINNED_CPUS)

    def held_by(self, rows: QuerySet, field: str, value: str) -> QuerySet:
        return rows.filter(self.reading.viewer.in_namespaces(), **{field: value})


class GapFilters(PeriodFilters):
    node = Text("A node. Gaps of its whole cluster are included.", method="of_node")

    def of_node(self, rows: QuerySet, _: str, node: str) -> QuerySet:
        return rows.filter(node__in=[node, ""])


def _describe(reading: Reading, holdings: list[models.Holding]) -> list[Holding]:
    near = models.Gap.objects.filter(
        lasting_past(min((row.since for row in holdings), default=reading.now)),
        node__in={"", *(row.node for row in holdings)},
    )
    gaps = grouped(near, lambda gap: (gap.cluster_id, gap.removed_id, gap.node))

    def has_gaps(row: models.Holding) -> bool:
        own = (
            gap
            for node in ("", row.node)
            for gap in gaps.get((row.cluster_id, row.removed_id, node), [])
        )
        return any(
            gap.since < (row.until or reading.now) and (gap.until or reading.now) > row.since
            for gap in own
        )

    cluster_of = _cluster_names(reading, holdings)
    return [
        Holding(
            id=str(row.pk),
            cluster=cluster_of(row),
            slot=row.slot,
            slot_id=row.slot_id or None,
            device=row.device or None,
            device_id=row.place if row.slot_id else None,
            resource=row.resource,
            model=row.model,
            cpu_ids=[int(cpu) for cpu in row.cpus.split(",") if cpu],
            holder=_holder(reading, row),
            since=row.since,
            until=row.until,
            gaps=has_gaps(row),
        )
        for row in holdings
    ]


def _cluster_names(reading: Reading, rows: Iterable[Historic]) -> Callable[[Historic], str]:
    removed = models.RemovedCluster.objects.in_bulk({r.removed_id for r in rows if r.removed_id})
    return lambda row: (
        removed[row.removed_id].name
        if row.removed_id
        else reading.cluster_names[row.cluster_id or 0]
    )


def _holder(reading: Reading, row: models.Holding) -> PastHolder:
    if row.pod and reading.viewer.can(models.Role.VIEWER, row.cluster_id, row.namespace):
        return PastHolder(row.node, row.namespace, row.pod, row.container, hidden=False)
    return PastHolder(row.node, None, None, None, hidden=bool(row.pod))


def _describe_gaps(reading: Reading, gaps: list[models.Gap]) -> list[ObservationGap]:
    cluster_of = _cluster_names(reading, gaps)
    return [ObservationGap(cluster_of(g), g.node or None, g.since, g.until) for g in gaps]


HOLDINGS = Listing(
    noun="holding",
    row=Holding,
    filters=HoldingFilters,
    order=("-since", "-id"),
    visible=lambda reading: models.Holding.objects.filter(reading.viewer.in_clusters()),
    describe=_describe,
)
GAPS = Listing(
    noun="gap",
    row=ObservationGap,
    filters=GapFilters,
    order=("-since", "-id"),
    visible=lambda reading: models.Gap.objects.filter(reading.viewer.in_clusters()),
    describe=_describe_gaps,
)
