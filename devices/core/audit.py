"""The record of every edit and every write to a cluster."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from devices.access import Viewer
from devices.core import bulk, feed
from devices.models import AuditEntry, Cluster


class Edit(NamedTuple):
    subject: str
    before: dict[str, Any]
    after: dict[str, Any]


def record(
    viewer: Viewer,
    action: str,
    subject: str,
    *,
    cluster: Cluster | None = None,
    namespace: str = "",
    before: Any = None,
    after: Any = None,
    reason: str = "",
    publish: bool = True,
) -> AuditEntry:
    """Call it in the edit's own transaction. `before` and `after` must hold no secret.

    Without `publish`, the caller sees to it that open pages hear of the topic `audit`.
    """
    if publish:
        _publish()
    common = _common(viewer, action, cluster)
    return AuditEntry.objects.create(
        subject=subject, namespace=namespace, before=before, after=after, reason=reason, **common
    )


def record_each(viewer: Viewer, action: str, edits: Iterable[Edit], *, cluster: Cluster) -> None:
    """Like `record`, for one action on many subjects."""
    _publish()
    common = _common(viewer, action, cluster) | {"namespace": "", "reason": ""}
    bulk.upsert(AuditEntry, [edit._asdict() for edit in edits], at=timezone.now(), **common)


def _common(viewer: Viewer, action: str, cluster: Cluster | None) -> dict[str, Any]:
    place = {"cluster_id": cluster and cluster.pk, "cluster_name": cluster.name if cluster else ""}
    return {"actor": viewer.name, "token": viewer.token, "action": action, **place}


def _publish() -> None:
    """After the commit, as callers differ in which feed they lock, and when."""
    transaction.on_commit(lambda: feed.publish(None, ["audit"]), robust=True)


def prune() -> None:
    expired = timezone.now() - timedelta(days=settings.AUDIT_DAYS or 0)
    AuditEntry.objects.filter(at__lt=expired).delete()
