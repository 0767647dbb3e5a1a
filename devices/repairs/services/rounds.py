"""One round: take the requests that are due, judge them, and store what was found."""

import logging
import random
from datetime import datetime, timedelta
from operator import attrgetter

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from devices.chunks import grouped
from devices.claims.queries import giving_way
from devices.core import feed
from devices.core.bulk import upsert
from devices.core.reading import ESSENTIAL, is_current
from devices.models import ReconcileRequest, Repair, SyncLease
from devices.repairs.rules.faults import LOOK_AGAIN, Judgement
from devices.repairs.rules.repair import Phase
from devices.repairs.services import results
from devices.repairs.services.judges import JUDGES, Round

logger = logging.getLogger(__name__)

AT_ONCE = 100
# Everything is judged again within twice this, changed or not, at scattered moments.
ROUTINE = timedelta(minutes=10)
MAX_PAUSE = timedelta(minutes=1)
MAX_GRACE = 365 * 86_400


def due_clusters() -> list[int]:
    return giving_way.due_clusters(ReconcileRequest, ESSENTIAL)


@transaction.atomic
def reconcile_due(cluster_id: int) -> int:
    """Judge one batch, and return its size. Nothing is judged in a cluster out of reach."""
    # Sync holds this row while it writes, so the evidence is of one moment and no mark is lost.
    leases = SyncLease.objects.select_for_update(of=["self"]).select_related("cluster")
    lease, now = leases.filter(pk=cluster_id).first(), timezone.now()
    if lease is None or not is_current(cluster_id, now):
        return 0
    due = list(
        ReconcileRequest.objects.filter(cluster=cluster_id, due_at__lte=now).order_by("due_at")[
            :AT_ONCE
        ]
    )
    paused = _half_repaired(cluster_id, now) & {request.pk for request in due}
    ReconcileRequest.objects.filter(pk__in=paused).update(due_at=now + LOOK_AGAIN)

    seconds = settings.LEAK_GRACE
    grace = None if seconds is None else timedelta(seconds=min(seconds, MAX_GRACE))
    at = Round(lease.cluster, now, grace)
    judged: dict[ReconcileRequest, Judgement | None] = {}
    for requests in grouped((r for r in due if r.pk not in paused), attrgetter("kind")).values():
        judged |= _judge(at, requests)
    _reschedule(cluster_id, judged, now)
    faults = {
        request: judgement.faults if judgement else [] for request, judgement in judged.items()
    }
    feed.publish(cluster_id, results.store(cluster_id, faults))
    return len(due)


def _half_repaired(cluster_id: int, now: datetime) -> set[str]:
    """Devices that a repair is rewriting. Their findings stay as they are until it ends."""
    running = Repair.objects.filter(
        cluster=cluster_id, finished_at=None, phase_since__gt=now - MAX_PAUSE
    )
    return set(running.exclude(phase=Phase.CHECKING).values_list("finding__scope", flat=True))


def _judge(at: Round, requests: list[ReconcileRequest]) -> dict[ReconcileRequest, Judgement | None]:
    """An object that trips a rule up must not keep the others from being judged."""
    try:
        with transaction.atomic():
            return dict(JUDGES[requests[0].kind](at, requests))
    except Exception:
        if len(requests) > 1:
            return {key: value for one in requests for key, value in _judge(at, [one]).items()}
        logger.exception("Could not judge %s", requests[0])
        ReconcileRequest.objects.filter(pk=requests[0].pk).update(due_at=at.now + MAX_PAUSE)
        return {}


def _reschedule(
    cluster_id: int, judged: dict[ReconcileRequest, Judgement | None], now: datetime
) -> None:
    ReconcileRequest.objects.filter(
        pk__in=[r.pk for r, judgement in judged.items() if not judgement]
    ).delete()
    rows = [
        {
            "id": request.pk,
            "kind": request.kind,
            "name": request.name,
            "memory": msgspec.json.encode(judgement.memory).decode(),
            "due_at": judgement.due or now + ROUTINE * random.uniform(1, 2),
        }
        for request, judgement in judged.items()
        if judgement
    ]
    upsert(ReconcileRequest, rows, cluster_id=cluster_id)
