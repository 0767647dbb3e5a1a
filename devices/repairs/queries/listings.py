"""What a repair would do, and the repairs that were asked for."""

from datetime import datetime
from typing import Any

import msgspec
from django.db.models import QuerySet
from django.utils import timezone

from devices import models
from devices.core.filters import ClusterFilters, Flag, Text
from devices.core.listing import Listing, Row
from devices.core.reading import Reading, is_current
from devices.errors import Conflict
from devices.repairs.queries import evidence
from devices.repairs.rules import repair
from devices.repairs.rules.plans import Action, Plan, Write, remove_finalizer


class Patch(Row, frozen=True):
    """One PATCH request to the API server."""

    purpose: str
    path: str
    params: dict[str, str | bool]
    content_type: str
    body: Any


class RepairPreview(Row, frozen=True):
    patches: list[Patch]


class Repair(Row, frozen=True):
    """`state` is `running`, and then `done`, `refused`, `cancelled` or `failed`."""

    id: str
    cluster: str
    finding_id: str
    kind: str
    subject: str
    state: str
    message: str
    author: str
    reason: str
    automatic: bool
    created_at: datetime
    finished_at: datetime | None


CHANGED = "The cluster has changed since this was found. The finding will update in a moment."


def plan_of(finding: models.Finding) -> tuple[models.Cluster, Plan]:
    """Raises Conflict if there is nothing to repair."""
    if finding.closed_at or finding.cleared_at:
        why = "This finding has closed: its cause has gone, or the evidence for it has."
        raise Conflict(why, code="closed")
    if "plan" not in finding.evidence or finding.cluster is None:
        raise Conflict(f"Slotboard cannot repair this now. {finding.next_step}", code="no_repair")
    return finding.cluster, msgspec.convert(finding.evidence["plan"], Plan)


def preview(finding: models.Finding) -> RepairPreview:
    """The requests that would be sent, going by stored objects. Raises Conflict."""
    _, plan = plan_of(finding)
    stored = _stored(finding, plan)
    writes: list[Write]
    if plan.action == Action.UNFINALIZE:
        writes = [remove_finalizer(stored.metadata, plan.keys[0])]
    else:
        writes = repair.preview(plan, stored)
    return RepairPreview(
        [Patch(w.purpose, plan.path, w.params, w.content_type, w.body) for w in writes]
    )


def check_evidence(finding: models.Finding) -> None:
    """Raise Conflict unless the stored evidence is fresh, and shows the repair to be safe."""
    (cluster, plan), now = plan_of(finding), timezone.now()
    if not is_current(cluster.pk, now):
        raise Conflict(f"Cluster {cluster.name} is out of reach.", code="no_evidence")
    stored = _stored(finding, plan)
    if plan.action != Action.UNFINALIZE:
        (case,) = evidence.of_instances(cluster.pk, [stored], now, strict=True, also=plan.witnesses)
        if against := repair.objection(plan, case):
            raise Conflict(against.why, code=against.code)


def _stored(finding: models.Finding, plan: Plan) -> Any:
    model = models.DeviceInstance if plan.plural == "instances" else models.DeviceConfiguration
    row: Any = model.objects.filter(pk=finding.scope).first()
    if row is None or row.parsed.metadata.uid != plan.uid:
        raise Conflict(CHANGED, code="changed")
    if plan.action == Action.UNFINALIZE:
        as_found = plan.keys[0] in row.parsed.metadata.finalizers
    else:
        as_found = repair.unchanged(plan, row.parsed)
    if not as_found:
        raise Conflict(CHANGED, code="changed")
    return row.parsed


class RepairFilters(ClusterFilters):
    finding = Text("The finding's id.", field_name="finding_id")
    automatic = Flag("Whether Slotboard began it unasked.")


def _visible(reading: Reading) -> QuerySet[models.Repair]:
    # A refusal may name any pod on the node.
    whole = [pk for pk in reading.cluster_names if reading.viewer.sees(pk, "")]
    return models.Repair.objects.filter(cluster_id__in=whole).select_related("finding")


def _describe(reading: Reading, repairs: list[models.Repair]) -> list[Repair]:
    return [
        Repair(
            id=row.pk,
            cluster=reading.cluster_names[row.cluster_id],
            finding_id=row.finding_id,
            kind=row.finding.kind,
            subject=row.finding.subject,
            state=row.outcome or "running",
            message=row.message,
            author=row.author,
            reason=row.reason,
            automatic=row.automatic,
            created_at=row.created_at,
            finished_at=row.finished_at,
        )
        for row in repairs
    ]


REPAIRS = Listing(
    noun="repair",
    row=Repair,
    filters=RepairFilters,
    order=("-created_at", "id"),
    visible=_visible,
    describe=_describe,
)
