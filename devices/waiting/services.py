"""Keeping each cluster's waits, diagnoses and findings current. It runs outside sync's batches."""

import time
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from operator import attrgetter

import msgspec
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from devices import models
from devices.access import SYSTEM
from devices.admissions.services import ORIGIN as REFUSALS
from devices.chunks import chunks
from devices.claims.queries.giving_way import GIVES_WAY_FOR, busy
from devices.core import feed
from devices.core.reading import CORE, Reading, are_current
from devices.core.times import history_cutoff
from devices.findings.rules import FindingKind, Found
from devices.findings.services import settle
from devices.inventory.events import Kind
from devices.models import WaitCheck, WorkloadWait
from devices.models.observed import stable_id
from devices.topology.verdict import NEVER
from devices.waiting.queries.listings import RESTS_ON
from devices.waiting.queries.stored import StoredFacts
from devices.waiting.rules.census import Census
from devices.waiting.rules.diagnosis import ROOM, UNKNOWN, Diagnosis, Stage
from devices.waiting.rules.waiters import ReadController, Waiter, Workload
from devices.waiting.rules.waits import MAX_MESSAGE, agrees, explained

ORIGIN = TOPIC = "waiting"
GRACE = timedelta(minutes=5)  # in which a plugin restarts, or an autoscaler adds a node
EXPLAINING = 1.0  # seconds of one check; the oldest diagnoses go first
REST = 5  # times as long as a check took, before the next
LONGEST_CHECK = timedelta(minutes=2)
LONGEST_REST = timedelta(seconds=30)
MAX_KEPT = 500_000
# After these stages a controller has yet to create the pods, so a look may find nothing waiting.
HANDED_OVER = (Stage.QUEUE, Stage.QUOTA, Stage.NUMA)
HANDOVER = timedelta(minutes=1)

_COLUMNS = [each.attname for each in WorkloadWait._meta.fields if not each.primary_key]
_columns_of = attrgetter(*_COLUMNS)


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
    now = timezone.now()
    giving_way = busy("cluster", now) & Q(due_at__gt=now - GIVES_WAY_FOR)
    resting = WaitCheck.objects.filter(Q(due_at__gt=now) | giving_way)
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
            rest = min(timedelta(seconds=REST * (time.thread_time() - began)), LONGEST_REST)
            own.update(due_at=timezone.now() + rest)


def check(cluster_id: int, read: ReadController) -> None:
    """While the cluster is out of reach, its waits stay as they were, and show as stale."""
    reading = Reading(SYSTEM)
    if cluster_id not in reading.cluster_names or not are_current(cluster_id, CORE, reading.now):
        return
    waiters, now = Census(StoredFacts(reading, cluster_id), read).waiters(), reading.now
    stored = list(models.Diagnosis.objects.filter(cluster=cluster_id))
    before = {row.pk: msgspec.json.decode(row.body, type=Diagnosis) for row in stored}
    fresh = _explain(waiters, {row.pk: row.explained_at for row in stored})
    diagnoses = before | fresh
    standing, changed = _review(reading, cluster_id, waiters, diagnoses)
    found = [
        _finding(wait, diagnoses[wait.shape])
        for wait in standing
        if wait.outlook == NEVER and wait.wants_devices and now - wait.cause_since > GRACE
        if wait.shape in diagnoses
    ]
    with transaction.atomic():
        WorkloadWait.objects.bulk_create(
            changed, update_conflicts=True, unique_fields=["id"], update_fields=_COLUMNS
        )
        _store_diagnoses(cluster_id, fresh, before.keys() - {each.shape for each in standing}, now)
        WaitCheck.objects.update_or_create(
            cluster_id=cluster_id,
            defaults={"checked_at": now},
            create_defaults={"checked_at": now, "due_at": now},
        )
        news = changed or any(before.get(shape) != each for shape, each in fresh.items())
        topics = settle(cluster_id, ORIGIN, None, _without_twins(cluster_id, found))
        feed.publish(cluster_id, topics | ({TOPIC} if news else set()))


def _store_diagnoses(
    cluster_id: int, fresh: Mapping[str, Diagnosis], unused: Iterable[str], now: datetime
) -> None:
    rows = [
        models.Diagnosis(
            id=shape,
            cluster_id=cluster_id,
            body=msgspec.json.encode(each).decode(),
            explained_at=now,
        )
        for shape, each in fresh.items()
    ]
    models.Diagnosis.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["id"], update_fields=["body", "explained_at"]
    )
    for shapes in chunks(unused):
        models.Diagnosis.objects.filter(pk__in=shapes).delete()


def _explain(
    waiters: Mapping[Workload, Waiter], ages: Mapping[str, datetime]
) -> dict[str, Diagnosis]:
    by_shape = {waiter.shape: waiter for waiter in waiters.values()}
    new = [shape for shape in by_shape if shape not in ages]
    found, began = {}, time.thread_time()
    for shape in (*new, *sorted(by_shape.keys() & ages.keys(), key=ages.__getitem__)):
        found[shape] = explained(by_shape[shape])
        if time.thread_time() - began > EXPLAINING:
            break
    return found


