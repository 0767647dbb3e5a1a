"""What some pods would do to their team's quota, for previews and simulations."""

from collections import Counter
from collections.abc import Iterable, Mapping

from django.utils import timezone

from devices.access import Viewer
from devices.core.listing import Row
from devices.inventory.demand import amounts_of
from devices.inventory.objects import PodSpec
from devices.teams.queries.usage import Meter, owner_of
from quotas import consumers
from quotas.family import Standing, share


class LimitEffect(Row, frozen=True):
    team: str  # the namespace's, or an organisation above it
    resource: str
    limit: int
    used: int
    requested: int  # negative if the change gives some back
    after: int
    exceeded: bool


class QuotaEffect(Row, frozen=True):
    team: str
    mode: str
    enforced: bool  # whether the webhook would refuse a pod beyond the limits
    fits: bool
    room: int | None  # how many further pods like this the limits allow; None if none applies
    summary: str
    limits: list[LimitEffect]


def effect(
    viewer: Viewer,
    cluster_id: int,
    namespace: str,
    spec: PodSpec,
    replicas: int = 1,
    *,
    replacing: PodSpec | None = None,
    claimed: Mapping[str, int] | None = None,
    beside: Iterable[tuple[PodSpec, int]] = (),
) -> QuotaEffect | None:
    """The effect of running `replicas` pods, in place of as many of `replacing` if that is given.

    `claimed` are the further DRA devices that each takes, by class. `beside` are other pods
    that come with them, each with its number.
    None if no team owns the namespace, or if the viewer does not see it.
    """
    owner = owner_of(cluster_id, namespace) if viewer.sees(cluster_id, namespace) else None
    if owner is None:
        return None
    each, meter = amounts_of(spec) | dict(claimed or {}), Meter()
    change = Counter(each)
    change.subtract(amounts_of(replacing) if replacing else {})
    request = Counter({resource: amount * replicas for resource, amount in change.items()})
    for other, count in beside:
        request.update({resource: amount * count for resource, amount in amounts_of(other).items()})
    standings = consumers.preview(owner.team, request, count=meter.count, covers=meter.covers)
    exceeded = [standing for standing in standings if standing.exceeded]
    rooms = [
        max(standing.limit - standing.used, 0) // per_pod
        for standing in standings
        if (per_pod := share(standing.resource, each, meter.covers))
    ]
    if exceeded:
        summary = f"Over quota: {worded(exceeded)}."
    elif over := [each for each in standings if each.used + each.requested > each.limit]:
        summary = (
            f"Team {over[0].consumer} is over its limit of {over[0].resource} already. "
            "This adds nothing to that."
        )
    elif standings:
        summary = f"Within the quota of team {owner.team}."
    else:
        summary = f"Team {owner.team} has no limit on these resources."
    return QuotaEffect(
        team=owner.team.name,
        mode=owner.team.mode,
        enforced=owner.team.mode == "enforce" and owner.is_guarded(timezone.now()),
        fits=not exceeded,
        room=min(rooms, default=None),
        summary=summary,
        limits=[limit_effect(standing) for standing in standings],
    )


def limit_effect(of: Standing) -> LimitEffect:
    after = of.used + of.requested
    return LimitEffect(
        of.consumer, of.resource, of.limit, of.used, of.requested, after, of.exceeded
    )


def worded(exceeded: Iterable[Standing]) -> str:
    return "; ".join(
        f"team {each.consumer} has a limit of {each.limit} {each.resource}, "
        f"is using {each.used} and requested {each.requested} more"
        for each in exceeded
    )
