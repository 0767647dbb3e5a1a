"""The record of every edit and every write to a cluster."""

import threading
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from devices.access import Viewer
from devices.core import bulk, feed
from devices.models import AuditEntry, Cluster

_thread = threading.local()


class Edit(NamedTuple):
    subject: str
    before: dict[str, Any]
    after: dict[str, Any]


def entry(
    viewer: Viewer,
    action: str,
    subject: str,
    *,
    cluster: Cluster | None = None,
    namespace: str = "",
    before: Any = None,
    after: Any = None,
    reason: str = "",
) -> AuditEntry:
    """Not yet stored. `before` and `after` must hold no secret."""
    common = _common(viewer, action, cluster)
    return AuditEntry(
        subject=subject, namespace=namespace, before=before, after=after, reason=reason, **common
    )


def record(
    viewer: Viewer, action: str, subject: str, *, publish: bool = True, **details: Any
) -> AuditEntry:
    """Call it in the edit's own transaction, with the `details` that `entry` takes.

    Without `publish`, the caller sees to it that open pages hear of the topic `audit`.
    """
    if publish:
        _publish()
    made = entry(viewer, action, subject, **details)
    made.save()
    return made


def store(entries: Sequence[AuditEntry]) -> None:
    """Like `record`, for many entries."""
    if entries:
        _publish()
        AuditEntry.objects.bulk_create(entries)


def record_each(viewer: Viewer, action: str, edits: Iterable[Edit], *, cluster: Cluster) -> None:
    """For one action on tens of thousands of subjects, where `store` would hold the lock long."""
    _publish()
    common = _common(viewer, action, cluster) | {"namespace": "", "reason": ""}
    bulk.upsert(AuditEntry, [edit._asdict() for edit in edits], at=timezone.now(), **common)


def _common(viewer: Viewer, action: str, cluster: Cluster | None) -> dict[str, Any]:
    place = {"cluster_id": cluster and cluster.pk, "cluster_name": cluster.name if cluster else ""}
    return {"actor": viewer.name, "token": viewer.token, "action": action, **place}


def _publish() -> None:
    """After the commit, as callers differ in which feed they lock, and when."""
    _thread.has_news = True
    transaction.on_commit(_publish_once, robust=True)


def _publish_once() -> None:
    """However many entries the transaction made."""
    if _thread.has_news:
        _thread.has_news = False
        feed.publish(None, ["audit"])


def prune() -> None:
    expired = timezone.now() - timedelta(days=settings.AUDIT_DAYS or 0)
    AuditEntry.objects.filter(at__lt=expired).delete()
