"""Keeping each cluster's waits, diagnoses and findings current. It runs outside sync's batches."""

import logging
import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from devices import models
from devices.access import SYSTEM
from devices.admissions.services import ORIGIN as REFUSALS
from devices.chunks import chunks
from devices.core import feed
from devices.core.reading import CORE, Reading, are_current
from devices.findings.rules import FindingKind, Found
from devices.findings.services import settle
from devices.inventory.events import Kind
from devices.models import WaitCheck, WorkloadWait
from devices.models.observed import stable_id
from devices.topology.verdict import NEVER, cannot_judge
from devices.waiting.queries.census import Census, ReadController, Waiter, Workload
from devices.waiting.queries.listings import RESTS_ON
from devices.waiting.rules.diagnosis import ROOM, UNKNOWN, Diagnosis, Stage

logger = logging.getLogger(__name__)

ORIGIN = TOPIC = "waiting"
GRACE = timedelta(minutes=5)  # in which a plugin restarts, or an autoscaler adds a node
DISAGREES_AFTER = timedelta(seconds=30)  # the scheduler tries again within 10 s of a change
EXPLAINING = 1.0  # seconds of one check; the oldest diagnoses go first
REST = 5  # times as long as a check took, before the next
LONGEST_CHECK = timedelta(minutes=2)
MAX_MESSAGE = 2000
MAX_KEPT = 500_000


def clusters_due() -> list[int]:
    """Those in which something waits, or did at the last check."""
    signs = (
        models.Pod.objects.filter(phase="Pending"),
        models.SchedulingObject.objects.filter(kind__in=[Kind.QUEUED, Kind.WARNINGS]),
        models.Denial.objects.all(),
        models.Finding.objects.filter(origin=REFUSALS, closed_at=None),
        WorkloadWait.objects.filter(until=None),
    )
    found = {pk for rows in signs for pk in rows.values_list("cluster", flat=True).distinct()}
    resting = WaitCheck.objects.filter(due_at__gt=timezone.now())
    return sorted(found.difference(resting.values_list("cluster", flat=True)))


def take_turn(cluster_id: int, read: ReadController) -> None:
    """Check a cluster, unless another process is doing so or has just done so."""
    now = timezone.now()
    WaitCheck.objects.get_or_create(cluster_id=cluster_id, defaults={"due_at": now})
    own = WaitCheck.objects.filter(cluster=cluster_id)
    if own.filter(due_at__lte=now).update(due_at=now + LONGEST_CHECK):
        began = time.thread_time()
        try:
            check(cluster_id, read)
        finally:
            rest = min(
                timedelta(seconds=REST * (time.thread_time() - began)), timedelta(seconds=30)
            )
            own.update(due_at=timezone.now() + rest)


def check(cluster_id: int, read: ReadController) -> None:
    """While the cluster is out of reach, its waits stay as they were, and show as stale."""
    reading = Reading(SYSTEM)
    if cluster_id not in reading.cluster_names or not are_current(cluster_id, CORE, reading.now):
        return
    waiters = Census(reading, cluster_id, read).waiters()
    stored = models.Diagnosis.objects.filter(cluster=cluster_id)
    rows = {pk: (body, at) for pk, body, at in stored.values_list("pk", "body", "explained_at")}
    before = {pk: msgspec.json.decode(body, type=Diagnosis) for pk, (body, _) in rows.items()}
    fresh = _explain(waiters, {pk: at for pk, (_, at) in rows.items()})
    diagnoses, now = before | fresh, reading.now

    standing = WorkloadWait.objects.filter(cluster=cluster_id, until=None).values()
    waits: dict[Workload, dict[str, Any]] = {
        (w["namespace"], w["owner_kind"], w["owner_name"]): dict(w) for w in standing
    }
    current = {
        workload: _row(cluster_id, waiter, diagnoses.get(waiter.shape), waits.get(workload), now)
        for workload, waiter in waiters.items()
    }
    last = WaitCheck.objects.filter(cluster=cluster_id).values_list("checked_at", flat=True).first()
    written = [row for workload, row in current.items() if row != waits.get(workload)]
    # A job may be missing only because Kueue's Workloads cannot be read just now.
    absent = [waits[workload] for workload in waits.keys() - current.keys()]
    blind = {stage for stage, kinds in RESTS_ON.items() if reading.lapses(cluster_id, kinds)}
    unseen = [row for row in absent if row["stage"] in blind]
    ended = [_ended(row, before, last, now) for row in absent if row["stage"] not in blind]
    found = [
        _finding(row, diagnoses[row["shape"]])
        for row in current.values()
        if row["outlook"] == NEVER and row["wants_devices"] and now - row["cause_since"] > GRACE
        if row["shape"] in diagnoses
    ]
    with transaction.atomic():
        _store(WorkloadWait, [*ended, *written])
        common = {"cluster_id": cluster_id, "explained_at": now}
        bodies = {pk: msgspec.json.encode(each).decode() for pk, each in fresh.items()}
        _store(models.Diagnosis, [common | {"id": pk, "body": body} for pk, body in bodies.items()])
        for ids in chunks(rows.keys() - {row["shape"] for row in (*current.values(), *unseen)}):
            models.Diagnosis.objects.filter(pk__in=ids).delete()
        WaitCheck.objects.update_or_create(
            cluster_id=cluster_id,
            defaults={"checked_at": now},
            create_defaults={"checked_at": now, "due_at": now},
        )
        news = written or ended or any(before.get(pk) != each for pk, each in fresh.items())
        topics = settle(cluster_id, ORIGIN, None, _without_twins(cluster_id, found))
        feed.publish(cluster_id, topics | ({TOPIC} if news else set()))


