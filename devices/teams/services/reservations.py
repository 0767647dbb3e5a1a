"""Quota that automation holds ahead of its pods."""

import re
from datetime import timedelta
from functools import partial

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from devices.access import Viewer
from devices.core import audit
from devices.errors import Conflict, Forbidden, Invalid
from devices.inventory.demand import Ending
from devices.models import Charge, ChargeState, Reservation, Role, Team
from devices.models.prepared import prepared
from devices.teams.queries.effects import limit_effect, worded
from devices.teams.queries.usage import Meter
from devices.teams.services import charges
from devices.teams.services.consume import within_limits
from devices.teams.services.names import NAME, check_amounts
from quotas import consumers
from quotas.family import Amounts
from quotas.models import Consumer

DEFAULT_TTL = 3600
MAX_TTL = 30 * 86400
EXPIRED_AT_ONCE = 2000
KEY = re.compile(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,253}")


def reserve(
    viewer: Viewer, team_name: str, key: str, resources: Amounts, ttl_seconds: int = DEFAULT_TTL
) -> tuple[Reservation, bool]:
    """Hold all of `resources` or none, whatever the team's mode. Also says whether it is new.

    A repeated key gives the first reservation, even if that has since ended.
    """
    key = key.strip()
    _validate(key, resources, ttl_seconds)
    team = _team_for(viewer, team_name.strip())
    now = timezone.now()
    reservation = Reservation(
        team=team,
        key=key,
        resources=dict(resources),
        author=viewer.name,
        created_at=now,
        expires_at=now + timedelta(seconds=ttl_seconds),
    )
    try:
        exceeded = within_limits(team, resources, Meter(), partial(_store, viewer, reservation))
    except Consumer.DoesNotExist:
        raise _unknown(team_name) from None
    except IntegrityError:
        return _repeated(team.reservations.get(key=key), reservation), False
    if not exceeded:
        return reservation, True
    # The key is looked up only now: its first use may be the rival that took the last of it.
    if first := team.reservations.filter(key=key).first():
        return _repeated(first, reservation), False
    limits = [limit_effect(each) for each in exceeded]
    raise Conflict(f"Quota exceeded: {worded(exceeded)}.", code="quota_exceeded", limits=limits)


def release(viewer: Viewer, reservation_id: str) -> None:
    """Give back what no pod draws on. One that has ended, or is not known, needs nothing."""
    found = Reservation.objects.filter(pk=reservation_id.replace("\0", " ")).first()
    if found is None or not viewer.can_in_team(Role.VIEWER, found.team_id):
        return
    _require_operator(viewer, found.team)
    if found.closed_at is None:
        with transaction.atomic():
            if _end([found], Ending.RELEASED):
                _audit(viewer, "release", found, "before")


def expire() -> None:
    """Close those whose time is up. They stopped counting at that moment."""
    due = Reservation.objects.filter(closed_at=None, expires_at__lte=timezone.now())
    while some := list(due[:EXPIRED_AT_ONCE]):
        _end(some, Ending.EXPIRED)


def _validate(key: str, resources: Amounts, ttl_seconds: int) -> None:
    if not KEY.fullmatch(key):
        raise Invalid(fields={"key": "Give 1 to 253 printable characters."})
    if not 1 <= ttl_seconds <= MAX_TTL:
        advice = f"Give a whole number from 1 to {MAX_TTL:,}, which is 30 days."
        raise Invalid(fields={"ttl_seconds": advice})
    if not resources:
        raise Invalid(fields={"resources": "Name at least one resource."})
    if any("*" in name for name in resources):
        raise Invalid(fields={"resources": "Name resources, not patterns."})
    check_amounts("resources", resources, least=1)


def _team_for(viewer: Viewer, name: str) -> Team:
    team: Team | None = next(iter(_named(name)), None) if NAME.fullmatch(name) else None
    if team is None or not viewer.can_in_team(Role.VIEWER, team.pk):
        raise _unknown(name)
    _require_operator(viewer, team)
    return team


@prepared
def _named(name: str) -> QuerySet[Team]:
    return Team.objects.filter(name=name)


def _unknown(name: str) -> Invalid:
    return Invalid(fields={"team": f"There is no team named {name[:100]!r}."})


def _require_operator(viewer: Viewer, team: Team) -> None:
    if not viewer.can_in_team(Role.OPERATOR, team.pk):
        raise Forbidden(f"This needs the operator role in team {team}.")


def _store(viewer: Viewer, reservation: Reservation) -> None:
    its_charges = (
        Charge(
            team_id=reservation.team_id,
            key=reservation.pk,
            resource=resource,
            amount=amount,
            state=ChargeState.RESERVED,
            kind="Reservation",
            name=reservation.key,
            opened_at=reservation.created_at,
            expires_at=reservation.expires_at,
        )
        for resource, amount in reservation.resources.items()
    )
    reservation.save(force_insert=True)
    Charge.objects.bulk_create(its_charges)
    _audit(viewer, "create", reservation, "after")


def _audit(viewer: Viewer, verb: str, reservation: Reservation, side: str) -> None:
    """The next survey publishes it, so that separate teams do not queue for the feed's head."""
    what = {name: getattr(reservation, name) for name in ("id", "resources", "expires_at")}
    subject = f"{reservation.team.name}/{reservation.key}"
    audit.record(viewer, f"reservation.{verb}", subject, publish=False, **{side: what})


def _repeated(first: Reservation, again: Reservation) -> Reservation:
    if (first.resources, first.ttl_seconds) != (again.resources, again.ttl_seconds):
        raise Conflict(
            f"The key {first.key} was already used for other resources or another time. "
            "Repeat that request exactly, or use a new key.",
            code="key_reused",
            id=first.pk,
        )
    return first


@transaction.atomic
def _end(reservations: list[Reservation], ending: Ending) -> int:
    """Returns how many of them were still open."""
    ids, teams = [each.pk for each in reservations], {each.team_id for each in reservations}
    now = timezone.now()
    consumers.hold(teams)
    ended = Reservation.objects.filter(pk__in=ids, closed_at=None).update(closed_at=now)
    charges.close(Charge.objects.filter(key__in=ids), ending, now)
    consumers.advance(teams)
    return ended
