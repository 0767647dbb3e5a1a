"""Deciding on an object that the API server is about to create or let out of its queue."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from devices.inventory.demand import QuotaDemand, key_of
from devices.models import Charge, ChargeState, Cluster, Denial, Mode, NamespaceOwner
from devices.models.prepared import prepared
from devices.teams.queries.effects import worded
from devices.teams.queries.usage import Meter, charged_twice, counted, owner_of, told_apart
from devices.teams.services import charges
from devices.teams.services.consume import within_limits
from quotas import consumers
from quotas.family import Amounts, Standing
from quotas.limits import MAX_RESOURCES
from quotas.models import Consumer

Controller = tuple[str, str]  # kind and name


@dataclass(frozen=True)
class Decision:
    allowed: bool = True
    message: str = ""  # if it is allowed, a warning


def decide(
    cluster_id: int,
    demand: QuotaDemand,
    *,
    controller: Controller | None = None,
    dry_run: bool = False,
) -> Decision:
    """Check it against its team's limits and, unless this is a dry run, charge it if allowed."""
    owner = owner_of(cluster_id, demand.namespace) if demand.due else None
    if owner is None or owner.team.mode == Mode.OFF:
        return Decision()
    if len(demand.due) > MAX_RESOURCES:  # An error would let it in, as the webhook fails open.
        why = f"Quota cannot be checked for more than {MAX_RESOURCES} different resources."
        return Decision(allowed=owner.team.mode == Mode.WARN, message=why)
    try:
        decision = _decide(owner, demand, dry_run)
    except Consumer.DoesNotExist:
        return Decision()
    if controller and not dry_run:
        _tally(owner, controller, decision)
    return decision


def _decide(owner: NamespaceOwner, demand: QuotaDemand, dry_run: bool) -> Decision:
    exceeded = _check(owner, demand, dry_run, Meter())
    if not exceeded:
        return Decision()
    if owner.team.mode == Mode.WARN:
        return Decision(message=f"Quota exceeded: {worded(exceeded)}.")
    # Nothing tells us when a paused cluster's pods end, so they are no ground for a refusal.
    paused = dict(Cluster.objects.filter(paused=True).values_list("pk", "name"))
    certain = _check(owner, demand, dry_run, Meter(without=paused)) if paused else exceeded
    if certain:
        return Decision(allowed=False, message=f"Quota exceeded: {worded(certain)}.")
    why = "Quota was not enforced, because pods in a paused cluster may have ended."
    return Decision(message=f"{why} As last seen, {worded(exceeded)}.")


def _check(
    owner: NamespaceOwner, demand: QuotaDemand, dry_run: bool, meter: Meter
) -> list[Standing]:
    """The limits that it would pass."""
    team, request, twice = owner.team, demand.due, _charged_to_its_pod(owner, demand)
    for overlap in twice:
        request = told_apart(request, *overlap)

    def credit() -> Amounts:
        amounts: Amounts = _credit(owner, demand, meter)
        for overlap in twice:
            amounts = told_apart(amounts, *overlap)
        return amounts

    if dry_run:
        every = consumers.preview(
            team, request, count=meter.count, credit=credit, covers=meter.covers
        )
        return [standing for standing in every if standing.exceeded]
    charge = partial(_charge, owner, demand)
    return within_limits(team, request, meter, charge, credit=credit, force=team.mode == Mode.WARN)


def _charged_to_its_pod(owner: NamespaceOwner, demand: QuotaDemand) -> list[tuple[str, str, int]]:
    """For the claim that the scheduler makes for a pod's extended resources."""
    if not demand.for_pod:
        return []
    now = timezone.now()
    new = [charges.opened(owner, demand, name, ChargeState.ADMITTED, now) for name in demand.due]
    twice = charged_twice([owner.team_id], new)
    return [(each.resource, name, count) for each, name, count in twice if each.key == new[0].key]


def _credit(owner: NamespaceOwner, demand: QuotaDemand, meter: Meter) -> Counter[str]:
    """What the team pays for it already: by an earlier AdmissionReview, or by a reservation."""

    def charged(key: str) -> Counter[str]:
        own = _charged(key, timezone.now())
        return Counter({name: amount for team, name, amount in own if team == owner.team_id})

    if earlier := charged(key_of(owner.cluster_id, demand.uid)):
        return earlier & Counter(demand.due)
    if demand.draws_on:
        for reservation in charges.reservations_named(owner.team_id, [demand.draws_on])[:1]:
            return meter.drawn(charged(reservation.pk), demand.due)
    return Counter()


@prepared
def _charged(key: str, now: datetime) -> QuerySet[Charge, Any]:
    return counted(now).filter(key=key).values_list("team", "resource", "amount")


def _charge(owner: NamespaceOwner, demand: QuotaDemand) -> None:
    now = timezone.now()
    new = [charges.opened(owner, demand, name, ChargeState.ADMITTED, now) for name in demand.due]
    Charge.objects.bulk_create(new, ignore_conflicts=True)
    charges.redraw(new)


def _tally(owner: NamespaceOwner, controller: Controller, decision: Decision) -> None:
    """Count a controller's denials in a row. Nobody is at a terminal to read them."""
    kind, name = controller
    key = {"cluster_id": owner.cluster_id, "namespace": owner.name}
    key |= {"owner_kind": kind, "owner_name": name}
    run = Denial.objects.filter(**key)
    if decision.allowed:
        run.delete()
        return
    latest = {"message": decision.message, "last_at": timezone.now()}
    with transaction.atomic():
        Denial.objects.bulk_create([Denial(**key, **latest)], ignore_conflicts=True)
        run.update(count=F("count") + 1, **latest)
