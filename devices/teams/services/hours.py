"""Keeping the device-hours of charges that are about to be deleted."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, time, timedelta
from operator import attrgetter

from django.db import transaction
from django.db.models import QuerySet

from devices.chunks import chunks
from devices.models import Charge, DailyHours, RetiredCharge
from devices.models.hours import NAMES

AT_ONCE = 2000
HOUR = timedelta(hours=1)
_names_of = attrgetter(*NAMES)


def retire(charges: QuerySet[Charge]) -> None:
    """Call it on closed charges, in the transaction that deletes their team or cluster."""
    for ids in chunks(
        list(charges.select_for_update().order_by("pk").values_list("pk", flat=True))
    ):
        RetiredCharge.objects.bulk_create(_by_name(ids))


def roll_up(before: datetime) -> None:
    """Replace the charges that ended before this time by daily totals.

    The rows are locked, so a second run at the same time cannot add them again.
    """
    old = (
        Charge.objects.filter(closed_at__lt=before).select_for_update().order_by("closed_at", "pk")
    )
    retired = RetiredCharge.objects.filter(until__lt=before).select_for_update().order_by("pk")
    while True:
        with transaction.atomic():
            ids = list(old.values_list("pk", flat=True)[:AT_ONCE])
            named = list(retired[:AT_ONCE])
            if not (ids or named):
                return
            _add([*_by_name(ids), *named])
            Charge.objects.filter(pk__in=ids).delete()
            RetiredCharge.objects.filter(pk__in=[each.pk for each in named]).delete()


def _by_name(ids: Iterable[int]) -> Iterator[RetiredCharge]:
    held = Charge.objects.filter(pk__in=ids, held_since__isnull=False)
    for charge in held.select_related("team__parent", "cluster"):
        assert charge.cluster and charge.held_since and charge.closed_at
        yield RetiredCharge(
            team=charge.team.name,
            organisation=charge.team.parent.name if charge.team.parent else "",
            cluster=charge.cluster.name,
            namespace=charge.namespace,
            resource=charge.resource,
            since=charge.held_since,
            until=charge.closed_at,
            amount=charge.amount,
            unseen_since=charge.unseen_since,
        )


def _add(charges: list[RetiredCharge]) -> None:
    parts = [(charge, *part) for charge in charges for part in _days(charge.since, charge.until)]
    stored = DailyHours.objects.select_for_update().filter(
        day__in={since.date() for _, since, _ in parts}, team__in={each.team for each in charges}
    )
    totals = {(row.day, *_names_of(row)): row for row in stored.order_by("pk")}
    touched = {}
    for charge, since, until in parts:
        key = (since.date(), *_names_of(charge))
        if key not in totals:
            names = dict(zip(("day", *NAMES), key, strict=True))
            totals[key] = DailyHours(**names, since=since, until=until)
        total = touched[key] = totals[key]
        total.since, total.until = min(total.since, since), max(total.until, until)
        total.hours += charge.amount * ((until - since) / HOUR)
        if charge.unseen_since and charge.unseen_since < until:
            unseen = until - max(since, charge.unseen_since)
            total.uncertain_hours += charge.amount * (unseen / HOUR)
    for total in touched.values():
        total.save()


def _days(since: datetime, until: datetime) -> Iterator[tuple[datetime, datetime]]:
    """A time, cut at each midnight in UTC."""
    while since < until:
        since = since.astimezone(UTC)
        midnight = datetime.combine(since.date() + timedelta(days=1), time(), UTC)
        yield since, min(midnight, until)
        since = midnight
