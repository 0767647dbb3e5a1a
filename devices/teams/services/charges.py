"""Keeping the charges equal to what the objects in a cluster demand."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from devices.chunks import chunks, grouped
from devices.inventory.demand import (
    RESIZED_TO,
    Ending,
    QuotaDemand,
    claim_demand,
    key_of,
    pod_demand,
)
from devices.inventory.slots import PINNED_CPUS
from devices.models import (
    Charge,
    ChargeState,
    NamespaceOwner,
    Pod,
    Reservation,
    ResourceClaim,
)
from devices.models.prepared import prepared
from devices.teams.queries.usage import Meter
from quotas import consumers

TOPIC = "teams"


def opened(
    owner: NamespaceOwner, demand: QuotaDemand, resource: str, state: ChargeState, now: datetime
) -> Charge:
    """A new charge, not yet saved."""
    return Charge(
        team_id=owner.team_id,
        key=key_of(owner.cluster_id, demand.uid),
        resource=resource,
        amount=demand.amounts[resource],
        state=state,
        cluster_id=owner.cluster_id,
        kind=demand.kind,
        namespace=demand.namespace,
        name=demand.name,
        draws_on=demand.draws_on,
        for_pod=demand.for_pod and key_of(owner.cluster_id, demand.for_pod),
        via_claim=demand.via_claim,
        opened_at=now,
    )


def close(charges: QuerySet[Charge], ending: Ending, at: datetime) -> int:
    """The one way in which quota is given back. Closing twice changes nothing."""
    return charges.filter(closed_at=None).update(closed_at=at, reason=ending)


def settle(cluster_id: int, demands: Iterable[QuotaDemand], now: datetime) -> set[str]:
    """Charge these objects as they now are, even beyond a limit. Returns the topics to publish.

    Call it while holding the row of the cluster's sync lease, so that no namespace gains an owner.
    """
    latest = {key_of(cluster_id, demand.uid): demand for demand in demands}
    owners = owners_of(cluster_id, {demand.namespace for demand in latest.values()})
    # Without amounts it can still have charges: a resize may have unpinned its CPUs.
    charged = _open_charges([key for key, each in latest.items() if each.namespace in owners])
    latest = {
        key: demand
        for key, demand in latest.items()
        if key in charged or (demand.due and demand.namespace in owners)
    }
    if not latest:
        return set()
    teams = {owners[demand.namespace].team_id for demand in latest.values()}
    consumers.hold(teams | {charge.team_id for own in charged.values() for charge in own})
    # Until the lock, the webhook could add a charge, and an edit could disown a namespace.
    charged, owners = _open_charges(list(latest)), owners_of(cluster_id, owners)
    changes = _Changes(now)
    for key, demand in latest.items():
        if owner := owners.get(demand.namespace):
            changes.compare(owner, demand, charged.get(key, []))
    return changes.write()


def demands_in(cluster_id: int, namespaces: Collection[str]) -> list[QuotaDemand]:
    """Of the pods and claims that are there now."""
    pods = Pod.objects.filter(cluster=cluster_id, namespace__in=namespaces, finished=False)
    claimed = ResourceClaim.objects.filter(cluster=cluster_id, namespace__in=namespaces)
    return [
        *(pod_demand(pod.parsed) for pod in pods.only("body").iterator()),
        *(claim_demand(claim.parsed) for claim in claimed.only("body").iterator()),
    ]


def forget_cluster(cluster_id: int) -> None:
    """Give its pods' quota back, in the transaction that removes it."""
    teams = set(NamespaceOwner.objects.filter(cluster=cluster_id).values_list("team", flat=True))
    consumers.hold(teams)
    give_up(Charge.objects.filter(cluster=cluster_id), timezone.now())
    consumers.advance(teams)


def give_up(charges: QuerySet[Charge], now: datetime) -> None:
    """Close the charges of namespaces that their team no longer owns."""
    drawing = list(charges.filter(closed_at=None).exclude(draws_on=""))
    close(charges, Ending.CHANGED, now)
    redraw(drawing)


def reservations_named(team_id: int, names: Collection[str]) -> QuerySet[Reservation]:
    named = Reservation.objects.filter(Q(key__in=names) | Q(pk__in=names))
    return named.filter(team=team_id, closed_at=None)


