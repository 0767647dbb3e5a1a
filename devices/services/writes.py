"""Whether Slotboard may write to a cluster. It may not until an administrator says so."""

from devices.errors import Conflict
from devices.models import Cluster


def require_writes(cluster: Cluster) -> None:
    """Raise Conflict unless writes are on. Call it before accepting work that will write."""
    if cluster.demo:
        why = f"{cluster.name} is a demo, with no API server to write to."
    elif cluster.paused:
        why = f"Cluster {cluster.name} is paused."
    elif not cluster.allow_writes:
        why = (
            f"Writes to {cluster.name} are off. An administrator can turn them on, or start "
            "Slotboard with --allow-writes."
        )
    else:
        return
    raise Conflict(why, code="writes_disabled")
