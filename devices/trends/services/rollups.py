"""Looking at the fleet each minute, and folding what is seen into the means of each step."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from devices.access import SYSTEM
from devices.access.teams import owning_teams
from devices.chargeback.queries.held import held_now
from devices.chargeback.services import records
from devices.core import feed
from devices.core.bulk import Row, upsert
from devices.core.reading import CORE, Reading, are_current
from devices.core.times import Period
from devices.fleet.queries.gpu_use import measured_slots
from devices.fleet.queries.gpus import sums_by_cluster
from devices.inventory.durations import SECOND, start_of
from devices.models import Checkpoint, Cluster, GpuCount, Rollup
from devices.models.observed import stable_id
from devices.models.trends import LEVELS
from devices.trends.queries import waits
from devices.trends.rules import KEPT_FOR, bucket_of

TOPIC = "trends"
SAMPLED = "trends sampled"
EVERY = timedelta(seconds=60)


@dataclass
class Sample:
    levels: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    waits: Counter[str] = field(default_factory=Counter)


Samples = Mapping[tuple[str, str], Sample]  # by team and model


def sample_if_due() -> None:
    now = timezone.now()
    last, _ = Checkpoint.objects.get_or_create(pk=SAMPLED, defaults={"at": now - EVERY})
    if now - last.at >= EVERY and Checkpoint.objects.filter(pk=SAMPLED, at=last.at).update(at=now):
        # After a stop, one look says nothing of the time before it.
        sample(Period(last.at if now - last.at < 2 * EVERY else now - EVERY, now))


def sample(period: Period) -> None:
    """What the fleet is like now stands for the period."""
    reading = Reading(SYSTEM)
    clusters = {cluster.pk: cluster for cluster in Cluster.objects.all()}
    ids = {cluster.name: pk for pk, cluster in clusters.items()}
    teams = owning_teams()
    seen: defaultdict[int, defaultdict[tuple[str, str], Sample]] = defaultdict(
        lambda: defaultdict(Sample)
    )

    def samples_of(cluster_id: int, namespace: str, model: str) -> list[Sample]:
        names = {"", teams.get((cluster_id, namespace), "")}
        return [seen[cluster_id][team, model] for team in names]

    def add(cluster_id: int, namespace: str, model: str, gpus: float, level: str) -> None:
        for each in samples_of(cluster_id, namespace, model):
            each.levels[level] += gpus

    for (pk, model), sums in sums_by_cluster(reading, GpuCount.objects.all()).items():
        add(pk, "", model, sums["total"], "capacity")
        for level in ("stranded", "out_of_service"):
            add(pk, "", model, sums[level], level)
    for account, gpus in held_now(Q()):
        add(ids.get(account.cluster, 0), account.namespace, account.model, gpus, "held")
    for slot in measured_slots(reading):
        add(slot.cluster_id, slot.namespace, slot.model, slot.gpus, slot.use)
    for pk, cluster in clusters.items():
        if not are_current(pk, CORE, reading.now):
            fold(cluster.name, dict.fromkeys(seen[pk], Sample()), period.until, 0)
            continue
        for namespace, model, gpus in waits.wanted(pk):
            add(pk, namespace, model, gpus, "waiting")
        for namespace, model, seconds in waits.ended(pk, period):
            for each in samples_of(pk, namespace, model):
                each.waits[bucket_of(seconds)] += 1
        records.record_capacity(cluster, period.until)
        fold(cluster.name, seen[pk], period.until, (period.until - period.since).total_seconds())
    feed.publish(None, [TOPIC])


def fold(cluster: str, samples: Samples, at: datetime, seconds: float) -> None:
    """A team or model that has no sample had no GPUs for those seconds."""
    rows = []
    for step in KEPT_FOR:
        place: Row = {"step": step // SECOND, "at": start_of(at, step), "cluster": cluster}
        stored: dict[tuple[str, str], Any] = {
            (row["team"], row["model"]): row for row in Rollup.objects.filter(**place).values()
        }
        before = max((row["observed"] for row in stored.values()), default=0)
        for team, model in stored.keys() | samples.keys():
            old, new = stored.get((team, model), {}), samples.get((team, model), Sample())
            row: Row = {
                "id": stable_id(place["step"], place["at"].isoformat(), cluster, team, model)
            }
            row |= {**place, "team": team, "model": model, "observed": before + seconds}
            for name in LEVELS:
                weighted = old.get(name, 0) * before + new.levels[name] * seconds
                row[name] = weighted / (row["observed"] or 1)
            rows.append(row | {"waits": Counter(old.get("waits")) + new.waits})
    if rows:
        with transaction.atomic():
            upsert(Rollup, rows)


def prune() -> None:
    for step, kept_for in KEPT_FOR.items():
        Rollup.objects.filter(step=step // SECOND, at__lt=timezone.now() - kept_for).delete()
