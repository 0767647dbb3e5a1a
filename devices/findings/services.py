"""Opening and closing findings, so that they always match what a check last found."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from devices.access import Viewer, require
from devices.core import audit, feed
from devices.core.reading import Reading
from devices.errors import Conflict, Invalid
from devices.findings.queries import FINDINGS
from devices.findings.rules import Found
from devices.models import Finding, Role

MAX_NOTE = 2000
# No namespace has this name, so only those with a role in the whole cluster see the finding.
SEVERAL_NAMESPACES = "*"
_COPIED = (
    "scope",
    "severity",
    "subject",
    "message",
    "next_step",
    "namespace",
    "node",
    "device_id",
    "slot_id",
)


@transaction.atomic(savepoint=False)
def settle(
    cluster_id: int | None, origin: str, scopes: Collection[str] | None, found: Iterable[Found]
) -> set[str]:
    """Make `found` the open findings of `origin` within those scopes (None: in all of them).

    Returns the topics to publish, which are none if nothing changed.
    """
    now = timezone.now()
    standing = Finding.objects.filter(origin=origin, closed_at=None)
    # Given both, SQLite would go through all of the cluster's findings to find a scope's.
    within = {"cluster": cluster_id} if scopes is None else {"scope__in": scopes}
    ours = (row for row in standing.filter(**within) if row.cluster_id == cluster_id)
    rows = {(row.scope, row.key): row for row in ours}
    opened, changed = [], []
    for (scope, key), fields in dict(_fields(cluster_id, each) for each in found).items():
        row = rows.pop((scope, key), None)
        if row is None:
            opened.append(Finding(cluster_id=cluster_id, origin=origin, opened_at=now, **fields))
        elif any(getattr(row, name) != value for name, value in fields.items()):
            Finding.objects.filter(pk=row.pk).update(**fields)
            changed.append(row)
    # Two workers may judge one scope at once; the constraint keeps one of their rows.
    Finding.objects.bulk_create(opened, ignore_conflicts=True)
    Finding.objects.filter(pk__in=[row.pk for row in rows.values()]).update(closed_at=now)
    return {topic for row in (*opened, *changed, *rows.values()) for topic in topics_of(row)}


@transaction.atomic
def acknowledge(viewer: Viewer, finding_id: str, note: str = "") -> None:
    """Mark a finding as taken on. It stays open, but alerts and automatic repairs pass it by."""
    check_note("note", note)
    mark = {"acknowledged_at": timezone.now(), "acknowledged_by": viewer.name, "note": note.strip()}
    _mark(viewer, finding_id, "finding.acknowledge", mark)


@transaction.atomic
def unacknowledge(viewer: Viewer, finding_id: str) -> None:
    mark = {"acknowledged_at": None, "acknowledged_by": "", "note": ""}
    _mark(viewer, finding_id, "finding.unacknowledge", mark)


def check_note(field: str, text: str) -> None:
    if len(text) > MAX_NOTE or "\0" in text:
        raise Invalid(fields={field: f"Give at most {MAX_NOTE} characters of plain text."})


def _mark(viewer: Viewer, finding_id: str, action: str, mark: dict[str, Any]) -> None:
    finding: Finding = FINDINGS.record(Reading(viewer), finding_id)
    require(viewer, Role.OPERATOR, finding.cluster_id, finding.namespace)
    if not Finding.objects.filter(pk=finding.pk, closed_at=None).update(**mark):
        raise Conflict("This finding has closed.", code="closed")
    audit.record(
        viewer,
        action,
        finding.subject,
        cluster=finding.cluster,
        namespace=finding.namespace,
        before={name: getattr(finding, name) for name in mark},
        after=mark,
        reason=mark["note"],
    )
    feed.publish(finding.cluster_id, topics_of(finding))


def prune() -> None:
    expired = timezone.now() - timedelta(days=settings.HISTORY_DAYS or 0)
    Finding.objects.filter(closed_at__lt=expired).exclude(repairs__due_at__isnull=False).delete()


def topics_of(finding: Finding) -> set[str]:
    places = {"node": finding.node, "device": finding.device_id, "finding": finding.id}
    return {"findings", *(f"{place}:{name}" for place, name in places.items() if name)}


def _fields(cluster_id: int | None, found: Found) -> tuple[tuple[str, str], dict[str, Any]]:
    key = f"{feed.stream_of(cluster_id)}/{found.kind}/{found.key}"
    evidence = msgspec.json.decode(msgspec.json.encode(found.evidence or {}))
    fields = {name: getattr(found, name) for name in _COPIED}
    return (found.scope, key), fields | {"key": key, "kind": found.kind.value, "evidence": evidence}
