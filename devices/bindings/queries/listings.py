"""Bindings, intended against observed."""

from datetime import datetime

import msgspec
from django.db.models import QuerySet

from devices import models
from devices.bindings.rules.intent import Choice, RoleKind
from devices.bindings.rules.status import BindingState
from devices.bindings.rules.successors import Successor
from devices.core.filters import ClusterFilters, Name, OneOf, Text, containing
from devices.core.listing import Listing, Row
from devices.core.reading import Reading, earliest
from devices.fleet.queries.aliases import labels_of


class BoundPod(Row, frozen=True):
    """`current` if it was made from the binding as it now is. `holds` needs the agent."""

    name: str
    node: str | None
    phase: str
    current: bool
    holds: list[str] | None


class Observation(Row, frozen=True):
    """What the last check of a binding saw."""

    pods: list[BoundPod] = []
    vanished: dict[str, Successor | None] = {}
    unbound_roles: list[str] = []
    managed_by: str = ""


class BoundWorkload(Row, frozen=True):
    kind: str
    name: str
    container: str


class BoundRole(Row, frozen=True):
    """Has a `device` or a `configuration`. `successor` is offered once the device has vanished."""

    kind: RoleKind
    device: str | None
    device_id: str | None
    configuration: str | None
    alias: str
    resource: str
    variable: str
    nodes: list[str]
    vanished: bool
    successor: Successor | None


class Binding(Row, frozen=True):
    """`error` says why the last write to the cluster failed. `pods` has at most 50."""

    id: str
    name: str
    cluster: str
    namespace: str
    workload: BoundWorkload
    node_selector: str
    roles: dict[str, BoundRole]
    unbound_roles: list[str]
    state: BindingState
    message: str
    pods: list[BoundPod]
    managed_by: str | None
    written: bool
    deleting: bool
    error: str | None
    error_code: str | None
    version: int
    updated_by: str
    updated_at: datetime
    stale: bool
    last_seen: datetime | None


class BindingFilters(ClusterFilters):
    name = Name("The binding's name.")
    namespace = Text("Its namespace.")
    workload = Text("Its workload's name.", field_name="workload_name")
    state = OneOf(BindingState, "Its state.")
    uses = Text("A device's id, or a Configuration's name.", method="using")
    q = Text("Words in its name, namespace or workload.", method="search")

    def using(self, rows: QuerySet, _: str, subject: str) -> QuerySet:
        return rows.filter(subjects__contains=f"\n{subject}\n")

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        fields = "name", "namespace", "workload_kind", "workload_name"
        return rows.filter(containing(text.replace("/", " "), *fields))


def _describe(reading: Reading, rows: list[models.Binding]) -> list[Binding]:
    ids = {choice.device_id for row in rows for choice in row.intent.devices}
    labels = labels_of(models.Device.objects.filter(pk__in=ids).only("cluster", "source", "key"))
    aliases = {device_id: label.alias for device_id, label in labels.items()}
    return [_binding(reading, row, aliases) for row in rows]


def _binding(reading: Reading, row: models.Binding, aliases: dict[str, str]) -> Binding:
    seen, lapses = msgspec.convert(row.observed, Observation), reading.lapses(row.cluster_id)

    def role(choice: Choice) -> BoundRole:
        return BoundRole(
            kind=choice.kind,
            device=choice.name if choice.device_id else None,
            device_id=choice.device_id or None,
            configuration=None if choice.device_id else choice.name,
            alias=aliases.get(choice.device_id, ""),
            resource=choice.resource,
            variable=choice.variable,
            nodes=list(choice.nodes),
            vanished=choice.role in seen.vanished,
            successor=seen.vanished.get(choice.role),
        )

    return Binding(
        id=row.pk,
        name=row.name,
        cluster=reading.cluster_names[row.cluster_id],
        namespace=row.namespace,
        workload=BoundWorkload(row.workload_kind, row.workload_name, row.container),
        node_selector=row.node_selector,
        roles={choice.role: role(choice) for choice in row.intent.choices},
        unbound_roles=seen.unbound_roles,
        state=BindingState(row.state),
        message=row.message,
        pods=seen.pods,
        managed_by=seen.managed_by or None,
        written=row.written,
        deleting=row.deleting,
        error=row.error or None,
        error_code=row.error_code or None,
        version=row.version,
        updated_by=row.updated_by,
        updated_at=row.updated_at,
        stale=bool(lapses),
        last_seen=earliest(lapses),
    )


BINDINGS = Listing(
    noun="binding",
    row=Binding,
    filters=BindingFilters,
    order=("namespace", "name", "cluster_id"),
    visible=lambda reading: models.Binding.objects.filter(reading.viewer.in_namespaces()),
    describe=_describe,
)
