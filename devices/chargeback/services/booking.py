"""Adding usage records to daily totals, so that a year's question reads thousands of rows."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from devices.chargeback.queries import ledger
from devices.chunks import chunks
from devices.core.bulk import Row, upsert
from devices.core.times import Period, history_cutoff
from devices.history.services import KEPT_FOR
from devices.inventory.durations import DAY, start_of
from devices.models import Account, Checkpoint, DailyHours, Rate, UsageRecord
from devices.models.observed import stable_id

AT_ONCE = 1000
SUMS = ("hours", "gpu_hours", "uncertain_hours")


def book(now: datetime) -> None:
    """Book all of each record that has ended, and open ones up to the last full hour."""
    hour, heard = now.replace(minute=0, second=0, microsecond=0), ledger.last_heard(now)
    unbooked = UsageRecord.objects.filter(unbooked_since__isnull=False)
    _book_all(unbooked.filter(until__isnull=False), hour)
    # In a cluster that is out of reach, we may yet learn that they ended.
    lapsed = Account.objects.filter(cluster__in={cluster for cluster, _ in heard})
    unsure = [account.pk for account in lapsed if ledger.unseen_since(account, heard)]
    _book_all(
        unbooked.filter(until=None, unbooked_since__lt=hour).exclude(account__in=unsure), hour
    )


def _book_all(records: QuerySet[UsageRecord], hour: datetime) -> None:
    for ids in chunks(records.values_list("pk", flat=True), AT_ONCE):
        with transaction.atomic():
            # Bookings take turns on this row. They never wait for sync, which holds records.
            Checkpoint.objects.update_or_create(pk=ledger.BOOKED, defaults={"at": timezone.now()})
            locked = UsageRecord.objects.select_for_update(skip_locked=True).filter(pk__in=ids)
            due = [
                each
                for each in locked
                if each.unbooked_since and (each.until or each.unbooked_since < hour)
            ]
            _add(due, hour)
            for over, rest in ((True, None), (False, hour)):
                booked = [each.pk for each in due if bool(each.until) == over]
                UsageRecord.objects.filter(pk__in=booked).update(unbooked_since=rest)


def _add(records: list[UsageRecord], hour: datetime) -> None:
    changes = sorted(Rate.objects.values_list("since", flat=True).distinct())
    totals: dict[str, Row] = {}
    for each in records:
        assert each.unbooked_since
        span = each.unbooked_since, each.until or hour
        for part in _parts(min(span), max(span), changes):
            hours, uncertain = ledger.held_between(part, *span, each.unseen_since)
            pk = stable_id(each.account_id, part.since.isoformat())
            row = {"id": pk, "account_id": each.account_id}
            times = {"since": max(part.since, min(span)), "until": min(part.until, max(span))}
            amounts = hours * each.amount, hours * each.gpus, uncertain * each.amount
            _merge(totals, {**row, **times, **dict(zip(SUMS, amounts, strict=True))})
    for ids in chunks(totals):
        for stored in DailyHours.objects.filter(pk__in=ids).values():
            _merge(totals, dict(stored))
    upsert(DailyHours, list(totals.values()))


def _merge(totals: dict[str, Row], more: Row) -> None:
    if (total := totals.setdefault(more["id"], more)) is not more:
        total |= {name: total[name] + more[name] for name in SUMS}
        total |= {
            "since": min(total["since"], more["since"]),
            "until": max(total["until"], more["until"]),
        }


def _parts(since: datetime, until: datetime, changes: list[datetime]) -> Iterator[Period]:
    """The days in UTC that a time touches, each cut at every change of a rate."""
    while since < until:
        day, later = start_of(since, DAY), bisect_right(changes, since)
        start = max([day, *changes[:later][-1:]])
        since = min([day + DAY, *changes[later : later + 1]])
        yield Period(start, since)


def prune() -> None:
    now = timezone.now()
    book(now)
    before = history_cutoff(now)
    old = UsageRecord.objects.filter(until__lt=before, unbooked_since=None)
    for ids in chunks(old.values_list("pk", flat=True)):
        with transaction.atomic():
            Checkpoint.objects.get_or_create(pk=ledger.PRUNED, defaults={"at": before})
            Checkpoint.objects.filter(pk=ledger.PRUNED, at__lt=before).update(at=before)
            UsageRecord.objects.filter(pk__in=ids).delete()
    DailyHours.objects.filter(since__lt=min(before, now - KEPT_FOR)).delete()
