"""Opening and closing findings, so that they always match what a check last found."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import Q
from django.db.models.fields.json import KT
from django.utils import timezone

from devices.access import Viewer, require
from devices.chunks import chunks, grouped
from devices.core import audit, feed
from devices.core.reading import Reading
from devices.core.times import history_cutoff
from devices.errors import Conflict
from devices.findings.causes import RELATED, RETURNS_WITHIN, Symptom, leaders
from devices.findings.queries import FINDINGS
from devices.findings.rules import FAULTS, Found
from devices.models import Finding, FormerDevice, Role, ServiceRecord
from devices.text.notes import check_note

FLAPPING = 2  # returns
HELD_FOR = timedelta(minutes=10)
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
    new, changed, moved = {}, [], []
    for place, fields in dict(_fields(cluster_id, each) for each in found).items():
        row = rows.pop(place, None)
        if row is None:
            new[place] = fields
        elif row.cleared_at:
            moved.append(_return(row, fields, now))
        elif any(getattr(row, name) != value for name, value in fields.items()):
            Finding.objects.filter(pk=row.pk).update(**fields)
            changed.append(row)
    moved += _open(cluster_id, origin, new, now)
    moved += _clear([row for row in rows.values() if not row.cleared_at], now)
    topics = {topic for row in (*changed, *moved) for topic in topics_of(row)}
    return topics | fold(cluster_id) if any(row.kind in RELATED for row in moved) else topics


def _open(
    cluster_id: int | None, origin: str, new: dict[tuple[str, str], dict[str, Any]], now: datetime
) -> list[Finding]:
    """One that closed only a moment ago is the same finding, come back."""
    if not new:
        return []
    lately = Finding.objects.filter(origin=origin, closed_at__gt=now - RETURNS_WITHIN)
    earlier = {
        (row.scope, row.key): row
        for scopes in chunks({scope for scope, _ in new})
        for row in lately.filter(scope__in=scopes).defer("evidence").order_by("closed_at")
    }
    opened = [
        Finding(cluster_id=cluster_id, origin=origin, opened_at=now, **fields)
        for place, fields in new.items()
        if place not in earlier
    ]
    # Two workers may judge one scope at once; the constraint keeps one of their rows.
    Finding.objects.bulk_create(opened, ignore_conflicts=True)
    return opened + [_return(earlier[place], new[place], now) for place in new.keys() & earlier]


def _return(row: Finding, fields: dict[str, Any], now: datetime) -> Finding:
    again = {"returns": row.returns + 1, "returned_at": now, "closed_at": None, "cleared_at": None}
    Finding.objects.filter(pk=row.pk).update(**fields, **again)
    return row


def _clear(rows: list[Finding], now: datetime) -> list[Finding]:
    """Close them, but hold open those that keep coming back."""
    for ids in chunks([row.pk for row in rows if row.returns < FLAPPING]):
        Finding.objects.filter(pk__in=ids).update(closed_at=now)
    for row in (row for row in rows if row.returns >= FLAPPING):
        row.evidence.pop("plan", None)  # There is nothing to repair now.
        Finding.objects.filter(pk=row.pk).update(cleared_at=now, evidence=row.evidence)
    return rows


def fold(cluster_id: int | None) -> set[str]:
    """Make each open finding a part of the one that tells of its cause. Returns topics."""
    related = Finding.objects.filter(closed_at=None, kind__in=RELATED).order_by("opened_at", "id")
    facts = (KT(f"evidence__{name}") for name in ("resource", "none_left", "binding"))
    columns: tuple[Any, ...] = ("part_of", "cleared_at", "pk", "kind", "node", "device_id", *facts)
    rows = related.filter(cluster=cluster_id).values_list(*columns)
    stored = {row[2]: row[0] for row in rows}
    wanted = leaders(Symptom(*row[2:]) for row in rows if not row[1])
    moved = [pk for pk, leader in wanted.items() if leader != stored[pk]]
    for leader, ids in grouped(moved, wanted.get).items():
        Finding.objects.filter(pk__in=ids).update(part_of=leader)
    pages = {page for pk in moved for page in (pk, stored[pk], wanted[pk]) if page}
    return {"findings", *(f"finding:{pk}" for pk in pages)} if pages else set()


def tidy() -> None:
    """Close the findings that have stopped flapping, and fold those that opened in a race."""
    now, standing = timezone.now(), Finding.objects.filter(closed_at=None)
    quiet = Q(cleared_at__lte=now - HELD_FOR)
    clusters = standing.filter(quiet | Q(kind__in=RELATED)).values_list("cluster", flat=True)
    for cluster_id in list(clusters.distinct()):
        with transaction.atomic():
            over = standing.filter(quiet, cluster=cluster_id)
            topics = {topic for row in over for topic in topics_of(row)}
            over.update(closed_at=now, cleared_at=None)
            feed.publish(cluster_id, topics | fold(cluster_id))


@transaction.atomic
def acknowledge(viewer: Viewer, finding_id: str, note: str = "") -> None:
    """Mark a finding as taken on. It stays open, but automatic repairs pass it by."""
    check_note("note", note)
    mark = {"acknowledged_at": timezone.now(), "acknowledged_by": viewer.name, "note": note.strip()}
    _mark(viewer, finding_id, "finding.acknowledge", mark)


@transaction.atomic
def unacknowledge(viewer: Viewer, finding_id: str) -> None:
    mark = {"acknowledged_at": None, "acknowledged_by": "", "note": ""}
    _mark(viewer, finding_id, "finding.unacknowledge", mark)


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
    expired = history_cutoff(timezone.now())
    # A device's faults are a part of its service record.
    serviced = ServiceRecord.objects.values("device_id")
    replaced = FormerDevice.objects.exclude(successor="").values("pk")
    story = Q(Q(device_id__in=serviced) | Q(device_id__in=replaced), kind__in=FAULTS)
    old = Finding.objects.filter(closed_at__lt=expired).exclude(story)
    old.exclude(repairs__due_at__isnull=False).delete()


def topics_of(finding: Finding) -> set[str]:
    places = {"node": finding.node, "device": finding.device_id, "finding": finding.id}
    return {"findings", *(f"{place}:{name}" for place, name in places.items() if name)}


def _fields(cluster_id: int | None, found: Found) -> tuple[tuple[str, str], dict[str, Any]]:
    key = f"{feed.stream_of(cluster_id)}/{found.kind}/{found.key}"
    evidence = msgspec.json.decode(msgspec.json.encode(found.evidence or {}))
    fields = {name: getattr(found, name) for name in _COPIED}
    fields["namespaces"] = "".join(f" {name} " for name in sorted(set(found.harms)))
    return (found.scope, key), fields | {"key": key, "kind": found.kind.value, "evidence": evidence}
