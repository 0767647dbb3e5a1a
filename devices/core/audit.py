"""The record of every edit and every write to a cluster."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from devices.access import Viewer
from devices.core import feed
from devices.models import AuditEntry, Cluster


class Edit(NamedTuple):
    subject: str
    before: Any = None
    after: Any = None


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
    edits = [Edit(subject, before, after)]
    [entry] = record_each(
        viewer, action, edits, cluster=cluster, namespace=namespace, reason=reason, publish=publish
    )
    return entry


def record_each(
    viewer: Viewer,
    action: str,
    edits: Iterable[Edit],
    *,
    cluster: Cluster | None = None,
    namespace: str = "",
    reason: str = "",
    publish: bool = True,
) -> list[AuditEntry]:
    """Like `record`, for one action on many subjects."""
    entries = (
        AuditEntry(
            actor=viewer.name,
            token=viewer.token,
            action=action,
            cluster=cluster,
            cluster_name=cluster.name if cluster else "",
            namespace=namespace,
            reason=reason,
            **edit._asdict(),
        )
        for edit in edits
    )
    if publish:  # Afterwards, as callers differ in which feed they lock, and when.
        transaction.on_commit(lambda: feed.publish(None, ["audit"]), robust=True)
    return AuditEntry.objects.bulk_create(entries, batch_size=500)


def prune() -> None:
    expired = timezone.now() - timedelta(days=settings.AUDIT_DAYS or 0)
    AuditEntry.objects.filter(at__lt=expired).delete()