def _store(model: Any, rows: list[dict[str, Any]]) -> None:
    if rows:
        model.objects.bulk_create(
            [model(**row) for row in rows],
            update_conflicts=True,
            unique_fields=["id"],
            update_fields=[name for name in rows[0] if name != "id"],
        )


def _explain(
    waiters: Mapping[Workload, Waiter], ages: Mapping[str, datetime]
) -> dict[str, Diagnosis]:
    by_shape = {waiter.shape: waiter for waiter in waiters.values()}
    new = [shape for shape in by_shape if shape not in ages]
    found, began = {}, time.thread_time()
    for shape in (*new, *sorted(by_shape.keys() & ages.keys(), key=ages.__getitem__)):
        waiter = by_shape[shape]
        try:
            found[shape] = waiter.explain()
        except Exception:  # One odd object must not leave every other workload unexplained.
            logger.exception("Could not explain why %s waits", "/".join(waiter.workload))
            why = cannot_judge("an internal error; see Slotboard's log")
            found[shape] = Diagnosis(waiter.stage, UNKNOWN, why, UNKNOWN)
        if time.thread_time() - began > EXPLAINING:
            break
    return found


def _row(
    cluster_id: int,
    waiter: Waiter,
    diagnosis: Diagnosis | None,
    known: dict[str, Any] | None,
    now: datetime,
) -> dict[str, Any]:
    since = min(waiter.since or now, now)
    namespace, kind, name = waiter.workload
    row = known or {
        "id": stable_id(cluster_id, *waiter.workload, now.isoformat()),
        "cluster_id": cluster_id,
        "namespace": namespace,
        "owner_kind": kind,
        "owner_name": name,
        "since": since,
        "until": None,
        "exact": True,
        "cause": "",
        "outlook": UNKNOWN,
        "cause_since": now,
        "agrees": None,
        "summary": "",
    }
    row = row | {
        "wants_devices": waiter.wants_devices,
        "pods": waiter.pods,
        "pod": waiter.pod,
        "message": waiter.message[:MAX_MESSAGE].replace("\0", ""),
        "shape": waiter.shape,
        "stage": (diagnosis.stage if diagnosis else waiter.stage).value,
    }
    if diagnosis is None:
        return row
    if (diagnosis.cause, diagnosis.outlook) != (row["cause"], row["outlook"]):
        # What is found at first sight is taken to have held all along, unless it is room.
        began = row["since"] if not row["cause"] and diagnosis.cause != ROOM else now
        row |= {"cause": diagnosis.cause, "outlook": diagnosis.outlook, "cause_since": began}
    comparable = waiter.unschedulable and diagnosis.stage in (Stage.SCHEDULER, Stage.NUMA)
    if not comparable or diagnosis.outlook == UNKNOWN:
        return row | {"agrees": None}
    if diagnosis.cause == ROOM:
        return row | {"agrees": False if now - row["cause_since"] > DISAGREES_AFTER else None}
    return row | {"agrees": True}


def _ended(
    row: dict[str, Any], diagnoses: Mapping[str, Diagnosis], last: datetime | None, now: datetime
) -> dict[str, Any]:
    """If nobody was looking, it is known only to have lasted until the last check."""
    watched = last is None or now - last < LONGEST_CHECK
    summary = diagnoses[row["shape"]].summary if row["shape"] in diagnoses else ""
    until = now if watched else last
    return row | {"until": until, "exact": watched, "shape": "", "summary": summary}


def _finding(row: dict[str, Any], diagnosis: Diagnosis) -> Found:
    # Whoever sees the namespace sees the finding, so it names no pod outside it.
    masked = diagnosis.masked(row["namespace"].__eq__)
    namespace, kind, name = row["namespace"], row["owner_kind"], row["owner_name"]
    return Found(
        kind=FindingKind.CANNOT_START,
        scope=f"{namespace}/{kind}/{name}",
        subject=f"{namespace}/{name}",
        message=f"{kind} {name} cannot start as things are set up. {masked.summary}",
        names={"remedies": masked.advice or "Change the workload, or add a node that suits it."},
        evidence={"wait": row["id"], "stage": row["stage"], "cause": row["cause"]},
        namespace=namespace,
    )


def _without_twins(cluster_id: int, found: list[Found]) -> list[Found]:
    """The extender's and the kubelets' findings may speak of the same workload already."""
    if not found:
        return []
    kinds = [FindingKind.WAITING_POD, FindingKind.ADMISSION_FAILURES]
    others = models.Finding.objects.filter(cluster=cluster_id, kind__in=kinds, closed_at=None)
    taken = {name for pair in others.values_list("scope", "subject") for name in pair}
    return [each for each in found if taken.isdisjoint((each.scope, each.subject))]


def prune() -> None:
    ended = WorkloadWait.objects.filter(until__isnull=False)
    expired = Q(until__lt=timezone.now() - timedelta(days=settings.HISTORY_DAYS or 0))
    for (oldest_kept,) in ended.order_by("-until").values_list("until")[MAX_KEPT : MAX_KEPT + 1]:
        expired |= Q(until__lt=oldest_kept)
    ended.filter(expired).delete()
