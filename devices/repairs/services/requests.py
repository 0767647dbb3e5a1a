"""Asking for a repair, by hand or by rule. `controlplane.writes.repairs` carries it out."""

from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import F, Q
from django.utils import timezone

from devices.access import SYSTEM, Viewer, require
from devices.core import audit, feed
from devices.core.reading import Reading
from devices.core.writes import require_writes
from devices.errors import Conflict
from devices.findings.queries import FINDINGS
from devices.findings.rules import FindingKind
from devices.inventory.durations import HOUR
from devices.models import AgentLease, Cluster, Finding, Repair, Role
from devices.models.observed import stable_id
from devices.repairs.queries.listings import check_evidence, plan_of
from devices.repairs.rules.repair import Outcome, Phase
from devices.text.notes import check_note

SPARED_FOR = timedelta(days=7)
MAX_TRIED = 50  # leaks in one cluster, in one round of automatic repairs


def check(viewer: Viewer, finding: Finding) -> None:
    """Raise Forbidden or Conflict if `request` would."""
    require(viewer, Role.OPERATOR, finding.cluster_id)
    cluster, plan = plan_of(finding)
    require_writes(cluster)
    check_evidence(finding)
    # Its last report may still be fresh, but the repair would wait in vain for the next.
    for lease in AgentLease.objects.filter(cluster=cluster, name__in=plan.witnesses):
        if lease.parsed.spec.released:
            raise Conflict(f"The agent on {lease.name} has stopped.", code="no_evidence")


def request(viewer: Viewer, finding_id: str, reason: str = "") -> Repair:
    """Queue a finding's repair, or return the one that is running."""
    check_note("reason", reason)
    finding: Finding = FINDINGS.record(Reading(viewer), finding_id)
    require(viewer, Role.OPERATOR, finding.cluster_id)
    if running := finding.repairs.filter(finished_at=None).first():
        return running
    check(viewer, finding)
    return _queue(viewer, finding, reason.strip(), automatic=False)


@transaction.atomic
def _queue(viewer: Viewer, finding: Finding, reason: str, *, automatic: bool) -> Repair:
    (cluster, plan), now = plan_of(finding), timezone.now()
    try:
        repair = Repair.objects.create(
            cluster=cluster,
            finding=finding,
            target=stable_id(plan.path, *plan.keys),
            plan=finding.evidence["plan"],
            author=viewer.name,
            reason=reason,
            automatic=automatic,
            created_at=now,
            phase=Phase.CHECKING,
            phase_since=now,
            due_at=now,
        )
    except IntegrityError:
        raise Conflict(f"{finding.subject} is being repaired already.", code="running") from None
    audit.record(
        viewer,
        "repair.request",
        finding.subject,
        cluster=cluster,
        after={"kind": finding.kind, "action": plan.action},
        reason=reason,
    )
    feed.publish(cluster.pk, ["repairs", f"finding:{finding.pk}"])
    return repair


def request_automatic() -> None:
    """Queue the leaks that nobody has acknowledged, within each cluster's hourly limit."""
    for cluster in Cluster.objects.filter(auto_repair=True, allow_writes=True, paused=False):
        recent = cluster.repairs.filter(created_at__gt=timezone.now() - HOUR)
        this_time = Q(finding__returned_at=None) | Q(created_at__gt=F("finding__returned_at"))
        counted = Q(automatic=True) | ~Q(outcome=Outcome.REFUSED)
        tried = recent.filter(counted, this_time).values("finding")
        leaks = cluster.findings.filter(kind=FindingKind.LEAK)
        # A restart or a silent agent closes a leak, which then opens again unacknowledged.
        lately = Q(closed_at=None) | Q(closed_at__gt=timezone.now() - SPARED_FOR)
        spared = leaks.filter(lately).exclude(acknowledged_at=None).values("slot_id")
        leaks = leaks.filter(closed_at=None).exclude(slot_id__in=spared)
        # In no fixed order, or leaks that are always refused would stand in the others' way.
        for finding in leaks.exclude(pk__in=tried).order_by("?")[:MAX_TRIED]:
            with suppress(Conflict), transaction.atomic():
                # Locked, so that two rounds cannot both take the last of the allowance.
                Cluster.objects.select_for_update(no_key=True).get(pk=cluster.pk)
                if recent.filter(automatic=True).count() >= (settings.AUTO_REPAIRS_PER_HOUR or 0):
                    break
                check(SYSTEM, finding)
                _queue(SYSTEM, finding, "Automatic repair of a leak.", automatic=True)
