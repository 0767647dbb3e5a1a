"""Findings on claims that timed out, and on pods that turned up afterwards."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from devices.claims.services.ledger import OPEN
from devices.core import feed
from devices.findings import services as findings
from devices.findings.rules import USUAL, FindingKind, Found
from devices.models import Claim, ClaimState, Finding, Pod, Termination

ORIGIN = "claims"
SHOWN_FOR = timedelta(hours=1)
MAX_FINDINGS = 500  # of each kind


def update_findings(now: datetime) -> None:
    claims = Claim.objects.order_by("-assumed_at")
    still_bound = Pod.objects.filter(pk=OuterRef("pk"), finished=False).exclude(node="")
    # An expired assumption is news for a while. A pod that its node never took is, while it stays.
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
        what = f"is bound to {claim.node}, which has not taken it, so its claim expired"
        return _found(claim, FindingKind.ASSUMED_LEAK, what, "bound")
    what = f"never appeared on {claim.node}, so its claim expired and the room is free"
    return _found(claim, FindingKind.ASSUMED_LEAK, what)


def _late(claim: Claim) -> Found:
    what = f"appeared on {claim.node} after its claim had ended. It is counted again"
    return _found(claim, FindingKind.LATE_POD, what)


def _found(claim: Claim, kind: FindingKind, what: str, case: str = USUAL) -> Found:
    return Found(
        scope=claim.pk,
        kind=kind,
        case=case,
        subject=str(claim),
        message=f"{claim.pod} {what}.",
        evidence={"claim": claim.pk, "resources": claim.resources},
        namespace=claim.namespace,
        node=claim.node,
    )
