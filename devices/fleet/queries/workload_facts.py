"""What other tables say of a page of workloads, each in a fixed number of queries."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from django.db.models import F, Max, OuterRef, Q, QuerySet, Subquery

from devices import models
from devices.chunks import chunks
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.fleet.queries.gpus import Owner
from devices.fleet.queries.utilisation import problems, utilisation_of

OWNER = ("namespace", "owner_name", "owner_kind", "cluster_id")


class LatestWait(Row, frozen=True):
    """`id` is that of an item of `waiting/`. `stage` is null once the wait is over."""

    id: str
    stage: str | None
    seconds: int


def its_team() -> Subquery:
    """For rows with a cluster and a namespace."""
    owners = models.NamespaceOwner.objects.filter(
        cluster=OuterRef("cluster"), name=OuterRef("namespace")
    )
    return Subquery(owners.values("team__name"))


def latest_waits(reading: Reading, owners: Sequence[Any]) -> dict[Owner, LatestWait]:
    waits = models.WorkloadWait.objects.filter(
        namespace__in={owner.namespace for owner in owners},
        owner_name__in={owner.owner_name for owner in owners},
    )
    newest = waits.values(*OWNER).annotate(last=Max("until")).values("last")
    latest = waits.filter(Q(until__in=newest) | Q(until=None))
    rows = latest.order_by(F("until").asc(nulls_last=True))  # Later ones replace the others.
    return {
        tuple(getattr(row, field) for field in OWNER): LatestWait(
            row.pk,
            None if row.until else row.stage,
            max(int(((row.until or reading.now) - row.since).total_seconds()), 0),
        )
        for row in rows
    }


def claimed_by(pods: QuerySet) -> dict[Owner, Counter[str]]:
    """By class, the devices of unfinished pods' ResourceClaims. A shared claim counts once."""
    users: defaultdict[tuple[int, str, str], set[Owner]] = defaultdict(set)
    for *owner, names in (
        pods.exclude(claims="").filter(finished=False).values_list(*OWNER, "claims")
    ):
        for name in names.split():
            users[owner[3], owner[0], name].add(tuple(owner))
    found: defaultdict[Owner, Counter[str]] = defaultdict(Counter)
    for keys in chunks(users):
        rows = models.ResourceClaim.objects.filter(
            namespace__in={key[1] for key in keys}, name__in={key[2] for key in keys}
        )
        for row in rows:
            for user in users.pop((row.cluster_id, row.namespace, row.name), ()):
                found[user].update(row.parsed.amounts())
    return found


def gpu_use_of(reading: Reading, pods: QuerySet) -> dict[Owner, int]:
    if all(problems(reading).values()):
        return {}
    running = pods.filter(wants_devices=True, finished=False)
    owners = {uid: tuple(owner) for uid, *owner in running.values_list("uid", *OWNER)}
    held = models.Sighting.objects.filter(pod__in=running.values("name"))
    sightings = set(held.values_list("pod_uid", "slot__device"))
    devices = models.Device.objects.filter(pk__in=held.values("slot__device"))
    usages = utilisation_of(reading, list(devices.only("cluster", "resource")))
    percents: defaultdict[Owner, list[int | None]] = defaultdict(list)
    for uid, device_id in sightings:
        if uid in owners and device_id in usages:
            percents[owners[uid]].append(usages[device_id].percent)
    return {
        owner: round(fmean(each or 0 for each in own))
        for owner, own in percents.items()
        if None not in own
    }
