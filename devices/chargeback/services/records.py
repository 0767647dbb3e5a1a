"""Opening and closing usage records. Of a namespace that no team owns, only GPUs are recorded."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import isclose
from operator import attrgetter

from django.db import transaction
from django.db.models import Sum
from msgspec.structs import replace

from devices.chargeback.queries.held import Hardware, Held, Holdings
from devices.chargeback.queries.ledger import last_heard
from devices.chunks import chunks, grouped
from devices.core.bulk import Row, upsert
from devices.fleet.queries.gpus import workload_key
from devices.inventory.demand import Ending, QuotaDemand, key_of
from devices.models import Account, Cluster, GpuCount, NamespaceOwner, Team, UsageRecord
from devices.models.hours import CAPACITY, NAMES
from devices.models.observed import stable_id
from devices.sources.gpus import UNKNOWN

SKEW = timedelta(minutes=10)  # between a node's clock and ours


def record(
    cluster: Cluster,
    demands: Iterable[QuotaDemand],
    owners: Mapping[str, NamespaceOwner],
    now: datetime,
) -> None:
    """Make the records agree with these objects. Call it while holding the cluster's sync lease."""
    latest = {key_of(cluster.pk, demand.uid): demand for demand in demands}
    stored = _stored(latest)
    hardware = Hardware(cluster.name, [demand for demand in latest.values() if demand.held])
    changes = _Changes(cluster, now)
    for key, demand in latest.items():
        owner, held = owners.get(demand.namespace), hardware.held_by(demand)
        held = {line: each for line, each in held.items() if owner or line[1]}
        if key in stored:
            changes.follow(demand, owner, held, [r for r in stored[key] if r.until is None])
        else:
            changes.begin(demand, owner, held)
    changes.write()


def owners_of(cluster: Cluster, namespaces: Collection[str]) -> dict[str, NamespaceOwner]:
    owned = NamespaceOwner.objects.filter(cluster=cluster).select_related("team__parent")
    return {each.name: each for some in chunks(namespaces) for each in owned.filter(name__in=some)}


def reassign(cluster: Cluster, demands: Iterable[QuotaDemand], now: datetime) -> None:
    """After these objects' namespaces gained or lost an owner."""
    unseen = last_heard(now)
    marked = [replace(d, unseen_since=unseen.get((cluster.name, d.kind))) for d in demands]
    record(cluster, marked, owners_of(cluster, {demand.namespace for demand in marked}), now)


def _stored(keys: Collection[str]) -> dict[str, list[UsageRecord]]:
    records = UsageRecord.objects.select_related("account")
    found = (each for some in chunks(keys) for each in records.filter(key__in=some))
    return grouped(found, attrgetter("key"))


def note_organisation(team: Team) -> None:
    """For its hours to show after it is deleted."""
    Account.objects.filter(team=team.name).update(organisation=_parent_of(team))


def close_cluster(cluster: Cluster, now: datetime) -> None:
    standing = UsageRecord.objects.filter(account__cluster=cluster.name, until=None)
    unseen = [at for (name, _), at in last_heard(now).items() if name == cluster.name]
    standing.update(until=now, unseen_since=min(unseen, default=None))


@transaction.atomic
def record_capacity(cluster: Cluster, now: datetime) -> None:
    """Note how many GPUs of each model it has. They count until this next finds another number."""
    if not Cluster.objects.select_for_update(no_key=True).filter(pk=cluster.pk).first():
        return
    totals = GpuCount.objects.filter(cluster=cluster).values_list("model").annotate(Sum("total"))
    held = {(CAPACITY, model): Held(1, total, "") for model, total in totals if total}
    demand = QuotaDemand(kind="", uid=CAPACITY, namespace="", name="", amounts={})
    standing = UsageRecord.objects.filter(key=key_of(cluster.pk, CAPACITY), until=None)
    changes = _Changes(cluster, now)
    changes.replace(demand, None, held, list(standing.select_related("account")), now)
    changes.write()


