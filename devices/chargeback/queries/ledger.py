"""The hours of each account in a period: its daily totals, and the records not yet in them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet, Sum, Value
from django.db.models.functions import Coalesce, Greatest, Least
from django.utils import timezone

from devices.core.times import Period
from devices.inventory.durations import DAY, HOUR, start_of
from devices.inventory.events import Kind
from devices.inventory.slots import PINNED_CPUS
from devices.models import Account, Checkpoint, DailyHours, SyncSource, UsageRecord
from devices.models.hours import CAPACITY

BOOKED, PRUNED = "hours booked", "usage records pruned"
KINDS: dict[str, str] = {Kind.PODS: "Pod", Kind.RESOURCE_CLAIMS: "ResourceClaim"}


@dataclass
class Hours:
    hours: float = 0.0
    gpu_hours: float = 0.0
    uncertain_hours: float = 0.0

    def add(self, hours: float, gpu_hours: float, uncertain_hours: float) -> None:
        self.hours += hours
        self.gpu_hours += gpu_hours
        self.uncertain_hours += uncertain_hours


def last_heard(now: datetime) -> dict[tuple[str, str], datetime]:
    """By cluster and kind, for those that are paused or out of reach. What is open may be over."""
    lapsed = SyncSource.objects.filter(SyncSource.lapsed(now), kind__in=KINDS)
    rows = lapsed.values_list("cluster__name", "kind", Coalesce("heard_at", "listed_at"))
    return {(cluster, KINDS[kind]): at for cluster, kind, at in rows if at}


def unseen_since(account: Account, heard: dict[tuple[str, str], datetime]) -> datetime | None:
    of_class = "/" not in account.resource and account.resource not in (PINNED_CPUS, CAPACITY)
    return heard.get((account.cluster, "ResourceClaim" if of_class else "Pod"))


def held_between(
    period: Period, start: datetime, end: datetime, unseen: datetime | None
) -> tuple[float, float]:
    """Its hours within the period, and the uncertain ones. Negative if `end` is before `start`."""
    start, end = (min(max(each, period.since), period.until) for each in (start, end))
    return (end - start) / HOUR, max((end - max(start, unseen)) / HOUR, 0) if unseen else 0


def hours_in(period: Period, accounts: Q) -> dict[Account, Hours]:
    """`accounts` is a filter for rows that have an `account`."""
    while True:
        checkpoints = _checkpoints()
        totals = _Totals(accounts)
        totals.read(period, checkpoints.get(PRUNED))
        if _checkpoints() == checkpoints:  # Or some hours have moved between the two tables.
            return totals.by_account()


def _checkpoints() -> dict[str, datetime]:
    return dict(Checkpoint.objects.filter(pk__in=[BOOKED, PRUNED]).values_list("pk", "at"))


class _Totals:
    def __init__(self, accounts: Q) -> None:
        self._days = DailyHours.objects.filter(accounts)
        self._records = UsageRecord.objects.filter(accounts)
        self._sums: defaultdict[str, Hours] = defaultdict(Hours)
        self._spans: list[tuple[Any, ...]] = []

    def read(self, period: Period, pruned_before: datetime | None) -> None:
        """A total does not say when in its day the hours were held, so records are read instead."""

        def cuts_a_total(moment: datetime) -> bool:
            # Both sides of a cut are exact, or both are estimated. Otherwise they would not add up.
            kept = pruned_before is None or start_of(moment, DAY) >= pruned_before
            same_day = self._days.filter(since__gte=start_of(moment, DAY), since__lt=moment)
            return kept and same_day.filter(until__gt=moment).exists()

        since, until = period.since, period.until
        if cuts_a_total(since):
            since = min(start_of(since, DAY) + DAY, until)
            self._read_records(Period(period.since, since))
        if since < until and cuts_a_total(until):
            until = max(start_of(until, DAY), since)
            self._read_records(Period(until, period.until))
        if since < until:
            self._read_days(Period(since, until))
            self._read_unbooked(Period(since, until))

    def _read_days(self, period: Period) -> None:
        days = self._days.filter(since__gte=start_of(period.since, DAY), since__lt=period.until)
        whole = days.filter(since__gte=period.since, until__lte=period.until)
        sums = Sum("hours"), Sum("gpu_hours"), Sum("uncertain_hours")
        for account, *hours in whole.values_list("account").annotate(*sums):
            self._sums[account].add(*hours)
        first = days.filter(since__lt=period.since, until__gt=period.since)
        last = days.filter(since__gte=start_of(period.until, DAY), until__gt=period.until)
        for row in {*first, *last}:
            inside, _ = held_between(period, row.since, row.until, None)
            part = inside / ((row.until - row.since) / HOUR)
            self._sums[row.account_id].add(row.hours * part, row.gpu_hours * part, row.hours * part)

    def _read_unbooked(self, period: Period) -> None:
        begun = Q(unbooked_since__lt=period.until) | Q(until__lt=period.until)
        records = self._records.filter(begun, unbooked_since__isnull=False)
        self._spans += _summed(period, records, "unbooked_since", "until")

    def _read_records(self, period: Period) -> None:
        lasting = Q(until=None) | Q(until__gt=period.since)
        records = self._records.filter(lasting, since__lt=period.until).annotate(
            start=Greatest("since", Value(period.since)),
        )
        # Records that last past the period are alike, unless they are still open.
        ended = records.exclude(until=None).annotate(end=Least("until", Value(period.until)))
        self._spans += _summed(period, ended, "start", "end")
        self._spans += _summed(period, records.filter(until=None), "start", "until")

    def by_account(self) -> dict[Account, Hours]:
        accounts = Account.objects.in_bulk({*self._sums, *(span[1] for span in self._spans)})
        heard = last_heard(timezone.now())
        for period, account, start, end, unseen, amount, gpus in self._spans:
            unseen = unseen if end else unseen_since(accounts[account], heard)
            hours, uncertain = held_between(period, start, end or period.until, unseen)
            self._sums[account].add(hours * int(amount), hours * gpus, uncertain * int(amount))
        # A negative booking leaves a rounding error of what it takes back.
        return {accounts[pk]: total for pk, total in self._sums.items() if total.hours > 1e-9}


def _summed(period: Period, records: QuerySet, start: str, end: str) -> Iterator[tuple[Any, ...]]:
    alike = records.values_list("account", start, end, "unseen_since")
    return ((period, *row) for row in alike.annotate(Sum("amount"), Sum("gpus")))
