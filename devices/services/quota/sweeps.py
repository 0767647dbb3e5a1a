"""Giving back what was allowed but never created, and forgetting old history."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from devices.inventory.demand import Demand, Ending
from devices.models import Charge, ChargeState, Reservation, UsageSample
from devices.services.quota import charges
from quotas import claims

# The API server abandons a create after 34 seconds. Until then, absence proves nothing.
IN_FLIGHT = timedelta(seconds=35)


def unconfirmed(now: datetime) -> QuerySet[Charge]:
    """Charges of the webhook's that sync should have seen by now."""
    waiting = Charge.objects.filter(state=ChargeState.ADMITTED, closed_at=None)
    return waiting.filter(opened_at__lt=now - IN_FLIGHT)


@transaction.atomic
def resolve(admitted: Iterable[Charge], found: Demand | None) -> None:
    """Cut one object's unconfirmed charges down to what the API server has under its name.

    An object that exists stays unconfirmed: sync is late, and only sync will also see it go.
    """
    suspects = {charge.pk: charge for charge in admitted}
    teams = {charge.team_id for charge in suspects.values()}
    claims.hold(teams)
    rows = Charge.objects.filter(pk__in=suspects, state=ChargeState.ADMITTED, closed_at=None)
    cut = []
    for charge in rows:
        real = found if found and found.uid == charge.uid else None
        due = real.due.get(charge.resource, 0) if real else 0
        if due >= charge.amount:
            continue
        cut.append(charge)
        if due:
            rows.filter(pk=charge.pk).update(amount=due)
        else:
            ending = (real and real.ending) or Ending.NEVER_CREATED
            charges.close(rows.filter(pk=charge.pk), ending, timezone.now())
    charges.redraw(cut)
    claims.advance({charge.team_id for charge in cut})


def prune() -> None:
    before = timezone.now() - timedelta(days=settings.HISTORY_DAYS or 0)
    Charge.objects.filter(closed_at__lt=before).delete()
    Reservation.objects.filter(closed_at__lt=before).delete()
    old = UsageSample.objects.filter(at__lt=before)
    # A sample holds until the next, so the last of the old ones still says something.
    later = old.filter(team=OuterRef("team"), resource=OuterRef("resource"), at__gt=OuterRef("at"))
    old.filter(Exists(later)).delete()
    old.filter(used=0).delete()
