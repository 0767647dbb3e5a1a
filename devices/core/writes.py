"""Whether Slotboard may write to a cluster. It may not until an administrator says so."""

from devices.access import SYSTEM
from devices.core import audit
from devices.errors import Conflict
from devices.models import Cluster


def why_no_writes(cluster: Cluster) -> str:
    """Empty if writes are on."""
    if cluster.demo:
        return f"{cluster.name} is a demo, with no API server to write to."
    if cluster.paused:
        return f"Cluster {cluster.name} is paused."
    if cluster.allow_writes:
        return ""
    off = f"Writes to {cluster.name} are off."
    if cluster.writes_forbidden:
        return f"{off} An administrator can allow them on its Manage page."
    return f"{off} An administrator can turn them on, or start Slotboard with --allow-writes."


def require_writes(cluster: Cluster) -> None:
    """Raise Conflict unless writes are on. Call it before accepting work that will write."""
    if why := why_no_writes(cluster):
        raise Conflict(why, code="writes_disabled")


def switch(cluster: Cluster, reason: str, **switches: bool) -> None:
    """Change a cluster's switches with no administrator present, and audit what that changes."""
    if not switches.get("allow_writes", True):
        switches |= {"auto_repair": False, "writes_by_flag": False}
    after = {name: on for name, on in switches.items() if getattr(cluster, name) != on}
    if after:
        before = {name: getattr(cluster, name) for name in after}
        Cluster.objects.filter(pk=cluster.pk).update(**after)
        cluster.refresh_from_db()
        audit.record(
            SYSTEM,
            "cluster.update",
            cluster.name,
            cluster=cluster,
            reason=reason,
            before=before,
            after=after,
        )
