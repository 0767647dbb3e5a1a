"""The record of every edit and every write to a cluster."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from devices.access import Viewer
from devices.core import feed
from devices.models import AuditEntry, Cluster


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
) -> AuditEntry:
    """Call it in the edit's own transaction. `before` and `after` must hold no secret."""
    # Afterwards, as callers differ in which feed they lock, and when.
    transaction.on_commit(lambda: feed.publish(None, ["audit"]), robust=True)
    return AuditEntry.objects.create(
        actor=viewer.name,
        token=viewer.token,
        action=action,
        subject=subject,
        cluster=cluster,
        cluster_name=cluster.name if cluster else "",
        namespace=namespace,
        before=before,
        after=after,
        reason=reason,
    )


def prune() -> None:
    expired = timezone.now() - timedelta(days=settings.AUDIT_DAYS or 0)
    AuditEntry.objects.filter(at__lt=expired).delete()
