"""Findings on claims that timed out, and on pods that turned up afterwards."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from devices.claims.services.ledger import OPEN
from devices.core import feed
from devices.findings import services as findings
from devices.findings.services import Found
from devices.models import Claim, ClaimState, Finding, Pod, Severity, Termination

ORIGIN = "claims"
SHOWN_FOR = timedelta(hours=1)
MAX_FINDINGS = 500  # of each kind


def update_findings(now: datetime) -> None:
    claims = Claim.objects.order_by("-assumed_at")
    still_bound = Pod.objects.filter(pk=OuterRef("pk"), finished=False).exclude(node="")
    # An expired promise is news for a while. A pod that its node never took is, while it stays.
    expired = claims.filter(
        Q(bound_at=None, released_at__gt=now - SHOWN_FOR) | Q(Exists(still_bound)),
        state=ClaimState.RELEASED,
        termination_type=Termination.TIMED_OUT,
    )
    late = claims.filter(state__in=OPEN, revived_at__gt=now - SHOWN_FOR)
    standing = Finding.objects.filter(origin=ORIGIN, closed_at=None)
    found: dict[int | None, list[Found]] = {
        pk: [] for pk in standing.values_list("cluster", flat=True)
    }
    for matches, describe in ((expired, _expired), (late, _late)):
        for claim in matches[:MAX_FINDINGS]:
            found.setdefault(claim.cluster_id, []).append(describe(claim))
    for cluster_id, own in found.items():
        with transaction.atomic():
            feed.publish(cluster_id, findings.settle(cluster_id, ORIGIN, None, own))


def _expired(claim: Claim) -> Found:
    if claim.bound_at:
        return _found(
            claim,
            "assumed_leak",
            Severity.WARNING,
            f"{claim.pod} is bound to {claim.node}, which has not taken it, so its claim expired.",
            "Check the node's kubelet. The pod counts against the node until it is deleted.",
        )
    return _found(
        claim,
        "assumed_leak",
        Severity.INFO,
        f"{claim.pod} never appeared on {claim.node}, so its claim expired and the room is free.",
        "If this recurs, look for restarts of Slotboard and timeouts of the API server.",
    )


def _late(claim: Claim) -> Found:
    return _found(
        claim,
        "late_pod",
        Severity.INFO,
        f"{claim.pod} turned up on {claim.node} after its claim had ended. It is counted again.",
        "Its room may have been offered to others meanwhile: look for refusals on the node.",
    )


def _found(claim: Claim, kind: str, severity: Severity, message: str, next_step: str) -> Found:
    return Found(
        scope=claim.pk,
        kind=kind,
        severity=severity,
        subject=str(claim),
        message=message,
        next_step=next_step,
        evidence={"claim": claim.pk, "resources": claim.resources},
        namespace=claim.namespace,
        node=claim.node,
    )
