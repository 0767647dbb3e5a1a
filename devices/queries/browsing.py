"""What only the pages' tables need: the columns that they sort by, and suggestions for filters."""

from django.db.models import F, OuterRef, Subquery, Sum

from devices import models
from devices.access import Viewer
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.slots import PINNED_CPUS, DeviceSource

MAX_SUGGESTIONS = 200

_stranded_devices = (
    models.NodeResource.objects.filter(node=OuterRef("pk"), free__gte=F("largest_request"))
    .exclude(resource=PINNED_CPUS)
    .values("node")
    .annotate(stranded=Sum(F("free") - F("largest_request")))
    .values("stranded")
    .order_by()
)

NODE_COLUMNS: dict[str, str | Subquery] = {
    "name": "name",
    "policy": "topology_policy",
    "stranded": Subquery(_stranded_devices),
}
DEVICE_COLUMNS = {"name": "name", "resource": "order", "node": "node", "source": "source"}
WORKLOAD_COLUMNS = {"name": "owner_name", "kind": "owner_kind", "namespace": "namespace"}
POD_COLUMNS = {"name": "name", "phase": "phase", "node": "node", "created": "created_at"}


def resource_names(viewer: Viewer) -> list[str]:
    """Akri's go by Configuration: it also has a name for each device."""
    offered = models.NodeResource.objects.filter(viewer.in_clusters())
    names = offered.exclude(source=DeviceSource.AKRI).order_by().values_list("resource", flat=True)
    configured = models.DeviceConfiguration.objects.filter(viewer.in_clusters())
    akri = configured.values_list("name", flat=True).distinct()[:MAX_SUGGESTIONS]
    classes = models.DeviceClass.objects.filter(viewer.in_clusters()).values_list("name", flat=True)
    return sorted(
        {
            *names.distinct()[:MAX_SUGGESTIONS],
            *classes.distinct()[:MAX_SUGGESTIONS],
            *(RESOURCE_PREFIX + name for name in akri),
        }
    )