def redraw(charges: Iterable[Charge]) -> None:
    """After these charges changed, shrink or refill the reservations that they name."""
    meter = Meter()
    for team_id, own in grouped((c for c in charges if c.draws_on), lambda c: c.team_id).items():
        still_open = Charge.objects.filter(team=team_id, closed_at=None)
        for reservation in reservations_named(team_id, {charge.draws_on for charge in own}):
            wanted: Counter[str] = Counter()
            for charge in still_open.filter(draws_on__in=[reservation.key, reservation.pk]):
                wanted[charge.resource] += charge.amount
            taken = meter.drawn(reservation.resources, wanted)
            for resource, amount in reservation.resources.items():
                rest = still_open.filter(key=reservation.pk, resource=resource)
                rest.update(amount=amount - taken[resource])


def owners_of(cluster_id: int, namespaces: Collection[str]) -> dict[str, NamespaceOwner]:
    return {owner.name: owner for owner in _owners(cluster_id, namespaces)}


@prepared
def _owners(cluster_id: int, namespaces: Collection[str]) -> QuerySet[NamespaceOwner]:
    return NamespaceOwner.objects.filter(cluster=cluster_id, name__in=namespaces)


def _open_charges(keys: list[str]) -> dict[str, list[Charge]]:
    found = (
        c for some in chunks(keys) for c in Charge.objects.filter(key__in=some, closed_at=None)
    )
    return grouped(found, lambda charge: charge.key)


@dataclass
class _Changes:
    now: datetime
    new: list[Charge] = field(default_factory=list)
    moved: list[Charge] = field(default_factory=list)  # to another state
    ended: list[tuple[Charge, Ending]] = field(default_factory=list)

    def compare(self, owner: NamespaceOwner, demand: QuotaDemand, charges: list[Charge]) -> None:
        if demand.gated and not demand.ending:
            return  # Sync can still show the gate after the webhook has charged for lifting it.
        state = ChargeState.HELD if demand.held else ChargeState.PENDING
        since = (
            min(max(owner.since, demand.held_since or self.now), self.now) if demand.held else None
        )
        missing = dict(demand.due)
        for charge in charges:
            if (charge.team_id, charge.amount) != (owner.team_id, missing.get(charge.resource)):
                self.ended.append((charge, demand.ending or Ending.CHANGED))
                since = since and self.now
                continue
            del missing[charge.resource]
            if charge.via_claim != demand.via_claim:
                Charge.objects.filter(pk=charge.pk).update(via_claim=demand.via_claim)
            if charge.state != state:
                charge.state, charge.held_since = state, since
                self.moved.append(charge)
        for resource in missing:
            self.new.append(opened(owner, demand, resource, state, self.now))
            self.new[-1].held_since = since

    def _end_resizes(self) -> None:
        """The webhook's charge for a resize ends once the pod's own has caught up with it."""
        pinned = {c.key: c.amount for c in self.new if c.resource == PINNED_CPUS}
        admitted = Charge.objects.filter(state=ChargeState.ADMITTED, closed_at=None)
        for charge in admitted.filter(key__contains=RESIZED_TO) if pinned else ():
            key, _, count = charge.key.rpartition(RESIZED_TO)
            if count.isdecimal() and pinned.get(key, 0) >= int(count):
                self.ended.append((charge, Ending.CHANGED))

    def write(self) -> set[str]:
        self._end_resizes()
        for ending, own in grouped(self.ended, lambda each: each[1]).items():
            close(Charge.objects.filter(pk__in=[charge.pk for charge, _ in own]), ending, self.now)
        for (state, since), same in grouped(self.moved, lambda c: (c.state, c.held_since)).items():
            rows = Charge.objects.filter(pk__in=[charge.pk for charge in same])
            rows.update(state=state, held_since=since)
        Charge.objects.bulk_create(self.new)
        ended = [charge for charge, _ in self.ended]
        redraw(self.new + ended)
        consumers.advance({charge.team_id for charge in self.new}, raised=True)
        consumers.advance({charge.team_id for charge in self.moved + ended})
        return {TOPIC} if self.new or self.moved or ended else set()
