"""One `admission_failures` finding for each owner, node and reason that pods are refused for."""

from collections.abc import Collection
from datetime import datetime, timedelta

import msgspec
from django.db import transaction
from django.db.models import Count, Min, Q, QuerySet
from django.utils import timezone

from devices.access import SYSTEM
from devices.admissions.queries import with_destinations
from devices.core import feed
from devices.core.reading import Reading
from devices.core.times import history_cutoff
from devices.findings.rules import USUAL, FindingKind, Found
from devices.findings.services import settle
from devices.inventory.rejections import RATE_WINDOW, is_plugin_error, needs_recreating
from devices.models import Explanation, Finding, Pod, Rejection
from devices.text.wording import listing
from devices.topology import REFUSED, UNCERTAIN, UNKNOWN, Verdict
from devices.topology.verdict import NEVER

ORIGIN = "admission_failures"

WINDOW = timedelta(hours=1)
QUIET_FOR = timedelta(seconds=30)
RUNAWAY_PER_MINUTE = 5
MAX_KEPT = 200_000


def update_findings(cluster_id: int, groups: Collection[str]) -> set[str]:
    """Bring these groups' findings up to date, and return the topics to publish."""
    now = timezone.now()
    found = (_found(group, now) for group in groups)
    return settle(cluster_id, ORIGIN, groups, filter(None, found))


def update_open_findings() -> None:
    """Rates fall, and findings close, without any event."""
    standing = Finding.objects.filter(origin=ORIGIN, closed_at=None)
    for cluster_id, group in list(standing.values_list("cluster_id", "scope")):
        topics = _update_destinations(group)
        with transaction.atomic():
            feed.publish(cluster_id, topics | update_findings(cluster_id, [group]))


def _update_destinations(group: str) -> set[str]:
    """This reads the whole cluster, which is too slow for the batch that records a refusal."""
    last = _latest(Rejection.objects.filter(group=group))
    if last is None or last.explanation is None:
        return set()
    stored = msgspec.json.decode(last.explanation.body, type=Verdict)
    current = with_destinations(Reading(SYSTEM), last.cluster_id, last.node, stored)
    if current.remedies == stored.remedies:
        return set()
    body = msgspec.json.encode(current).decode()
    Explanation.objects.filter(pk=last.explanation.pk).update(body=body)
    return {"rejections"}


def _latest(rejections: QuerySet[Rejection]) -> Rejection | None:
    return rejections.select_related("explanation").order_by("-at", "pending", "id").first()


def prune() -> None:
    now = timezone.now()
    Rejection.objects.filter(at__lt=history_cutoff(now) - WINDOW).delete()
    for oldest_kept in Rejection.objects.order_by("-at").values_list("at")[MAX_KEPT : MAX_KEPT + 1]:
        Rejection.objects.filter(at__lt=oldest_kept[0]).delete()
    Explanation.objects.filter(used_at__lt=now - WINDOW, rejections=None).delete()


def _found(group: str, now: datetime) -> Found | None:
    recent = Rejection.objects.filter(group=group, at__gt=now - WINDOW)
    last = _latest(recent)
    if last is None or (now - last.at > QUIET_FOR and _resolved(last)):
        return None
    tally = recent.aggregate(
        count=Count("pk"),
        lately=Count("pk", filter=Q(at__gt=now - RATE_WINDOW)),
        disagreements=Count("pk", filter=Q(agrees=False)),
        first_at=Min("at"),
    )
    minutes = max(min(now - tally["first_at"], RATE_WINDOW) / timedelta(minutes=1), 1)
    per_minute = round(tally.pop("lately") / minutes, 1)
    verdict = None
    if last.explanation:
        # Whoever sees the namespace sees the finding, so it names no pod outside it.
        verdict = msgspec.json.decode(last.explanation.body, type=Verdict)
        verdict = verdict.offered().masked(last.namespace.__eq__)
    pods = f"{tally['count']:,} pods of {last.owner_kind} {last.owner_name}"
    refused = f"{pods} ({per_minute:g} a minute)" if tally["count"] > 1 else f"pod {last.pod}"
    why, remedies = _diagnosis(last, verdict)
    return Found(
        scope=group,
        kind=FindingKind.ADMISSION_FAILURES,
        case="runaway" if per_minute >= RUNAWAY_PER_MINUTE else USUAL,
        subject=f"{last.namespace}/{last.owner_name}",
        message=f"{last.node} refused {refused} with {last.reason}. {why}",
        names={"remedies": remedies},
        namespace=last.namespace,
        node=last.node,
        evidence={
            **tally,
            "per_minute": per_minute,
            "last_at": last.at,
            "owner_kind": last.owner_kind,
            "owner_name": last.owner_name,
            "reason": last.reason,
            "latest_uid": last.uid,
            "explanation": verdict,
        },
    )


def _resolved(last: Rejection) -> bool:
    """Whether the owner has had a pod start since, or the refused pods have been cleared away."""
    pods = Pod.objects.filter(
        cluster=last.cluster_id,
        namespace=last.namespace,
        owner_kind=last.owner_kind,
        owner_name=last.owner_name,
    )
    refused = pods.filter(node=last.node, phase="Failed", reason=last.reason)
    newest = refused.order_by("-created_at").values_list("created_at").first()
    if newest is None or newest[0] is None:
        return newest is None
    return pods.filter(phase__in=("Running", "Succeeded"), created_at__gte=newest[0]).exists()


def _diagnosis(last: Rejection, verdict: Verdict | None) -> tuple[str, str]:
    """Why, and what to do."""
    said = f"The kubelet said: {last.message.strip().rstrip('.')}."
    look_there = f"Look for the pod in the kubelet's log on {last.node}."
    if last.agrees is False and verdict:
        expected = verdict.reason or "admission"
        return f"{said} Slotboard disagrees: it expected {expected}.", look_there
    if is_plugin_error(last.message) and not (verdict and verdict.verdict == REFUSED):
        return f"The device plugin refused it. {said}", f"Read the plugin's log on {last.node}."
    if verdict is None or verdict.verdict == UNKNOWN:
        unknown = f" {verdict.summary}" if verdict else ""
        return said + unknown, f"Check that the agent on {last.node} runs, and reports no problem."
    same = (verdict.verdict, verdict.reason) == (REFUSED, last.reason)
    if same and needs_recreating(last.message) and not verdict.needs:
        return verdict.summary, verdict.advice
    if same or verdict.verdict == UNCERTAIN or verdict.outlook == NEVER:
        return f"{verdict.summary} {verdict.advising(verdict.remedies[:1]).advice}", _steps(verdict)
    return said, look_there


def _steps(verdict: Verdict) -> str:
    steps = listing([remedy.summary for remedy in verdict.remedies], "or")
    return f"{steps[0].upper()}{steps[1:]}." if steps else "Run it on another node."
