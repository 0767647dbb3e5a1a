"""Which reports are fresh.

A Lease is a heartbeat for the report whose digest it names. It counts from when we see it change:
a node's clock may be wrong, and a Lease that we merely listed may be weeks old.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from devices.chunks import chunks
from devices.core.batch import Batch
from devices.inventory.events import Kind
from devices.inventory.objects import Lease
from devices.models import AgentLease, NodeReport
from devices.models.prepared import Update, prepared, prepared_update

MAX_LEASE_SECONDS = 600


def note_renewals(batch: Batch, leases: Iterable[Lease]) -> None:
    by_duration: defaultdict[int, list[str]] = defaultdict(list)
    for lease in leases:
        seconds = max(0, min(lease.spec.lease_duration_seconds, MAX_LEASE_SECONDS))
        by_duration[seconds].append(lease.metadata.name)
    for seconds, names in by_duration.items():
        _renew(batch.cluster.pk, names, batch.now, batch.now + timedelta(seconds=seconds))


def refresh(batch: Batch) -> list[str]:
    """Update each report's freshness, and return the nodes whose agent came or went silent."""
    cluster_id, news = batch.cluster.pk, (*batch.changed[Kind.LEASES], *batch.changed[Kind.REPORTS])
    for names in chunks({each.metadata.name for each in news}):
        _record_heartbeat(cluster_id, names, batch.now)
    flipped = []
    for fresh in (True, False):
        for names in chunks(name for (name,) in _becoming(cluster_id, batch.now, fresh=fresh)):
            NodeReport.objects.filter(cluster=cluster_id, name__in=names).update(fresh=fresh)
            flipped += names
    return flipped


@prepared_update
def _renew(cluster_id: int, names: list[str], now: datetime, until: datetime) -> Update:
    leases = AgentLease.objects.filter(cluster=cluster_id, name__in=names)
    return leases, {"renewed_at": now, "expires_at": until}


@prepared_update
def _record_heartbeat(cluster_id: int, names: list[str], now: datetime) -> Update:
    heartbeat = AgentLease.objects.filter(
        cluster=cluster_id,
        name=OuterRef("name"),
        report_digest=OuterRef("report_digest"),
        expires_at__gt=now,
    )
    return NodeReport.objects.filter(Exists(heartbeat), cluster=cluster_id, name__in=names), {
        "heartbeat_at": Subquery(heartbeat.values("renewed_at")),
        "heartbeat_until": Subquery(heartbeat.values("expires_at")),
    }


@prepared
def _becoming(cluster_id: int, now: datetime, *, fresh: bool) -> QuerySet[NodeReport, Any]:
    due = Q(heartbeat_until__gt=now) if fresh else Q(heartbeat_until__lte=now)
    # Django writes a plain `fresh=False` as `NOT fresh`, for which SQLite uses no index.
    reports = NodeReport.objects.filter(due, cluster=cluster_id, fresh__in=[not fresh])
    return reports.values_list("name")
