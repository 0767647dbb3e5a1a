"""Service records, each with the way to keep pods off its device."""

from datetime import datetime
from operator import attrgetter

from django.db.models import Q, QuerySet

from devices import models
from devices.chunks import grouped
from devices.core.filters import ClusterFilters, OneOf, Text, containing
from devices.core.listing import Listing, Row
from devices.core.reading import Reading
from devices.fleet.queries.device_search import devices_called
from devices.fleet.queries.service import allocatable
from devices.health.queries.evidence import taint_rules
from devices.health.rules.guards import CORDON, TAINT, commands, rule_name
from devices.inventory.events import Kind, SourceState
from devices.inventory.slots import DeviceSource
from devices.models.health import OUT_OF_SERVICE, ServiceState

REPLACED, KEPT_OFF, LET_ON = "replaced", "kept_off", "let_on"
TOPIC = "service"


class ServiceEvent(Row, frozen=True):
    """`what` is a state, `replaced`, `kept_off` or `let_on`."""

    at: datetime
    author: str
    what: str
    device: str
    note: str
    ticket: str


class KeepOff(Row, frozen=True):
    """The narrowest way to keep new pods off a device: a `taint` or a `cordon`.

    `in_place` is what the cluster shows, whoever did it. `applied` says that Slotboard did, and so
    will undo it. `simulation` is the id of a drain of the node, which shows what a cordon costs.
    """

    kind: str
    in_place: bool
    applied: bool
    undo: str
    simulation: str | None


class ServiceRecord(Row, frozen=True):
    """Of one position in a node. `device` is the latest in it, and may no longer be `present`.

    `allocatable` says that it is marked out of service, yet new pods can still be given it.
    """

    id: str
    cluster: str
    node: str | None
    resource: str
    device: str
    device_id: str
    present: bool
    state: str
    since: datetime
    author: str
    note: str
    ticket: str
    version: int
    allocatable: bool
    guard: KeepOff | None
    events: list[ServiceEvent]


def topics_of(record: models.ServiceRecord) -> set[str]:
    return {TOPIC, "devices", f"device:{record.device_id}", f"node:{record.node}"}


class RecordFilters(ClusterFilters):
    sorts = {"device": "device", "node": "node", "state": "state", "since": "since"}

    q = Text("Words in its device, node, note or ticket.", method="search")
    state = OneOf((*ServiceState.values, "all"), "By default, all but back.", method="in_state")
    node = Text("The node that it is in.")
    device = Text("The name, alias or id of a device that is or was in it.", method="of_device")

    def narrowed(self) -> QuerySet:
        rows, asked = super().narrowed(), self.form.cleaned_data
        return rows if asked["state"] or asked["device"] else rows.exclude(state=ServiceState.BACK)

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(containing(text, "device", "node", "note", "ticket"))

    def in_state(self, rows: QuerySet, _: str, state: str) -> QuerySet:
        return rows if state == "all" else rows.filter(state=state)

    def of_device(self, rows: QuerySet, _: str, device: str) -> QuerySet:
        ids = {latest_in_place(pk) for pk in (device, *devices_called(device))}
        return rows.filter(Q(device_id__in=ids) | Q(device=device))


def latest_in_place(device_id: str) -> str:
    seen, former = {device_id}, models.FormerDevice.objects.values_list("successor", flat=True)
    while (successor := former.filter(pk=device_id).first()) and successor not in seen:
        seen.add(device_id := successor)
    return device_id


def guard_kind(record: models.ServiceRecord) -> str:
    """Empty for a device that many nodes reach, where no rule can name it."""
    if record.applied:
        return record.applied
    rules = models.SyncSource.objects.filter(cluster=record.cluster_id, kind=Kind.TAINT_RULES)
    if record.source == DeviceSource.DRA and rules.exclude(state=SourceState.ABSENT).exists():
        return TAINT
    return CORDON if record.node else ""


def _describe(reading: Reading, records: list[models.ServiceRecord]) -> list[ServiceRecord]:
    ids = [record.device_id for record in records]
    present = set(models.Device.objects.filter(pk__in=ids).values_list("pk", flat=True))
    exposed = allocatable([r.device_id for r in records if r.state in OUT_OF_SERVICE])
    events = grouped(
        models.ServiceEvent.objects.filter(record__in=records), attrgetter("record_id")
    )
    nodes = models.Node.objects.filter(name__in={r.node for r in records}, unschedulable=True)
    cordoned = set(nodes.values_list("cluster", "name"))
    with_dra = {r.cluster_id: r for r in records if r.cluster_id and r.source == DeviceSource.DRA}
    rules = {rule.metadata.name for cluster_id in with_dra for rule in taint_rules(cluster_id)}
    kinds: dict[tuple[int | None, str, str, bool], str] = {}

    def guard(record: models.ServiceRecord) -> KeepOff | None:
        alike = record.cluster_id, record.source, record.applied, bool(record.node)
        kind = kinds[alike] if alike in kinds else kinds.setdefault(alike, guard_kind(record))
        if not kind:
            return None
        applied, undo = bool(record.applied), commands(kind, record.pk, record.node).undo
        if kind == TAINT:
            return KeepOff(kind, rule_name(record.pk) in rules, applied, undo, None)
        in_place = (record.cluster_id, record.node) in cordoned
        return KeepOff(kind, in_place, applied, undo, record.simulation or None)

    return [
        ServiceRecord(
            id=record.pk,
            cluster=reading.cluster_names[record.cluster_id or 0],
            node=record.node or None,
            resource=record.resource,
            device=record.device,
            device_id=record.device_id,
            present=record.device_id in present,
            state=record.state,
            since=record.since,
            author=record.author,
            note=record.note,
            ticket=record.ticket,
            version=record.version,
            allocatable=record.device_id in exposed,
            guard=guard(record),
            events=[
                ServiceEvent(e.at, e.author, e.what, e.device, e.note, e.ticket)
                for e in events.get(record.pk, ())
            ],
        )
        for record in records
    ]


SERVICE_RECORDS = Listing(
    noun="service record",
    row=ServiceRecord,
    filters=RecordFilters,
    order=("-since", "id"),
    visible=lambda reading: models.ServiceRecord.objects.filter(cluster__in=reading.cluster_names),
    describe=_describe,
)
