"""One round of the health check: take the nodes that are due, judge them, store the findings."""

import logging
from datetime import datetime, timedelta
from functools import partial

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone
from msgspec.structs import replace

from devices.access import Viewer, require
from devices.claims.queries import giving_way
from devices.core import audit, feed
from devices.core.bulk import Row, upsert
from devices.core.reading import CORE, Reading, are_current
from devices.core.times import history_cutoff
from devices.errors import Conflict
from devices.findings import services as findings
from devices.findings.queries import FINDINGS
from devices.findings.rules import FindingKind, Found
from devices.health.queries import evidence
from devices.health.rules import endings, reports, troubles
from devices.health.rules.evidence import Memory, NodeEvidence
from devices.health.services import positions
from devices.models import (
    Cluster,
    Device,
    Finding,
    FormerDevice,
    GpuTelemetry,
    Node,
    NodeHealth,
    Role,
    ServiceRecord,
    SyncLease,
)

logger = logging.getLogger(__name__)

ORIGIN = "health"
AT_ONCE = 100
RECHECK = timedelta(minutes=2)  # of a troubled node, for what no batch tells of, such as a team


def due_clusters() -> list[int]:
    return giving_way.due_clusters(NodeHealth, CORE)


@transaction.atomic
def check_due(cluster_id: int) -> int:
    """Judge one batch, and return its size. Nothing is judged in a cluster out of reach."""
    cluster, now = _locked(cluster_id), timezone.now()
    if cluster is None or not are_current(cluster_id, CORE, now):
        return 0
    queue = NodeHealth.objects.filter(cluster=cluster_id, due_at__lte=now).order_by("due_at")
    due = list(queue[:AT_ONCE])
    feed.publish(cluster_id, _check_safely(cluster, due, now) if due else ())
    return len(due)


def _locked(cluster_id: int | None) -> Cluster | None:
    """Sync holds this row while it writes, so the evidence is of one moment and no mark is lost."""
    leases = SyncLease.objects.select_for_update(of=["self"]).select_related("cluster")
    lease = leases.filter(pk=cluster_id).first()
    return lease.cluster if lease else None


def _check_safely(cluster: Cluster, due: list[NodeHealth], now: datetime) -> set[str]:
    """A node that trips a rule up must not keep the others from being judged."""
    try:
        with transaction.atomic():
            return _check(cluster, due, now)
    except Exception:
        if len(due) > 1:
            return {topic for one in due for topic in _check_safely(cluster, [one], now)}
        logger.exception("Could not check the health of %s", due[0])
        NodeHealth.objects.filter(pk=due[0].pk).update(due_at=now + RECHECK)
        return set()


def _check(cluster: Cluster, due: list[NodeHealth], now: datetime) -> set[str]:
    memories = {row.node: msgspec.json.decode(row.memory, type=Memory) for row in due}
    nodes = evidence.of_nodes(cluster, memories, now)
    grace = None if settings.LEAK_GRACE is None else timedelta(seconds=settings.LEAK_GRACE)
    found: list[Found] = []
    rows, topics = [], positions.note_new_serials(cluster, nodes.values())
    for row in due:
        node = nodes[row.node]
        verdict = troubles.judge(node, memories[row.node], now, grace)
        history = partial(evidence.history, cluster, node)
        found += (
            replace(f, scope=row.pk) for f in reports.findings(node, verdict.memory, history, now)
        )
        for old, new in verdict.successors.items():
            topics |= positions.succeed(old, new)
        rows.append(_row(row, node, verdict, now))
    upsert(NodeHealth, rows, cluster_id=cluster.pk)
    return topics | findings.settle(cluster.pk, ORIGIN, [row.pk for row in due], found)


def _row(row: NodeHealth, node: NodeEvidence, verdict: troubles.Verdict, now: datetime) -> Row:
    memory, gone = verdict.memory, bool(node.name) and node.node is None and not node.devices
    unsettled = memory.troubles or memory.newcomers or memory.absent or node.unsure
    troubled = not gone and bool(unsettled or node.crashes >= endings.MIN_FAILURES)
    return {
        "id": row.pk,
        "node": row.node,
        "memory": msgspec.json.encode(memory).decode(),
        "troubled": troubled,
        "due_at": min(verdict.due or now + RECHECK, now + RECHECK) if troubled else None,
        "gone_at": (row.gone_at or now) if gone else None,
    }


def enrol() -> None:
    """Sync asks for a check of what changes. This covers nodes stored before an upgrade."""
    for cluster in Cluster.objects.filter(paused=False):
        names = set(Node.objects.filter(cluster=cluster).values_list("name", flat=True))
        names -= set(NodeHealth.objects.filter(cluster=cluster).values_list("node", flat=True))
        rows = [
            NodeHealth(
                id=evidence.scope_of(cluster, name),
                cluster=cluster,
                node=name,
                due_at=timezone.now(),
            )
            for name in sorted(names)
        ]
        NodeHealth.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)


def can_accept(kind: str, device_id: str | None) -> bool:
    """Whether a finding tells of devices that are no longer there."""
    left = (
        kind == FindingKind.UNHEALTHY_DEVICE and FormerDevice.objects.filter(pk=device_id).exists()
    )
    return left or kind == FindingKind.MISSING_DEVICES


@transaction.atomic
def accept_count(viewer: Viewer, finding_id: str) -> None:
    """Take the number of devices that a node has now for the right one."""
    finding: Finding = FINDINGS.record(Reading(viewer), finding_id)
    require(viewer, Role.OPERATOR, finding.cluster_id)
    if not can_accept(finding.kind, finding.device_id):
        raise Conflict("This finding is not about devices that have left.", code="not_missing")
    cluster, now = _locked(finding.cluster_id), timezone.now()
    if not Finding.objects.filter(pk=finding.pk, closed_at=None).update(
        closed_at=now, cleared_at=None
    ):
        raise Conflict("This finding has closed.", code="closed")
    row, resource = NodeHealth.objects.get(pk=finding.scope), finding.evidence["resource"]
    memory = msgspec.json.decode(row.memory, type=Memory)
    counts = {name: count for name, count in memory.counts.items() if name != resource}
    absent = {pk: seen for pk, seen in memory.absent.items() if seen.resource != resource}
    row.memory = msgspec.json.encode(replace(memory, counts=counts, absent=absent)).decode()
    row.due_at = now
    row.save(update_fields=["memory", "due_at"])
    before = {"count": memory.counts.get(resource)}
    audit.record(viewer, "finding.accept_count", finding.subject, cluster=cluster, before=before)
    feed.publish(
        finding.cluster_id, findings.topics_of(finding) | findings.fold(finding.cluster_id)
    )


def prune() -> None:
    """A device that has a service record, or had its place taken, stays a part of that story."""
    expired = history_cutoff(timezone.now())
    NodeHealth.objects.filter(gone_at__lt=expired).delete()
    own = {"pk": OuterRef("pk")}
    marked = ServiceRecord.objects.filter(device_id=OuterRef("pk"))
    faulty = Finding.objects.filter(device_id=OuterRef("pk"), origin=ORIGIN)
    old = FormerDevice.objects.filter(gone_at__lt=expired)
    old.filter(~Exists(marked), Q(successor="") | ~Exists(faulty)).delete()
    known = (Exists(model.objects.filter(**own)) for model in (Device, FormerDevice))
    GpuTelemetry.objects.filter(*(~each for each in known)).delete()
