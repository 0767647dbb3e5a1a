"""Giving back what was allowed but never created, and forgetting old history."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from devices.chunks import chunks
from devices.core.times import history_cutoff
from devices.inventory.demand import Ending, QuotaDemand
from devices.models import Charge, ChargeState, Loan, Reservation, UsageSample
from devices.teams.services import charges
from quotas import consumers

# The API server abandons a create after 34 seconds. Until then, absence proves nothing.
IN_FLIGHT = timedelta(seconds=35)


def unconfirmed(now: datetime) -> QuerySet[Charge]:
    """Charges of the webhook's that sync should have seen by now."""
    waiting = Charge.objects.filter(state=ChargeState.ADMITTED, closed_at=None)
    return waiting.filter(opened_at__lt=now - IN_FLIGHT)


@transaction.atomic
def resolve(admitted: Iterable[Charge], found: Iterable[QuotaDemand]) -> None:
    """Cut unconfirmed charges down to what was `found` in the API server under their names.

    An object that exists stays unconfirmed: sync is late, and only sync will also see it go.
    Admissions to these teams wait meanwhile, so pass many at once.
    """
    existing = {demand.uid: demand for demand in found}
    suspects = {charge.pk: charge for charge in admitted}
    teams = {charge.team_id for charge in suspects.values()}
    consumers.hold(teams)
    rows = Charge.objects.filter(pk__in=suspects, state=ChargeState.ADMITTED, closed_at=None)
    cut, ended = [], defaultdict(list)
    for charge in rows:
        real = existing.get(charge.uid)
        due = real.due.get(charge.resource, 0) if real else 0
        if due >= charge.amount:
            continue
        cut.append(charge)
        if due:
            rows.filter(pk=charge.pk).update(amount=due)
        else:
            ended[(real and real.ending) or Ending.NEVER_CREATED].append(charge.pk)
    for ending, ids in ended.items():
        charges.close(Charge.objects.filter(pk__in=ids), ending, timezone.now())
    charges.redraw(cut)
    consumers.advance({charge.team_id for charge in cut})


def prune() -> None:
    before = history_cutoff(timezone.now())
    for ids in chunks(Charge.objects.filter(closed_at__lt=before).values_list("pk", flat=True)):
        Charge.objects.filter(pk__in=ids).delete()
    Loan.objects.filter(until__lt=before, due_at=None).delete()
    Reservation.objects.filter(closed_at__lt=before).delete()
    old = UsageSample.objects.filter(at__lt=before)
    # A sample holds until the next, so the last of the old ones still says something.
    later = old.filter(team=OuterRef("team"), resource=OuterRef("resource"), at__gt=OuterRef("at"))
    old.filter(Exists(later)).delete()
    old.filter(used=0).delete()