@dataclass
class _Changes:
    cluster: Cluster
    now: datetime
    accounts: dict[str, Row] = field(default_factory=dict)
    new: list[Row] = field(default_factory=list)
    ended: list[tuple[int, datetime, datetime | None]] = field(default_factory=list)

    def begin(self, demand: QuotaDemand, owner: NamespaceOwner | None, held: Holdings) -> None:
        """For an object that has no record yet."""
        since = self._between(
            owner.since if owner else self.cluster.metered_since, demand.held_since
        )
        last_look = (demand.unseen_since or self.now) - SKEW
        if not demand.ending:
            self._add(demand, owner, held, since)
        elif (
            demand.ending != Ending.REFUSED and demand.held_since and demand.held_since > last_look
        ):
            # It ran from start to end between two looks. Any other ended before we counted it.
            self._add(demand, owner, held, since, *self._end(since, demand))

    def follow(
        self,
        demand: QuotaDemand,
        owner: NamespaceOwner | None,
        held: Holdings,
        standing: list[UsageRecord],
    ) -> None:
        if demand.ending == Ending.REFUSED:
            self.ended += ((each.pk, each.since, None) for each in standing)
        elif demand.ending:
            self.ended += ((each.pk, *self._end(each.since, demand)) for each in standing)
        elif any(r.account.model == UNKNOWN for r in standing) and _same_request(
            standing, owner, held
        ):
            # The device was of this model all along.
            self.replace(demand, owner, held, standing, max(each.since for each in standing))
        else:
            self.replace(demand, owner, _with_known_models(held, standing), standing, self.now)

    def replace(
        self,
        demand: QuotaDemand,
        owner: NamespaceOwner | None,
        held: Holdings,
        standing: list[UsageRecord],
        at: datetime,
    ) -> None:
        missing, team = dict(held), owner.team.name if owner else ""
        for each in standing:
            line = each.account.resource, each.account.model
            now = missing.get(line)
            same = now and now.amount == each.amount and isclose(now.gpus, each.gpus)
            if same and each.account.team == team:
                del missing[line]
            else:
                self.ended.append((each.pk, max(at, each.since), demand.unseen_since))
        self._add(demand, owner, missing, at)

    def _add(
        self,
        demand: QuotaDemand,
        owner: NamespaceOwner | None,
        held: Holdings,
        since: datetime,
        until: datetime | None = None,
        unseen_since: datetime | None = None,
    ) -> None:
        team, organisation = (owner.team.name, _parent_of(owner.team)) if owner else ("", "")
        workload = (
            workload_key(self.cluster.pk, demand.namespace, *demand.owner) if demand.owner else ""
        )
        for line, each in held.items():
            names = team, self.cluster.name, demand.namespace, *line
            account_id = stable_id(*names)
            named = dict(zip(NAMES, names, strict=True))
            self.accounts[account_id] = {"id": account_id, "organisation": organisation, **named}
            times = {"since": since, "until": until, "unseen_since": unseen_since}
            place = {"account_id": account_id, "key": key_of(self.cluster.pk, demand.uid)}
            place["workload"] = workload
            self.new.append({**place, **each._asdict(), **times, "unbooked_since": since})

    def _end(self, earliest: datetime, demand: QuotaDemand) -> tuple[datetime, datetime | None]:
        """When it ended and, if that is only when we noticed, the earliest that it could have."""
        stated, unseen = demand.ended_at, demand.unseen_since
        # A pod that we saw outlive its grace period may have gone on for any time.
        if not stated and unseen and demand.deleted_at and demand.deleted_at >= unseen:
            stated = demand.deleted_at
        return self._between(earliest, stated), None if stated else unseen

    def _between(self, earliest: datetime, stated: datetime | None) -> datetime:
        """The cluster's own time for an event, which we may hear of late, kept within reason."""
        return min(max(earliest, stated or self.now), self.now)

    def write(self) -> None:
        for (until, unseen), own in grouped(self.ended, lambda each: each[1:]).items():
            for ids in chunks(pk for pk, *_ in own):
                UsageRecord.objects.filter(pk__in=ids).update(until=until, unseen_since=unseen)
        upsert(Account, list(self.accounts.values()))
        upsert(UsageRecord, self.new)


def _parent_of(team: Team) -> str:
    return team.parent.name if team.parent else ""


def _same_request(
    standing: list[UsageRecord], owner: NamespaceOwner | None, held: Holdings
) -> bool:
    """Whether at most the models differ."""
    amounts: Counter[tuple[str, str]] = Counter()
    for each in standing:
        amounts[each.account.team, each.account.resource] += each.amount
    for (resource, _), now in held.items():
        amounts[owner.team.name if owner else "", resource] -= now.amount
    return not any(amounts.values())


def _with_known_models(held: Holdings, standing: list[UsageRecord]) -> Holdings:
    """A GPU stays what it was when its node loses its labels, or its driver stops offering it."""
    forgotten = {resource for resource, model in held if model == UNKNOWN}
    known = {
        (each.account.resource, each.account.model): Held(each.amount, each.gpus, each.node_id)
        for each in standing
        if each.account.resource in forgotten
    }
    replaced = {resource for resource, _ in known}
    return {line: each for line, each in held.items() if line[0] not in replaced} | known