def _review(
    reading: Reading,
    cluster_id: int,
    waiters: Mapping[Workload, Waiter],
    diagnoses: Mapping[str, Diagnosis],
) -> tuple[list[WorkloadWait], list[WorkloadWait]]:
    """The waits that go on, and those that have begun, changed or ended. It saves none."""
    now = reading.now
    resumable = Q(until__gt=now - HANDOVER, stage__in=HANDED_OVER)
    rows = WorkloadWait.objects.filter(Q(until=None) | resumable, cluster=cluster_id)
    known = {
        (wait.namespace, wait.owner_kind, wait.owner_name): wait
        for wait in sorted(rows, key=lambda wait: wait.until or now)  # The latest of each.
    }
    was = {wait.pk: _columns_of(wait) for wait in known.values()}
    for workload, waiter in waiters.items():
        if workload not in known:
            known[workload] = _begun(cluster_id, workload, waiter, now)
        _update(known[workload], waiter, diagnoses.get(waiter.shape), now)

    last = WaitCheck.objects.filter(cluster=cluster_id).values_list("checked_at", flat=True).first()
    for wait in (known[workload] for workload in known.keys() - waiters.keys()):
        # A job may be missing only because Kueue's Workloads cannot be read just now.
        if not wait.until and not reading.lapses(cluster_id, RESTS_ON.get(wait.stage, ())):
            _end(wait, diagnoses.get(wait.shape), last, now)
    standing = [wait for wait in known.values() if not wait.until]
    return standing, [wait for wait in known.values() if _columns_of(wait) != was.get(wait.pk)]


def _begun(cluster_id: int, workload: Workload, waiter: Waiter, now: datetime) -> WorkloadWait:
    namespace, kind, name = workload
    return WorkloadWait(
        id=stable_id(cluster_id, *workload, now.isoformat()),
        cluster_id=cluster_id,
        namespace=namespace,
        owner_kind=kind,
        owner_name=name,
        since=min(waiter.since or now, now),
        outlook=UNKNOWN,
        cause_since=now,
    )


def _update(wait: WorkloadWait, waiter: Waiter, diagnosis: Diagnosis | None, now: datetime) -> None:
    """`diagnosis` is None if there has been no time yet to explain the waiter's shape."""
    wait.until, wait.exact, wait.summary = None, True, ""
    wait.pods, wait.pod, wait.wants_devices = waiter.pods, waiter.pod, waiter.wants_devices
    wait.message = waiter.message[:MAX_MESSAGE].replace("\0", "")
    if diagnosis is None:
        if not wait.shape:  # Any other keeps its last diagnosis, which says how old it is.
            wait.stage, wait.outlook, wait.agrees = waiter.stage, UNKNOWN, None
        return
    wait.shape, wait.stage = waiter.shape, diagnosis.stage
    if (diagnosis.cause, diagnosis.outlook) != (wait.cause, wait.outlook):
        # What is found at first sight is taken to have held all along, unless it is room.
        wait.cause_since = wait.since if not wait.cause and diagnosis.cause != ROOM else now
        wait.cause, wait.outlook = diagnosis.cause, diagnosis.outlook
    wait.agrees = agrees(diagnosis, now - wait.cause_since) if waiter.unschedulable else None


def _end(
    wait: WorkloadWait, diagnosis: Diagnosis | None, last_check: datetime | None, now: datetime
) -> None:
    """If nobody was looking, it is known only to have lasted until the last check."""
    wait.exact = last_check is None or now - last_check < LONGEST_CHECK
    wait.until = now if wait.exact else last_check
    wait.shape, wait.summary = "", diagnosis.summary if diagnosis else ""


def _finding(wait: WorkloadWait, diagnosis: Diagnosis) -> Found:
    namespace, kind, name = wait.namespace, wait.owner_kind, wait.owner_name
    # Whoever sees the namespace sees the finding, so it names no pod outside it.
    masked = diagnosis.masked(lambda other: other == namespace)
    return Found(
        kind=FindingKind.CANNOT_START,
        scope=f"{namespace}/{kind}/{name}",
        subject=f"{namespace}/{name}",
        message=f"{kind} {name} cannot start as things are set up. {masked.summary}",
        names={"remedies": masked.advice or "Change the workload, or add a node that suits it."},
        evidence={"wait": wait.pk, "stage": str(wait.stage), "cause": wait.cause},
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
    expired = Q(until__lt=history_cutoff(timezone.now()))
    for (oldest_kept,) in ended.order_by("-until").values_list("until")[MAX_KEPT : MAX_KEPT + 1]:
        expired |= Q(until__lt=oldest_kept)
    ended.filter(expired).delete()
