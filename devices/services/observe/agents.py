"""Which reports are fresh.

A Lease vouches for the report whose digest it names, from the moment at which we see it change:
a node's clock may be wrong, and a Lease that we merely listed may be weeks old.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Exists, OuterRef, Subquery

from devices.inventory.events import Kind
from devices.inventory.objects import Lease
from devices.models import AgentLease, NodeReport
from devices.services.observe.batch import Batch
from devices.services.observe.mirror import chunks

MAX_LEASE_SECONDS = 600


def note_renewals(batch: Batch, leases: Iterable[Lease]) -> None:
    by_duration: defaultdict[int, list[str]] = defaultdict(list)
    for lease in leases:
        seconds = max(0, min(lease.spec.lease_duration_seconds, MAX_LEASE_SECONDS))
        by_duration[seconds].append(lease.metadata.name)
    for seconds, names in by_duration.items():
        AgentLease.objects.filter(cluster=batch.cluster, name__in=names).update(
            renewed_at=batch.now, expires_at=batch.now + timedelta(seconds=seconds)
        )


def refresh(batch: Batch) -> list[str]:
    """Update each report's freshness, and return the nodes whose agent came or went silent."""
    reports = NodeReport.objects.filter(cluster=batch.cluster)
    voucher = AgentLease.objects.filter(
        cluster=batch.cluster,
        name=OuterRef("name"),
        report_digest=OuterRef("report_digest"),
        expires_at__gt=batch.now,
    )
    news = (*batch.changed[Kind.LEASES], *batch.changed[Kind.REPORTS])
    for names in chunks({each.metadata.name for each in news}):
        reports.filter(Exists(voucher), name__in=names).update(
            vouched_at=Subquery(voucher.values("renewed_at")),
            vouched_until=Subquery(voucher.values("expires_at")),
        )
    flipped = []
    for fresh, due in (
        (True, reports.filter(fresh__in=[False], vouched_until__gt=batch.now)),
        (False, reports.filter(fresh__in=[True], vouched_until__lte=batch.now)),
    ):
        if names := list(due.values_list("name", flat=True)):
            due.update(fresh=fresh)
            flipped += names
    return flipped
