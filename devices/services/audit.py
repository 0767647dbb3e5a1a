"""The record of every edit and every write to a cluster."""

from typing import Any

from devices.access import Viewer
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
    return AuditEntry.objects.create(
        actor=viewer.name,
        action=action,
        subject=subject,
        cluster=cluster,
        cluster_name=cluster.name if cluster else "",
        namespace=namespace,
        before=before,
        after=after,
        reason=reason,
    )
