"""What makes up a team's usage: its charges, by namespace and one by one, and its reservations."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet, Sum

from devices import models
from devices.access import Viewer
from devices.access.teams import in_teams
from devices.core.filters import ClusterFilters, Filters, OneOf, Text
from devices.core.listing import Listing, Row
from devices.core.reading import Reading
from devices.models import ChargeState
from devices.teams.queries.usage import counted


class Charge(Row, frozen=True):
    """What one pod or reservation takes of one resource."""

    team: str
    kind: str
    cluster: str | None
    namespace: str
    name: str
    resource: str
    amount: int
    state: str
    reservation: str  # the one that it draws on
    since: datetime
    held_since: datetime | None


class NamespaceUsage(Row, frozen=True):
    cluster: str
    namespace: str
    resource: str
    held: int
    pending: int


class Reservation(Row, frozen=True):
    """`state` is `active`, `released` or `expired`."""

    id: str
    team: str
    key: str
    resources: dict[str, int]
    ttl_seconds: int
    state: str
    author: str
    created_at: datetime
    expires_at: datetime


class ChargeFilters(ClusterFilters):
    team = Text("The team's name.", field_name="team__name")
    namespace = Text("The namespace.")
    name = Text("The pod's name, or the reservation's key.")
    resource = Text("The resource, as it was requested.")
    state = OneOf(ChargeState.values, "`admitted` is allowed by the webhook, but not seen yet.")


class ReservationFilters(Filters):
    team = Text("The team's name.", field_name="team__name")
    key = Text("The idempotency key.")
    state = OneOf(["active", "ended"], "Whether it still holds quota.", method="in_state")

    def in_state(self, rows: QuerySet, _: str, state: str) -> QuerySet:
        active = Q(closed_at=None, expires_at__gt=self.reading.now)
        return rows.filter(active if state == "active" else ~active)


def by_namespace(viewer: Viewer, team: str) -> list[NamespaceUsage]:
    charges = counted().filter(in_teams(viewer), team__name=team).exclude(cluster=None)
    rows = charges.values_list("cluster__name", "namespace", "resource", "state")
    sums: defaultdict[tuple[str, str, str], Counter[bool]] = defaultdict(Counter)
    for cluster, namespace, resource, state, amount in rows.annotate(Sum("amount")):
        sums[cluster, namespace, resource][state == ChargeState.HELD] += int(amount)
    return [NamespaceUsage(*key, held[True], held[False]) for key, held in sorted(sums.items())]


def reservation_row(reservation: models.Reservation, now: datetime) -> Reservation:
    return Reservation(
        id=reservation.pk,
        team=reservation.team.name,
        key=reservation.key,
        resources=reservation.resources,
        ttl_seconds=reservation.ttl_seconds,
        state=reservation.state_at(now),
        author=reservation.author,
        created_at=reservation.created_at,
        expires_at=reservation.expires_at,
    )


def _charges(reading: Reading, charges: list[Any]) -> list[Charge]:
    return [
        Charge(
            team=charge.team.name,
            kind=charge.kind,
            cluster=reading.cluster_names.get(charge.cluster_id),
            namespace=charge.namespace,
            name=charge.name,
            resource=charge.resource,
            amount=charge.amount,
            state=charge.state,
            reservation=charge.draws_on,
            since=charge.opened_at,
            held_since=charge.held_since,
        )
        for charge in charges
    ]


def _visible_charges(reading: Reading) -> QuerySet:
    return counted().filter(in_teams(reading.viewer), amount__gt=0).select_related("team")


def _visible_reservations(reading: Reading) -> QuerySet:
    return models.Reservation.objects.filter(in_teams(reading.viewer)).select_related("team")


CHARGES = Listing(
    "charge",
    Charge,
    ChargeFilters,
    order=("namespace", "name", "id"),
    visible=_visible_charges,
    describe=_charges,
)
RESERVATIONS = Listing(
    "reservation",
    Reservation,
    ReservationFilters,
    order=("-created_at", "id"),
    visible=_visible_reservations,
    describe=lambda reading, found: [reservation_row(each, reading.now) for each in found],
)
